//! Spreads out those who race for one write, until about one of them tries at a time.

use std::time::Duration;

const LONGEST: Duration = Duration::from_millis(250);

/// The longest pause before the next attempt. There is none until a race has been lost.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Backoff(Duration);

impl Backoff {
    /// After losing with an attempt that took this long.
    pub fn widened(self, attempt: Duration) -> Backoff {
        Backoff((self.0 * 2).max(attempt).min(LONGEST))
    }

    pub fn has_lost(self) -> bool {
        !self.0.is_zero()
    }

    pub async fn pause(self) {
        tokio::time::sleep(self.0.mul_f64(rand::random())).await;
    }
}
