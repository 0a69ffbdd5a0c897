use bytes::Bytes;
use rollcall_sdk::dubbo::mirror;
use rollcall_sdk::model::{SessionId, Stat, Zxid};
use serde::{Deserialize, Serialize};

use super::confinement::Maker;
use super::{AccessList, Children};

/// An emptied container stays this long, so that a busy lock's directory is not removed between two holders.
const CONTAINER_GRACE_MS: i64 = 5000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Lifetime {
    #[default]
    Persistent,
    Ephemeral(SessionId),
    /// With the time at which it last lost a child.
    Container(Option<i64>),
    Ttl(i64),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Node {
    pub(super) data: Option<Bytes>,
    pub(super) acl: AccessList,
    pub(super) lifetime: Lifetime,
    pub(super) czxid: Zxid,
    pub(super) mzxid: Zxid,
    pub(super) pzxid: Zxid,
    pub(super) ctime: i64,
    pub(super) mtime: i64,
    pub(super) version: i32,
    pub(super) aversion: i32,
    /// How many children it has ever had, which is the next sequential child's number.
    pub(super) children_created: i32,
    /// Noted only on a secured server, and not for operators.
    pub(super) maker: Option<Maker>,
    #[serde(skip)]
    pub(super) children: Children,
}

impl Node {
    pub fn data(&self) -> Option<&Bytes> {
        self.data.as_ref()
    }

    /// Whether an operator made it, or the identity that made the other. On an unsecured server that always holds.
    pub fn may_speak_for(&self, other: &Node) -> bool {
        self.maker.is_none() || self.maker == other.maker
    }

    pub fn acl(&self) -> &AccessList {
        &self.acl
    }

    pub fn children(&self) -> &Children {
        &self.children
    }

    pub fn stat(&self) -> Stat {
        let num_children = self.children.len() as u32;
        Stat {
            czxid: self.czxid,
            mzxid: self.mzxid,
            ctime: self.ctime,
            mtime: self.mtime,
            version: self.version,
            // Creations plus deletions.
            cversion: self.children_created.wrapping_mul(2).wrapping_sub_unsigned(num_children),
            aversion: self.aversion,
            ephemeral_owner: self.owner(),
            data_length: self.data_length() as u32,
            num_children,
            pzxid: self.pzxid,
        }
    }

    pub(super) fn data_length(&self) -> usize {
        self.data.as_ref().map_or(0, Bytes::len)
    }

    pub fn owner(&self) -> Option<SessionId> {
        if let Lifetime::Ephemeral(owner) = self.lifetime { Some(owner) } else { None }
    }

    /// Whether it stands for a registration on ZooKeeper. An ordinary client of a secured server cannot make one.
    pub fn is_mirror(&self) -> bool {
        self.owner().is_none() && self.maker.is_none() && self.data.as_deref().is_some_and(mirror::is_mirror)
    }

    /// When it is to be removed if nothing changes.
    pub(super) fn reap_time(&self) -> Option<i64> {
        match self.lifetime {
            _ if !self.children.is_empty() => None,
            Lifetime::Container(emptied) => Some(emptied?.saturating_add(CONTAINER_GRACE_MS)),
            Lifetime::Ttl(ttl) => Some(self.mtime.saturating_add(ttl).saturating_add(1)),
            Lifetime::Persistent | Lifetime::Ephemeral(_) => None,
        }
    }
}
