//! One connection, from its handshake on.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use rollcall_sdk::model::{Password, SessionId};
use rollcall_sdk::wire::{self, FrameReader, Refusal};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, sleep_until};

use super::admission::{Policy, Standing};
use super::codes::op;
use super::jute::{self, Input, Malformed};
use super::probation::Probation;
use super::reply::{self, Body, Shape};
use super::request::{self, Rejection};
use super::traffic::{Answered, Meter};
use crate::ports::WRITE_BYTES;
use crate::ports::budget::Ration;
use crate::ports::rations::{Rations, Share, in_time};
use crate::seldom::seldom;
use crate::service::{Application, Attached, Member, Numbering, Output, Request};
use crate::state::Caller;

/// ZooKeeper's default `jute.maxbuffer`.
const MAX_FRAME_BYTES: usize = 0xf_ffff;
/// The limit until a client has got in.
pub const STRANGER_FRAME_BYTES: usize = 4096;
/// Room for every identity that it may try, and for its pings.
const STRANGER_FRAMES: usize = 64;
/// A header and a Stat.
const REPLY_OVERHEAD: usize = 128;

pub struct Handshake {
    timeout_ms: i32,
    resume: Option<(SessionId, Password)>,
    /// Clients before 3.4 neither send nor expect the read-only flag.
    has_read_only_flag: bool,
}

impl Handshake {
    /// The client's last zxid is not checked: attaching goes through the log, which brings this member up to date.
    pub fn decode(frame: &[u8]) -> Result<Self, Malformed> {
        let mut input = Input(frame);
        let (_version, _last_zxid, timeout_ms, session) = (input.int()?, input.long()?, input.int()?, input.long()?);
        // A password of another length is merely wrong.
        let password = Password(input.buffer()?.and_then(|bytes| bytes.try_into().ok()).unwrap_or_default());
        let resume = (session != 0).then_some((SessionId(session as u64), password));
        Ok(Handshake { timeout_ms, resume, has_read_only_flag: input.bool().is_ok() })
    }

    fn response(&self, timeout_ms: u32, session: SessionId, password: Password) -> Vec<u8> {
        let mut frame = Vec::new();
        jute::Output(&mut frame).frame(|output| {
            output.int(0).int(timeout_ms as i32).long(session.0 as i64).buffer(Some(&password.0));
            if self.has_read_only_flag {
                output.bool(false);
            }
        });
        frame
    }
}

/// A request whose reply has yet to be written.
struct Expected {
    xid: i32,
    opcode: i32,
    shape: Shape,
    received: Instant,
    is_last: bool,
    /// That of a large request, whose paths the shape may hold and the reply repeat.
    ration: Option<Ration>,
}

pub struct Peer<'a> {
    pub member: &'a Arc<Member>,
    pub policy: &'a Policy,
    pub standing: Standing,
    /// None if it has got in already.
    pub probation: Option<Probation>,
    pub meter: &'a Meter<'a>,
    pub rations: &'a Rations,
    /// By when it must have got in.
    pub deadline: Instant,
}

pub async fn serve(
    peer: Peer<'_>,
    handshake: Handshake,
    mut reader: FrameReader<impl AsyncRead + Unpin>,
    mut writer: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let Peer { member, policy, mut standing, probation, meter, rations, deadline } = peer;
    let application = Application {
        caller: Caller::new(standing.address, standing.identities.iter().cloned()).on_server(policy.secured),
        timeout: Duration::from_millis(handshake.timeout_ms.try_into().unwrap_or(0)),
        resume: handshake.resume,
        numbering: Numbering::Member,
    };
    let attached = tokio::select! {
        attached = member.attach(application) => attached,
        // The client has moved on, and this attempt must not take the session from its next connection.
        () = reader.until_end(), if handshake.resume.is_some() => return Ok(()),
    };
    let attached = match attached {
        Ok(attached) => attached,
        Err(Refusal::Expired) => return finish(writer, &handshake.response(0, SessionId(0), Password([0; 16]))).await,
        // Closing without a word sends the client to another member.
        Err(_) => return Ok(()),
    };
    let grant = attached.grant;
    writer.write_all(&handshake.response(grant.timeout_ms, grant.session, grant.password)).await?;
    writer.flush().await?;
    meter.attached(grant.session, grant.timeout_ms);

    let share = rations.share(standing.address, attached.allowance());
    let is_new = handshake.resume.is_none();
    let connection = Connection {
        attached,
        is_new,
        admitted: AtomicBool::new(false),
        policy,
        meter,
        share,
        expected: Mutex::default(),
    };
    let result = tokio::select! {
        biased;
        Err(error) = connection.read(reader, &mut standing, probation) => Err(error),
        true = async { sleep_until(deadline).await; !connection.admitted.load(Relaxed) } => Err(io::ErrorKind::TimedOut.into()),
        written = connection.write(writer) => written,
        () = connection.attached.abandoned() => Ok(()),
    };
    // Strangers must not pile up sessions. One that has merely been slow keeps its own, for a person at a shell.
    if is_new && !standing.admitted && Instant::now() < deadline {
        connection.attached.submit(Request::Common(wire::Request::Close), 0).now_or_never();
    }
    result
}

pub async fn finish(mut writer: impl AsyncWrite + Unpin, last_bytes: &[u8]) -> io::Result<()> {
    writer.write_all(last_bytes).await?;
    writer.shutdown().await
}

