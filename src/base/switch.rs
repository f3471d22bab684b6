//! The setting of a feature that changes only speed.

/// Whether to use a feature that changes speed, and never a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Switch {
    /// On, except for the indexes where it is measured not to pay.
    #[default]
    Auto,
    /// On wherever it is possible.
    On,
    /// Off.
    Off,
}
