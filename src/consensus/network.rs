//! The members' network, as little of it as a simulation would have to replace.

use std::time::Duration;

use futures_util::future::BoxFuture;
use rollcall_sdk::ConnectError;
use rollcall_sdk::wire::FrameReader;
use tokio::io::{AsyncRead, AsyncWrite};

/// Well above the largest frame, which is one read of the log plus one batch.
const MAX_FRAME_BYTES: usize = 64 << 20;

/// A reliable, ordered, two-way stream to a peer that has proved to be a member.
pub struct Stream {
    pub reader: FrameReader<Box<dyn AsyncRead + Send + Sync + Unpin>>,
    pub writer: Box<dyn AsyncWrite + Send + Sync + Unpin>,
}

impl Stream {
    pub fn new(
        reader: impl AsyncRead + Send + Sync + Unpin + 'static,
        writer: impl AsyncWrite + Send + Sync + Unpin + 'static,
    ) -> Self {
        Stream { reader: FrameReader::new(Box::new(reader), MAX_FRAME_BYTES), writer: Box::new(writer) }
    }
}

pub trait Network: Send + Sync + 'static {
    /// Streams fail, and do not hang, when the peer falls silent.
    fn open<'a>(&'a self, address: &'a str) -> BoxFuture<'a, Result<Stream, ConnectError>>;

    /// The next stream that a peer has opened; none once the network is closed.
    fn accept(&self) -> BoxFuture<'_, Option<Stream>>;

    /// Whether the peer's host says, within `patience`, that its process is gone.
    fn is_gone<'a>(&'a self, address: &'a str, patience: Duration) -> BoxFuture<'a, bool>;
}
