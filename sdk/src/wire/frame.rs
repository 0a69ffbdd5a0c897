//! A frame is a big-endian `u32` length followed by one MessagePack value.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// A reader keeps room for frames up to this size.
const LARGE_FRAME_BYTES: usize = 64 << 10;
const PREFIX_BYTES: usize = size_of::<u32>();
const FIRST_READ_BYTES: usize = 1 << 10;
/// What a client may send before it has its answer, and still be noticed if it leaves.
const EARLY_BYTES: usize = 4 << 10;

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
    buffer.extend([0; PREFIX_BYTES]);
    encode(buffer, value);
    // A length that does not fit is past every reader's limit.
    let length = u32::try_from(buffer.len() - start - PREFIX_BYTES).unwrap_or(u32::MAX);
    buffer[start..start + PREFIX_BYTES].copy_from_slice(&length.to_be_bytes());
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
pub struct FrameReader<R> {
    stream: R,
    buffer: BytesMut,
    /// How much room a read is offered. It grows while reads fill it, so that a quiet stream costs little.
    appetite: usize,
    max_frame_bytes: usize,
}

impl<R: AsyncRead + Unpin> FrameReader<R> {
    pub fn new(stream: R, max_frame_bytes: usize) -> Self {
        FrameReader { stream, buffer: BytesMut::new(), appetite: FIRST_READ_BYTES, max_frame_bytes }
    }

    pub fn set_max_frame_bytes(&mut self, bytes: usize) {
        self.max_frame_bytes = bytes;
    }

    /// The length of the next frame's payload, for which no memory is set aside yet.
    pub async fn next_length(&mut self) -> io::Result<usize> {
        self.fill_to(PREFIX_BYTES).await?;
        let length = (&self.buffer[..]).get_u32() as usize;
        if length > self.max_frame_bytes {
            let problem = format!("a frame has {length} bytes, and the limit is {}", self.max_frame_bytes);
            return Err(io::Error::new(io::ErrorKind::InvalidData, problem));
        }
        Ok(length)
    }

    /// The next frame's payload. The end of the stream between two frames is an `UnexpectedEof` error.
    pub async fn next_bytes(&mut self) -> io::Result<BytesMut> {
        let length = self.next_length().await?;
        self.fill_to(PREFIX_BYTES + length).await?;
        self.buffer.advance(PREFIX_BYTES);
        let frame = self.buffer.split_to(length);
        if length > LARGE_FRAME_BYTES {
            // The rest would keep the frame's memory for as long as the stream lasts.
            self.buffer = self.buffer[..].into();
        }
        Ok(frame)
    }

    pub async fn next<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        decode(&self.next_bytes().await?)
    }

    /// Returns when the stream ends or fails. It keeps what arrives meanwhile, up to a point, for later frames.
    pub async fn until_end(&mut self) {
        if self.fill_to(EARLY_BYTES).await.is_ok() {
            std::future::pending().await
        }
    }

    async fn fill_to(&mut self, length: usize) -> io::Result<()> {
        while self.buffer.len() < length {
            let missing = length - self.buffer.len();
            self.buffer.reserve(if length > LARGE_FRAME_BYTES { missing } else { missing.max(self.appetite) });
            match self.stream.read_buf(&mut self.buffer).await? {
                0 if self.buffer.is_empty() => return Err(io::ErrorKind::UnexpectedEof.into()),
                0 => return Err(io::Error::other("the stream ended within a frame")),
                read if read >= self.appetite => self.appetite = (2 * self.appetite).min(LARGE_FRAME_BYTES),
                _ => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_large_frame_takes_memory_only_while_it_is_read() {
        let stream = [frame(&Bytes::from(vec![1; 1 << 20])), frame(&7)].concat();
        let mut reader = FrameReader::new(&stream[..], stream.len());
        let kept = allocation_counter::measure(|| {
            assert!(reader.next_length().now_or_never().unwrap().unwrap() > 1 << 20);
            assert!(reader.buffer.capacity() < LARGE_FRAME_BYTES);
            reader.next_bytes().now_or_never().unwrap().unwrap();
        });
        assert!(kept.bytes_current < LARGE_FRAME_BYTES as i64);
        assert_eq!(reader.next::<u8>().now_or_never().unwrap().unwrap(), 7);
    }
}
