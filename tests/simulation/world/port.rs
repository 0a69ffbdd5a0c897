//! Stands in for the native port, which is tied to QUIC. Like that, it only decodes, calls down and encodes.

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use rollcall::internals::{
    Application, Caller, FeedStream, Member, Network, Numbering, Output, Registry, Request, Stream,
};
use rollcall_sdk::wire::{self, Resume, SessionMessage, Welcome};
use tokio::io::AsyncWriteExt;

use crate::client::Hello;
use crate::network::Socket;
use crate::plant::Plant;

pub async fn serve(socket: Socket, member: Arc<OnceLock<Arc<Member>>>, registry: Arc<Registry>) {
    while let Some(mut stream) = socket.accept().await {
        let (Some(member), registry) = (member.get().cloned(), registry.clone()) else { continue };
        let caller = Caller::new(Ipv4Addr::LOCALHOST.into(), []);
        tokio::spawn(async move {
            match stream.reader.next().await? {
                Hello::Feeds => feeds(stream, member.clone(), FeedStream::open(registry, member, caller)).await,
                Hello::Session { resume: Some(_), .. } if Plant::NoResume.is_on() => Ok(()),
                Hello::Session { timeout, resume, numbers_writes } => {
                    let next_write = resume.map_or(0, |resume| resume.next_write);
                    let application = Application {
                        caller,
                        timeout: Duration::from_millis(timeout),
                        resume: resume.map(|Resume { session, password, .. }| (session, password)),
                        numbering: if numbers_writes { Numbering::Client(next_write) } else { Numbering::Member },
                    };
                    session(stream, member, application).await
                }
            }
        });
    }
}

async fn session(
    Stream { mut reader, mut writer }: Stream,
    member: Arc<Member>,
    application: Application,
) -> io::Result<()> {
    let attached = tokio::select! {
        attached = member.attach(application) => attached,
        () = reader.until_end() => return Ok(()),
    };
    let welcome = attached.as_ref().map(|attached| {
        let grant = attached.grant;
        let (session, password, timeout_ms, zxid) = (grant.session, grant.password, grant.timeout_ms, grant.zxid);
        let timeout_ms = timeout_ms * if Plant::FalsePromise.is_on() { 3 } else { 1 };
        Welcome { cluster: member.cluster(), session, password, timeout_ms, zxid }
    });
    wire::send(&mut writer, &welcome).await?;
    let Ok(attached) = attached else { return Ok(()) };
    let read = async {
        loop {
            let mut requests = vec![reader.next().await?];
            if Plant::Overtaking.is_on()
                && let Some(Ok(next)) = reader.next().now_or_never()
            {
                let are_alike = matches!([&requests[0], &next], [wire::Request::Write(one), wire::Request::Write(other)] if one.len() + other.len() == 4);
                requests.insert(usize::from(!are_alike), next);
            }
            for request in requests {
                match request {
                    wire::Request::Sync if Plant::StaleSync.is_on() => attached.submit(Request::Turn, 0).await,
                    request => attached.submit(Request::Common(request), 100).await,
                }
            }
        }
    };
    let write = async {
        while let Some(outputs) = attached.outputs().await {
            for output in outputs {
                let message = match output {
                    Output::Reply(zxid, answer) => SessionMessage::Reply(zxid, answer),
                    Output::Event(..) if Plant::LostEvent.is_on() && rand::random_bool(0.01) => continue,
                    Output::Event(_, event) => SessionMessage::Event(event),
                    Output::Pong => SessionMessage::Pong,
                    Output::Found(..) => panic!("nobody has made a query"),
                };
                wire::send(&mut writer, &message).await?;
            }
        }
        Ok(())
    };
    tokio::select! {
        ended = read => ended,
        ended = write => ended,
    }
}

async fn feeds(Stream { mut reader, mut writer }: Stream, member: Arc<Member>, feeds: FeedStream) -> io::Result<()> {
    wire::send(&mut writer, &member.cluster()).await?;
    feeds.submit(reader.next().await?).unwrap();
    loop {
        let frames = tokio::select! {
            frames = feeds.frames() => frames,
            () = reader.until_end() => return Ok(()),
        };
        let is_lost = Plant::LostFeedUpdate.is_on() && rand::random_bool(0.1);
        for frame in frames.filter(|_| !is_lost) {
            writer.write_all(&frame).await?;
        }
    }
}
