//! Tells absent data from empty data, which ZooKeeper keeps apart and its client crate does not.

use std::io;
use std::time::Duration;

use rollcall_sdk::model::Path;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufStream};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::node::Side;
use super::{Error, Result, Source};

const GET_DATA: i32 = 4;
const SYNC: i32 = 9;
const AUTH: i32 = 100;
const CLOSE: i32 = -11;
const AUTH_XID: i32 = -4;
const SESSION_MS: i32 = 10_000;
const PATIENCE: Duration = Duration::from_secs(20);
/// Requests out at once. Their replies fit the socket's buffers.
const WINDOW: usize = 512;
/// A reply's xid and zxid, and then: no error, and a length of -1.
const HEADER_BYTES: usize = 12;
const ABSENT: [u8; 8] = [0, 0, 0, 0, 255, 255, 255, 255];

/// A session of its own, opened when it is first needed and whenever it has lapsed.
pub struct Probe<'a> {
    source: &'a Source,
    wire: Option<Wire>,
}

impl<'a> Probe<'a> {
    pub fn new(source: &'a Source) -> Self {
        Probe { source, wire: None }
    }

    /// For each path, whether it is a node without data.
    pub async fn are_absent(&mut self, paths: &[&Path]) -> Result<Vec<bool>> {
        let (mut hosts, mut failure) = (self.source.hosts.iter(), io::ErrorKind::NotConnected.into());
        while !paths.is_empty() {
            let (open, digest) = (self.wire.take(), self.source.digest.as_deref());
            let host = if open.is_some() { Some("") } else { hosts.next().map(String::as_str) };
            let host = host.ok_or_else(|| Error::Lost(Side::ZooKeeper, io::Error::to_string(&failure)))?;
            let attempt = async {
                let mut wire = if let Some(wire) = open { wire } else { Wire::open(host, digest).await? };
                wire.ask(paths).await.map(|answers| (answers, wire))
            };
            match timeout(PATIENCE, attempt).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok((answers, wire)) => {
                    self.wire = Some(wire);
                    return Ok(answers);
                }
                Err(error) => failure = error,
            }
        }
        Ok(Vec::new())
    }

    pub async fn close(self) {
        if let Some(mut wire) = self.wire {
            drop(timeout(PATIENCE, wire.exchange(&[[int(1), int(CLOSE)].concat()])).await);
        }
    }
}

struct Wire(BufStream<TcpStream>);

impl Wire {
    async fn open(host: &str, digest: Option<&str>) -> io::Result<Wire> {
        let socket = TcpStream::connect(host).await?;
        socket.set_nodelay(true)?;
        let mut wire = Wire(BufStream::new(socket));
        // The protocol version and last zxid, the timeout, and no session to resume.
        wire.exchange(&[[vec![0; 12], int(SESSION_MS), vec![0; 8], text([0; 16])].concat()]).await?;
        if let Some(digest) = digest {
            wire.exchange(&[[int(AUTH_XID), int(AUTH), int(0), text("digest"), text(digest)].concat()]).await?;
        }
        wire.exchange(&[[int(1), int(SYNC), text("/")].concat()]).await?;
        Ok(wire)
    }

    async fn ask(&mut self, paths: &[&Path]) -> io::Result<Vec<bool>> {
        let mut answers = Vec::with_capacity(paths.len());
        for window in paths.chunks(WINDOW) {
            let request = |path: &&Path| [int(1), int(GET_DATA), text(path.as_str()), vec![0]].concat();
            let replies = self.exchange(&window.iter().map(request).collect::<Vec<_>>()).await?;
            answers.extend(replies.iter().map(|reply| reply.get(HEADER_BYTES..) == Some(&ABSENT)));
        }
        Ok(answers)
    }

    /// Gives only the start of each reply.
    async fn exchange(&mut self, requests: &[Vec<u8>]) -> io::Result<Vec<Vec<u8>>> {
        self.0.write_all(&requests.iter().flat_map(text).collect::<Vec<_>>()).await?;
        self.0.flush().await?;
        let mut replies = Vec::with_capacity(requests.len());
        for _ in requests {
            let length = self.0.read_u32().await?;
            let mut start = vec![0; (HEADER_BYTES + ABSENT.len()).min(length as usize)];
            let mut reply = (&mut self.0).take(length.into());
            reply.read_exact(&mut start).await?;
            tokio::io::copy_buf(&mut reply, &mut tokio::io::sink()).await?;
            replies.push(start);
        }
        Ok(replies)
    }
}

fn int(value: i32) -> Vec<u8> {
    value.to_be_bytes().into()
}

fn text(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&int(bytes.as_ref().len() as i32), bytes.as_ref()].concat()
}
