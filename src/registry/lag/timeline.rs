//! When this member applied its latest changes, to a tenth of a second.

use std::collections::VecDeque;
use std::time::Duration;

use rollcall_sdk::model::Zxid;
use tokio::time::Instant;

const RESOLUTION: Duration = Duration::from_millis(100);
/// At least ten minutes.
const MAX_MARKS: usize = 6000;

#[derive(Default)]
pub(in crate::registry) struct Timeline(VecDeque<(Zxid, Instant)>);

impl Timeline {
    pub fn note(&mut self, zxid: Zxid) {
        let now = Instant::now();
        if self.0.back().is_none_or(|(_, last)| now - *last >= RESOLUTION) {
            self.0.drain(..self.0.len().saturating_sub(MAX_MARKS));
            self.0.push_back((zxid, now));
        }
    }

    /// A change from before the first mark counts as that old.
    pub fn age_of(&self, change: Zxid) -> Duration {
        let mark = self.0.partition_point(|(zxid, _)| *zxid <= change).saturating_sub(1);
        self.0.get(mark).map_or(Duration::ZERO, |(_, time)| time.elapsed())
    }
}
