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
/// A clone of a list of children, which a client may be slow to read, keeps its leaves' data and ACLs in memory.
const LIGHT_LEAF_BYTES: usize = 256;

/// What a node counts for in the size of the tree.
pub(super) fn size_of_node(path: &str, node: &Node) -> usize {
    NODE_OVERHEAD + path.len() + node.data_length() + node.acl.bytes()
}

fn is_heavy(node: &Node) -> bool {
    node.data_length() + node.acl.bytes() > LIGHT_LEAF_BYTES
}

/// Nearly all nodes are light leaves, which cost least where their parents list them anyway. The others are in one
/// flat table, so that no depth of tree can overflow a stack.
#[derive(Clone)]
pub struct Tree {
    /// The root, and every node that has ever had a child or been heavy.
    table: Map<Path, Arc<Node>>,
    /// No longer path is in `table`, which spares hashing a provider's.
    longest_in_table: usize,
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
        Tree { table: Map::default(), longest_in_table: 0, len: 0, reapable: OrdSet::new(), bytes: 0, acl_bytes: 0 }
    }

    pub fn get(&self, path: &str) -> Option<&Node> {
        self.entry(path).map(|(_, node)| node)
    }

    pub(super) fn entry(&self, path: &str) -> Option<(&Path, &Node)> {
        let in_table = (path.len() <= self.longest_in_table).then(|| self.table.get_key_value(path)).flatten();
        in_table.map(|(path, node)| (path, &**node)).or_else(|| {
            let (path, leaf) = self.table.get(Path::parent_of(path)?)?.children.0.get_key_value(path)?;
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
            self.add_to_table(path, Arc::new(node));
            self.len = self.len.max(1);
            return None;
        };
        let is_heavy = is_heavy(&node);
        let (parent_acl, before, after) = self.update(parent_path, |parent| {
            edit_parent(parent);
            node.acl.share_with(&parent.acl);
            let before = parent.children.len();
            parent.children.0.insert(path.clone(), Some(Arc::new(node)));
            (parent.acl.clone(), before, parent.children.len())
        })?;
        self.len += after - before;
        if before == 0 {
            self.move_to_table(parent_path);
        }
        if is_heavy {
            self.move_to_table(&path);
        }
        Some(parent_acl)
    }

    fn move_to_table(&mut self, path: &str) {
        if !self.table.contains_key(path)
            && let Some((path, Some(node))) =
                leaf_in(&mut self.table, path).map(|(path, leaf)| (path.clone(), leaf.take()))
        {
            self.add_to_table(path, node);
        }
    }

    fn add_to_table(&mut self, path: Path, node: Arc<Node>) {
        self.longest_in_table = self.longest_in_table.max(path.len());
        self.table.insert(path, node);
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
        let node = leaf.or_else(|| self.table.remove(&path))?;
        self.reschedule(&path, node.reap_time(), None);
        self.len -= 1;
        self.bytes -= path.len() + node.data_length();
        self.acl_bytes -= node.acl.bytes();
        Some(Change { kind: ChangeKind::Deleted(cause), path, acl: node.acl.clone(), parent_acl, owner: node.owner() })
    }

    pub(super) fn update<T>(&mut self, path: &str, edit: impl FnOnce(&mut Node) -> T) -> Option<T> {
        let node = Arc::make_mut(match self.table.get_mut(path) {
            Some(node) => node,
            None => leaf_in(&mut self.table, path)?.1.as_mut()?,
        });
        let before = node.reap_time();
        self.bytes -= node.data_length();
        self.acl_bytes -= node.acl.bytes();
        let result = edit(node);
        self.acl_bytes += node.acl.bytes();
        self.bytes += node.data_length();
        let after = node.reap_time();
        if is_heavy(node) {
            self.move_to_table(path);
        }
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

fn leaf_in<'a>(table: &'a mut Map<Path, Arc<Node>>, path: &str) -> Option<(&'a Path, &'a mut Option<Arc<Node>>)> {
    Arc::make_mut(table.get_mut(Path::parent_of(path)?)?).children.0.get_key_value_mut(path)
}
