//! Expires a session before its time, for tests that embed a server.

use rollcall_sdk::model::SessionId;

use super::Member;
use super::proposals::Batch;
use crate::state::Command;

impl Member {
    /// Returns once the session is gone; none if this member does not lead with a quorum.
    ///
    /// This breaks the promise of the session's last pong, so no port offers it.
    pub async fn expire_now(&self, session: SessionId) -> Option<()> {
        // An expiry is void if the session has moved meanwhile, hence the loop.
        loop {
            let (term, _) = self.consensus.confirm_leadership().await?;
            let Some(attachment) = self.with_state(|state| Some(state.session(session)?.holder.attachment)) else {
                return Some(());
            };
            let batch = Batch { id: None, commands: vec![Command::Expire { session, attachment }] };
            self.consensus.commit_as_leader(term, batch.encode(0)).await.then_some(())?;
        }
    }

    /// Whether a quorum confirms that this member leads.
    pub async fn leads(&self) -> bool {
        self.consensus.confirm_leadership().await.is_some()
    }
}
