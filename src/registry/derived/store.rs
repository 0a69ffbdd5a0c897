//! The entries of the derived lists, each of which some node of the tree has contributed.

use ahash::{AHashMap, AHashSet};
use imbl::OrdMap;
use rollcall_sdk::Cause;
use rollcall_sdk::model::{Path, Permissions};

use crate::registry::journal::Journal;
use crate::state::{AccessList, Caller, Children, State};

/// One node is repeated in many lists, so without limits a few writes could cost the square of their size.
const MAX_BYTES: usize = 1 << 30;

/// A clone costs nothing.
#[derive(Clone, Default)]
pub struct Lists(OrdMap<Path, DerivedList>);

#[derive(Clone, Default)]
struct DerivedList {
    entries: Children,
    /// The ACLs of the nodes behind those entries that are not open to all.
    guards: OrdMap<Path, AccessList>,
}

impl Lists {
    /// Those that are not empty.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys()
    }

    pub fn entries(&self, list: &str) -> Option<&Children> {
        self.0.get(list).map(|list| &list.entries)
    }

    /// The entries that the caller may read; none if that is all of them.
    pub fn censored(&self, list: &str, caller: &Caller) -> Option<Children> {
        let DerivedList { entries, guards } = self.0.get(list)?;
        let mut censored = None;
        for (entry, _) in guards.iter().filter(|(_, acl)| !caller.may(Permissions::READ, acl)) {
            censored.get_or_insert_with(|| entries.clone()).remove(entry);
        }
        censored
    }

    pub fn readable(&self, list: &str, caller: &Caller) -> Children {
        self.censored(list, caller).or_else(|| self.entries(list).cloned()).unwrap_or_default()
    }
}

#[derive(Default)]
pub(super) struct Store {
    pub lists: Lists,
    contributions: AHashMap<Path, Contribution>,
    bytes: usize,
}

#[derive(Default)]
struct Contribution {
    acl: AccessList,
    entries: Vec<Path>,
    bytes: usize,
}

pub(super) struct Editor<'a> {
    pub store: &'a mut Store,
    pub journal: &'a mut Journal,
    pub state: &'a State,
}

impl Editor<'_> {
    /// Makes `entries` all that the node contributes, up to `limit` bytes, and returns the new ones. Any others leave
    /// with `cause`.
    pub fn contribute(
        &mut self,
        source: &Path,
        entries: impl Iterator<Item = Path>,
        limit: usize,
        cause: Cause,
    ) -> Vec<Path> {
        let mut old = self.store.contributions.remove(source).unwrap_or_default();
        self.store.bytes -= old.bytes;
        let entries = self.affordable(source, entries, limit);
        let acl = self.acl_of(source);
        let wanted: AHashSet<_> = entries.iter().filter(|_| acl == old.acl).collect();
        for gone in old.entries.extract_if(.., |entry| !wanted.contains(entry)) {
            self.remove(&gone, cause);
        }
        let bytes = old.entries.iter().map(|entry| entry.len()).sum();
        self.store.bytes += bytes;
        self.add(source, Contribution { acl, entries: old.entries, bytes }, entries)
    }

    /// Adds to what the node contributes, within the same `limit`.
    pub fn extend(&mut self, source: &Path, entries: impl Iterator<Item = Path>, limit: usize) {
        let known = self.store.contributions.remove(source);
        let contribution =
            known.unwrap_or_else(|| Contribution { acl: self.acl_of(source), ..Contribution::default() });
        let entries = self.affordable(source, entries, limit.saturating_sub(contribution.bytes));
        self.add(source, contribution, entries);
    }

    pub fn withdraw(&mut self, source: &Path, cause: Cause) {
        self.contribute(source, std::iter::empty(), 0, cause);
    }

    /// A YAML rule is read by its known name. Any other source is found by listing its directory, which guards it too.
    fn acl_of(&self, source: &Path) -> AccessList {
        let directory = source.parent().filter(|parent| !parent.ends_with("/config/dubbo"));
        let mut acls =
            [Some(source.as_str()), directory].into_iter().filter_map(|path| Some(self.state.tree().get(path?)?.acl()));
        acls.find(|acl| **acl != AccessList::default()).cloned().unwrap_or_default()
    }

    /// The entries beyond the limit are never made.
    fn affordable(&self, source: &Path, entries: impl Iterator<Item = Path>, limit: usize) -> Vec<Path> {
        let mut room = Some(limit.min(MAX_BYTES.saturating_sub(self.store.bytes)));
        let fits = |entry: &Path| {
            room = room.and_then(|room| room.checked_sub(entry.len()));
            room.is_some()
        };
        let entries = entries.take_while(fits).collect();
        if room.is_none() {
            tracing::warn!(
                directory = source.parent(),
                "a rule or an instance is too large to list for all its services"
            );
        }
        entries
    }

    fn add(&mut self, source: &Path, mut contribution: Contribution, mut entries: Vec<Path>) -> Vec<Path> {
        entries.retain(|entry| self.insert(entry, &contribution.acl).is_some());
        let bytes: usize = entries.iter().map(|entry| entry.len()).sum();
        self.store.bytes += bytes;
        contribution.bytes += bytes;
        contribution.entries.extend(entries.iter().cloned());
        if !contribution.entries.is_empty() {
            self.store.contributions.insert(source.clone(), contribution);
        }
        entries
    }

    /// None if it is there already.
    fn insert(&mut self, entry: &Path, acl: &AccessList) -> Option<()> {
        let list = self.store.lists.0.entry(entry.parent()?.into()).or_default();
        list.entries.insert(entry.clone()).then_some(())?;
        if *acl != AccessList::default() {
            list.guards.insert(entry.clone(), acl.clone());
        }
        self.journal.record_entry(self.state.zxid(), entry, None);
        Some(())
    }

    fn remove(&mut self, entry: &Path, cause: Cause) -> Option<()> {
        let list = self.store.lists.0.get_mut(entry.parent()?)?;
        list.entries.remove(entry);
        list.guards.remove(entry);
        if list.entries.is_empty() {
            self.store.lists.0.remove(entry.parent()?);
        }
        self.journal.record_entry(self.state.zxid(), entry, Some(cause));
        Some(())
    }
}
