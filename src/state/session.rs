use std::collections::{BTreeMap, VecDeque};

use rollcall_sdk::model::{Password, Path, WriteResult};
use serde::{Deserialize, Serialize};

use super::governance::{Post, post_of};
use super::transaction::Room;
use super::{Change, ChangeKind, Holder, Map};

/// A session's end removes them all in one command, during which its members do nothing else.
pub(super) const MAX_EPHEMERALS: usize = 250_000;
/// One write can have tens of thousands, so the window alone would let a session keep gigabytes.
pub(super) const MAX_KEPT_OUTCOMES: usize = 262_144;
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
    /// Where it cannot register again, each with the address that the drain named: an instance may have several.
    pub(super) drained: BTreeMap<Post, String>,
    #[serde(skip)]
    pub(super) ephemerals: Map<Path, ()>,
}

impl Session {
    pub(super) fn new(password: Password, holder: Holder) -> Self {
        Session {
            password,
            holder,
            first_kept: 0,
            outcomes: VecDeque::new(),
            drained: BTreeMap::new(),
            ephemerals: Map::default(),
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
        let mut paths: Vec<_> = self.ephemerals.keys().collect();
        paths.sort_unstable();
        paths.into_iter()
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

    /// How far its next write, of this many operations, may go.
    pub(super) fn room(&self, operations: usize, is_order: bool) -> Room {
        let reserve = if is_order || self.holder.caller.is_operator() { OPERATORS_RESERVE } else { 0 };
        let kept = || self.outcomes.iter().flatten().map(Vec::len).sum();
        Room {
            tree_size: self.holder.max_tree_size.saturating_add(reserve),
            ephemerals: MAX_EPHEMERALS.saturating_sub(self.ephemerals.len()),
            outcomes: if operations > 1 { MAX_KEPT_OUTCOMES.saturating_sub(kept()) } else { operations },
        }
    }

    pub(super) fn record(&mut self, result: WriteResult) {
        self.outcomes.push_back(result);
    }

    pub(super) fn forget_outcomes_before(&mut self, number: u64) {
        while self.first_kept < number && self.outcomes.pop_front().is_some() {
            self.first_kept += 1;
        }
    }

    /// Takes note of the creation or deletion of one of this session's nodes.
    pub(super) fn track(&mut self, change: &Change) {
        if change.kind == ChangeKind::Created {
            self.ephemerals.insert(change.path.clone(), ());
        } else {
            self.ephemerals.remove(&change.path);
        }
    }
}
