//! Streams a backup, which another thread encodes only as fast as the client takes it.

use std::io::{self, Write};

use bytes::Bytes;
use rollcall_sdk::{BackupError, BackupSource, BackupSummary, wire};
use serde::Serialize;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};

use super::{Client, Stream};
use crate::backup::Capture;
use crate::ports::Backend;
use crate::ports::rations::in_time;
use crate::service::{GREATEST_ALLOWANCE, Member};
use crate::state::{Caller, State};

/// Each takes a thread, and keeps alive what the state has since dropped.
const MAX_BACKUPS: usize = 4;

static BACKUPS: Semaphore = Semaphore::const_new(MAX_BACKUPS);

pub(super) async fn serve(
    mut stream: Stream,
    client: &Client,
    member: &Member,
    caller: Caller,
    allow_stale: bool,
) -> io::Result<()> {
    stream.greet(Ok(())).await?;
    let (source, turn) = match admit(&client.port.backend, member, &caller, allow_stale).await {
        Ok(admitted) => admitted,
        Err(error) => return wire::send(&mut stream.writer, &Err::<BackupSummary, _>(error)).await,
    };
    client.connection.set_send_window(GREATEST_ALLOWANCE as u64);
    let (state, cluster, id) = (member.with_state(State::clone), member.cluster(), member.id());
    let (sender, mut frames) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let (mut output, _turn) = (Frames(sender), turn);
        if !caller.is_operator()
            && let Some(path) = state.first_hidden_from(&caller)
        {
            return output.send(&Err::<BackupSummary, _>(BackupError::Hidden(path.clone())));
        }
        let capture = Capture::new(state, cluster, id, source);
        let BackupSummary { zxid, nodes, .. } = capture.summary;
        tracing::info!(client = %caller.address(), by = caller.name(), %zxid, nodes, "sending a backup");
        output.send(&Ok::<_, BackupError>(&capture.summary))?;
        capture.write(&mut output)?;
        output.send(&Bytes::new())
    });
    while let Some(frame) = frames.recv().await {
        in_time(stream.writer.write_chunk(frame)).await?;
    }
    Ok(())
}

async fn admit(
    backend: &Backend,
    member: &Member,
    caller: &Caller,
    allow_stale: bool,
) -> Result<(BackupSource, SemaphorePermit<'static>), BackupError> {
    if !backend.grants(caller, "take a backup") {
        return Err(BackupError::NotOperator);
    }
    let turn = BACKUPS.try_acquire().map_err(|_| BackupError::Busy)?;
    match member.catch_up().await {
        Ok(()) => Ok((BackupSource::Quorum, turn)),
        Err(_) if allow_stale => Ok((BackupSource::Stale, turn)),
        Err(_) => Err(BackupError::NoQuorum),
    }
}

struct Frames(mpsc::Sender<Bytes>);

impl Frames {
    fn send(&self, value: &impl Serialize) -> io::Result<()> {
        self.0.blocking_send(wire::frame(value).into()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Write for Frames {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        // An empty piece would end the file.
        if !data.is_empty() {
            self.send(&Bytes::copy_from_slice(data))?;
        }
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
