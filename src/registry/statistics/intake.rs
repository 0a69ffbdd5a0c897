//! Takes clients' reports, merges them, and hands them to every member's store, at most once.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;
use rollcall_sdk::dubbo::{Category, Root};
use rollcall_sdk::model::Permissions;
use rollcall_sdk::wire::{self, Callee, Calls};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use super::step::{Clock, Step};
use crate::consensus::MemberId;
use crate::registry::{Question, Registry};
use crate::service::Member;
use crate::state::Caller;

const MERGE_TIME: Duration = Duration::from_millis(250);
const ROWS_PER_PARCEL: usize = 1024;
/// Storing pauses after this many, for the member's other work.
const ROWS_PER_TURN: usize = 128;
/// A member that has this many parcels unanswered misses the next.
const PARCELS_IN_FLIGHT: usize = 16;
const PARCEL_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::registry) struct Origin {
    pub(super) root: Root,
    pub(super) step: Step,
    pub(super) client: IpAddr,
}

pub(in crate::registry) type Row = (Origin, Callee, Calls);

/// What the rows of a client's batch have in common.
pub struct CallBatch {
    caller: Caller,
    origin: Origin,
}

impl CallBatch {
    /// `age` is how long ago its calls were made.
    pub fn new(caller: Caller, root: Root, age: Duration) -> Self {
        let step = Clock(Clock::now().0 - age.as_millis() as i64).step();
        CallBatch { origin: Origin { root, step, client: caller.address() }, caller }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a method has at most {} bytes, and an address {}", wire::MAX_METHOD_BYTES, wire::MAX_ADDRESS_BYTES)]
pub struct LongName;

/// Clients wait their turns at this queue, so one that floods it only slows itself.
pub(super) struct Intake {
    queue: mpsc::Sender<Row>,
    queued: Mutex<mpsc::Receiver<Row>>,
}

impl Default for Intake {
    fn default() -> Self {
        let (queue, queued) = mpsc::channel(ROWS_PER_TURN);
        Intake { queue, queued: Mutex::new(queued) }
    }
}

impl Registry {
    /// Skips the calls of a service that has no providers' directory, or one that the client may not read.
    pub async fn take_calls(
        &self,
        member: &Member,
        batch: &CallBatch,
        callee: Callee,
        calls: Calls,
    ) -> Result<(), LongName> {
        let exceeds = |name: &Option<String>, limit| name.as_ref().is_some_and(|name| name.len() > limit);
        if exceeds(&callee.method, wire::MAX_METHOD_BYTES) || exceeds(&callee.address, wire::MAX_ADDRESS_BYTES) {
            return Err(LongName);
        }
        // Skipped rows use up the stream's turn too.
        let Ok(place) = self.statistics.intake.queue.reserve().await else { return Ok(()) };
        let directory = batch.origin.root.directory(&callee.service, Category::Providers);
        let may_read = member.with_state(|state| {
            // Providers that are registered only as instances have no directory, but their consumers make its parent.
            let node =
                state.tree().get(&directory).or_else(|| state.tree().get(&batch.origin.root.service(&callee.service)));
            node.is_some_and(|node| batch.caller.may(Permissions::READ, node.acl()))
        });
        if may_read && calls.count() > 0 && rollcall_sdk::dubbo::check_service(&callee.service).is_ok() {
            place.send((batch.origin.clone(), callee, calls));
        }
        Ok(())
    }

    /// Runs for ever.
    pub async fn share_calls(self: Arc<Self>, member: Arc<Member>) {
        let mut queued = self.statistics.intake.queued.lock().await;
        let (mut slots, mut sending) = (AHashMap::<MemberId, Arc<Semaphore>>::new(), JoinSet::new());
        loop {
            let rows = merged(&mut queued).await;
            while sending.try_join_next().is_some() {}
            if !rows.is_empty() && !member.is_alone() {
                let parcel = wire::to_bytes(&Question::Calls(rows.as_slice().into()));
                for whom in member.members().into_iter().filter(|whom| *whom != member.id()) {
                    let slots = slots.entry(whom).or_insert_with(|| Arc::new(Semaphore::new(PARCELS_IN_FLIGHT)));
                    let Ok(slot) = slots.clone().try_acquire_owned() else { continue };
                    let (member, parcel) = (member.clone(), parcel.clone());
                    sending.spawn(async move {
                        drop(timeout(PARCEL_PATIENCE, member.ask_observer(whom, parcel)).await);
                        drop(slot);
                    });
                }
            }
            self.store_calls(&rows).await;
            self.statistics.store.lock().sweep(Clock::now());
        }
    }

    pub(in crate::registry) async fn store_calls(&self, rows: &[Row]) {
        for rows in rows.chunks(ROWS_PER_TURN) {
            tokio::task::yield_now().await;
            let (mut store, now) = (self.statistics.store.lock(), Clock::now());
            rows.iter().for_each(|(origin, callee, calls)| store.add(origin, callee, calls, now));
        }
    }
}

async fn merged(queued: &mut mpsc::Receiver<Row>) -> Vec<Row> {
    let (deadline, mut rows) = (Instant::now() + MERGE_TIME, AHashMap::<_, (Origin, Calls)>::new());
    while rows.len() < ROWS_PER_PARCEL
        && Instant::now() < deadline
        && let Ok(Some((origin, callee, calls))) = timeout_at(deadline, queued.recv()).await
    {
        rows.entry((origin.root.clone(), origin.step, callee)).or_insert((origin, Calls::default())).1.add(&calls);
    }
    rows.into_iter().map(|((.., callee), (origin, calls))| (origin, callee, calls)).collect()
}
