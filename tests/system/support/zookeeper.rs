//! A bare ZooKeeper client, which can also say what no real one would.

use bytes::{Buf, BufMut, Bytes};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Node, within};

pub trait Wire: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Wire for T {}

/// Fields in ZooKeeper's encoding.
#[derive(Clone, Default)]
pub struct Fields(pub Vec<u8>);

impl Fields {
    /// A request's header, with the xid 1.
    pub fn op(opcode: i32) -> Self {
        Fields::default().int(1).int(opcode)
    }

    pub fn create(path: &str, data: &[u8], flags: i32) -> Self {
        Fields::op(1).text(path).text(data).int(1).int(31).text("world").text("anyone").int(flags)
    }

    pub fn delete(path: &str) -> Self {
        Fields::op(2).text(path).int(-1)
    }

    pub fn get(path: &str, watch: bool) -> Self {
        Fields::op(4).text(path).flag(watch)
    }

    pub fn children(path: &str, watch: bool) -> Self {
        Fields::op(8).text(path).flag(watch)
    }

    pub fn auth(credentials: &str) -> Self {
        Fields::op(100).int(0).text("digest").text(credentials)
    }

    pub fn int(mut self, value: i32) -> Self {
        self.0.put_i32(value);
        self
    }

    pub fn long(mut self, value: i64) -> Self {
        self.0.put_i64(value);
        self
    }

    pub fn flag(mut self, value: bool) -> Self {
        self.0.put_u8(value.into());
        self
    }

    pub fn text(self, bytes: impl AsRef<[u8]>) -> Self {
        let mut fields = self.int(bytes.as_ref().len() as i32);
        fields.0.extend_from_slice(bytes.as_ref());
        fields
    }

    pub fn framed(&self) -> Vec<u8> {
        Fields::default().text(&self.0).0
    }
}

pub struct ZkReply {
    pub xid: i32,
    pub error: i32,
    pub body: Bytes,
}

impl ZkReply {
    pub fn text(&mut self) -> String {
        let length = self.body.get_i32() as usize;
        String::from_utf8(self.body.split_to(length).into()).unwrap()
    }

    /// A vector of strings, or of records of `fields` strings.
    pub fn texts(&mut self, fields: i32) -> Vec<String> {
        (0..self.body.get_i32() * fields).map(|_| self.text()).collect()
    }
}

pub struct ZkClient {
    pub wire: Box<dyn Wire>,
    /// Zero if the server said that the session has expired.
    pub session: i64,
    pub password: Vec<u8>,
}

impl ZkClient {
    pub async fn to(node: &Node) -> ZkClient {
        ZkClient::over(zk_socket(node).await, 0, &[0; 16]).await.expect("a session")
    }

    /// None if the server hangs up without a word.
    pub async fn over(wire: impl Wire + 'static, session: i64, password: &[u8]) -> Option<ZkClient> {
        // As if from some other cluster's future.
        ZkClient::having_seen(i64::MAX, wire, session, password).await
    }

    pub async fn having_seen(zxid: i64, wire: impl Wire + 'static, session: i64, password: &[u8]) -> Option<ZkClient> {
        let mut client = ZkClient { wire: Box::new(wire), session, password: Vec::new() };
        // The read-only flag is only an offer.
        let hello = Fields::default().int(0).long(zxid).int(40_000).long(session).text(password).flag(true);
        client.send(&hello).await.ok()?;
        let mut response = client.frame().await?;
        response.advance(8);
        (client.session, _) = (response.get_i64(), response.get_i32());
        client.password = response.split_to(16).into();
        assert_eq!(response, [0].as_slice(), "never read-only");
        Some(client)
    }

    async fn send(&mut self, fields: &Fields) -> std::io::Result<()> {
        self.wire.write_all(&fields.framed()).await?;
        self.wire.flush().await
    }

    async fn frame(&mut self) -> Option<Bytes> {
        within("a frame", async {
            let mut frame = vec![0; self.wire.read_u32().await.ok()? as usize];
            self.wire.read_exact(&mut frame).await.ok().map(|_| frame.into())
        })
        .await
    }

    /// None once the server has hung up.
    pub async fn receive(&mut self) -> Option<ZkReply> {
        let mut body = self.frame().await?;
        let (xid, _zxid, error) = (body.get_i32(), body.get_i64(), body.get_i32());
        Some(ZkReply { xid, error, body })
    }

    pub async fn call(&mut self, request: Fields) -> ZkReply {
        self.send(&request).await.unwrap();
        let reply = self.receive().await.expect("a reply");
        assert_eq!(reply.xid, 1, "an event came first");
        reply
    }

    pub async fn ok(&mut self, request: Fields) -> ZkReply {
        let reply = self.call(request).await;
        assert_eq!(reply.error, 0);
        reply
    }

    /// The error with which the server answers, after which it must hang up.
    pub async fn fatal(mut self, request: Fields) -> i32 {
        let error = self.call(request).await.error;
        assert!(self.receive().await.is_none());
        error
    }

    /// The next frame, which must be an event: its type and path.
    pub async fn event(&mut self) -> (i32, String) {
        let mut event = self.receive().await.expect("an event");
        assert_eq!(event.xid, -1);
        let (kind, _state) = (event.body.get_i32(), event.body.get_i32());
        (kind, event.text())
    }
}

pub async fn zk_socket(node: &Node) -> TcpStream {
    let socket = TcpStream::connect(node.zk_port.address()).await.unwrap();
    socket.set_nodelay(true).unwrap();
    socket
}

/// Sends the text, and returns all that comes back before the server hangs up.
pub async fn exchange(mut wire: impl Wire, text: &str) -> String {
    wire.write_all(text.as_bytes()).await.unwrap();
    let mut answer = String::new();
    within("an answer", wire.read_to_string(&mut answer)).await.unwrap();
    answer
}

/// A four-letter word, as `echo` sends it.
pub async fn word(node: &Node, word: &str) -> String {
    exchange(zk_socket(node).await, &format!("{word}\n")).await
}
