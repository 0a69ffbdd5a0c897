//! A registry inside this process, for when none is running. A real application has no need of one.

use rollcall::settings::Settings;
use rollcall::{Server, ServerError};
use rollcall_sdk::{Config, ConnectError, Error, ServerFailure, cluster_status};
use tempfile::TempDir;
use tokio::net::lookup_host;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::{Result, say};

pub struct LocalRegistry {
    stop: oneshot::Sender<()>,
    running: JoinHandle<std::result::Result<(), ServerError>>,
    _data: TempDir,
}

impl LocalRegistry {
    /// It listens where `config` points, provided that is a free port on loopback.
    pub async fn start_unless_one_answers(config: &Config) -> Result<Option<LocalRegistry>> {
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
            return Err(
                format!("{}; the shop starts its own registry only on loopback", Error::Connect(failures)).into()
            );
        };

        let data = TempDir::with_prefix("rollcall-shop-")?;
        let server = Server::bind(Settings { listen, data_dir: data.path().into(), ..Settings::default() }).await?;
        say(format!("No registry answered, so the shop runs its own on {listen}"));
        let (stop, stopped) = oneshot::channel();
        let running = tokio::spawn(server.run(async { stopped.await.unwrap_or_default() }));
        Ok(Some(LocalRegistry { stop, running, _data: data }))
    }

    pub async fn stop(self) -> Result<()> {
        drop(self.stop);
        Ok(self.running.await??)
    }
}
