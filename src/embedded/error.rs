use std::io;
use std::time::Duration;

use rollcall_sdk::SessionId;

use crate::ServerError;
use crate::settings::SettingsError;

/// Why an embedded cluster could not do as it was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("a cluster needs at least one member")]
    NoMembers,
    #[error("there is no member at index {0}")]
    NoSuchMember(usize),
    #[error("there is no session {0}; it may have ended already")]
    NoSuchSession(SessionId),
    #[error("only {running} of {members} members run, which is no majority")]
    NoQuorum { running: usize, members: usize },
    #[error("the cluster did not answer within {0:?}")]
    TimedOut(Duration),
    #[error("a member has stopped by itself; `Cluster::stop` returns the cause")]
    Stopped,
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Server(#[from] ServerError),
    #[error("cannot get a port, directory or thread for a member: {0}")]
    Resources(#[from] io::Error),
}
