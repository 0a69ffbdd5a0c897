//! The threads and the memory that requests and answers take, which all connections share.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use bytes::BytesMut;
use rollcall_sdk::wire::{self, Answer, FrameReader};
use tokio::io::AsyncRead;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::Instant;

use super::budget::{Budget, Ration};
use crate::state::Children;

/// Snapshots are written by the same pool of threads, and must not queue behind clients.
const MAX_WORKERS: usize = 2;
const MAX_LARGE_REQUESTS_BYTES: usize = 256 << 20;
const MAX_LARGE_REPLIES_BYTES: usize = 512 << 20;
/// How long a client may take to send a large request, or to take a piece of output. Both tie up memory.
const TRANSFER_TIME: Duration = Duration::from_secs(60);
const SHORTEST_REST: Duration = Duration::from_millis(2);
const LONGEST_REST: Duration = Duration::from_millis(50);

static WORKERS: Semaphore = Semaphore::const_new(MAX_WORKERS);

/// For work that takes long enough to delay heartbeats.
pub(super) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let turn = WORKERS.acquire().await;
    Ok(tokio::task::spawn_blocking(move || (work(), turn).0).await?)
}

/// Lets other tasks run, and then rests for as long as they took. A heartbeat passes through several tasks in turn,
/// so it gets through in time only if the queue of tasks is often short.
pub(super) async fn give_way() {
    let started = Instant::now();
    tokio::task::yield_now().await;
    let busy = started.elapsed();
    if busy > SHORTEST_REST {
        tokio::time::sleep(busy.min(LONGEST_REST)).await;
    }
}

pub(super) async fn in_time<T>(transfer: impl Future<Output = Result<T, impl Into<io::Error>>>) -> io::Result<T> {
    tokio::time::timeout(TRANSFER_TIME, transfer).await?.map_err(Into::into)
}

/// About the size of an answer on either port, known without encoding it.
pub(super) fn bulk_of(answer: &Answer<Children>) -> usize {
    match answer {
        Answer::Data(Some(data), _) => data.len(),
        Answer::Children(children, _) => 4 * children.len() + children.name_bytes(),
        Answer::Written(Ok(outcomes)) => size_of_val(&outcomes[..]),
        _ => 0,
    }
}

/// A member's memory for large frames.
pub struct Rations {
    requests: Budget,
    replies: Budget,
    /// Lets one large reply be encoded in each round of the tasks, so that heartbeats get through a crowd of them.
    turnstile: Mutex<()>,
}

impl Default for Rations {
    fn default() -> Self {
        let [requests, replies] = [MAX_LARGE_REQUESTS_BYTES, MAX_LARGE_REPLIES_BYTES].map(Budget::new);
        Rations { requests, replies, turnstile: Mutex::default() }
    }
}

/// What one client may draw on.
#[derive(Clone, Copy)]
pub(super) struct Share<'a> {
    rations: &'a Rations,
    client: IpAddr,
    /// A frame up to this size is not large, and needs no ration.
    allowance: usize,
}

impl Rations {
    pub(super) fn share(&self, client: IpAddr, allowance: usize) -> Share<'_> {
        Share { rations: self, client, allowance }
    }
}

impl Share<'_> {
    /// A large request stays unread until it has a ration.
    pub async fn next_request(
        self,
        reader: &mut FrameReader<impl AsyncRead + Unpin>,
    ) -> io::Result<(BytesMut, Option<Ration>)> {
        let Share { rations, client, allowance } = self;
        match reader.next_length().await? {
            bytes if bytes <= allowance => Ok((reader.next_bytes().await?, None)),
            bytes => {
                let ration = rations.requests.take(bytes, client).await?;
                Ok((in_time(reader.next_bytes()).await?, Some(ration)))
            }
        }
    }

    /// A large reply stays unencoded until it has a ration. It must be written before another is asked for.
    pub async fn for_reply(self, bytes: usize) -> io::Result<Option<Ration>> {
        let Share { rations, client, allowance } = self;
        if bytes <= allowance {
            return Ok(None);
        } else if bytes > wire::MAX_REPLY_BYTES {
            return Err(io::Error::other("a reply is too large for any client"));
        }
        let ration = rations.replies.take(bytes, client).await?;
        let _turn = rations.turnstile.lock().await;
        tokio::task::yield_now().await;
        Ok(Some(ration))
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_large_reply_waits_until_a_stuck_reader_is_dropped_and_a_small_one_does_not() {
        let rations = Rations::default();
        let [stuck, other] = [1, 2].map(|host| rations.share([127, 0, 0, host].into(), 100));
        let held = stuck.for_reply(MAX_LARGE_REPLIES_BYTES).await.unwrap();
        assert!(other.for_reply(100).now_or_never().unwrap().unwrap().is_none());

        let started = Instant::now();
        let never_read = in_time(std::future::pending::<io::Result<()>>()).inspect(|_| drop(held));
        let served = other.for_reply(101).map(|ration| ration.unwrap().map(|_| started.elapsed()));
        let (dropped, waited) = tokio::join!(never_read, served);
        assert!(dropped.is_err() && waited >= Some(TRANSFER_TIME));
    }
}
