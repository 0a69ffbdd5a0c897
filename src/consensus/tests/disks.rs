//! Leaders whose disks stall, or have lost entries.

use std::path::Path;
use std::sync::atomic::AtomicBool;

use openraft::raft::AppendEntriesRequest;

use super::*;
use crate::consensus::types::{LogId, Vote};
use crate::storage::{Disk, DiskFile, Space};

/// Once stalled, it finishes no more jobs.
pub struct Stallable {
    disk: OsDisk,
    is_stalled: AtomicBool,
    held: parking_lot::Mutex<Vec<Box<dyn FnOnce() + Send>>>,
}

impl Stallable {
    pub fn new(disk: OsDisk) -> Self {
        Stallable { disk, is_stalled: false.into(), held: Default::default() }
    }
}

impl Disk for Stallable {
    fn path(&self) -> &Path {
        self.disk.path()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.disk.list()
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.disk.create(name)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.disk.open(name)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.disk.rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.disk.remove(name)
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.disk.sync_directory()
    }

    fn space(&self) -> io::Result<Space> {
        self.disk.space()
    }

    fn background(&self, job: Box<dyn FnOnce() + Send>) {
        if self.is_stalled.load(Relaxed) { self.held.lock().push(job) } else { self.disk.background(job) }
    }
}

#[tokio::test]
async fn a_leader_hands_over_when_a_commit_needs_a_member_that_only_its_stalled_disk_can_feed() {
    const BATCH: &[u8] = b"stands for an entry that has to be read from the disk";
    let board = Switchboard::new();
    let nodes: Vec<_> = (1..=3).map(|id| Node::start(&board, id, 3)).collect();
    let leader = leader_among(nodes.iter()).await;
    let (term, _) = eventually("term", async || leader.confirm_leadership().await).await;
    let (id, laggard) = (leader.id().0, address(leader.id().0 % 3 + 1));
    board.set_rule(move |from, to, bytes| {
        let is_entry = bytes.windows(BATCH.len()).any(|window| window == BATCH);
        if is_entry && from == address(id) && to == laggard { Fate::Stall } else { Fate::Pass }
    });
    // A write that is under way would take the next along.
    log_store::durably(|done| leader.log.flush(done)).await.unwrap();
    nodes[id as usize - 1].disk.is_stalled.store(true, Relaxed);
    leader.append(BATCH.into()).await.unwrap();
    eventually("hand-over", async || {
        nodes.iter().find_map(|node| node.started.get()?.term().borrow().filter(|later| later.leader != term.leader))
    })
    .await;
}

#[tokio::test]
async fn only_a_leader_that_is_not_deposed_can_contradict_what_a_member_has_applied() {
    let board = Switchboard::new();
    let nodes = [1, 2].map(|id| Node::start(&board, id, 2));
    let member = leader_among(nodes.iter()).await;
    let (Term { number, leader }, applied) = eventually("term", async || member.confirm_leadership().await).await;
    board.set_rule(|_, _, _| Fate::Break);
    let other = member.membership().voters().into_iter().find(|voter| *voter != leader).unwrap();
    let request = |later: u64| AppendEntriesRequest {
        vote: Vote::new_committed(number + later, other),
        prev_log_id: Some(LogId::new(Term { number: number + 10, leader: other }.to_raft(), applied.0)),
        entries: Vec::new(),
        leader_commit: None,
    };
    let heartbeat = AppendEntriesRequest { prev_log_id: None, ..request(20) };
    member.raft.append_entries(heartbeat).await.unwrap().unwrap();
    member.raft.wait(None).vote(request(20).vote, "the later leader").await.unwrap();
    assert_eq!([10, 20].map(|later| member.is_contradicted_by(&request(later))), [false, true]);
}
