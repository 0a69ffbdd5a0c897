//! What an import does about one node.

use rollcall_sdk::model::{Acl, Create, Operation, Past, Path, Permissions};

use crate::migration::node::{Node, Pair, Side};
use crate::migration::role::{Role, is_private, is_within};
use crate::migration::{Error, Result, Sides, Source};
use crate::state::Identity;

pub enum Verdict {
    Copied,
    Overwritten,
    Same,
    Transient,
    /// It has vanished, or is only on the way to the subtree.
    Passed,
}

pub struct Plan {
    pub verdict: Verdict,
    pub operations: Vec<Operation>,
    /// For when its children are in.
    pub closing: Vec<Operation>,
}

pub struct Planner<'a> {
    pub sides: &'a Sides,
    pub top: &'a Path,
    pub overwrites: bool,
    /// Lets the import fill a directory whose own ACL would not. It is taken out afterwards.
    pub key: Acl,
}

impl Planner<'_> {
    pub fn children(&self, pair: &Pair) -> Vec<Path> {
        if !is_within(&pair.path, self.top) {
            let mut way = std::iter::once(self.top.as_str()).chain(self.top.ancestors()).map(Path::from);
            return way.find(|next| next.parent() == Some(&pair.path)).into_iter().collect();
        }
        let names = pair.on(Side::ZooKeeper).into_iter().flat_map(|node| &node.children);
        names.map(|name| pair.path.join(name)).filter(|path| !is_private(path)).collect()
    }

    pub fn plan(&self, pair: &Pair) -> Result<Plan> {
        let nothing = |verdict| Ok(Plan { verdict, operations: Vec::new(), closing: Vec::new() });
        let (path, ours, is_ancestor) = (&pair.path, pair.on(Side::Rollcall), !is_within(&pair.path, self.top));
        if is_ancestor && (ours.is_some() || pair.unreadable == Some(Side::Rollcall)) {
            return nothing(Verdict::Passed);
        }
        pair.check_readable()?;
        let Some(theirs) = pair.on(Side::ZooKeeper) else { return nothing(Verdict::Passed) };
        if theirs.is_ephemeral() || theirs.is_mirror() && Role::of(pair, &self.sides.root) == Role::Registration {
            return nothing(Verdict::Transient);
        }
        let (acl, past) = (theirs.acl_for(Side::Rollcall)?, theirs.past());
        let backdate = |past| Operation::Backdate { path: path.clone(), past };
        let with_key = [&acl[..], std::slice::from_ref(&self.key)].concat();
        // Each child that is copied raises the counter by one, and the rest is added when all are in.
        let mut opening = Past { sequence: past.sequence.saturating_sub_unsigned(theirs.stat.num_children), ..past };
        let has_children = theirs.stat.num_children > 0;
        let is_keyed =
            ours.map_or(has_children && !self.may_fill(&acl), |ours| !ours.has_acl(&acl) && ours.has_acl(&with_key));
        let mut closing =
            Vec::from_iter(has_children.then(|| backdate(Past { sequence: past.sequence, ..Past::default() })));
        if is_keyed {
            closing.push(Operation::SetAcl { path: path.clone(), acl: acl.clone(), version: None });
            opening.aversion = past.aversion.wrapping_sub(1);
        }
        let Some(ours) = ours else {
            let (data, acl) = (Some(theirs.data.clone()), Some(if is_keyed { with_key } else { acl }));
            let create = Operation::Create(Create { data, acl, kind: theirs.kind, ..Create::new(path) });
            return Ok(Plan { verdict: Verdict::Copied, operations: vec![create, backdate(opening)], closing });
        };
        let (sets_data, sets_acl) = self.differences(pair, theirs, ours, is_keyed)?;
        let mut operations = Vec::from_iter(sets_data.then(|| ours.set(path, theirs.data.clone())));
        let needs_key = sets_acl && has_children && !self.may_fill(&acl);
        if sets_acl {
            opening.aversion = past.aversion.wrapping_sub(1 + i32::from(needs_key));
        }
        let now = ours.past();
        opening.sequence = if has_children { 0 } else { past.sequence };
        let is_behind =
            now.version < opening.version || now.aversion < opening.aversion || now.sequence < opening.sequence;
        operations.extend((sets_data || is_behind).then(|| backdate(opening)));
        // In the same write as the data, which must never stand under the old ACL.
        let set_acl = |acl| Operation::SetAcl { path: path.clone(), acl, version: None };
        if needs_key {
            operations.push(set_acl(with_key));
            closing.push(set_acl(acl));
        } else if sets_acl {
            operations.push(set_acl(acl));
        }
        Ok(Plan {
            verdict: if sets_data || sets_acl { Verdict::Overwritten } else { Verdict::Same },
            operations,
            closing,
        })
    }

    /// Whether the data, and whether the ACL, is to be overwritten.
    fn differences(&self, pair: &Pair, theirs: &Node, ours: &Node, is_keyed: bool) -> Result<(bool, bool)> {
        if ours.is_ephemeral() {
            return Err(Error::Unfit("a session on Rollcall has a node of this name".into()));
        }
        let data = !Role::of(pair, &self.sides.root).has_same_data(theirs, ours);
        let acl = !is_keyed && !ours.has_acl(&theirs.acl);
        if (data || acl) && !self.overwrites {
            let what = if data { "other data" } else { "another ACL" };
            return Err(Error::Unfit(format!("Rollcall has it with {what}, which --overwrite would replace")));
        }
        Ok((data, acl))
    }

    fn may_fill(&self, acl: &[Acl]) -> bool {
        let names_us =
            |entry: &Acl| entry.scheme == "world" || (&entry.scheme, &entry.id) == (&self.key.scheme, &self.key.id);
        acl.iter().any(|entry| entry.permissions.intersects(Permissions::CREATE) && names_us(entry))
    }
}

/// For the user's own identity, with which a second run can finish the work of the first; or else for a random one.
pub async fn key(sides: &Sides, source: &Source) -> Result<Acl> {
    let credentials = source.digest.clone().unwrap_or_else(|| format!("rollcall-import:{:x}", rand::random::<u128>()));
    if source.digest.is_none() {
        sides.identify(&credentials).await?;
    }
    let id = if let Identity::Digest(id) = Identity::digest(&credentials) { id } else { String::new() };
    Ok(Acl::new(Permissions::ALL, "digest", id))
}
