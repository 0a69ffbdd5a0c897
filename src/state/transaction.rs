//! The rules of each operation. Checks come in ZooKeeper's order, since the first to fail decides the error.

use rollcall_sdk::Cause;
use rollcall_sdk::model::{
    Acl, Create, Failure, NodeError, NodeKind, Operation, Outcome, Past, Path, Permissions, SessionId, Stat,
    WriteResult, Zxid,
};

use super::confinement::{Deed, check_backdating, check_change, check_creation, is_registration};
use super::node::Lifetime;
use super::tree::{BUILT_IN, QUOTAS, size_of_node};
use super::undo::Undo;
use super::{AccessList, Caller, Change, ChangeKind, Node, Tree};

const MAX_TTL_MS: u64 = (1 << 40) - 1;
/// Each ancestor stores its whole path, so without a limit one request could cost the square of its size.
const MAX_CREATED_PARENTS: usize = 32;
/// `auth` expands, so without a limit one multi could store hundreds of times its size.
const MAX_ACL_BYTES: usize = 8 << 20;
/// More than a ZooKeeper multi can make. Missing parents could otherwise make one write hold up every member.
const MAX_CHANGES: usize = 65_536;

/// What a write may use up.
pub(super) struct Room {
    /// The size to which it may grow the tree.
    pub tree_size: usize,
    pub ephemerals: usize,
    pub outcomes: usize,
}

pub(super) struct Transaction<'a> {
    pub tree: &'a mut Tree,
    pub zxid: Zxid,
    pub time: i64,
    pub session: SessionId,
    pub caller: &'a Caller,
    pub room: Room,
    /// Why a node goes, if this session deletes it and does not own it.
    pub deletion: Cause,
    pub changes: &'a mut Vec<Change>,
    pub undo: Undo,
    /// Of the ACLs stored so far.
    pub acl_bytes: usize,
}

