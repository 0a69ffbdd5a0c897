//! The client's side of a drain.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::errand;
use crate::dubbo::Category;
use crate::model::NodeError;
use crate::session::Session;
use crate::wire::{DrainRequest, EntryId, Purpose};
use crate::{DrainReport, Error, Result};

/// How long after the deadline the member's report may take to arrive.
const REPORT_GRACE: Duration = Duration::from_secs(1);

/// A provider, or all at one address, that has been removed.
pub(super) struct Removed<'a> {
    pub service: &'a str,
    pub id: EntryId,
    /// Those that have lost an instance with it.
    pub applications: Vec<String>,
}

pub(super) fn deadline_in(patience: Duration) -> Instant {
    Instant::now() + patience.min(Duration::from_millis(u32::MAX.into()))
}

/// Has the session's member wait for the consumers.
pub(super) async fn await_consumers(session: &Session, removed: Removed<'_>, deadline: Instant) -> Result<DrainReport> {
    let (root, Removed { service, id, applications }) = (&session.config.root, removed);
    let request = || {
        let patience_ms = (deadline - Instant::now()).as_millis().try_into().unwrap_or(u32::MAX);
        let (root, service, applications) = (root.clone(), service.into(), applications.clone());
        Purpose::Drain(DrainRequest { root, service, provider: id, applications, patience_ms })
    };
    let answer = timeout_at(deadline + REPORT_GRACE, errand::ask(session, request)).await;
    let report: Result<_, NodeError> = answer.map_err(|_| Error::DrainUnknown)??;
    report.map_err(|error| Error::Node { error, path: root.directory(service, Category::Consumers).into(), step: 0 })
}
