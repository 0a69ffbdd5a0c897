//! The threads and the memory that answers take, which all connections of the process share.

use std::io;
use std::time::Duration;

use rollcall_sdk::wire;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

/// Snapshots are written by the same pool of threads, and must not queue behind clients.
const MAX_WORKERS: usize = 2;
/// More than any node's data, so that only long lists are large.
const LARGE_REPLY_BYTES: usize = 2 << 20;
const MAX_LARGE_REPLIES_BYTES: usize = 512 << 20;
/// How long a client may take to read an answer for which others may be waiting.
const READING_TIME: Duration = Duration::from_secs(60);
const SHORTEST_REST: Duration = Duration::from_millis(2);
const LONGEST_REST: Duration = Duration::from_millis(50);

static WORKERS: Semaphore = Semaphore::const_new(MAX_WORKERS);
static LARGE_REPLIES: Semaphore = Semaphore::const_new(MAX_LARGE_REPLIES_BYTES);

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

/// A part of what all connections share, held until an answer has been written.
pub(super) struct Ration<'a>(pub SemaphorePermit<'a>);

impl Ration<'_> {
    pub async fn spend_on<E: Into<io::Error>>(self, writing: impl Future<Output = Result<(), E>>) -> io::Result<()> {
        let Ration(_held) = self;
        tokio::time::timeout(READING_TIME, writing).await?.map_err(Into::into)
    }
}

/// Appends a reply. A large one has a ration, and waits for it unencoded.
pub(super) async fn encode(frames: &mut Vec<u8>, reply: impl Fn(&mut Vec<u8>)) -> io::Result<Option<Ration<'static>>> {
    let start = frames.len();
    reply(frames);
    let wanted = match frames.len() - start {
        ..=LARGE_REPLY_BYTES => return Ok(None),
        bytes if bytes > wire::MAX_REPLY_BYTES => return Err(io::Error::other("a reply is too large for any client")),
        bytes => bytes.min(MAX_LARGE_REPLIES_BYTES) as u32,
    };
    if let Ok(permit) = LARGE_REPLIES.try_acquire_many(wanted) {
        return Ok(Some(Ration(permit)));
    }
    frames.truncate(start);
    frames.shrink_to_fit();
    let permit = LARGE_REPLIES.acquire_many(wanted).await.map_err(io::Error::other)?;
    reply(frames);
    Ok(Some(Ration(permit)))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_large_reply_waits_until_a_stuck_reader_is_dropped_and_a_small_one_does_not() {
        let reply = |bytes| move |frames: &mut Vec<u8>| frames.extend_from_slice(&vec![1; bytes]);
        let stuck = Ration(LARGE_REPLIES.acquire_many(MAX_LARGE_REPLIES_BYTES as u32).await.unwrap());
        let mut frames = Vec::new();
        assert!(encode(&mut frames, reply(1)).now_or_never().unwrap().unwrap().is_none());
        assert!(encode(&mut frames, reply(LARGE_REPLY_BYTES + 1)).now_or_never().is_none());
        assert!(frames.capacity() < LARGE_REPLY_BYTES);

        let never_read = stuck.spend_on(std::future::pending::<io::Result<()>>());
        let (dropped, ration) = tokio::join!(never_read, encode(&mut frames, reply(LARGE_REPLY_BYTES + 1)));
        assert!(dropped.is_err() && ration.unwrap().is_some());
        assert_eq!(frames.len(), LARGE_REPLY_BYTES + 2);
    }
}
