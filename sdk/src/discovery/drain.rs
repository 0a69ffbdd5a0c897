//! A provider's side of a drain.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use crate::dubbo::{Category, ServiceUrl};
use crate::model::NodeError;
use crate::session::{Link, Session};
use crate::wire::{DrainRequest, EntryId, Purpose};
use crate::{DrainReport, Error, Result};

/// How long after the deadline the member's report may take to arrive.
const REPORT_GRACE: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// Asks the session's member to wait for the consumers of a provider that is gone, and asks again after a move.
pub(super) async fn await_consumers(
    session: &Session,
    provider: &ServiceUrl,
    deadline: Instant,
) -> Result<DrainReport> {
    let (service, entry) = (provider.service(), EntryId::of(&provider.node_name()));
    let mut standing = session.standing();
    let attempts = async {
        loop {
            let attached = standing.wait_for(|now| now.attached.is_some() || now.closed).await;
            let link = attached.ok().and_then(|now| now.link.clone()).ok_or(Error::Closed)?;
            let patience_ms = (deadline - Instant::now()).as_millis().try_into().unwrap_or(u32::MAX);
            // A move closes the link, and so ends this attempt.
            if let Some(answer) =
                ask(&link, DrainRequest { service: service.into(), provider: entry, patience_ms }).await
            {
                let path = session.config.root.directory(service, Category::Consumers).into();
                return answer.map_err(|error| Error::Node { error, path, step: 0 });
            }
            sleep(RETRY_PAUSE).await;
        }
    };
    timeout_at(deadline + REPORT_GRACE, attempts).await.unwrap_or(Err(Error::DrainUnknown))
}

async fn ask(link: &Link, request: DrainRequest) -> Option<Result<DrainReport, NodeError>> {
    link.open::<()>(Purpose::Drain(request)).await.ok()?.ok()?.reader.next().await.ok()
}