impl Transaction<'_> {
    pub fn run(mut self, operations: Vec<Operation>) -> WriteResult {
        let first_change = self.changes.len();
        if operations.len() > self.room.outcomes {
            return Err(Failure { step: self.room.outcomes, error: NodeError::TooManyOperations });
        }
        // A tree that is over the limit still takes a write that leaves it no larger.
        self.room.tree_size = self.room.tree_size.max(self.tree.size());
        let count = operations.len();
        let mut outcomes = Vec::with_capacity(count);
        for (step, operation) in operations.into_iter().enumerate() {
            // An operation makes its checks before its changes, unless it creates ancestors.
            self.undo.is_needed = step + 1 < count;
            let has_room = self.changes.len() - first_change < MAX_CHANGES;
            match if has_room { self.perform(operation) } else { Err(NodeError::TooManyOperations) } {
                Ok(outcome) => outcomes.push(outcome),
                Err(error) => {
                    self.undo.roll_back(self.tree);
                    self.changes.truncate(first_change);
                    return Err(Failure { step, error });
                }
            }
        }
        Ok(outcomes)
    }

    fn perform(&mut self, operation: Operation) -> Result<Outcome, NodeError> {
        let stat = match operation {
            Operation::Create(create) => return self.create(create),
            Operation::Delete { path, version, owned } => self.delete(&path, version, owned, None)?,
            Operation::Backdate { path, past } => self.backdate(valid(&path)?, past)?,
            Operation::Check { path, version } => {
                let node = self.permitted(valid(&path)?, Permissions::READ)?;
                expect_version(version, node.version)?;
                node.stat()
            }
            Operation::Set { path, data, version } => {
                let node = self.permitted(valid(&path)?, Permissions::WRITE)?;
                expect_version(version, node.version)?;
                check_change(self.caller, &path, self.tree, Deed::SetData(data.as_deref().unwrap_or_default()))?;
                self.expect_room(node.data_length(), data.as_ref().map_or(0, |data| data.len()))?;
                let (zxid, time) = (self.zxid, self.time);
                self.modify(path, ChangeKind::DataSet, |node| {
                    (node.data, node.mzxid, node.mtime) = (data, zxid, time);
                    node.version = node.version.wrapping_add(1);
                })?
            }
            Operation::SetAcl { path, acl, version } => {
                valid(&path)?;
                let acl = self.resolve(&acl)?;
                let node = self.permitted(&path, Permissions::ADMIN)?;
                expect_version(version, node.aversion)?;
                check_change(self.caller, &path, self.tree, Deed::SetAcl)?;
                self.expect_room(node.acl.bytes(), acl.bytes())?;
                self.modify(path, ChangeKind::AclSet, |node| {
                    node.acl = acl;
                    node.aversion = node.aversion.wrapping_add(1);
                })?
            }
        };
        Ok(Outcome { stat, sequence: None })
    }

    fn create(&mut self, create: Create) -> Result<Outcome, NodeError> {
        let lifetime = match create.kind {
            NodeKind::Persistent => Lifetime::Persistent,
            NodeKind::Ephemeral => Lifetime::Ephemeral(self.session),
            NodeKind::Container => Lifetime::Container(None),
            NodeKind::Ttl(ttl @ 1..=MAX_TTL_MS) => Lifetime::Ttl(ttl as i64),
            NodeKind::Ttl(_) => return Err(NodeError::InvalidTtl),
        };
        let parent_path = unchecked_parent(&create.path)?;
        let acl = create.acl.as_ref().map_or(Ok(AccessList::default()), |acl| self.resolve(acl))?;
        if create.parents && self.tree.get(parent_path).is_none() {
            self.create_ancestors(&create)?;
        }
        if parent_path == QUOTAS {
            return Err(NodeError::NoQuotas);
        }
        let parent = self.permitted(parent_path, Permissions::CREATE)?;
        let sequence = create.sequential.then_some(parent.children_created);
        // A child would keep a mirror from being replaced or removed.
        let under_ephemeral =
            parent.owner().is_some() || parent.is_mirror() && is_registration(&parent_path.into(), parent);
        let path = sequence.map(|number| create.path.numbered(number)).unwrap_or_else(|| create.path.clone());
        let maker = check_creation(self.caller, valid(&path)?, create.kind)?;
        let replaced = self.tree.get(&path);
        match replaced {
            Some(_) if !create.replace => return Err(NodeError::NodeExists),
            None if under_ephemeral => return Err(NodeError::NoChildrenForEphemerals),
            _ => {}
        }
        let (zxid, time) = (self.zxid, self.time);
        let node = Node {
            data: create.data,
            acl,
            lifetime,
            maker,
            czxid: zxid,
            mzxid: zxid,
            pzxid: zxid,
            ctime: time,
            mtime: time,
            ..Node::default()
        };
        self.expect_room(replaced.map_or(0, |old| size_of_node(&path, old)), size_of_node(&path, &node))?;
        let is_ephemeral = node.owner().is_some();
        if is_ephemeral && self.room.ephemerals == 0 && replaced.and_then(Node::owner) != Some(self.session) {
            return Err(NodeError::TooManyEphemerals);
        }
        if replaced.is_some() {
            self.delete(&path, None, false, Some(Cause::Replaced))?;
        }
        self.room.ephemerals = self.room.ephemerals.saturating_sub(is_ephemeral.into());
        let stat = node.stat();
        self.undo.before_insertion(self.tree, parent_path, &path);
        self.changes.push(self.tree.insert(path, node));
        Ok(Outcome { stat, sequence })
    }

    fn create_ancestors(&mut self, create: &Create) -> Result<(), NodeError> {
        let missing = create.path.ancestors().take_while(|path| self.tree.get(path).is_none());
        let missing: Vec<_> = missing.take(MAX_CREATED_PARENTS + 1).collect();
        if missing.len() > MAX_CREATED_PARENTS {
            return Err(NodeError::TooManyParents);
        }
        self.undo.is_needed = true;
        for path in missing.into_iter().rev() {
            self.create(Create { acl: create.acl.clone(), ..Create::new(valid(&path.into())?) })?;
        }
        Ok(())
    }

    fn delete(
        &mut self,
        path: &Path,
        version: Option<i32>,
        only_if_owned: bool,
        cause: Option<Cause>,
    ) -> Result<Stat, NodeError> {
        let parent_path = unchecked_parent(path)?;
        if BUILT_IN.contains(&path.as_str()) {
            return Err(NodeError::BuiltIn);
        }
        self.permitted(parent_path, Permissions::DELETE)?;
        let stat = self.tree.get(path).ok_or(NodeError::NoNode)?.stat();
        expect_version(version, stat.version)?;
        let owned = stat.ephemeral_owner == Some(self.session);
        if only_if_owned && !owned {
            return Err(NodeError::NotOwner);
        }
        if stat.num_children > 0 {
            return Err(NodeError::NotEmpty);
        }
        if !owned {
            check_change(self.caller, path, self.tree, Deed::Delete)?;
        }
        let cause = cause.unwrap_or(if owned { Cause::Unregistered } else { self.deletion });
        self.room.ephemerals += usize::from(owned);
        self.undo.before_removal(self.tree, parent_path, path);
        self.changes.extend(self.tree.remove(path, self.zxid, self.time, cause));
        Ok(stat)
    }

    /// No watch fires, since neither the data nor the children change.
    fn backdate(&mut self, path: &Path, mut past: Past) -> Result<Stat, NodeError> {
        check_backdating(self.caller)?;
        let node = self.tree.get(path).ok_or(NodeError::NoNode)?;
        if node.czxid == self.zxid {
            past.sequence = past.sequence.max(node.children_created);
        } else {
            // A counter that has wrapped stays, or raising it would bring its old values back.
            let raised = |now: i32, wanted: i32, permission| {
                if (0..wanted).contains(&now) {
                    self.caller.require(permission, &node.acl).map(|()| wanted)
                } else {
                    Ok(now)
                }
            };
            past = Past {
                ctime: node.ctime,
                mtime: if node.mzxid == self.zxid { past.mtime } else { node.mtime },
                version: raised(node.version, past.version, Permissions::WRITE)?,
                aversion: raised(node.aversion, past.aversion, Permissions::ADMIN)?,
                sequence: raised(node.children_created, past.sequence, Permissions::CREATE)?,
            };
        }
        let edit = |node: &mut Node| {
            (node.ctime, node.mtime, node.children_created) = (past.ctime, past.mtime, past.sequence);
            (node.version, node.aversion) = (past.version, past.aversion);
            node.stat()
        };
        self.undo.before_edit(self.tree, path);
        self.tree.update(path, edit).ok_or(NodeError::NoNode)
    }

    fn modify(&mut self, path: Path, kind: ChangeKind, edit: impl FnOnce(&mut Node)) -> Result<Stat, NodeError> {
        self.undo.before_edit(self.tree, &path);
        let edited = self.tree.update(&path, |node| {
            edit(node);
            (node.stat(), node.acl.clone())
        });
        let (stat, acl) = edited.ok_or(NodeError::NoNode)?;
        self.changes.push(Change { kind, path, acl, parent_acl: None, owner: None });
        Ok(stat)
    }

    fn expect_room(&self, freed: usize, taken: usize) -> Result<(), NodeError> {
        if self.tree.size() + taken - freed > self.room.tree_size { Err(NodeError::TreeFull) } else { Ok(()) }
    }

    fn resolve(&mut self, requested: &[Acl]) -> Result<AccessList, NodeError> {
        let acl = AccessList::resolve(requested, self.caller)?;
        self.acl_bytes += acl.bytes();
        if self.acl_bytes > MAX_ACL_BYTES { Err(NodeError::InvalidAcl) } else { Ok(acl) }
    }

    fn permitted(&self, path: &str, wanted: Permissions) -> Result<&Node, NodeError> {
        let node = self.tree.get(path).ok_or(NodeError::NoNode)?;
        self.caller.require(wanted, &node.acl).map(|()| node)
    }
}

fn valid(path: &Path) -> Result<&Path, NodeError> {
    if path.is_valid() { Ok(path) } else { Err(NodeError::InvalidPath) }
}

/// The parent of a path that has had only the first, rough check.
fn unchecked_parent(path: &Path) -> Result<&str, NodeError> {
    match path.split_last() {
        Some((parent, _)) if !path.contains('\0') => Ok(if parent.is_empty() { "/" } else { parent }),
        _ => Err(NodeError::InvalidPath),
    }
}

fn expect_version(expected: Option<i32>, actual: i32) -> Result<(), NodeError> {
    if expected.is_none_or(|expected| expected == actual) { Ok(()) } else { Err(NodeError::BadVersion) }
}
