//! One direction of one stream. Its bytes move only when the network carries them.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::clock::{self, Time};

#[derive(Default)]
pub struct Pipe {
    /// Each with when it was written. An empty chunk ends the stream.
    on_the_way: VecDeque<(Time, Bytes)>,
    /// Of the first of those.
    delay: Option<Time>,
    arrived: VecDeque<Bytes>,
    waker: Option<Waker>,
    pub takes_no_more: bool,
    is_broken: bool,
    is_unread: bool,
}

pub type Shared = Arc<Mutex<Pipe>>;

impl Pipe {
    pub fn carry(&mut self, mut delay: impl FnMut() -> Time, mut observe: impl FnMut(&[u8])) {
        self.takes_no_more |= self.is_unread;
        while let Some((sent, _)) = self.on_the_way.front()
            && *sent + *self.delay.get_or_insert_with(&mut delay) <= clock::now()
        {
            let (_, chunk) = self.on_the_way.pop_front().unwrap();
            observe(&chunk);
            self.arrived.push_back(chunk);
            self.delay = None;
            self.wake();
        }
    }

    /// The writer's connection is gone, and with it some of what was written.
    pub fn lose_writer(&mut self) {
        self.takes_no_more = true;
        self.on_the_way.truncate(rand::random_range(0..=self.on_the_way.len()));
    }

    /// The reader's connection is gone. What has arrived can still be read.
    pub fn lose_reader(&mut self) {
        self.is_broken = true;
        self.on_the_way.clear();
        self.wake();
    }

    fn wake(&mut self) {
        self.waker.take().into_iter().for_each(Waker::wake);
    }

    fn send(&mut self, chunk: Bytes) -> io::Result<()> {
        if self.takes_no_more {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        self.takes_no_more = chunk.is_empty();
        self.on_the_way.push_back((clock::now(), chunk));
        Ok(())
    }
}

pub struct Reader(pub Shared);
pub struct Writer(pub Shared);

impl AsyncRead for Reader {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let pipe = &mut *self.0.lock();
        match pipe.arrived.front_mut() {
            Some(end) if end.is_empty() => {}
            Some(chunk) => {
                buffer.put_slice(&chunk.split_to(chunk.len().min(buffer.remaining())));
                pipe.arrived.pop_front_if(|chunk| chunk.is_empty());
            }
            None if pipe.is_broken => return Poll::Ready(Err(io::ErrorKind::ConnectionReset.into())),
            None => {
                pipe.waker = Some(context.waker().clone());
                return Poll::Pending;
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Writer {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.0.lock().send(Bytes::copy_from_slice(bytes)).map(|()| bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(self.0.lock().send(Bytes::new()))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.lock().is_unread = true;
    }
}

/// As in QUIC, the stream ends after all that was written.
impl Drop for Writer {
    fn drop(&mut self) {
        drop(self.0.lock().send(Bytes::new()));
    }
}
