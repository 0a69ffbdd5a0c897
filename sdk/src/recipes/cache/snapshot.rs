use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;

use crate::{Path, Zxid};

/// A node in a [`TreeCache`](super::TreeCache).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CachedNode {
    /// Its data.
    pub data: Bytes,
    /// Its data's version, for a conditional write.
    pub version: i32,
    /// The transaction that last set its data.
    pub mzxid: Zxid,
}

/// A node that came, went or was set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Its whole path.
    pub path: Path,
    /// None if it is new.
    pub before: Option<CachedNode>,
    /// None if it has gone.
    pub after: Option<CachedNode>,
}

/// What was read from the cluster.
#[derive(Default)]
pub(super) struct Update {
    /// None for a node that is absent.
    pub nodes: BTreeMap<Path, Option<CachedNode>>,
    /// Whether every other node is absent too.
    pub is_whole: bool,
}

/// A subtree that no longer changes. Cloning is cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot(Arc<BTreeMap<Path, CachedNode>>);

impl Snapshot {
    /// One node, by its whole path.
    pub fn get(&self, path: &str) -> Option<&CachedNode> {
        self.0.get(path)
    }

    /// Every node, by path.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Path, &CachedNode)> {
        self.0.iter()
    }

    /// The children of one node, by name.
    pub fn children(&self, path: &str) -> impl Iterator<Item = (&str, &CachedNode)> + use<'_> {
        let prefix = Path::from(path).join("");
        let later = self.0.range::<Path, _>((Bound::Excluded(prefix.clone()), Bound::Unbounded));
        let under = later.map_while(move |(path, node)| Some((path.strip_prefix(prefix.as_str())?, node)));
        under.filter(|(name, _)| !name.contains('/'))
    }

    pub(super) fn apply(&mut self, Update { mut nodes, is_whole }: Update) -> Vec<Change> {
        if is_whole {
            for path in self.0.keys() {
                nodes.entry(path.clone()).or_default();
            }
        }
        let mut changes = Vec::new();
        for (path, after) in nodes {
            if self.get(&path) != after.as_ref() {
                let held = Arc::make_mut(&mut self.0);
                let before = match after.clone() {
                    Some(node) => held.insert(path.clone(), node),
                    None => held.remove(&path),
                };
                changes.push(Change { path, before, after });
            }
        }
        changes
    }
}
