//! Streams that cost the member more than their client wait their turn. A connection has one turn of each kind at a
//! time, so that it cannot keep others waiting.

use std::io;
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::ports::budget::Ration;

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
pub(super) struct Turns([Arc<Semaphore>; 3]);

impl Turns {
    pub fn of_port() -> Self {
        Turns([MAX_STATUS_QUERIES, MAX_ORDERS, MAX_HISTORY_QUERIES].map(Semaphore::new).map(Arc::new))
    }

    pub fn of_connection() -> Self {
        Turns([1; 3].map(Semaphore::new).map(Arc::new))
    }

    /// The connection's turn, and then the port's.
    pub async fn take(&self, of_port: &Turns, kind: Kind) -> io::Result<Ration> {
        Ration::take((self.0[kind as usize].clone(), 1), (of_port.0[kind as usize].clone(), 1)).await
    }
}
