//! Keeps the registry's persistent nodes the same, whichever side they are edited on.

use std::collections::BTreeSet;

use rollcall_sdk::model::{Path, Zxid};

use crate::migration::ledger::Ledger;
use crate::migration::node::{Node, Pair, Side, create, overwrite};
use crate::migration::role::{Role, applications};
use crate::migration::{Error, Reporter, Result, Sides};

pub struct Documents<'a, R> {
    pub sides: &'a Sides,
    pub ledger: &'a Ledger<'a>,
    pub reporter: &'a R,
}

impl<R: Reporter> Documents<'_, R> {
    pub async fn reconcile(&self, pair: &Pair, role: Role) -> Result<()> {
        let path = &pair.path;
        match (role, pair.lone(), &pair.nodes) {
            (_, _, [None, None]) => self.ledger.agree(path, None).await,
            (Role::Registration | Role::Transient | Role::Foreign, ..) => Ok(()),
            // Dubbo never makes a directory again, and never takes a name out of a mapping.
            (Role::Directory | Role::Mapping, Some((side, node)), _) => {
                if path.as_str() == self.sides.root.as_str() {
                    self.ledger.begin_era(side.other()).await?;
                }
                let copy = create(path, node.data.clone(), node.acl_for(side.other())?);
                self.sides.write(side.other(), vec![copy]).await.map(drop)
            }
            (Role::Directory, ..) => Ok(()),
            (Role::Mapping, ..) => self.unite(pair).await,
            (_, Some((side, node)), _) => self.spread_or_delete(path, side, node).await,
            (_, _, [Some(theirs), Some(ours)]) => self.merge(path, role, [theirs, ours]).await,
            _ => Ok(()),
        }
    }

    async fn unite(&self, pair: &Pair) -> Result<()> {
        let mut all = BTreeSet::new();
        pair.present().for_each(|(_, node)| all.extend(applications(node)));
        for (side, node) in pair.present().filter(|(_, node)| applications(node) != all) {
            let union = Vec::from_iter(all.iter().copied()).join(",");
            self.sides.write(side, vec![node.set(&pair.path, union)]).await?;
        }
        Ok(())
    }

    /// For a node that only `side` has.
    async fn spread_or_delete(&self, path: &Path, side: Side, node: &Node) -> Result<()> {
        let agreed = self.ledger.agreed(path);
        if agreed.is_some_and(|agreed| agreed[side] == node.stat.mzxid) {
            self.sides.write(side, vec![node.delete(path)]).await?;
            return self.ledger.agree(path, None).await;
        }
        let copy = vec![create(path, "", node.acl_for(side.other())?), overwrite(path, node.data.clone())];
        let written = self.sides.write(side.other(), copy).await?;
        if agreed.is_some() {
            self.reporter.node(path, &format!("deleted on {} but written on {side}, so it is kept", side.other()));
        }
        self.note_copy(path, side, node, written).await
    }

    async fn merge(&self, path: &Path, role: Role, nodes: [&Node; 2]) -> Result<()> {
        let (now, agreed) = (nodes.map(|node| node.stat.mzxid), self.ledger.agreed(path));
        if role.has_same_data(nodes[0], nodes[1]) {
            return self.ledger.agree(path, Some(now)).await;
        }
        let is_edited = |side: &Side| agreed.is_none_or(|agreed| agreed[*side] != now[*side]);
        if let [side] = Side::BOTH.into_iter().filter(is_edited).collect::<Vec<_>>()[..] {
            let copy = nodes[side.other()].set(path, nodes[side].data.clone());
            let written = self.sides.write(side.other(), vec![copy]).await?;
            return self.note_copy(path, side, nodes[side], written).await;
        }
        let remedy = if role == Role::Metadata {
            self.ledger.agree(path, Some(now)).await?;
            "until an application writes it again"
        } else {
            "until you delete the wrong one, or make them the same"
        };
        Err(Error::Unfit(format!("conflict: it was written on both sides, and each keeps its own {remedy}")))
    }

    async fn note_copy(&self, path: &Path, source: Side, original: &Node, written: Zxid) -> Result<()> {
        let mut writes = [written; 2];
        writes[source] = original.stat.mzxid;
        self.ledger.agree(path, Some(writes)).await
    }
}
