//! Gives every registration a mirror on the other side.

use std::time::Duration;

use ahash::AHashMap;
use rollcall_sdk::dubbo::mirror;
use rollcall_sdk::model::{Acl, Operation, Path};
use tokio::time::Instant;

use super::departures::Orphan;
use crate::migration::Result;
use crate::migration::ledger::Ledger;
use crate::migration::node::{Node, Pair, Side, create, overwrite};
use crate::migration::role::Role;

/// Dubbo replaces a node by a delete and then a create, and gives up if the name is taken again. So a name that
/// has just been freed is left alone for this long.
const VACANCY: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Empty,
    Vacated(Instant),
    Mirror,
    Original,
}

/// What each side has at the path of each registration.
#[derive(Default)]
pub struct Mirrors(AHashMap<Path, [Place; 2]>);

#[derive(Default)]
pub struct Step {
    pub write: Option<(Side, Vec<Operation>)>,
    pub orphans: Vec<Orphan>,
    /// It is to be read again soon.
    pub waits: bool,
}

impl Mirrors {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys()
    }

    pub fn originals(&self, side: Side) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(move |(_, places)| matches!(places[side], Place::Original)).map(|(path, _)| path)
    }

    /// Takes a node in any role, since one that is gone from both sides has none.
    pub fn plan(&mut self, pair: &Pair, role: Role, ledger: &Ledger) -> Result<Step> {
        let (path, before, mut step) = (&pair.path, self.0.remove(&pair.path).unwrap_or_default(), Step::default());
        if role != Role::Registration {
            return Ok(step);
        }
        let places = Side::BOTH.map(|side| match (pair.on(side), before[side]) {
            (Some(node), _) if node.is_mirror() => Place::Mirror,
            (Some(_), _) => Place::Original,
            (None, Place::Mirror | Place::Original) => Place::Vacated(Instant::now()),
            (None, Place::Vacated(since)) if since.elapsed() < VACANCY => Place::Vacated(since),
            (None, _) => Place::Empty,
        });
        self.0.insert(path.clone(), places);
        for side in Side::BOTH {
            let (era, original) = (ledger.era(side.other()), pair.on(side.other()).filter(|node| !node.is_mirror()));
            match (places[side], pair.on(side), original) {
                (Place::Vacated(_), _, Some(_)) => step.waits = true,
                (Place::Empty | Place::Mirror, copy, Some(original)) => {
                    let operations = refresh(path, copy, mirror::mark(&original.data, era), original.acl_for(side)?);
                    step.write = (!operations.is_empty()).then_some((side, operations));
                }
                (Place::Mirror, Some(copy), None) => {
                    let is_stranded = mirror::era_of(&copy.data) != Some(era);
                    step.orphans.push(Orphan { side, removal: copy.delete(path), is_stranded });
                }
                _ => {}
            }
        }
        Ok(step)
    }
}

/// A mirror starts at version 2, so that no write that is meant for it can hit a node that has just replaced it.
fn refresh(path: &Path, copy: Option<&Node>, data: Vec<u8>, acl: Vec<Acl>) -> Vec<Operation> {
    match copy {
        Some(copy) if copy.has_acl(&acl) => Vec::from_iter((copy.data != data).then(|| copy.set(path, data))),
        _ => {
            let fresh = [create(path, "", acl), overwrite(path, ""), overwrite(path, data)];
            copy.map(|copy| copy.delete(path)).into_iter().chain(fresh).collect()
        }
    }
}
