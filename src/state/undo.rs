//! Takes back a write that fails halfway. A clone of the tree would too, but then every change would copy its branch.

use rollcall_sdk::Cause;
use rollcall_sdk::model::{Path, Zxid};

use super::{Children, Node, Tree};

/// Nodes as they were, without their children, oldest first. It notes nothing until it is started.
#[derive(Default)]
pub(super) struct Undo(Option<Vec<(Path, Option<Node>)>>);

impl Undo {
    pub fn start(&mut self) {
        self.0.get_or_insert_default();
    }

    pub fn before_edit(&mut self, tree: &Tree, path: &str) {
        if let Some(notes) = &mut self.0
            && let Some((path, node)) = tree.entry(path)
        {
            notes.push((path.clone(), Some(Node { children: Children::default(), ..node.clone() })));
        }
    }

    pub fn before_insertion(&mut self, tree: &Tree, parent: &str, path: &Path) {
        self.before_edit(tree, parent);
        self.0.iter_mut().for_each(|notes| notes.push((path.clone(), None)));
    }

    pub fn before_removal(&mut self, tree: &Tree, parent: &str, path: &str) {
        self.before_edit(tree, parent);
        self.before_edit(tree, path);
    }

    /// Removing and linking a node touch its parent, whose own note comes next.
    pub fn roll_back(self, tree: &mut Tree) {
        for (path, before) in self.0.into_iter().flatten().rev() {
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
