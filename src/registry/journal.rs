//! The latest changes to the lists that feeds carry. Every member keeps them, whether or not anyone
//! subscribes, so that a feed can resume on any member.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Weak};

use ahash::{AHashMap, AHashSet};
use rollcall_sdk::model::{Path, Zxid};
use rollcall_sdk::wire::EntryId;
use rollcall_sdk::{Cause, dubbo};

use super::Follower;
use super::delta::{Contents, SharedDelta};
use crate::state::{Change, ChangeKind, Children};

const MAX_BYTES: usize = 8 << 20;
const RECORD_OVERHEAD: usize = 96;
/// How many of a list's last changes are searched to explain the departures that a whole list implies.
const EXPLAINED_CHANGES: usize = 4096;

#[derive(Clone, Copy)]
enum Happening {
    Added(EntryId),
    Removed(EntryId, Cause),
    /// The directory itself came, went or changed its ACL, so subscribers may not have seen all before this.
    Break,
}

/// All that it takes to drop a record, so that its memory, which has long left the caches, need not be read.
struct Receipt {
    zxid: Zxid,
    directory: Path,
    happening: Happening,
    bytes: usize,
}

/// Subscribers that need the same bytes have the same key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum DeltaKey {
    /// From the record with this zxid on.
    From(Zxid),
    Whole {
        with_causes: bool,
    },
}

struct Directory {
    path: Path,
    records: VecDeque<(Zxid, Happening)>,
    /// The entries that `records` adds and does not remove again. No delta names any other, so none is kept.
    arrivals: AHashMap<EntryId, (Zxid, Path)>,
    /// `records` has every change after this.
    complete_after: Zxid,
    touched: bool,
    /// While it is followed it stays, records or not, so that a quiet service in a busy cluster still gets deltas.
    followers: AHashSet<Follower>,
    /// Deltas that are on their way to some subscriber. A change outdates them.
    in_use: AHashMap<DeltaKey, Weak<SharedDelta>>,
}

impl Directory {
    fn new(path: &Path, complete_after: Zxid) -> Self {
        let (records, arrivals, followers, in_use) = Default::default();
        Directory { path: path.clone(), records, arrivals, complete_after, touched: false, followers, in_use }
    }

    fn is_needed(&self) -> bool {
        !self.records.is_empty() || !self.followers.is_empty()
    }
}

#[derive(Default)]
pub(super) struct Journal {
    /// Only those that have records or followers.
    directories: AHashMap<Path, Directory>,
    /// One for each record, oldest first.
    order: VecDeque<Receipt>,
    bytes: usize,
    /// No record after this has been dropped.
    complete_after: Zxid,
    touched: Vec<Path>,
    /// Those who follow every directory.
    followers: AHashSet<Follower>,
}

impl Journal {
    /// Forgets every record, because the changes up to `zxid` were skipped.
    pub fn restart_at(&mut self, zxid: Zxid) {
        (self.order, self.bytes, self.complete_after) = (VecDeque::new(), 0, zxid);
        self.directories.retain(|path, directory| {
            *directory =
                Directory { followers: std::mem::take(&mut directory.followers), ..Directory::new(path, zxid) };
            directory.is_needed()
        });
    }

    /// With no `directory`, follows them all.
    pub fn follow(&mut self, directory: Option<Path>, follower: Follower) {
        let Some(path) = directory else {
            self.followers.insert(follower);
            return;
        };
        let directory =
            self.directories.entry(path).or_insert_with_key(|path| Directory::new(path, self.complete_after));
        directory.followers.insert(follower);
    }

    pub fn unfollow(&mut self, directory: Option<Path>, follower: Follower) {
        let Some(path) = directory else {
            self.followers.remove(&follower);
            return;
        };
        if self.directories.get_mut(&path).is_some_and(|known| known.followers.remove(&follower) && !known.is_needed())
        {
            self.directories.remove(&path);
        }
    }

