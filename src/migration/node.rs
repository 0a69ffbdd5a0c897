//! A node as either side holds it.

use std::fmt;
use std::ops::{Index, IndexMut};

use bytes::Bytes;
use rollcall_sdk::dubbo::mirror;
use rollcall_sdk::model::{Acl, Create, NodeKind, Operation, Past, Path, Stat};

use super::{Error, Result};

const ROLLCALL_SCHEMES: [&str; 4] = ["world", "digest", "ip", "x509"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    ZooKeeper,
    Rollcall,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::ZooKeeper, Side::Rollcall];

    pub fn other(self) -> Side {
        if self == Side::ZooKeeper { Side::Rollcall } else { Side::ZooKeeper }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl<T> Index<Side> for [T; 2] {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> IndexMut<Side> for [T; 2] {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
    }
}

#[derive(Clone, Default)]
pub struct Node {
    pub data: Bytes,
    pub acl: Vec<Acl>,
    pub stat: Stat,
    pub kind: NodeKind,
    /// Only if they were asked for.
    pub children: Vec<String>,
}

impl Node {
    pub fn is_ephemeral(&self) -> bool {
        self.kind == NodeKind::Ephemeral
    }

    pub fn is_mirror(&self) -> bool {
        !self.is_ephemeral() && mirror::is_mirror(&self.data)
    }

    pub fn has_acl(&self, acl: &[Acl]) -> bool {
        let covers = |one: &[Acl], other: &[Acl]| other.iter().all(|entry| one.contains(entry));
        covers(&self.acl, acl) && covers(acl, &self.acl)
    }

    pub fn past(&self) -> Past {
        let Stat { ctime, mtime, version, aversion, cversion, num_children, .. } = self.stat;
        // `cversion` counts creations and deletions, and the children are the creations that were not deleted.
        let sequence = (cversion.cast_unsigned().wrapping_add(num_children) / 2).cast_signed();
        Past { ctime, mtime, version, aversion, sequence }
    }

    /// Its ACL, if that can mean the same on the other side.
    pub fn acl_for(&self, target: Side) -> Result<Vec<Acl>> {
        for Acl { scheme, id, .. } in &self.acl {
            if scheme == "digest" && id.ends_with(":x") {
                return Err(Error::Unfit(format!("{} shows its whole ACL only to those with ADMIN", target.other())));
            }
            if target == Side::Rollcall && !ROLLCALL_SCHEMES.contains(&scheme.as_str()) {
                return Err(Error::Unfit(format!("its ACL has the scheme {scheme}, which Rollcall lacks")));
            }
        }
        Ok(self.acl.clone())
    }

    /// Replaces the data, unless the node has changed since it was read.
    pub fn set(&self, path: &Path, data: impl Into<Bytes>) -> Operation {
        Operation::Set { path: path.clone(), data: Some(data.into()), version: Some(self.stat.version) }
    }

    /// Likewise.
    pub fn delete(&self, path: &Path) -> Operation {
        Operation::Delete { path: path.clone(), version: Some(self.stat.version), owned: false }
    }
}

pub fn create(path: &Path, data: impl Into<Bytes>, acl: Vec<Acl>) -> Operation {
    Operation::Create(Create { data: Some(data.into()), acl: Some(acl), ..Create::new(path) })
}

pub fn overwrite(path: &Path, data: impl Into<Bytes>) -> Operation {
    Operation::Set { path: path.clone(), data: Some(data.into()), version: None }
}

/// One path on both sides.
pub struct Pair {
    pub path: Path,
    pub nodes: [Option<Node>; 2],
    /// A side that has the node, and does not show it. Its place in `nodes` is then empty too.
    pub unreadable: Option<Side>,
}

impl Pair {
    pub fn on(&self, side: Side) -> Option<&Node> {
        self.nodes[side].as_ref()
    }

    pub fn present(&self) -> impl Iterator<Item = (Side, &Node)> {
        Side::BOTH.into_iter().filter_map(|side| Some((side, self.on(side)?)))
    }

    /// The node, if only one side has it.
    pub fn lone(&self) -> Option<(Side, &Node)> {
        self.present().find(|(side, _)| self.on(side.other()).is_none())
    }

    /// Those of either side, and none if one side's are unknown.
    pub fn children(&self) -> Vec<Path> {
        let known = self.present().filter(|_| self.unreadable.is_none());
        let mut names: Vec<_> = known.flat_map(|(_, node)| &node.children).collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().map(|name| self.path.join(name)).collect()
    }

    pub fn check_readable(&self) -> Result<()> {
        let unfit = |side| Error::Unfit(format!("it cannot be read on {side}, so what is under it is left out too"));
        self.unreadable.map(unfit).map_or(Ok(()), Err)
    }
}