struct Connection<'a> {
    attached: Attached,
    /// Whether this connection opened its session.
    is_new: bool,
    admitted: AtomicBool,
    policy: &'a Policy,
    meter: &'a Meter<'a>,
    share: Share<'a>,
    expected: Mutex<VecDeque<Expected>>,
}

impl Connection<'_> {
    async fn read(
        &self,
        mut reader: FrameReader<impl AsyncRead + Unpin>,
        standing: &mut Standing,
        mut probation: Option<Probation>,
    ) -> io::Result<Infallible> {
        let mut frames_left = STRANGER_FRAMES;
        loop {
            if standing.admitted {
                probation.take().into_iter().for_each(Probation::pass);
                self.admitted.store(true, Relaxed);
                reader.set_max_frame_bytes(MAX_FRAME_BYTES);
            } else {
                frames_left =
                    frames_left.checked_sub(1).ok_or_else(|| io::Error::other("a stranger talks too much"))?;
            }
            let (frame, ration) = self.share.next_request(&mut reader).await?;
            let mut input = Input(&frame);
            let (xid, opcode) = input.int().and_then(|xid| Ok((xid, input.int()?))).map_err(io::Error::other)?;
            self.meter.received();
            if opcode == op::PING {
                self.attached.submit(Request::Common(wire::Request::Ping), 0).await;
                continue;
            }
            // A refusal takes its turn like any request, since replies must keep their order.
            let ((request, shape), is_last) = match self.interpret(opcode, &mut input, standing) {
                Ok(accepted) => (accepted, false),
                Err(Rejection::Refused(code)) => ((Request::Turn, Shape::Error(code)), false),
                Err(Rejection::Fatal(code)) => ((Request::Turn, Shape::Error(code)), true),
            };
            let size = frame.len();
            drop(frame);
            self.expected.lock().push_back(Expected { xid, opcode, shape, received: Instant::now(), is_last, ration });
            self.attached.submit(request, size).await;
            if is_last {
                return std::future::pending().await;
            }
        }
    }

    fn interpret(
        &self,
        opcode: i32,
        input: &mut Input,
        standing: &mut Standing,
    ) -> Result<(Request, Shape), Rejection> {
        match opcode {
            op::AUTH => {
                let (_type, scheme, credentials) = (input.int()?, input.string()?, input.string()?);
                let added =
                    standing.authenticate(self.policy, &scheme.unwrap_or_default(), &credentials.unwrap_or_default());
                let added = added.map_err(Rejection::Fatal)?;
                Ok((if added.is_empty() { Request::Turn } else { Request::Authenticate(added) }, Shape::Authenticated))
            }
            op::CLOSE_SESSION if self.is_new => request::decode(opcode, input),
            _ if !standing.admitted && opcode != op::SASL => {
                seldom!(info, from = %standing.address, "refused a ZooKeeper client that has no valid credentials");
                Err(Rejection::Fatal(standing.refusal()))
            }
            op::WHO_AM_I => Ok((Request::Turn, Shape::Identities(standing.users()))),
            _ => request::decode(opcode, input),
        }
    }

    async fn write(&self, mut writer: impl AsyncWrite + Unpin) -> io::Result<()> {
        let (mut frames, mut latest) = (Vec::new(), self.attached.grant.zxid);
        let mut rations = Vec::new();
        while let Some(outputs) = self.attached.outputs().await {
            for output in outputs {
                let reply = match output {
                    Output::Reply(zxid, answer) => Some((zxid, Body::Answer(answer))),
                    Output::Found(zxid, finding) => Some((zxid, Body::of(finding).await?)),
                    Output::Event(zxid, event) => {
                        rations.extend(self.share.for_reply(event.path.len()).await?);
                        reply::write_event(&mut jute::Output(&mut frames), zxid, &event);
                        self.meter.sent(None);
                        None
                    }
                    Output::Pong => {
                        reply::write_pong(&mut jute::Output(&mut frames), latest);
                        self.meter.sent(Some(Answered { opcode: op::PING, request: None, zxid: latest }));
                        None
                    }
                };
                if let Some((zxid, body)) = reply {
                    let expected =
                        self.expected.lock().pop_front().ok_or_else(|| io::Error::other("a reply to no request"))?;
                    let bulk = body.bulk();
                    rations.extend(self.share.for_reply(bulk).await?.into_iter().chain(expected.ration));
                    frames.reserve(bulk + REPLY_OVERHEAD);
                    reply::write_reply(&mut jute::Output(&mut frames), expected.xid, zxid, &expected.shape, &body);
                    self.meter.sent(Some(Answered {
                        opcode: expected.opcode,
                        request: Some((expected.xid, expected.received)),
                        zxid,
                    }));
                    latest = zxid;
                    if expected.is_last {
                        return finish(writer, &frames).await;
                    }
                }
                if frames.len() >= WRITE_BYTES || !rations.is_empty() {
                    send(&mut writer, &mut frames, &mut rations).await?;
                    self.attached.is_taking_replies();
                    tokio::task::yield_now().await;
                }
            }
            send(&mut writer, &mut frames, &mut rations).await?;
            in_time(writer.flush()).await?;
        }
        writer.shutdown().await
    }
}

async fn send(
    writer: &mut (impl AsyncWrite + Unpin),
    frames: &mut Vec<u8>,
    rations: &mut Vec<Ration>,
) -> io::Result<()> {
    in_time(writer.write_all(frames)).await?;
    rations.clear();
    frames.clear();
    // One long list must not cost an idle connection its size for ever.
    frames.shrink_to(2 * WRITE_BYTES);
    Ok(())
}
