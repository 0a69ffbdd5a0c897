//! How long a follower bears with a silent leader. Where heartbeats have been punctual, a short silence means a host
//! that has vanished. Where they have been late, it more likely means load, and an election would only add to that.

use std::time::Duration;

use openraft::{Instant as _, TokioInstant as Instant};

use super::types::Vote;

/// Each probe takes a little over a heartbeat. They are counted, not timed, so this member's own pauses do not count.
const FEWEST_PROBES: u32 = 2;
const MEMORY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Vigil {
    /// The leader's vote, and when it was last heard.
    contact: Option<(Vote, Instant)>,
    probes: u32,
    /// The most probes that a leader has outlived of late, and when.
    false_alarm: Option<(u32, Instant)>,
}

impl Vigil {
    pub fn note_contact(&mut self, vote: Vote, at: Instant) {
        let Some((earlier_vote, _)) = self.contact.replace((vote, at)).filter(|earlier| *earlier != (vote, at)) else {
            return;
        };
        let probes = std::mem::take(&mut self.probes);
        if earlier_vote == vote && probes >= self.worst_of_late().max(1) {
            self.false_alarm = Some((probes, Instant::now()));
        }
    }

    /// Returns whether it is time to give the leader up.
    pub fn note_probe(&mut self) -> bool {
        self.probes = self.probes.saturating_add(1);
        self.probes >= self.worst_of_late().saturating_pow(2).saturating_add(FEWEST_PROBES)
    }

    fn worst_of_late(&self) -> u32 {
        self.false_alarm.filter(|(_, at)| at.elapsed() < MEMORY).map_or(0, |(probes, _)| probes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The leader of this term is heard, and then probed so often. Returns the probe at which it is given up.
    async fn silence(vigil: &mut Vigil, term: u64, probes: u32) -> Option<u32> {
        tokio::time::advance(Duration::from_millis(1)).await;
        vigil.note_contact(Vote::new_committed(term, 1.into()), Instant::now());
        (1..=probes).find(|_| vigil.note_probe())
    }

    #[tokio::test(start_paused = true)]
    async fn a_late_heartbeat_buys_patience_for_a_while_and_a_dead_leader_buys_none() {
        let vigil = &mut Vigil::default();
        assert_eq!([silence(vigil, 1, 9).await, silence(vigil, 2, 1).await], [Some(2), None]);
        assert_eq!([silence(vigil, 2, 2).await, silence(vigil, 2, 9).await], [None, Some(6)]);
        assert_eq!(silence(vigil, 3, 9).await, Some(6));
        tokio::time::advance(MEMORY).await;
        assert_eq!(silence(vigil, 4, 9).await, Some(2));
    }
}
