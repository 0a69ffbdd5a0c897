use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use quinn::{Connection, Endpoint, RecvStream, SendStream};
use serde::de::DeserializeOwned;

use super::Credentials;
use crate::ConnectError;
use crate::wire::{self, FrameReader, Hello, Purpose, Refusal};

/// A member refuses a session within two seconds of losing its quorum, so longer silence is a fault.
const GREETING_TIMEOUT: Duration = Duration::from_secs(3);

/// A QUIC connection to one member.
#[derive(Clone)]
pub(crate) struct Link {
    /// As configured.
    pub server: Arc<str>,
    connection: Connection,
    _endpoint: Arc<Endpoint>,
    credentials: Credentials,
}

pub(crate) struct Opened<T> {
    pub answer: T,
    pub sender: SendStream,
    pub reader: FrameReader<RecvStream>,
}

impl Link {
    pub fn new(server: Arc<str>, connection: Connection, endpoint: Arc<Endpoint>, credentials: Credentials) -> Self {
        Link { server, connection, _endpoint: endpoint, credentials }
    }

    pub fn address(&self) -> SocketAddr {
        self.connection.remote_address()
    }

    /// Rises with every packet, so that a large message on a slow link is not taken for silence.
    pub fn signs_of_life(&self) -> u64 {
        let received = self.connection.stats().frame_rx;
        received.stream + received.acks
    }

    pub fn is(&self, other: &Link) -> bool {
        self.connection.stable_id() == other.connection.stable_id()
    }

    /// Opens a stream and greets the member.
    pub async fn open<T: DeserializeOwned>(
        &self,
        purpose: Purpose,
    ) -> Result<Result<Opened<T>, Refusal>, ConnectError> {
        let mut greeting = wire::frame(&wire::VERSION);
        wire::encode_frame(&mut greeting, &Hello { credentials: self.credentials.to_vec(), purpose });
        let exchange = async {
            let (mut sender, receiver) = self.connection.open_bi().await?;
            sender.write_all(&greeting).await?;
            let mut reader = FrameReader::new(receiver, wire::MAX_REPLY_BYTES);
            let answer: Result<T, Refusal> = reader.next().await?;
            Ok(answer.map(|answer| Opened { answer, sender, reader }))
        };
        match tokio::time::timeout(GREETING_TIMEOUT, exchange).await {
            Ok(result) => result.map_err(|error| self.explain(error)),
            Err(_) => Err(ConnectError::Silent(self.address().port())),
        }
    }

    /// A stream's error says little when the whole connection was refused or lost.
    pub fn explain(&self, error: std::io::Error) -> ConnectError {
        self.connection.close_reason().map_or_else(|| ConnectError::lost(error), Into::into)
    }

    pub fn close(&self) {
        self.connection.close(0u32.into(), b"");
    }
}
