//! Column types, and the encodings of keys, rows and table definitions. No I/O.