    pub fn followers_of(&self, directory: &str) -> impl Iterator<Item = Follower> {
        self.directories.get(directory).into_iter().flat_map(|directory| directory.followers.iter().copied())
    }

    pub fn record(&mut self, zxid: Zxid, change: &Change) {
        let is_side = |path: &str| dubbo::parse_directory(path).is_some();
        match (change.kind, change.path.parent().is_some_and(is_side)) {
            (ChangeKind::Created, true) => self.record_entry(zxid, &change.path, None),
            (ChangeKind::Deleted(cause), true) => self.record_entry(zxid, &change.path, Some(cause)),
            (kind, false) if kind != ChangeKind::DataSet && is_side(&change.path) => {
                self.append(zxid, &change.path, Happening::Break, &change.path);
            }
            _ => {}
        }
    }

    /// An entry has come into its list, or with a cause has left it.
    pub fn record_entry(&mut self, zxid: Zxid, entry: &Path, cause: Option<Cause>) {
        let Some((list, name)) = entry.split_last() else { return };
        let id = EntryId::of(name);
        self.append(zxid, list, cause.map_or(Happening::Added(id), |cause| Happening::Removed(id, cause)), entry);
    }

    fn append(&mut self, zxid: Zxid, directory: &str, happening: Happening, node: &Path) {
        let directory = match self.directories.get_mut(directory) {
            Some(known) => known,
            None => self
                .directories
                .entry(directory.into())
                .or_insert_with_key(|path| Directory::new(path, self.complete_after)),
        };
        let mut bytes = RECORD_OVERHEAD + directory.path.len();
        match happening {
            Happening::Added(id) => {
                directory.arrivals.insert(id, (zxid, node.clone()));
                bytes += node.len();
            }
            Happening::Removed(id, _) => drop(directory.arrivals.remove(&id)),
            Happening::Break => directory.complete_after = zxid,
        }
        if !std::mem::replace(&mut directory.touched, true) {
            self.touched.push(directory.path.clone());
        }
        self.bytes += bytes;
        self.order.push_back(Receipt { zxid, directory: directory.path.clone(), happening, bytes });
        directory.records.push_back((zxid, happening));
        while self.bytes > MAX_BYTES && self.drop_oldest().is_some() {}
    }

    fn drop_oldest(&mut self) -> Option<()> {
        let Receipt { zxid, directory: path, happening, bytes } = self.order.pop_front()?;
        let directory = self.directories.get_mut(&path)?;
        self.bytes -= bytes;
        directory.records.pop_front();
        if let Happening::Added(id) = happening
            && directory.arrivals.get(&id).is_some_and(|(latest, _)| *latest == zxid)
        {
            directory.arrivals.remove(&id);
        }
        directory.complete_after = directory.complete_after.max(zxid);
        self.complete_after = zxid;
        if !directory.is_needed() {
            self.directories.remove(&path);
        }
        Some(())
    }

    /// Tells `mark` of each follower of what has changed since the last call. It must come before the next delta.
    pub fn announce(&mut self, mut mark: impl FnMut(Follower)) {
        if !self.touched.is_empty() {
            self.followers.iter().copied().for_each(&mut mark);
        }
        for path in self.touched.drain(..) {
            let Some(directory) = self.directories.get_mut(&path) else { continue };
            directory.touched = false;
            directory.in_use.clear();
            directory.followers.iter().copied().for_each(&mut mark);
        }
    }

    /// The directories that have changed after `since`; none if the journal does not go back that far.
    pub fn changed_after(&self, since: Zxid) -> Option<BTreeSet<Path>> {
        (since >= self.complete_after).then(|| {
            let recent = self.order.range(self.order.partition_point(|receipt| receipt.zxid <= since)..);
            recent.map(|receipt| &receipt.directory).collect::<BTreeSet<_>>().into_iter().cloned().collect()
        })
    }

