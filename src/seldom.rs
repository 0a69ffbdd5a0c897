//! Log lines that others can cause at will, such as refusals, and that must therefore not fill the log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const LINES_PER_PERIOD: u32 = 10;
const PERIOD: Duration = Duration::from_secs(10);

/// Logs as `tracing`'s macro of that name does, within an allowance. Each use has its own, so that a flood of one
/// kind hides no other. The field `unlogged` counts the lines that were left out since the last one.
macro_rules! seldom {
    ($level:ident, $($line:tt)+) => {{
        static ALLOWANCE: $crate::seldom::Allowance = $crate::seldom::Allowance::new();
        if let Some(unlogged) = ALLOWANCE.take(std::time::Instant::now()) {
            tracing::$level!(unlogged = std::num::NonZeroU64::new(unlogged), $($line)+);
        }
    }};
}
pub(crate) use seldom;

pub(crate) struct Allowance(Mutex<Tally>);

struct Tally {
    since: Option<Instant>,
    logged: u32,
    unlogged: u64,
}

impl Allowance {
    pub const fn new() -> Self {
        Allowance(Mutex::new(Tally { since: None, logged: 0, unlogged: 0 }))
    }

    /// If a line may be logged now, how many were left out before it.
    pub fn take(&self, now: Instant) -> Option<u64> {
        let mut tally = self.0.lock();
        if tally.since.is_none_or(|since| now.saturating_duration_since(since) >= PERIOD) {
            (tally.since, tally.logged) = (Some(now), 0);
        }
        if tally.logged == LINES_PER_PERIOD {
            tally.unlogged += 1;
            return None;
        }
        tally.logged += 1;
        Some(std::mem::take(&mut tally.unlogged))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_short_and_then_counted() {
        let (allowance, start) = (Allowance::new(), Instant::now());
        let logged: Vec<_> = (0..1000).filter_map(|n| allowance.take(start + Duration::from_millis(n))).collect();
        assert_eq!(logged, [0; 10]);
        assert_eq!([allowance.take(start + PERIOD), allowance.take(start + PERIOD)], [Some(990), Some(0)]);
    }
}
