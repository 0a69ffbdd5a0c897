use std::collections::{BTreeMap, VecDeque};

use rollcall_sdk::model::{Password, Path, WriteResult};
use serde::{Deserialize, Serialize};

use super::governance::{Post, post_of};
use super::{Change, ChangeKind, Holder, Map};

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
