//! A pipelined connection in ZooKeeper's protocol, which sends whatever has queued in one write.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{Instant, interval_at};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

use super::SESSION_TIMEOUT;
use crate::support::{Fields, Wire, ZkClient, ZkReply};

const EVENT_XID: i32 = -1;
const PING_XID: i32 = -2;
const PING: i32 = 11;

type Call = (Fields, oneshot::Sender<ZkReply>);

pub struct Connection {
    pub session: i64,
    pub password: Vec<u8>,
    /// Notified by every watch event.
    pub events: Arc<Notify>,
    calls: mpsc::UnboundedSender<Call>,
}

impl Connection {
    /// A session of zero asks for a new one. None if the member does not serve.
    pub async fn open(address: &str, session: i64, password: &[u8]) -> Option<Connection> {
        let socket = TcpStream::connect(address).await.ok()?;
        socket.set_nodelay(true).ok()?;
        let ZkClient { wire, session, password } = ZkClient::having_seen(0, socket, session, password).await?;
        assert_ne!(session, 0, "the session has expired");
        let ((calls, queue), events) = (mpsc::unbounded_channel(), Arc::new(Notify::new()));
        tokio::spawn(drive(wire, queue, events.clone()));
        Some(Connection { session, password, events, calls })
    }

    /// None if the connection is lost.
    pub async fn call(&self, request: Fields) -> Option<ZkReply> {
        let (reply, replied) = oneshot::channel();
        self.calls.send((request, reply)).ok()?;
        replied.await.ok()
    }
}

async fn drive(wire: Box<dyn Wire>, mut queue: mpsc::UnboundedReceiver<Call>, events: Arc<Notify>) -> Option<()> {
    let mut frames = FramedRead::with_capacity(wire, LengthDelimitedCodec::new(), 64 << 10);
    let (mut batch, mut waiting, mut output, mut last_xid) = (Vec::new(), VecDeque::new(), Vec::new(), 0);
    let mut pings = interval_at(Instant::now() + SESSION_TIMEOUT / 3, SESSION_TIMEOUT / 3);
    loop {
        tokio::select! {
            biased;
            count = queue.recv_many(&mut batch, usize::MAX) => {
                if count == 0 {
                    return None;
                }
                for (Fields(request), reply) in batch.drain(..) {
                    last_xid += 1;
                    output.put_u32(request.len() as u32);
                    output.put_i32(last_xid);
                    output.put_slice(&request[4..]);
                    waiting.push_back((last_xid, reply));
                }
            }
            frame = frames.next() => {
                let mut body = frame?.ok()?.freeze();
                match (body.get_i32(), body.get_i64(), body.get_i32()) {
                    (EVENT_XID, ..) => events.notify_one(),
                    (PING_XID, ..) => {}
                    (xid, _zxid, error) => {
                        let (expected, reply) = waiting.pop_front()?;
                        assert_eq!(xid, expected, "a reply is out of order");
                        drop(reply.send(ZkReply { xid, error, body }));
                    }
                }
            }
            _ = pings.tick() => output.extend(Fields::default().int(PING_XID).int(PING).framed()),
        }
        frames.get_mut().write_all(&output).await.ok()?;
        output.clear();
    }
}
