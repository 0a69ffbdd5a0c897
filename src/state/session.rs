use std::collections::{BTreeMap, VecDeque};

use imbl::OrdSet;
use rollcall_sdk::model::{Password, Path, WriteResult};
use serde::{Deserialize, Serialize};

use super::governance::{Post, post_of};
use super::transaction::Room;
use super::{Change, ChangeKind, Holder};

/// A session's end removes them all in one command, during which its members do nothing else.
pub(super) const MAX_EPHEMERALS: usize = 250_000;
/// One write can have tens of thousands, so the window alone would let a session keep gigabytes.
pub(super) const MAX_KEPT_OUTCOMES: usize = 262_144;
/// All sessions together may keep one outcome for this much of the tree's maximum size, and twice what one may.
const TREE_BYTES_PER_OUTCOME: usize = 256;
/// A session may keep this many however many the others do.
pub(super) const ASSURED_OUTCOMES: usize = 64;
/// Such writes are bounded by the window alone, so that a provider can always come and go.
const SMALL_WRITE_OPERATIONS: usize = 2;
/// Lets operators act on a tree that others have filled.
const OPERATORS_RESERVE: usize = 64 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session {
    pub password: Password,
    pub holder: Holder,
    /// The number of the first write whose outcome is kept.
    first_kept: u64,
    /// Outcomes that the client may not have yet, so that a write sent again gets its first outcome.
    outcomes: VecDeque<WriteResult>,
    /// Of all operations in `outcomes`.
    #[serde(skip)]
    pub(super) kept_outcomes: usize,
    /// Where it cannot register again, each with the address that the drain named: an instance may have several.
    pub(super) drained: BTreeMap<Post, String>,
    #[serde(skip)]
    pub(super) ephemerals: OrdSet<Path>,
}

impl Session {
    pub(super) fn new(password: Password, holder: Holder) -> Self {
        Session {
            password,
            holder,
            first_kept: 0,
            outcomes: VecDeque::new(),
            kept_outcomes: 0,
            drained: BTreeMap::new(),
            ephemerals: OrdSet::new(),
        }
    }

    pub fn next_write(&self) -> u64 {
        self.first_kept + self.outcomes.len() as u64
    }

    /// Whether a client can go on from this write number: it has been reached, and no outcome from it on is lost.
    pub fn can_continue_from(&self, number: u64) -> bool {
        (self.first_kept..=self.next_write()).contains(&number)
    }

    pub fn outcome(&self, number: u64) -> Option<&WriteResult> {
        self.outcomes.get(usize::try_from(number.checked_sub(self.first_kept)?).ok()?)
    }

    /// Sorted, so that every member deletes them in the same order.
    pub fn ephemerals(&self) -> impl Iterator<Item = &Path> {
        self.ephemerals.iter()
    }

    pub fn ephemeral_count(&self) -> usize {
        self.ephemerals.len()
    }

    /// The directories in which it has lost a node to a drain of this address.
    pub fn drained_from(&self, address: &str) -> impl Iterator<Item = &str> {
        let meant = self.drained.iter().filter(move |((_, own), ordered)| own == address || *ordered == address);
        meant.map(|((directory, _), _)| directory.as_str())
    }

    /// Whether the change brings back a provider that was drained.
    pub(super) fn is_drained(&self, change: &Change) -> bool {
        change.kind == ChangeKind::Created
            && !self.drained.is_empty()
            && post_of(&change.path).is_some_and(|post| self.drained.contains_key(&post))
    }

    /// How far its next write, of this many operations, may go while all sessions keep `all_outcomes`.
    pub(super) fn room(&self, operations: usize, is_order: bool, all_outcomes: usize) -> Room {
        let reserve = if is_order || self.holder.caller.is_operator() { OPERATORS_RESERVE } else { 0 };
        let own = MAX_KEPT_OUTCOMES.saturating_sub(self.kept_outcomes);
        let total = (self.holder.max_tree_size / TREE_BYTES_PER_OUTCOME).max(2 * MAX_KEPT_OUTCOMES);
        let shared = total.saturating_sub(all_outcomes).max(ASSURED_OUTCOMES.saturating_sub(self.kept_outcomes));
        Room {
            tree_size: self.holder.max_tree_size.saturating_add(reserve),
            ephemerals: MAX_EPHEMERALS.saturating_sub(self.ephemerals.len()),
            outcomes: if is_order || operations <= SMALL_WRITE_OPERATIONS { operations } else { own.min(shared) },
        }
    }

    /// Returns how many more outcomes it keeps.
    pub(super) fn record(&mut self, result: WriteResult) -> usize {
        let added = result.as_ref().map_or(0, Vec::len);
        self.outcomes.push_back(result);
        self.kept_outcomes += added;
        added
    }

    /// Returns how many fewer it keeps.
    pub(super) fn forget_outcomes_before(&mut self, number: u64) -> usize {
        let mut forgotten = 0;
        while self.first_kept < number
            && let Some(result) = self.outcomes.pop_front()
        {
            self.first_kept += 1;
            forgotten += result.map_or(0, |outcomes| outcomes.len());
        }
        self.kept_outcomes -= forgotten;
        forgotten
    }

    /// For one that has been read from an image.
    pub(super) fn count_outcomes(&mut self) -> usize {
        self.kept_outcomes = self.outcomes.iter().flatten().map(Vec::len).sum();
        self.kept_outcomes
    }

    /// Takes note of the creation or deletion of one of this session's nodes.
    pub(super) fn track(&mut self, change: &Change) {
        if change.kind == ChangeKind::Created {
            self.ephemerals.insert(change.path.clone());
        } else {
            self.ephemerals.remove(&change.path);
        }
    }
}
