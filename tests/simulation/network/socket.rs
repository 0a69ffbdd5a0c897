//! One host's hold on the network.

use std::time::Duration;

use futures_util::future::BoxFuture;
use rollcall::internals::{Network, Stream};
use rollcall_sdk::ConnectError;
use tokio::sync::{Mutex, mpsc};

use super::{Host, Port, Presence};
use crate::clock::{self, Time};

const HANDSHAKE_TIMEOUT: Time = 2000;

pub struct Socket {
    host: Host,
    port: Port,
    incoming: Mutex<mpsc::UnboundedReceiver<Stream>>,
}

impl Socket {
    pub fn bind(host: Host, port: Port) -> Socket {
        let (listener, incoming) = mpsc::unbounded_channel();
        super::get().listeners.insert((host, port), listener);
        Socket { host, port, incoming: incoming.into() }
    }

    pub async fn open_to(&self, to: Host) -> Result<Stream, ConnectError> {
        let Socket { host, port, .. } = *self;
        let (deadline, mut pause, mut has_answered) =
            (clock::now() + HANDSHAKE_TIMEOUT, rand::random_range(1..20), false);
        loop {
            {
                let mut network = super::get();
                if let Some(stream) = network.open(host, to, port) {
                    return Ok(stream);
                }
                match network.probe(host, to) {
                    Presence::Running if has_answered => {
                        network.connect(host, to, port);
                        continue;
                    }
                    Presence::Running => (has_answered, pause) = (true, rand::random_range(1..20)),
                    Presence::Exited => return Err(ConnectError::PortClosed(0)),
                    _ if clock::now() >= deadline => return Err(ConnectError::Silent(0)),
                    _ => pause = (pause * 2).min(deadline - clock::now()),
                }
            }
            clock::sleep(pause).await;
        }
    }

    /// So that the next stream has a new one.
    pub fn drop_connections(&self) {
        super::get().lose_connections(self.host);
    }
}

/// A member's address is its id.
impl Network for Socket {
    fn open<'a>(&'a self, address: &'a str) -> BoxFuture<'a, Result<Stream, ConnectError>> {
        Box::pin(self.open_to(address.parse().unwrap()))
    }

    fn accept(&self) -> BoxFuture<'_, Option<Stream>> {
        Box::pin(async { self.incoming.lock().await.recv().await })
    }

    fn is_gone<'a>(&'a self, address: &'a str, patience: Duration) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            let is_gone = super::get().probe(self.host, address.parse().unwrap()) == Presence::Exited;
            tokio::time::sleep(if is_gone { Duration::from_millis(1) } else { patience }).await;
            is_gone
        })
    }
}
