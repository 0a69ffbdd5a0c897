//! A frame is a big-endian `u32` length followed by one MessagePack value.

use std::io;

use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

/// Appends `value` as MessagePack.
#[expect(clippy::expect_used, reason = "writing to a vector cannot fail, and no message has a fallible `Serialize`")]
pub fn encode(buffer: &mut Vec<u8>, value: &impl Serialize) {
    rmp_serde::encode::write(buffer, value).expect("messages serialize");
}

pub fn to_bytes(value: &impl Serialize) -> Bytes {
    let mut bytes = Vec::new();
    encode(&mut bytes, value);
    bytes.into()
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> io::Result<T> {
    rmp_serde::from_slice(bytes).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

/// Appends `value` as one frame.
pub fn encode_frame(buffer: &mut Vec<u8>, value: &impl Serialize) {
    let start = buffer.len();
    buffer.extend([0; 4]);
    encode(buffer, value);
    // A length that does not fit is past every reader's limit.
    let length = u32::try_from(buffer.len() - start - 4).unwrap_or(u32::MAX);
    buffer[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

pub fn frame(value: &impl Serialize) -> Vec<u8> {
    // Room for a typical registration, so that the buffer is not grown piece by piece.
    let mut buffer = Vec::with_capacity(640);
    encode_frame(&mut buffer, value);
    buffer
}

pub async fn send(stream: &mut (impl AsyncWrite + Unpin), value: &impl Serialize) -> io::Result<()> {
    stream.write_all(&frame(value)).await
}

/// Splits a stream into frames. Its methods are safe to cancel.
pub struct FrameReader<R>(FramedRead<R, LengthDelimitedCodec>);

impl<R: AsyncRead + Unpin> FrameReader<R> {
    pub fn new(stream: R, max_frame_bytes: usize) -> Self {
        FrameReader(LengthDelimitedCodec::builder().max_frame_length(max_frame_bytes).new_read(stream))
    }

    pub fn set_max_frame_bytes(&mut self, bytes: usize) {
        self.0.decoder_mut().set_max_frame_length(bytes);
    }

    /// The next frame's payload. The end of the stream is an `UnexpectedEof` error.
    pub async fn next_bytes(&mut self) -> io::Result<BytesMut> {
        self.0.next().await.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
    }

    /// Returns when the stream ends or fails. It keeps what arrives meanwhile, up to a point, for later frames.
    pub async fn until_end(&mut self) {
        let mut bytes = [0; 256];
        while self.0.read_buffer().len() < 16 * bytes.len() {
            match self.0.get_mut().read(&mut bytes).await {
                Ok(0) | Err(_) => return,
                Ok(length) => self.0.read_buffer_mut().extend_from_slice(&bytes[..length]),
            }
        }
        std::future::pending().await
    }

    pub async fn next<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        decode(&self.next_bytes().await?)
    }
}
