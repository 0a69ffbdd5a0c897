//! What a member can tell of itself.

use std::sync::Arc;
use std::time::Duration;

use rollcall_sdk::MemberReport;

use super::Member;
use crate::consensus::{Followers, MemberId};
use crate::storage;

/// Figures that take a walk over sessions and watches.
pub struct Load {
    pub watchers: usize,
    pub watched_paths: usize,
    /// A connection's watches on one path count as one.
    pub watches: usize,
    pub ephemerals: usize,
    pub tree_bytes: usize,
    pub tree_size: usize,
    pub pending_syncs: usize,
}

const SPACE_INTERVAL: Duration = Duration::from_secs(5);

/// Runs for ever. A report must not wait for a disk that has stalled.
pub(super) async fn measure_space(member: Arc<Member>) {
    loop {
        let disk = member.profile.disk.clone();
        if let Ok(Ok(space)) = storage::unblock(&member.profile.disk, move || disk.space()).await {
            *member.space.lock() = space;
        }
        tokio::time::sleep(SPACE_INTERVAL).await;
    }
}

impl Member {
    pub fn id(&self) -> MemberId {
        self.consensus.id()
    }

    /// None unless this member leads.
    pub fn followers(&self) -> Option<Followers> {
        self.consensus.followers()
    }

    pub fn report(&self) -> MemberReport {
        let (role, term) = self.consensus.role();
        let serving = self.is_serving();
        let space = *self.space.lock();
        let core = self.core.lock();
        MemberReport {
            data_bytes: space.used,
            free_bytes: space.free,
            client_address: self.profile.client_address.clone(),
            role,
            serving,
            term,
            zxid: core.state.zxid(),
            nodes: core.state.tree().len() as u64,
            sessions: core.state.sessions().len() as u64,
            connections: core.connections.len() as u64,
            version: env!("CARGO_PKG_VERSION").into(),
            insecure: self.profile.insecure,
        }
    }

    pub fn load(&self) -> Load {
        let core = self.core.lock();
        Load {
            watchers: core.watches.paths_per_watcher().count(),
            watched_paths: core.watches.path_count(),
            watches: core.watches.paths_per_watcher().sum(),
            ephemerals: core.state.sessions().map(|(_, session)| session.ephemeral_count()).sum(),
            tree_bytes: core.state.tree().bytes(),
            tree_size: core.state.tree().size(),
            pending_syncs: core.liveness.waiter_count(),
        }
    }
}
