//! The engine as a program sees it: every test here goes through the public API alone.

mod crashes;
