//! A bridge's own nodes, under `/rollcall-bridge/ROOT`.
//!
//! | Node | Sides | Holds |
//! |---|---|---|
//! | itself | both | The pulse: each side's era, and a count that rises while a bridge runs |
//! | `running` | both | Nothing; it is ephemeral, and keeps a second bridge waiting |
//! | a hash of a path | Rollcall | The writes by which that node was last the same on both sides |

use std::cell::{Cell, RefCell};

use ahash::AHashMap;
use base64::Engine;
use futures_util::future::try_join_all;
use rollcall_sdk::dubbo::mirror::Era;
use rollcall_sdk::model::{Acl, Create, NodeError, NodeKind, Operation, Path, Permissions, Zxid};
use serde::{Deserialize, Serialize};

use super::node::{Side, create, overwrite};
use super::walk::BATCH_NODES;
use super::{Error, Result, Sides};
use crate::state::BRIDGES;

const LOCK: &str = "running";

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Pulse {
    eras: [Era; 2],
    count: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Agreement {
    eras: [Era; 2],
    writes: [Zxid; 2],
}

pub struct Ledger<'a> {
    sides: &'a Sides,
    pulse: Cell<Pulse>,
    agreements: RefCell<AHashMap<Path, Agreement>>,
    /// That of its directory on Rollcall.
    acl: Vec<Acl>,
}

fn home(sides: &Sides) -> Path {
    format!("{BRIDGES}{}", sides.root).into()
}

/// A refusal here is not about one of the user's nodes, and ends the job.
fn fatal(error: Error) -> Error {
    if error.concerns_one_node() { Error::Ledger(error.into()) } else { error }
}

/// Whether the write was made. It is no error that it was refused for the `harmless` reason.
async fn attempt(sides: &Sides, side: Side, operation: Operation, harmless: NodeError) -> Result<bool> {
    match sides.write(side, vec![operation]).await {
        Err(Error::Refused(_, error)) if error == harmless => Ok(false),
        result => result.map(|_| true),
    }
}

/// Whether this session is now the one bridge on that side. Everybody takes Rollcall's lock first.
pub async fn lock(sides: &Sides, side: Side) -> Result<bool> {
    let (home, open) = (home(sides), vec![Acl::anyone(Permissions::ALL)]);
    let ensure = async |operation| attempt(sides, side, operation, NodeError::NodeExists).await;
    ensure(create(&BRIDGES.into(), "", open.clone())).await.map_err(fatal)?;
    match ensure(create(&home, "", vec![Acl::creator(Permissions::ALL)])).await {
        // The bridge has no identity to keep its nodes for.
        Err(Error::Refused(_, NodeError::InvalidAcl)) => ensure(create(&home, "", open.clone())).await,
        result => result,
    }
    .map_err(fatal)?;
    let lock = Create { kind: NodeKind::Ephemeral, acl: Some(open), ..Create::new(home.join(LOCK)) };
    ensure(Operation::Create(lock)).await.map_err(fatal)
}

/// Removes the ledger, whose locks this session holds.
pub async fn erase(sides: &Sides, side: Side) -> Result<()> {
    let (home, delete) = (home(sides), |path| Operation::Delete { path, version: None, owned: false });
    let (mut names, _) = sides.children(side, &home).await.map_err(fatal)?;
    names.retain(|name| name != LOCK);
    for batch in names.chunks(BATCH_NODES) {
        sides.write(side, batch.iter().map(|name| delete(home.join(name))).collect()).await.map_err(fatal)?;
    }
    sides.write(side, vec![delete(home.join(LOCK)), delete(home)]).await.map_err(fatal)?;
    attempt(sides, side, delete(BRIDGES.into()), NodeError::NotEmpty).await.map(drop).map_err(fatal)
}

/// The sides that have lost some of what a bridge wrote. Rollcall is written first, so it may be one ahead.
fn set_back(pulses: [Option<Pulse>; 2]) -> Vec<Side> {
    match pulses {
        [Some(theirs), Some(ours)] if Side::BOTH.iter().all(|side| theirs.eras[*side] != ours.eras[*side]) => {
            Side::BOTH.into()
        }
        [Some(theirs), Some(ours)] if ours.count < theirs.count => vec![Side::Rollcall],
        [Some(theirs), Some(ours)] if ours.count - theirs.count > 1 => vec![Side::ZooKeeper],
        _ => Side::BOTH.into_iter().filter(|side| pulses[*side].is_none()).collect(),
    }
}

