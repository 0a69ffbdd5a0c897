//! Which release can apply which command, so that members can be upgraded one at a time.

use std::fmt;

use rollcall_sdk::wire::Order;
use serde::{Deserialize, Serialize};

use super::{Action, Command};

/// A release applies the commands of its own level and of all lower ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Level(pub u32);

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a release knows of commands. It is passed in, so that tests can play another release.
#[derive(Clone, Copy)]
pub struct Release {
    pub level: Level,
    pub level_of: fn(&Command) -> Level,
}

impl Release {
    pub const THIS: Release = Release { level: Level(1), level_of };
}

/// A release that adds a command, or changes what one does, gives it the next level here.
fn level_of(command: &Command) -> Level {
    match command {
        Command::Open { .. }
        | Command::Resume { .. }
        | Command::Expire { .. }
        | Command::Reap { .. }
        | Command::ResumeExpiry => Level(1),
        Command::Write { action, .. } => match action {
            Action::Transact(_) | Action::Authenticate(_) | Action::Close | Action::TooNew => Level(1),
            Action::Govern(order, _) => match **order {
                Order::Govern(..) | Order::PauseExpiry(_) | Order::IssueToken(..) | Order::RevokeToken(_) => Level(1),
            },
        },
    }
}
