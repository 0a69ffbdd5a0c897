use bytes::Bytes;
use parking_lot::Mutex;
use quinn::RecvStream;

use crate::session::{Dialer, Link};
use crate::wire::{FrameReader, Purpose};
use crate::{BackupError, BackupSummary, Config, ConnectError, Error, Result, ServerFailure};

/// A backup on its way from a member. Its pieces, in order, are the file that `rollcall restore` reads.
///
/// ```no_run
/// # async fn example() -> rollcall_sdk::Result<()> {
/// let mut backup = rollcall_sdk::Backup::take("127.0.0.1:7181").await?;
/// let mut file = Vec::new();
/// while let Some(piece) = backup.next_piece().await? {
///     file.extend(piece);
/// }
/// # Ok(()) }
/// ```
pub struct Backup {
    link: Link,
    /// None after the last piece.
    reader: Option<FrameReader<RecvStream>>,
    summary: BackupSummary,
}

impl Backup {
    /// A backup with every write that was acknowledged before the call. On a secured server it needs an operator's
    /// certificate, and on any other the right to read every node.
    pub async fn take(config: impl Into<Config>) -> Result<Backup> {
        Backup::from_any(&config.into(), false).await
    }

    /// As [`take`](Self::take), but if no member has a quorum, one gives what it has. The summary says so.
    pub async fn take_even_if_stale(config: impl Into<Config>) -> Result<Backup> {
        let config = config.into();
        match Backup::from_any(&config, false).await {
            Err(Error::Backup(BackupError::NoQuorum)) => Backup::from_any(&config, true).await,
            result => result,
        }
    }

    /// What the backup holds.
    pub fn summary(&self) -> &BackupSummary {
        &self.summary
    }

    /// None once the file is complete. The member gives up on a reader that pauses for a minute.
    pub async fn next_piece(&mut self) -> Result<Option<Bytes>> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        let piece: Bytes = reader.next().await.map_err(|error| failure(&self.link, self.link.explain(error)))?;
        if piece.is_empty() {
            self.reader = None;
        }
        Ok(Some(piece).filter(|piece| !piece.is_empty()))
    }

    async fn from_any(config: &Config, allow_stale: bool) -> Result<Backup> {
        let mut dialer = Dialer::new(config)?;
        let mut outcome = Err(Error::Connect(Vec::new()));
        for _ in 0..dialer.server_count() {
            let failures = Mutex::new(Vec::new());
            let dialed = dialer.dial(|failure| failures.lock().push(failure)).await;
            let link = dialed.ok_or_else(|| Error::Connect(failures.into_inner()))?;
            match Backup::from_member(&link, allow_stale).await {
                Ok(backup) => return Ok(backup),
                // What a member has said is worth more than another's silence.
                Err(Error::Connect(_)) if matches!(outcome, Err(Error::Backup(_))) => {}
                Err(error) => outcome = Err(error),
            }
            link.close();
            if matches!(outcome, Err(Error::Backup(BackupError::NotOperator | BackupError::Hidden(_)))) {
                break;
            }
        }
        outcome
    }

    async fn from_member(link: &Link, allow_stale: bool) -> Result<Backup> {
        let opened = link.open::<()>(Purpose::Backup { allow_stale }).await.and_then(|opened| Ok(opened?));
        let mut reader = opened.map_err(|reason| failure(link, reason))?.reader;
        let answer = reader.next::<Result<BackupSummary, BackupError>>().await;
        let summary = answer.map_err(|error| failure(link, link.explain(error)))??;
        Ok(Backup { link: link.clone(), reader: Some(reader), summary })
    }
}

impl Drop for Backup {
    fn drop(&mut self) {
        self.link.close();
    }
}

fn failure(link: &Link, reason: ConnectError) -> Error {
    Error::Connect(vec![ServerFailure { server: link.server.to_string(), reason }])
}
