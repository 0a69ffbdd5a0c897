use std::io;

use quinn::{ClientConfig, Connection, Endpoint, RecvStream, SendStream};
use rollcall_sdk::net;
use rollcall_sdk::wire::{self, FrameReader, Hello, Purpose, Refusal, Request, Resume, SessionMessage, Welcome};
use serde::de::DeserializeOwned;

use super::{PATIENCE, Port, eventually, within};

/// A QUIC connection with no SDK behind it, which can therefore break the protocol's rules.
pub struct RawConnection {
    pub quic: Connection,
    _endpoint: Endpoint,
}

pub struct RawStream {
    writer: SendStream,
    reader: FrameReader<RecvStream>,
}

impl RawConnection {
    pub async fn to(port: &Port) -> RawConnection {
        RawConnection::with(net::client_config(wire::ALPN, None, None).unwrap(), port).await
    }

    pub async fn with(config: ClientConfig, port: &Port) -> RawConnection {
        let endpoint = net::endpoint("127.0.0.1:0".parse().unwrap(), net::endpoint_config(), None).unwrap();
        let handshake = endpoint.connect_with(config, port.address().parse().unwrap(), "localhost").unwrap();
        RawConnection { quic: within("a handshake", handshake).await.unwrap(), _endpoint: endpoint }
    }

    /// A new stream that starts with these bytes.
    pub async fn stream(&self, bytes: &[u8]) -> RawStream {
        let (writer, reader) = within("a stream", self.quic.open_bi()).await.unwrap();
        let mut stream = RawStream { writer, reader: FrameReader::new(reader, wire::MAX_REPLY_BYTES) };
        stream.send_bytes(bytes).await;
        stream
    }

    pub async fn greet<T: DeserializeOwned>(&self, purpose: Purpose) -> Result<(T, RawStream), Refusal> {
        let hello = Hello { credentials: Vec::new(), purpose };
        let mut stream = self.stream(&[wire::frame(&wire::VERSION), wire::frame(&hello)].concat()).await;
        stream.next::<Result<T, Refusal>>().await.unwrap().map(|answer| (answer, stream))
    }

    /// A session that outlasts any test without a ping.
    pub async fn session(&self, resume: Option<Resume>) -> Result<(Welcome, RawStream), Refusal> {
        let purpose = || Purpose::Session { timeout_ms: PATIENCE.as_millis() as u32, resume };
        let is_verdict = |answer: &Result<_, _>| !matches!(answer, Err(Refusal::Unavailable));
        eventually("a verdict", async || Some(self.greet(purpose()).await).filter(is_verdict)).await
    }
}

impl RawStream {
    pub async fn send_bytes(&mut self, bytes: &[u8]) {
        // A member that has ended the stream takes no more, which shows in what is read.
        let _ = within("room to send", self.writer.write_all(bytes)).await;
    }

    /// Waits for as long as the member takes no more.
    pub async fn try_send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        Ok(self.writer.write_all(bytes).await?)
    }

    pub async fn next<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        within("a frame or the stream's end", self.reader.next()).await
    }

    /// Sends a request and takes the next message; none if the member has ended the stream.
    pub async fn ask(&mut self, request: &Request) -> Option<SessionMessage> {
        self.send_bytes(&wire::frame(request)).await;
        self.next().await.inspect_err(assert_is_end).ok()
    }

    /// Waits for the member to end the stream, and returns how many frames came first.
    pub async fn frames_until_end(&mut self) -> usize {
        let mut count = 0;
        while self.next::<serde::de::IgnoredAny>().await.inspect_err(assert_is_end).is_ok() {
            count += 1;
        }
        count
    }
}

/// An orderly end, and not a lost connection or a frame that makes no sense.
fn assert_is_end(error: &io::Error) {
    assert_eq!(error.kind(), io::ErrorKind::UnexpectedEof, "{error}");
}
