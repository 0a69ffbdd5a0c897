//! Says how the two sides differ.

use rollcall_sdk::model::Path;

use super::node::{Node, Pair, Side};
use super::role::Role;
use super::{Error, Reporter, Result, Sides, walk};

/// Returns how many nodes at or under `top` differ.
pub async fn diff(sides: &Sides, top: &Path, reporter: &impl Reporter) -> Result<usize> {
    let (mut nodes, mut differences, mut is_anywhere) = (0, 0, false);
    let compare = |pair: Pair| {
        nodes += 1;
        is_anywhere |= pair.unreadable.is_some() || pair.present().next().is_some();
        reporter.progress(nodes);
        if let Some(difference) = difference(&pair, Role::of(&pair, &sides.root)) {
            differences += 1;
            reporter.node(&pair.path, &difference);
        }
    };
    walk::visit_all(sides, vec![top.clone()], compare).await?;
    if is_anywhere { Ok(differences) } else { Err(Error::NoSubtree(top.to_string())) }
}

fn difference(pair: &Pair, role: Role) -> Option<String> {
    if let Err(error) = pair.check_readable() {
        return Some(error.to_string());
    }
    let is_mirror = |node: &Node| role == Role::Registration && node.is_mirror();
    if role == Role::Transient && pair.present().all(|(_, node)| node.is_ephemeral()) {
        return None;
    }
    if let Some((side, node)) = pair.lone() {
        return Some(match (is_mirror(node), node.is_ephemeral()) {
            (true, _) => format!("a mirror on {side} has no original"),
            (_, true) => format!("registered only on {side}"),
            _ => format!("only on {side}"),
        });
    }
    let (theirs, ours) = pair.on(Side::ZooKeeper).zip(pair.on(Side::Rollcall))?;
    // The root's counter also counts each side's own nodes.
    let is_behind = role == Role::Foreign && pair.path != "/".into() && ours.past().sequence < theirs.past().sequence;
    let differences = [
        (role == Role::Transient, "it is ephemeral on only one side"),
        (is_mirror(theirs) && is_mirror(ours), "both are mirrors"),
        (!role.has_same_data(theirs, ours), "the data differs"),
        (!theirs.has_acl(&ours.acl), "the ACL differs"),
        (is_behind, "Rollcall's sequence counter is behind"),
    ];
    let found: Vec<_> = differences.into_iter().filter_map(|(holds, text)| holds.then_some(text)).collect();
    (!found.is_empty()).then(|| found.join(", and "))
}
