//! Keeps out of the log what some member could not apply.

use super::Member;
use crate::state::{Action, Command};

impl Member {
    pub(super) fn may_propose(&self, command: &Command) -> bool {
        let (needed, level) = ((self.profile.release.level_of)(command), self.consensus.level());
        if needed > level {
            tracing::warn!("refused a command of level {needed}: some member applies only level {level}");
        }
        needed <= level
    }

    /// The write, or one that fails in its place.
    pub(super) fn within_level(&self, mut write: Command) -> Command {
        if !self.may_propose(&write)
            && let Command::Write { action, .. } = &mut write
        {
            *action = Action::TooNew;
        }
        write
    }
}
