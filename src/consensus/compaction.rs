use std::sync::Arc;

use openraft::async_runtime::WatchReceiver;
use openraft::errors::Fatal;
use tokio::sync::Notify;

use super::types::{Raft, Types};

/// Takes a snapshot whenever one is due, and trims the log up to the snapshot before it. Keeping that much log lets
/// a member that is a little behind catch up without a snapshot.
pub(super) async fn run(raft: Raft, due: Arc<Notify>) -> Result<(), Fatal<Types>> {
    loop {
        due.notified().await;
        let previous = raft.metrics().borrow_watched().snapshot;
        raft.trigger().snapshot().await?;
        if let Some(previous) = previous {
            raft.trigger().purge_log(previous.index).await?;
        }
    }
}
