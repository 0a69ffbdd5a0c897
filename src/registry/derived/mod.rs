//! Lists that the tree only implies: each service's rules, and its providers that are registered only as instances.
//!
//! They change in step with the tree, and their changes go into the journal as those of a directory do.

mod instances;
mod mappings;
mod metadata;
mod rules;
mod store;

use ahash::AHashSet;
use rollcall_sdk::dubbo::{self, Category, InstanceNode, Root, rules::is_rule};
use rollcall_sdk::model::{Path, Zxid};

pub(super) use store::Lists;

use super::journal::Journal;
use crate::state::{Change, ChangeKind, State, Tree};
use instances::Instances;
use rules::RuleIndex;
use store::{Editor, Store};

#[derive(Default)]
pub(super) struct Derived {
    store: Store,
    rules: RuleIndex,
    instances: Instances,
    /// The nodes that the last command has been seen to change, and whether they came or went.
    noted: (Zxid, AHashSet<(Path, bool)>),
}

impl Derived {
    pub fn of(state: &State) -> Derived {
        let (mut derived, mut unread) = (Derived::default(), Journal::default());
        let children = |path: &str| children(state.tree(), path);
        for path in children("/").flat_map(|top| children(top)).flat_map(|second| children(second)) {
            derived.note(state, path, ChangeKind::Created, &mut unread);
            if matches!(path.name(), "configurators" | "routers" | "dubbo") {
                children(path).for_each(|rule| derived.note(state, rule, ChangeKind::Created, &mut unread));
            }
        }
        derived
    }

    pub fn lists(&self) -> &Lists {
        &self.store.lists
    }

    pub fn observe(&mut self, state: &State, change: &Change, journal: &mut Journal) {
        self.note(state, &change.path, change.kind, journal);
        let guards_sources =
            || matches!(change.path.name(), "configurators" | "routers") || Root::of_instances(&change.path).is_some();
        if change.kind == ChangeKind::AclSet && guards_sources() && self.is_new_in(state, &change.path, false) {
            children(state.tree(), &change.path).for_each(|child| self.note(state, child, change.kind, journal));
        }
    }

    /// The state is as the whole command left it, so a multi that sets a node 10,000 times need be read only once.
    fn is_new_in(&mut self, state: &State, path: &Path, came_or_went: bool) -> bool {
        if self.noted.0 != state.zxid() {
            self.noted = (state.zxid(), AHashSet::new());
        }
        self.noted.1.insert((path.clone(), came_or_went))
    }

    fn note(&mut self, state: &State, path: &Path, kind: ChangeKind, journal: &mut Journal) {
        let Some(parent) = path.parent() else { return };
        match dubbo::parse_directory(parent) {
            Some((_, Category::Providers)) if kind == ChangeKind::Created => {
                let editor = &mut Editor { store: &mut self.store, journal, state };
                self.instances.provider_arrived(editor, path);
                self.rules.provider_arrived(editor, path);
            }
            Some(_) => {}
            None => {
                let (is_rule, instance) = (is_rule(path), InstanceNode::at(path));
                let is_relevant = is_rule || instance.is_some() || metadata::may_be_at(path);
                let came_or_went = matches!(kind, ChangeKind::Created | ChangeKind::Deleted(_));
                if !is_relevant || !self.is_new_in(state, path, came_or_went) {
                    return;
                }
                let editor = &mut Editor { store: &mut self.store, journal, state };
                let arrivals = match instance {
                    _ if is_rule => return self.rules.rule_changed(editor, path),
                    Some(node) => self.instances.instance_changed(editor, path, &node, kind),
                    None => self.instances.metadata_changed(editor, path, came_or_went),
                };
                arrivals.iter().for_each(|entry| self.rules.provider_arrived(editor, entry));
            }
        }
    }
}

fn children<'a>(tree: &'a Tree, path: &str) -> impl Iterator<Item = &'a Path> + use<'a> {
    tree.get(path).into_iter().flat_map(|node| node.children().paths())
}

#[cfg(test)]
mod tests;
