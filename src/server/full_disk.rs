//! Outlasting a full disk. Nothing in memory is trusted after a failed write, so the member starts anew from its files.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Server, ServerError};
use crate::consensus::ConsensusError;
use crate::settings::Settings;
use crate::storage::{self, Disk};

/// How long the last run may take to let go of its ports and directory.
const RELEASE_PATIENCE: Duration = Duration::from_secs(60);
const RELEASE_PAUSE: Duration = Duration::from_millis(20);
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
const PROBES_PER_REPORT: u32 = 30;

/// The directory's lock is free only when no job of the last run can touch a file any more.
pub(super) async fn bind_again(settings: Settings, reserved: &[SocketAddr]) -> Result<Server, ServerError> {
    let deadline = Instant::now() + RELEASE_PATIENCE;
    loop {
        match Server::bind_reserved(settings.clone(), reserved).await {
            Err(_) if Instant::now() < deadline => sleep(RELEASE_PAUSE).await,
            result => return result,
        }
    }
}

pub(super) async fn wait_for_room(disk: &Arc<dyn Disk>) -> Result<(), ConsensusError> {
    let mut probes = 0;
    loop {
        sleep(PROBE_INTERVAL).await;
        let probed = disk.clone();
        let found = storage::unblock(disk, move || storage::check_room(&*probed)).await;
        match found.map_err(ConsensusError::Disk)?.map_err(ConsensusError::from) {
            Err(error) if error.is_disk_full() => {
                if probes == 0 {
                    tracing::error!("still waiting for space in {}", disk.path().display());
                }
                probes = (probes + 1) % PROBES_PER_REPORT;
            }
            result => {
                return result.inspect(|()| tracing::info!("the disk has space again; starting from what it holds"));
            }
        }
    }
}
