//! Takes back a write that fails halfway. A clone of the tree would too, but then every change would copy its branch.

use rollcall_sdk::Cause;
use rollcall_sdk::model::{Path, Zxid};

use super::{Children, Node, Tree};

#[derive(Default)]
pub(super) struct Undo {
    /// Whether anything can still fail after the next change.
    pub is_needed: bool,
    /// Nodes as they were, without their children, oldest first.
    notes: Vec<(Path, Option<Node>)>,
}

impl Undo {
    pub fn before_edit(&mut self, tree: &Tree, path: &str) {
        if self.is_needed
            && let Some((path, node)) = tree.entry(path)
        {
            self.notes.push((path.clone(), Some(Node { children: Children::default(), ..node.clone() })));
        }
    }

    pub fn before_insertion(&mut self, tree: &Tree, parent: &str, path: &Path) {
        self.before_edit(tree, parent);
        self.notes.extend(self.is_needed.then(|| (path.clone(), None)));
    }

    pub fn before_removal(&mut self, tree: &Tree, parent: &str, path: &str) {
        self.before_edit(tree, parent);
        self.before_edit(tree, path);
    }

    /// Removing and linking a node touch its parent, whose own note comes next.
    pub fn roll_back(self, tree: &mut Tree) {
        for (path, before) in self.notes.into_iter().rev() {
            match before {
                None => drop(tree.remove(&path, Zxid(0), 0, Cause::Deleted)),
                Some(old) if tree.get(&path).is_none() => drop(tree.link(path, old, |_| {})),
                Some(old) => {
                    tree.update(&path, |node| *node = Node { children: std::mem::take(&mut node.children), ..old });
                }
            }
        }
    }
}