impl<'a> Ledger<'a> {
    /// Needs both locks. Also gives the sides that have been wiped or restored since a bridge last ran.
    pub async fn open(sides: &'a Sides) -> Result<(Ledger<'a>, Vec<Side>)> {
        let home = home(sides);
        let read = async |side| sides.data(side, &home).await.map(|(data, _)| serde_json::from_slice(&data).ok());
        let pulses: [Option<Pulse>; 2] =
            [read(Side::ZooKeeper).await.map_err(fatal)?, read(Side::Rollcall).await.map_err(fatal)?];
        let (latest, set_back) = (pulses.into_iter().flatten().max_by_key(|pulse| pulse.count), set_back(pulses));
        let mut pulse = latest.unwrap_or(Pulse { eras: [Era(0); 2], count: 0 });
        set_back.iter().for_each(|side| pulse.eras[*side] = Era(rand::random()));
        let acl = sides.head(Side::Rollcall, &home).await.map_err(fatal)?.acl;
        let ledger = Ledger { sides, pulse: pulse.into(), agreements: RefCell::default(), acl };
        // Both catch up before the count rises, or two ill-timed crashes would look like a restore.
        ledger.publish().await?;
        let (names, _) = sides.children(Side::Rollcall, &home).await.map_err(fatal)?;
        for batch in names.chunks(BATCH_NODES) {
            let read = batch.iter().map(async |name| {
                let (data, _) = sides.data(Side::Rollcall, &home.join(name)).await?;
                Ok(serde_json::from_slice(&data).ok().map(|agreement| (home.join(name), agreement)))
            });
            let agreements = try_join_all(read).await.map_err(fatal)?;
            ledger.agreements.borrow_mut().extend(agreements.into_iter().flatten());
        }
        Ok((ledger, set_back.into_iter().filter(|_| latest.is_some()).collect()))
    }

    pub fn era(&self, side: Side) -> Era {
        self.pulse.get().eras[side]
    }

    /// From now on, what that side lacks says nothing about what it has had.
    pub async fn begin_era(&self, side: Side) -> Result<()> {
        let mut pulse = self.pulse.get();
        pulse.eras[side] = Era(rand::random());
        self.pulse.set(pulse);
        self.beat().await
    }

    /// Makes every earlier backup of either side recognisable.
    pub async fn beat(&self) -> Result<()> {
        self.pulse.update(|pulse| Pulse { count: pulse.count.saturating_add(1), ..pulse });
        self.publish().await
    }

    async fn publish(&self) -> Result<()> {
        let operation = overwrite(&home(self.sides), json(&self.pulse.get()));
        for side in [Side::Rollcall, Side::ZooKeeper] {
            self.sides.write(side, vec![operation.clone()]).await.map_err(fatal)?;
        }
        Ok(())
    }

    /// Each side's `mzxid` when the node was last the same on both, if neither has been set back since.
    pub fn agreed(&self, path: &Path) -> Option<[Zxid; 2]> {
        let agreement = *self.agreements.borrow().get(&self.entry(path))?;
        (agreement.eras == self.pulse.get().eras).then_some(agreement.writes)
    }

    /// None forgets the node.
    pub async fn agree(&self, path: &Path, writes: Option<[Zxid; 2]>) -> Result<()> {
        let (entry, new) = (self.entry(path), writes.map(|writes| Agreement { eras: self.pulse.get().eras, writes }));
        let old = match new {
            Some(new) => self.agreements.borrow_mut().insert(entry.clone(), new),
            None => self.agreements.borrow_mut().remove(&entry),
        };
        let operation = match new {
            _ if old == new => return Ok(()),
            None => Operation::Delete { path: entry, version: None, owned: false },
            Some(new) => {
                let (data, acl) = (Some(json(&new).into()), Some(self.acl.clone()));
                Operation::Create(Create { data, acl, replace: true, ..Create::new(entry) })
            }
        };
        attempt(self.sides, Side::Rollcall, operation, NodeError::NoNode).await.map(drop).map_err(fatal)
    }

    fn entry(&self, path: &Path) -> Path {
        let hash = ring::digest::digest(&ring::digest::SHA256, path.as_bytes());
        home(self.sides).join(&base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(hash))
    }
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}