    /// Whether the records fail to cover the directory's history after `since`, in which its ACL may have changed.
    pub fn has_break_after(&self, path: &Path, since: Zxid) -> bool {
        since < self.directories.get(path).map_or(self.complete_after, |directory| directory.complete_after)
    }

    /// If the records do not reach back to `since`, the last zxid that they lack.
    pub fn first_change_after(&self, path: &Path, since: Zxid) -> Option<Zxid> {
        let Directory { records, complete_after, .. } = self.directories.get(path)?;
        let recorded = records.get(records.partition_point(|(zxid, _)| *zxid <= since)).map(|(zxid, _)| *zxid);
        recorded.into_iter().chain((since < *complete_after).then_some(*complete_after)).min()
    }

    pub fn has_changed_after(&self, path: &Path, since: Zxid) -> bool {
        let last_change =
            |directory: &Directory| directory.records.back().map(|(zxid, _)| *zxid).max(Some(directory.complete_after));
        Some(since) < self.directories.get(path).map_or(Some(self.complete_after), last_change)
    }

    /// What takes a subscriber who knows the directory as of `since` to the present; none if it is there already.
    pub fn delta(&mut self, path: &Path, entries: Option<&Children>, since: Option<Zxid>) -> Option<Arc<SharedDelta>> {
        let key = match since {
            Some(since) if !self.has_break_after(path, since) => {
                let records = &self.directories.get(path)?.records;
                DeltaKey::From(records.get(records.partition_point(|(zxid, _)| *zxid <= since))?.0)
            }
            _ => DeltaKey::Whole { with_causes: since.is_some() },
        };
        self.shared(path, entries, key)
    }

    /// The whole list, and why entries have left it of late.
    pub fn explained(&mut self, path: &Path, entries: Option<&Children>) -> Option<Arc<SharedDelta>> {
        self.shared(path, entries, DeltaKey::Whole { with_causes: true })
    }

    fn shared(&mut self, path: &Path, entries: Option<&Children>, key: DeltaKey) -> Option<Arc<SharedDelta>> {
        let no_records = VecDeque::new();
        let records = self.directories.get(path).map_or(&no_records, |directory| &directory.records);
        let first = match key {
            DeltaKey::From(first) => records.partition_point(|(zxid, _)| *zxid < first),
            DeltaKey::Whole { with_causes: true } => records.len().saturating_sub(EXPLAINED_CHANGES),
            DeltaKey::Whole { with_causes: false } => records.len(),
        };
        if let Some(shared) = self.directories.get(path).and_then(|directory| directory.in_use.get(&key)?.upgrade()) {
            return Some(shared);
        }
        let (added, removed) = merge(records.range(first..).map(|(_, happening)| happening));
        let contents = match key {
            DeltaKey::From(_) => {
                let arrivals = &self.directories.get(path)?.arrivals;
                Contents::Changes(added.iter().filter_map(|id| Some(arrivals.get(id)?.1.clone())).collect())
            }
            DeltaKey::Whole { .. } => Contents::Whole(entries.cloned().unwrap_or_default()),
        };
        let delta = SharedDelta::new(path, contents, removed)?;
        if let Some(Directory { in_use, .. }) = self.directories.get_mut(path) {
            in_use.retain(|_, delta| delta.strong_count() > 0);
            in_use.insert(key, Arc::downgrade(&delta));
        }
        Some(delta)
    }
}

/// The last thing that happened to each entry.
fn merge<'a>(happenings: impl DoubleEndedIterator<Item = &'a Happening>) -> (Vec<EntryId>, Vec<(EntryId, Cause)>) {
    let (mut added, mut removed, mut seen) = (Vec::new(), Vec::new(), AHashSet::new());
    for happening in happenings.rev() {
        match happening {
            Happening::Added(id) if seen.insert(*id) => added.push(*id),
            Happening::Removed(id, cause) if seen.insert(*id) => removed.push((*id, *cause)),
            _ => {}
        }
    }
    (added, removed)
}
