use parking_lot::Mutex;

use crate::session::Dialer;
use crate::wire::Purpose;
use crate::{ClusterStatus, Config, Error, Result, ServerFailure};

/// Asks the first server that answers about every member. It needs no session, so it works without a quorum.
pub async fn cluster_status(config: impl Into<Config>) -> Result<ClusterStatus> {
    let failures = Mutex::new(Vec::new());
    let dialed = Dialer::new(&config.into())?.dial(|failure| failures.lock().push(failure)).await;
    let link = dialed.ok_or_else(|| Error::Connect(failures.into_inner()))?;
    let status = link.open(Purpose::Status).await.and_then(|opened| Ok(opened?.answer));
    link.close();
    status.map_err(|reason| Error::Connect(vec![ServerFailure { server: link.server.to_string(), reason }]))
}
