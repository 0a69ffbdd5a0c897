use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use quinn::{RecvStream, SendStream};
use rollcall_sdk::wire::{self, Answer, FrameReader, Resume, SessionMessage, Welcome};

use super::lists::PackedLists;
use super::{Port, Stream};
use crate::ports::WRITE_BYTES;
use crate::ports::budget::Ration;
use crate::ports::rations::{Share, bulk_of, in_time};
use crate::service::{Application, Attached, Member, Numbering, Output, Request};
use crate::state::Caller;

pub(super) async fn serve(
    mut stream: Stream,
    port: &Port,
    member: &Arc<Member>,
    caller: Caller,
    timeout_ms: u32,
    resume: Option<Resume>,
) -> io::Result<()> {
    let client = caller.address();
    let application = Application {
        caller,
        timeout: Duration::from_millis(timeout_ms.into()),
        resume: resume.map(|resume| (resume.session, resume.password)),
        numbering: Numbering::Client(resume.map_or(0, |resume| resume.next_write)),
    };
    let attached = tokio::select! {
        attached = member.attach(application) => attached,
        // The client has moved on, and this attempt must not take the session from its next connection.
        _ = stream.writer.stopped() => return Ok(()),
    };
    let attached = match attached {
        Ok(attached) => attached,
        Err(refusal) => return stream.refuse(refusal).await,
    };
    let grant = attached.grant;
    let (session, password, timeout_ms, zxid) = (grant.session, grant.password, grant.timeout_ms, grant.zxid);
    stream.greet(Ok(Welcome { cluster: member.cluster(), session, password, timeout_ms, zxid })).await?;
    stream.reader.set_max_frame_bytes(wire::MAX_REQUEST_BYTES);
    // Pongs must not wait behind a long provider list.
    stream.writer.set_priority(1)?;
    let share = port.backend.rations.share(client, attached.allowance());
    tokio::select! {
        biased;
        Err(error) = read(stream.reader, &attached, share) => Err(error),
        written = write(stream.writer, &attached, share, &port.lists) => written,
        () = attached.abandoned() => Ok(()),
    }
}

async fn read(mut reader: FrameReader<RecvStream>, attached: &Attached, share: Share<'_>) -> io::Result<Infallible> {
    loop {
        let (frame, _ration) = share.next_request(&mut reader).await?;
        let (request, size) = (wire::decode(&frame)?, frame.len());
        drop(frame);
        attached.submit(Request::Common(request), size).await;
    }
}

async fn write(mut writer: SendStream, attached: &Attached, share: Share<'_>, lists: &PackedLists) -> io::Result<()> {
    // Growing a buffer copies it, and a client tends to ask for more of the same.
    let mut last_length = 0;
    while let Some(outputs) = attached.outputs().await {
        let mut outputs = outputs.into_iter();
        while outputs.len() > 0 {
            let mut frames = Vec::with_capacity((outputs.len() * 128).max(last_length).min(2 * WRITE_BYTES));
            let mut ration = None;
            while frames.len() < WRITE_BYTES
                && ration.is_none()
                && let Some(output) = outputs.next()
            {
                ration = encode(&mut frames, output, share, lists).await?;
            }
            last_length = frames.len();
            let is_bulk = frames.len() >= WRITE_BYTES;
            match ration {
                // Copied, since an unread end of a chunk would keep all of it in memory.
                Some(_held) => in_time(writer.write_all(&frames)).await?,
                None => in_time(writer.write_chunk(frames.into())).await?,
            }
            if is_bulk {
                attached.is_taking_replies();
                tokio::task::yield_now().await;
            }
        }
    }
    Ok(())
}

async fn encode(
    frames: &mut Vec<u8>,
    output: Output,
    share: Share<'_>,
    lists: &PackedLists,
) -> io::Result<Option<Ration>> {
    let (bulk, packed, message) = match output {
        Output::Reply(zxid, answer) => {
            let packed = if let Answer::Children(children, stat) = &answer { lists.get(children, stat) } else { None };
            (packed.as_ref().map_or_else(|| bulk_of(&answer), Bytes::len), packed, SessionMessage::Reply(zxid, answer))
        }
        Output::Event(_, event) => (event.path.len(), None, SessionMessage::Event(event)),
        Output::Pong => (0, None, SessionMessage::Pong),
        Output::Found(..) => return Err(io::Error::other("this port makes no queries")),
    };
    let ration = share.for_reply(bulk).await?;
    if let SessionMessage::Reply(zxid, Answer::Children(children, stat)) = &message
        && let Some(packed) = packed.or_else(|| lists.pack(children, stat, bulk))
    {
        wire::encode_frame(frames, &SessionMessage::Reply(*zxid, Answer::Children(packed, *stat)));
    } else {
        wire::encode_frame(frames, &message);
    }
    Ok(ration)
}
