//! A members' network in memory, with faults that real sockets cannot be given.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rollcall_sdk::ConnectError;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, duplex, split};
use tokio::sync::{mpsc, watch};

use crate::consensus::network::{Network, Stream};

const BUFFER_BYTES: usize = 64 << 10;

pub enum Fate {
    Pass,
    /// The stream stays open, and nothing moves.
    Stall,
    Break,
}

/// Decides on bytes, given their sender and receiver.
type Rule = Box<dyn Fn(&str, &str, &[u8]) -> Fate + Send + Sync>;

pub struct Switchboard {
    lines: Mutex<HashMap<String, mpsc::UnboundedSender<Stream>>>,
    rule: watch::Sender<Rule>,
}

impl Switchboard {
    pub fn new() -> Arc<Self> {
        Arc::new(Switchboard { lines: Mutex::default(), rule: watch::Sender::new(Box::new(|_, _, _| Fate::Pass)) })
    }

    pub fn set_rule(&self, rule: impl Fn(&str, &str, &[u8]) -> Fate + Send + Sync + 'static) {
        drop(self.rule.send_replace(Box::new(rule)));
    }

    pub fn line(self: &Arc<Self>, address: &str) -> Arc<dyn Network> {
        let (sender, incoming) = mpsc::unbounded_channel();
        self.lines.lock().insert(address.into(), sender);
        Arc::new(Line { board: self.clone(), address: address.into(), incoming: incoming.into() })
    }

    fn wire(&self, from: &str, to: &str) -> (impl AsyncWrite + use<>, impl AsyncRead + use<>) {
        let ((input, mut near), (far, output)) = (duplex(BUFFER_BYTES), duplex(BUFFER_BYTES));
        let (from, to, mut rule) = (from.to_owned(), to.to_owned(), self.rule.subscribe());
        tokio::spawn(async move {
            let (mut far, mut buffer) = (far, vec![0; BUFFER_BYTES]);
            loop {
                let length = near.read(&mut buffer).await.ok().filter(|length| *length > 0)?;
                loop {
                    let fate = rule.borrow_and_update()(&from, &to, &buffer[..length]);
                    match fate {
                        Fate::Pass => break,
                        Fate::Stall => rule.changed().await.ok()?,
                        Fate::Break => return None::<()>,
                    }
                }
                far.write_all(&buffer[..length]).await.ok()?;
            }
        });
        (split(input).1, split(output).0)
    }
}

struct Line {
    board: Arc<Switchboard>,
    address: String,
    incoming: tokio::sync::Mutex<mpsc::UnboundedReceiver<Stream>>,
}

impl Network for Line {
    fn open<'a>(&'a self, address: &'a str) -> BoxFuture<'a, Result<Stream, ConnectError>> {
        let (writer, their_reader) = self.board.wire(&self.address, address);
        let (their_writer, reader) = self.board.wire(address, &self.address);
        let line = self.board.lines.lock().get(address).cloned();
        let accepted = line.and_then(|line| line.send(Stream::new(their_reader, their_writer)).ok());
        Box::pin(async move { accepted.map(|()| Stream::new(reader, writer)).ok_or(ConnectError::PortClosed(0)) })
    }

    fn accept(&self) -> BoxFuture<'_, Option<Stream>> {
        Box::pin(async { self.incoming.lock().await.recv().await })
    }

    fn is_gone<'a>(&'a self, _: &'a str, _: Duration) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }
}
