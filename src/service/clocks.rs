//! The leader's clocks for sessions. They run only while it is itself running and in touch with a quorum, so that
//! no client pays for the cluster's own trouble.

use std::time::Duration;

use ahash::AHashMap;
use rollcall_sdk::model::SessionId;
use tokio::time::Instant;

use crate::consensus::Term;
use crate::state::{Attachment, Session, State};

struct Clock {
    attachment: Attachment,
    timeout: Duration,
    /// None once an expiry has been proposed. From then on the session must not be promised any more time.
    deadline: Option<Duration>,
}

pub(super) struct SessionClocks {
    pub term: Term,
    /// How long the clocks had run at `ticked_at`.
    run_time: Duration,
    ticked_at: Instant,
    /// The most that the clocks run past the last confirmation of leadership.
    longest_step: Duration,
    clocks: AHashMap<SessionId, Clock>,
}

impl SessionClocks {
    /// A new leader grants everyone a full timeout, since it cannot know what its predecessor promised.
    pub fn new(term: Term, state: &State, longest_step: Duration) -> Self {
        let mut clocks = SessionClocks {
            term,
            run_time: Duration::ZERO,
            ticked_at: Instant::now(),
            longest_step,
            clocks: AHashMap::new(),
        };
        state.sessions().for_each(|(id, session)| clocks.start(id, session));
        clocks
    }

    fn now(&self) -> Duration {
        self.run_time + self.ticked_at.elapsed().min(self.longest_step)
    }

    pub fn start(&mut self, id: SessionId, session: &Session) {
        let timeout = Duration::from_millis(session.holder.timeout_ms.into());
        self.clocks
            .insert(id, Clock { attachment: session.holder.attachment, timeout, deadline: Some(self.now() + timeout) });
    }

    pub fn stop(&mut self, id: SessionId) {
        self.clocks.remove(&id);
    }

    /// Grants a full timeout, unless the session has ended, moved, or is being expired.
    pub fn renew(&mut self, id: SessionId, attachment: Attachment) -> bool {
        let now = self.now();
        let clock = self.clocks.get_mut(&id).filter(|clock| clock.attachment == attachment && clock.deadline.is_some());
        clock.map(|clock| clock.deadline = Some(now + clock.timeout)).is_some()
    }

    /// To be called after each confirmation of leadership. Returns sessions whose time is up, while they fit.
    pub fn tick(&mut self, mut fits: impl FnMut(SessionId) -> bool) -> Vec<(SessionId, Attachment)> {
        (self.run_time, self.ticked_at) = (self.now(), Instant::now());
        let overdue =
            self.clocks.iter_mut().filter(|(_, clock)| clock.deadline.is_some_and(|due| due <= self.run_time));
        let expire = |(id, clock): (&SessionId, &mut Clock)| {
            clock.deadline = None;
            (*id, clock.attachment)
        };
        overdue.take_while(|(id, _)| fits(**id)).map(expire).collect()
    }
}

#[cfg(test)]
mod tests {
    use rollcall_sdk::model::Password;

    use super::*;
    use crate::state::{Caller, Command, Holder};

    const ATTACHMENT: Attachment = Attachment(7);

    fn one_session_of_4_seconds() -> (SessionClocks, SessionId) {
        let mut state = State::default();
        let holder = Holder {
            attachment: ATTACHMENT,
            timeout_ms: 4000,
            caller: Caller::new([127, 0, 0, 1].into(), []),
            max_tree_size: 0,
        };
        state.apply(1, Command::Open { password: Password([0; 16]), holder }, &mut Vec::new());
        (
            SessionClocks::new(Term { number: 1, leader: 1.into() }, &state, Duration::from_millis(400)),
            SessionId(state.zxid().0),
        )
    }

    /// How many steps of 100 ms pass until a session expires.
    async fn steps_to_expiry(clocks: &mut SessionClocks, most: usize) -> Option<usize> {
        for step in 1..=most {
            tokio::time::advance(Duration::from_millis(100)).await;
            if !clocks.tick(|_| true).is_empty() {
                return Some(step);
            }
        }
        None
    }

    #[tokio::test(start_paused = true)]
    async fn a_renewal_grants_a_full_timeout_until_expiry_is_proposed() {
        let (mut clocks, id) = one_session_of_4_seconds();
        assert_eq!(steps_to_expiry(&mut clocks, 39).await, None);
        assert!(!clocks.renew(id, Attachment(8)));
        assert!(clocks.renew(id, ATTACHMENT));
        assert_eq!(steps_to_expiry(&mut clocks, 100).await, Some(40));
        assert!(!clocks.renew(id, ATTACHMENT));
        assert_eq!(steps_to_expiry(&mut clocks, 100).await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn clocks_stand_still_while_leadership_is_unconfirmed() {
        let (mut clocks, _) = one_session_of_4_seconds();
        tokio::time::advance(Duration::from_secs(60)).await;
        assert!(clocks.tick(|_| true).is_empty());
        assert_eq!(steps_to_expiry(&mut clocks, 100).await, Some(36));
    }
}
