//! The nodes, and the bookkeeping that ties each to its parent. The rules of operations are in `transaction`.

use imbl::OrdSet;
use rollcall_sdk::Cause;
use rollcall_sdk::model::{Path, Zxid};
use triomphe::Arc;

use super::node::Lifetime;
use super::{AccessList, Change, ChangeKind, Map, Node};

/// ZooKeeper's clients expect these. Curator reads the last, and leaves its list of servers alone if it is empty.
pub(super) const BUILT_IN: [&str; 4] = ["/", "/zookeeper", QUOTAS, "/zookeeper/config"];
/// Where ZooKeeper's tools write quotas. Rollcall would not enforce them, so it takes none.
pub(super) const QUOTAS: &str = "/zookeeper/quota";
/// About the memory that a node takes beyond its path, data and ACL.
const NODE_OVERHEAD: usize = 256;

/// What a node counts for in the size of the tree.
pub(super) fn size_of_node(path: &str, node: &Node) -> usize {
    NODE_OVERHEAD + path.len() + node.data_length() + node.acl.bytes()
}

/// Nearly all nodes are leaves, which cost least where their parents list them anyway. The others are in one flat
/// table, so that no depth of tree can overflow a stack.
#[derive(Clone)]
pub struct Tree {
    /// The root, and every node that has ever had a child.
    branches: Map<Path, Arc<Node>>,
    /// No longer path is in `branches`, which spares hashing a provider's.
    longest_branch: usize,
    len: usize,
    /// Every node that has a reap time.
    reapable: OrdSet<(i64, Path)>,
    /// Of all paths and data.
    bytes: usize,
    acl_bytes: usize,
}

impl Default for Tree {
    fn default() -> Self {
        let mut tree = Tree::empty();
        for path in BUILT_IN {
            let acl = if path == "/zookeeper/config" { AccessList::read_only() } else { AccessList::default() };
            tree.link(path.into(), Node { data: Some(Default::default()), acl, ..Node::default() }, |_| {});
        }
        tree
    }
}

impl Tree {
    pub(super) fn empty() -> Self {
        Tree { branches: Map::default(), longest_branch: 0, len: 0, reapable: OrdSet::new(), bytes: 0, acl_bytes: 0 }
    }

    pub fn get(&self, path: &str) -> Option<&Node> {
        self.entry(path).map(|(_, node)| node)
    }

