//! One member's duties to its clients, whatever their protocol: sessions, request order, watches and liveness.

mod allowance;
mod attached;
mod census;
mod clocks;
mod connection;
mod core;
mod errand;
mod expiry;
mod leading;
mod levels;
mod listed;
mod liveness;
mod load;
mod membership;
mod outbox;
mod proposals;
mod questions;
mod reads;
mod request;

use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;
use parking_lot::Mutex;
use rollcall_sdk::model::{ClusterId, Password, Path, SessionId, Zxid};
use rollcall_sdk::wire::Refusal;
use tokio::sync::{mpsc, oneshot};

pub use self::core::{Observer, SharedCore};
pub use allowance::{GREATEST_ALLOWANCE, allowance_among};
pub use attached::Attached;
pub use census::{Census, Place};
pub use connection::Awareness;
pub use outbox::Output;
pub use request::{Finding, Query, Request};

use crate::consensus::{Consensus, Question};
use crate::state::{Attachment, Caller, Command, Holder, Release, Session, State};
use crate::storage::{Disk, Space};
use connection::Connection;

/// In the whole cluster. A session outlives its connection, so the ports' limits do not bound them.
const MAX_SESSIONS: usize = 250_000;

pub struct Limits {
    pub min_session_timeout: Duration,
    pub max_session_timeout: Duration,
    pub max_tree_size: usize,
    /// How long the member goes without word from a leader before it sheds its sessions.
    pub patience: Duration,
    /// Longer than any exchange with a quorum takes while all is well.
    pub long_round: Duration,
}

/// What a member reports of how it was started.
pub struct Profile {
    /// Where clients reach it.
    pub client_address: String,
    pub insecure: bool,
    pub release: Release,
    pub disk: Arc<dyn Disk>,
}

/// A client's request for a session.
pub struct Application {
    pub caller: Caller,
    pub timeout: Duration,
    pub resume: Option<(SessionId, Password)>,
    pub numbering: Numbering,
}

/// Who numbers a connection's writes.
#[derive(Clone, Copy)]
pub enum Numbering {
    /// The client, which sends writes again from this number on and acknowledges their outcomes.
    Client(u64),
    /// The member, for a client that never sends a write twice.
    Member,
}

impl Numbering {
    /// The number of a new connection's first write; none if the client's count does not fit the session.
    fn first_write(self, session: &Session) -> Option<u64> {
        match self {
            Numbering::Client(number) => session.can_continue_from(number).then_some(number),
            Numbering::Member => Some(session.next_write()),
        }
    }
}

pub struct Member {
    core: Arc<SharedCore>,
    consensus: Arc<Consensus>,
    limits: Limits,
    profile: Profile,
    space: Mutex<Space>,
}

impl Member {
    pub fn new(core: Arc<SharedCore>, consensus: Arc<Consensus>, limits: Limits, profile: Profile) -> Arc<Self> {
        Arc::new(Member { core, consensus, limits, profile, space: Mutex::default() })
    }

    /// Does the member's background work, for ever.
    pub async fn run(self: Arc<Self>, questions: mpsc::Receiver<Question>) {
        let mut duties = tokio::task::JoinSet::new();
        duties.spawn(proposals::run(self.clone()));
        duties.spawn(liveness::report(self.clone()));
        duties.spawn(liveness::shed(self.clone()));
        duties.spawn(load::measure_space(self.clone()));
        duties.spawn(leading::run(self.clone()));
        duties.spawn(questions::answer(self, questions));
        if let Some(Err(failure)) = duties.join_next().await
            && failure.is_panic()
        {
            std::panic::resume_unwind(failure.into_panic());
        }
    }

    pub fn cluster(&self) -> ClusterId {
        self.consensus.cluster()
    }

    /// Looks at the state between two commands.
    pub fn with_state<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.core.lock().state)
    }

    /// The sessions on this member that follow any of these directories by watches, and what each has learnt of the
    /// changes up to `zxid`.
    pub fn list_watchers(&self, directories: &[Path], zxid: Zxid) -> Vec<(SessionId, Awareness)> {
        let core = self.core.lock();
        let follows = |connection: &&Connection| directories.iter().any(|path| connection.follows(path, &core.watches));
        let watchers = core.connections.values().filter(follows);
        watchers.map(|connection| (connection.session, connection.awareness(directories, zxid))).collect()
    }

    /// Whether the session is on this member, and follows the directory by watches.
    pub fn follows_by_watches(&self, session: SessionId, directory: &Path) -> bool {
        let core = self.core.lock();
        let connection = core.state.session(session).and_then(|known| core.connections.get(&known.holder.attachment));
        connection.is_some_and(|connection| connection.follows(directory, &core.watches))
    }

    /// The sessions on this member, each with the zxid up to which it has been told of changes.
    pub fn told_through(&self) -> AHashMap<SessionId, Zxid> {
        self.core.lock().connections.values().map(|connection| (connection.session, connection.told_through)).collect()
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Whether a leader with a quorum has recently confirmed that this member is up to date.
    pub fn is_serving(&self) -> bool {
        self.core.lock().liveness.is_in_touch(self.limits.patience)
    }

    /// Waits until this member has applied all that was committed before the call.
    pub async fn catch_up(&self) -> Result<(), Refusal> {
        let (waiter, caught_up) = oneshot::channel();
        self.core.lock().liveness.await_confirmation(waiter);
        self.core.confirmation_wanted.notify_one();
        caught_up.await.map_err(|_| Refusal::Unavailable)
    }

    /// Opens a session, or takes one over from its last connection.
    pub async fn attach(self: &Arc<Self>, application: Application) -> Result<Attached, Refusal> {
        if !self.is_serving() {
            return Err(Refusal::Unavailable);
        }
        let timeout = application.timeout.clamp(self.limits.min_session_timeout, self.limits.max_session_timeout);
        let attachment = Attachment(rand::random());
        let size = application.caller.bytes();
        let (timeout_ms, max_tree_size) = (timeout.as_millis() as u32, self.limits.max_tree_size);
        let mut holder = Holder { attachment, timeout_ms, caller: application.caller, max_tree_size };
        let has_room = |caller: &Caller| self.core.lock().census.has_room(MAX_SESSIONS, caller.address());
        let command = match application.resume {
            None if !holder.caller.is_operator() && !has_room(&holder.caller) => return Err(Refusal::Full),
            None => Command::Open { password: Password(rand::random()), holder },
            Some((session, password)) => {
                // Only a member that is up to date may say that a session is gone.
                self.catch_up().await?;
                let seen = self.with_state(|state| {
                    let known = state.session(session).filter(|known| known.password.matches(&password));
                    // Else the holder of a certificate that has been denied could keep its session alive without it.
                    let known =
                        known.filter(|known| holder.caller.is_certified() || !known.holder.caller.is_certified());
                    let resumable = known.filter(|known| application.numbering.first_write(known).is_some());
                    resumable.map(|known| (known.holder.attachment, known.holder.timeout_ms))
                });
                let (seen, promised_ms) = seen.ok_or(Refusal::Expired)?;
                // A native client counts on its last pong until it is welcomed, and the welcome may be lost.
                if matches!(application.numbering, Numbering::Client(_)) {
                    holder.timeout_ms = holder.timeout_ms.max(promised_ms);
                }
                Command::Resume { session, seen, holder }
            }
        };
        if !self.may_propose(&command) {
            return Err(Refusal::Unavailable);
        }
        Attached::join(self.clone(), attachment, command, size, application.numbering).await
    }
}
