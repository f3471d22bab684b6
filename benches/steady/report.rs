//! Figures beside their bounds.

#[derive(Clone, Copy)]
pub enum Bound {
    Under(f64),
    AtMost(f64),
    AtLeast(f64),
}

#[derive(Default)]
pub struct Report {
    pub missed: usize,
}

impl Report {
    pub fn check(&mut self, what: &str, figure: f64, unit: &str, bound: Bound) {
        let (is_met, relation, limit) = match bound {
            Bound::Under(limit) => (figure < limit, "under", limit),
            Bound::AtMost(limit) => (figure <= limit, "at most", limit),
            Bound::AtLeast(limit) => (figure >= limit, "at least", limit),
        };
        self.missed += usize::from(!is_met);
        let verdict = if is_met { "ok" } else { "MISSED" };
        println!("{}{relation:>8} {limit:<6} {verdict}", line(what, figure, unit));
    }

    /// A figure that has no bound.
    pub fn note(&self, what: &str, figure: f64, unit: &str) {
        println!("{}", line(what, figure, unit).trim_end());
    }
}

fn line(what: &str, figure: f64, unit: &str) -> String {
    format!("  {what:<64}{figure:>10.2} {unit:<6}")
}

pub fn mib(bytes: u64) -> f64 {
    bytes as f64 / crate::MIB as f64
}