    pub(super) fn entry(&self, path: &str) -> Option<(&Path, &Node)> {
        let branch = (path.len() <= self.longest_branch).then(|| self.branches.get_key_value(path)).flatten();
        branch.map(|(path, node)| (path, &**node)).or_else(|| {
            let (path, leaf) = self.branches.get(Path::parent_of(path)?)?.children.0.get_key_value(path)?;
            Some((path, leaf.as_deref()?))
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// About how much memory it takes, counted alike on every member.
    pub fn size(&self) -> usize {
        self.len() * NODE_OVERHEAD + self.bytes + self.acl_bytes
    }

    /// A node and all under it, each parent before its children.
    pub fn walk(&self, from: &str) -> impl Iterator<Item = (&Path, &Node)> {
        let mut next = self.entry(from);
        let mut unvisited = Vec::new();
        std::iter::from_fn(move || {
            let (path, node) = next.take()?;
            if !node.children.is_empty() {
                unvisited.push(node.children.0.iter());
            }
            while let (None, Some(siblings)) = (next, unvisited.last_mut()) {
                match siblings.next() {
                    Some((path, Some(leaf))) => next = Some((path, leaf)),
                    Some((path, None)) => next = self.entry(path),
                    None => drop(unvisited.pop()),
                }
            }
            Some((path, node))
        })
    }

    /// The container and TTL nodes that are due at `time`.
    pub fn due_for_reaping(&self, time: i64) -> impl Iterator<Item = &Path> {
        self.reapable.iter().take_while(move |(due, _)| *due <= time).map(|(_, path)| path)
    }

    /// Adds a new node, whose parent exists.
    pub(super) fn insert(&mut self, path: Path, node: Node) -> Change {
        let (acl, owner, zxid) = (node.acl.clone(), node.owner(), node.czxid);
        let parent_acl = self.link(path.clone(), node, |parent| {
            parent.children_created = parent.children_created.wrapping_add(1);
            parent.pzxid = zxid;
        });
        Change { kind: ChangeKind::Created, path, acl, parent_acl, owner }
    }

    /// Puts a node under its parent, and returns the parent's ACL if there is one.
    pub(super) fn link(
        &mut self,
        path: Path,
        mut node: Node,
        edit_parent: impl FnOnce(&mut Node),
    ) -> Option<AccessList> {
        self.reschedule(&path, None, node.reap_time());
        self.bytes += path.len() + node.data_length();
        self.acl_bytes += node.acl.bytes();
        let Some(parent_path) = path.parent() else {
            self.add_branch(path, Arc::new(node));
            self.len = self.len.max(1);
            return None;
        };
        let (parent_acl, before, after) = self.update(parent_path, |parent| {
            edit_parent(parent);
            node.acl.share_with(&parent.acl);
            let before = parent.children.len();
            parent.children.0.insert(path.clone(), Some(Arc::new(node)));
            (parent.acl.clone(), before, parent.children.len())
        })?;
        self.len += after - before;
        if before == 0 && !self.branches.contains_key(parent_path) {
            let node = leaf_in(&mut self.branches, parent_path)?.take()?;
            self.add_branch(parent_path.into(), node);
        }
        Some(parent_acl)
    }

    fn add_branch(&mut self, path: Path, node: Arc<Node>) {
        self.longest_branch = self.longest_branch.max(path.len());
        self.branches.insert(path, node);
    }

    /// Removes a node that has no children.
    pub(super) fn remove(&mut self, path: &str, zxid: Zxid, time: i64, cause: Cause) -> Option<Change> {
        let (path, leaf, parent_acl) = self.update(Path::parent_of(path)?, |parent| {
            let (path, leaf) = parent.children.0.remove_with_key(path)?;
            parent.pzxid = zxid;
            if let Lifetime::Container(emptied) = &mut parent.lifetime {
                *emptied = Some(time);
            }
            Some((path, leaf, Some(parent.acl.clone())))
        })??;
        let node = leaf.or_else(|| self.branches.remove(&path))?;
        self.reschedule(&path, node.reap_time(), None);
        self.len -= 1;
        self.bytes -= path.len() + node.data_length();
        self.acl_bytes -= node.acl.bytes();
        Some(Change { kind: ChangeKind::Deleted(cause), path, acl: node.acl.clone(), parent_acl, owner: node.owner() })
    }

    pub(super) fn update<T>(&mut self, path: &str, edit: impl FnOnce(&mut Node) -> T) -> Option<T> {
        let node = Arc::make_mut(match self.branches.get_mut(path) {
            Some(branch) => branch,
            None => leaf_in(&mut self.branches, path)?.as_mut()?,
        });
        let before = node.reap_time();
        self.bytes -= node.data_length();
        self.acl_bytes -= node.acl.bytes();
        let result = edit(node);
        self.acl_bytes += node.acl.bytes();
        self.bytes += node.data_length();
        let after = node.reap_time();
        self.reschedule(path, before, after);
        Some(result)
    }

    fn reschedule(&mut self, path: &str, before: Option<i64>, after: Option<i64>) {
        if before != after {
            let path = Path::from(path);
            before.and_then(|due| self.reapable.remove(&(due, path.clone())));
            after.and_then(|due| self.reapable.insert((due, path)));
        }
    }
}

fn leaf_in<'a>(branches: &'a mut Map<Path, Arc<Node>>, path: &str) -> Option<&'a mut Option<Arc<Node>>> {
    Arc::make_mut(branches.get_mut(Path::parent_of(path)?)?).children.0.get_mut(path)
}
