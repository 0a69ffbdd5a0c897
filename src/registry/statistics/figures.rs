//! What can be asked about calls, and the answers.

/// Which of a service's calls are meant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FigureKey {
    Service,
    /// By its address.
    Provider(String),
    Method(String),
    /// An address and a method.
    ProviderMethod(String, String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Figures {
    /// Calls a second.
    pub rate: f64,
    /// The share that failed, from 0 to 1.
    pub error_rate: f64,
    /// None if there were no calls.
    pub p50_ms: Option<f64>,
    pub p99_ms: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// The last five, in steps of 5 s.
    Minutes,
    /// In steps of a minute.
    Hour,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub step_ms: u32,
    /// The Unix time at which the last point ends.
    pub end_ms: i64,
    /// One for each step, oldest first.
    pub points: Vec<Figures>,
}

/// A service's calls since this member first heard of them. No number ever falls.
#[derive(Clone, Debug, PartialEq)]
pub struct Totals {
    pub calls: u64,
    pub failures: u64,
    pub latency_sum_seconds: f64,
    /// How many calls took at most so many seconds. There is no bucket for infinity, which is `calls`.
    pub latency_buckets: Vec<(f64, u64)>,
}
