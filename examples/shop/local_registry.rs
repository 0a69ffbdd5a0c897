//! A registry inside this process, for when none is running. A real application has no need of one.

use rollcall::embedded::Cluster;
use rollcall_sdk::{Config, ConnectError, Error, ServerFailure, cluster_status};
use tokio::net::lookup_host;

use crate::{Result, say};

/// It listens where `config` points, provided that is a free port on loopback, and stops when it is dropped.
pub async fn start_unless_one_answers(config: &Config) -> Result<Option<Cluster>> {
    let is_vacant = |failure: &ServerFailure| matches!(failure.reason, ConnectError::PortClosed(_));
    let failures = match cluster_status(config.clone()).await {
        Err(Error::Connect(failures)) if failures.iter().all(is_vacant) => failures,
        Err(error) => return Err(error.into()),
        Ok(status) => {
            say(format!("Using the running registry, cluster {}", status.cluster));
            return Ok(None);
        }
    };
    let mut addresses = Vec::new();
    for failure in &failures {
        addresses.extend(lookup_host(&failure.server).await?);
    }
    let all_local = addresses.iter().all(|address| address.ip().is_loopback());
    let Some(listen) = addresses.into_iter().min().filter(|_| all_local) else {
        return Err(format!("{}; the shop starts its own registry only on loopback", Error::Connect(failures)).into());
    };

    let registry = Cluster::start_with(1, |settings| {
        (settings.listen, settings.zk_listen, settings.http_listen) = (listen, None, None);
    })
    .await?;
    say(format!("No registry answered, so the shop runs its own on {listen}"));
    Ok(Some(registry))
}
