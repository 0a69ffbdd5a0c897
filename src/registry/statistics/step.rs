//! Time, as statistics count it.

use std::time::{SystemTime, UNIX_EPOCH};

pub(super) const STEP_MS: i64 = 5000;
pub(super) const STEPS_PER_MINUTE: i64 = 12;
pub(super) const STEPS_PER_HOUR: i64 = 60 * STEPS_PER_MINUTE;
/// How long after a step's end its batches are still on their way. Clients spread them over 2 s.
const GRACE_MS: i64 = 3000;

/// Counted from 1970.
pub(super) type Step = i64;

/// A moment, in Unix milliseconds.
#[derive(Clone, Copy)]
pub(super) struct Clock(pub i64);

impl Clock {
    pub fn now() -> Self {
        Clock(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64))
    }

    pub fn step(self) -> Step {
        self.0.div_euclid(STEP_MS)
    }

    /// All steps before this one are whole.
    pub fn first_open(self) -> Step {
        Clock(self.0 - GRACE_MS).step()
    }
}
