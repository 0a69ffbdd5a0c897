//! Removes the mirrors, and the bridge's own nodes, from both sides.

use ahash::{AHashMap, AHashSet};
use futures_util::future::join_all;
use rollcall_sdk::dubbo::{self, Category, InstanceNode};
use rollcall_sdk::model::{Operation, Path};

use super::node::{Pair, Side};
use super::role::{self, Role};
use super::walk::{self, BATCH_NODES};
use super::{Error, Reporter, Result, Sides, ledger};

#[derive(Default)]
struct Survey {
    removals: Vec<(Side, Operation)>,
    /// The mirrors whose originals are registered.
    live: Vec<(Side, Path)>,
    /// The services that have consumers of a side's own.
    consumed: AHashSet<(Side, String)>,
    /// By application.
    services: AHashMap<String, Vec<String>>,
}

/// Returns how many mirrors it removed, and how many nodes it had to leave.
pub async fn clean_up(sides: &Sides, is_forced: bool, reporter: &impl Reporter) -> Result<(usize, usize)> {
    sides.require_operator().await?;
    if !(ledger::lock(sides, Side::Rollcall).await? && ledger::lock(sides, Side::ZooKeeper).await?) {
        return Err(Error::BridgeRuns);
    }
    let (mut survey, mut failed) = (Survey::default(), 0);
    let note = |pair: Pair| match pair.check_readable() {
        Ok(()) => survey.note(&pair, Role::of(&pair, &sides.root)),
        Err(error) => {
            failed += 1;
            reporter.node(&pair.path, &error.to_string());
        }
    };
    walk::visit_all(sides, role::tops(&sides.root), note).await?;
    let needed: Vec<_> = survey.live.iter().filter(|(side, path)| survey.is_consumed(*side, path)).collect();
    for (side, path) in &needed {
        reporter.node(path, &format!("consumers on {side} know this live provider only by its mirror"));
    }
    if !is_forced && (failed > 0 || !needed.is_empty()) {
        return Err(Error::MirrorsNeeded);
    }
    let mut removed = 0;
    for batch in survey.removals.chunks(BATCH_NODES) {
        let results = join_all(batch.iter().map(|(side, removal)| sides.write(*side, vec![removal.clone()]))).await;
        for ((_, removal), result) in batch.iter().zip(results) {
            match result {
                Ok(_) => removed += 1,
                // Its provider has just replaced it.
                Err(error) if error.is_race() => {}
                Err(error) if error.concerns_one_node() => {
                    failed += 1;
                    reporter.node(removal.path(), &error.to_string());
                }
                Err(error) => return Err(error),
            }
        }
    }
    ledger::erase(sides, Side::ZooKeeper).await?;
    ledger::erase(sides, Side::Rollcall).await?;
    Ok((removed, failed))
}

fn listed_in(path: &Path, wanted: Category) -> Option<String> {
    let (service, category) = dubbo::parse_directory(path.parent()?)?;
    (category == wanted).then(|| dubbo::decode_service(service))
}

impl Survey {
    fn note(&mut self, pair: &Pair, role: Role) {
        for (side, node) in pair.present() {
            if role == Role::Mapping {
                for application in role::applications(node) {
                    self.services.entry(application.into()).or_default().push(pair.path.name().into());
                }
            } else if role == Role::Registration && node.is_mirror() {
                self.removals.push((side, node.delete(&pair.path)));
                let is_live = pair.on(side.other()).is_some_and(|original| !original.is_mirror());
                self.live.extend(is_live.then(|| (side, pair.path.clone())));
            } else if node.is_ephemeral() {
                self.consumed.extend(listed_in(&pair.path, Category::Consumers).map(|service| (side, service)));
            }
        }
    }

    fn is_consumed(&self, side: Side, mirror: &Path) -> bool {
        let mapped = InstanceNode::at(mirror).and_then(|instance| self.services.get(instance.application));
        let mut services = mapped.into_iter().flatten().cloned().chain(listed_in(mirror, Category::Providers));
        services.any(|service| self.consumed.contains(&(side, service)))
    }
}
