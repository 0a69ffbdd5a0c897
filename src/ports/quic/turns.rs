//! Streams that cost the member more than their client wait their turn. A connection has one turn of each kind at a
//! time, so that it cannot keep others waiting.

use std::io;

use tokio::sync::Semaphore;

use crate::ports::rations::Ration;

/// Each asks every member over a stream, and Raft and the sessions need theirs.
const MAX_STATUS_QUERIES: usize = 64;
/// Each is planned on the member's own thread, and has a session.
const MAX_ORDERS: usize = 16;
/// Each may be tens of megabytes, kept until its client has read it.
const MAX_HISTORY_QUERIES: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Status,
    Order,
    History,
}

/// For each kind.
pub(super) struct Turns([Semaphore; 3]);

impl Turns {
    pub fn of_port() -> Self {
        Turns([MAX_STATUS_QUERIES, MAX_ORDERS, MAX_HISTORY_QUERIES].map(Semaphore::new))
    }

    pub fn of_connection() -> Self {
        Turns([1; 3].map(Semaphore::new))
    }

    pub async fn take(&self, kind: Kind) -> io::Result<Ration<'_>> {
        self.0[kind as usize].acquire().await.map(Ration).map_err(io::Error::other)
    }
}
