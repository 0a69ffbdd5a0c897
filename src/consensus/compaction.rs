use std::sync::Arc;

use openraft::async_runtime::WatchReceiver;
use openraft::errors::Fatal;
use tokio::sync::Notify;

use super::peers::Peers;
use super::types::{Raft, Types};

/// Takes a snapshot whenever one is due, and trims the log up to the snapshot before it. Keeping that much log lets
/// a member that is a little behind catch up without a snapshot.
pub(super) async fn run(raft: Raft, peers: Arc<Peers>, due: Arc<Notify>) -> Result<(), Fatal<Types>> {
    let mut last_trim = None;
    loop {
        due.notified().await;
        let metrics = raft.metrics().borrow_watched().clone();
        raft.trigger().snapshot().await?;
        if let Some(previous) = metrics.snapshot {
            raft.trigger().purge_log(previous.index).await?;
        }
        // Raft trims nothing that a member is still being sent, however slowly it reads.
        if metrics.purged < last_trim {
            for (laggard, _) in metrics.replication.iter().flatten().filter(|(_, matched)| **matched < last_trim) {
                tracing::debug!("member {laggard} is too far behind for the log, and will be sent a snapshot");
                peers.break_off_replication(*laggard);
            }
        }
        last_trim = metrics.snapshot;
    }
}
