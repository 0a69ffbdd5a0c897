//! The entries of the derived lists, each of which some node of the tree has contributed.

use ahash::{AHashMap, AHashSet};
use imbl::OrdMap;
use rollcall_sdk::Cause;
use rollcall_sdk::model::{Path, Permissions};

use crate::registry::journal::Journal;
use crate::state::{AccessList, Caller, Children, State};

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
            censored.get_or_insert_with(|| entries.clone()).0.remove(entry);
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
    contributions: AHashMap<Path, (AccessList, Vec<Path>)>,
}

pub(super) struct Editor<'a> {
    pub store: &'a mut Store,
    pub journal: &'a mut Journal,
    pub state: &'a State,
}

impl Editor<'_> {
    /// Makes `entries` all that the node contributes, and returns the new ones. Any others leave with `cause`.
    pub fn contribute(&mut self, source: &Path, entries: Vec<Path>, cause: Cause) -> Vec<Path> {
        let acl = self.state.tree().get(source).map(|node| node.acl().clone()).unwrap_or_default();
        let (old_acl, old) = self.store.contributions.remove(source).unwrap_or_default();
        let wanted: AHashSet<_> = entries.iter().filter(|_| acl == old_acl).collect();
        let (mut kept, gone): (Vec<_>, Vec<_>) = old.into_iter().partition(|entry| wanted.contains(entry));
        for entry in &gone {
            self.remove(entry, cause);
        }
        let added: Vec<_> = entries.iter().filter(|entry| self.insert(entry, &acl).is_some()).cloned().collect();
        kept.extend(added.iter().cloned());
        if !kept.is_empty() {
            self.store.contributions.insert(source.clone(), (acl, kept));
        }
        added
    }

    /// None if it is there already.
    fn insert(&mut self, entry: &Path, acl: &AccessList) -> Option<()> {
        let list = self.store.lists.0.entry(entry.parent()?.into()).or_default();
        list.entries.0.insert(entry.clone()).is_none().then_some(())?;
        if *acl != AccessList::default() {
            list.guards.insert(entry.clone(), acl.clone());
        }
        self.journal.record_entry(self.state.zxid(), entry, None);
        Some(())
    }

    fn remove(&mut self, entry: &Path, cause: Cause) -> Option<()> {
        let list = self.store.lists.0.get_mut(entry.parent()?)?;
        list.entries.0.remove(entry);
        list.guards.remove(entry);
        if list.entries.is_empty() {
            self.store.lists.0.remove(entry.parent()?);
        }
        self.journal.record_entry(self.state.zxid(), entry, Some(cause));
        Some(())
    }
}
