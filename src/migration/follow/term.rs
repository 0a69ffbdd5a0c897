//! One unbroken run of the bridge.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use ahash::AHashMap;
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt};
use rollcall_sdk::model::Path;
use tokio::time::{Instant, MissedTickBehavior, interval};

use super::departures::{Departures, Fate, Holds, Orphan};
use super::documents::Documents;
use super::mirrors::Mirrors;
use crate::migration::ledger::Ledger;
use crate::migration::node::{Pair, Side};
use crate::migration::role::{self, Role};
use crate::migration::sides::Changes;
use crate::migration::walk::{BATCH_NODES, Reach, read_batch};
use crate::migration::{Error, Reporter, Result, Sides};

/// How often nodes that wait for something are looked at again.
const TICK: Duration = Duration::from_millis(500);
const BEAT: Duration = Duration::from_secs(2);
/// Watches say nothing of ACLs, so everything is read again this often.
const SWEEP: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_secs(2);

pub struct Term<'a, R> {
    sides: &'a Sides,
    ledger: Ledger<'a>,
    reporter: &'a R,
    mirrors: Mirrors,
    departures: Departures<'a>,
    /// To be read again at the next tick.
    waiting: BTreeSet<Path>,
    /// What was last said of each node that is in trouble, so that it is said once.
    troubles: AHashMap<Path, String>,
}

impl<'a, R: Reporter> Term<'a, R> {
    pub fn new(sides: &'a Sides, ledger: Ledger<'a>, holds: &'a mut Holds, reporter: &'a R) -> Self {
        let (mirrors, waiting, troubles) = Default::default();
        Term { sides, ledger, reporter, mirrors, departures: Departures::new(holds), waiting, troubles }
    }

    pub async fn run(mut self, polls: bool) -> Result<Infallible> {
        let mut changes = Changes::new();
        for top in role::tops(&self.sides.root) {
            for side in Side::BOTH.into_iter().filter(|side| !polls || *side == Side::Rollcall) {
                self.sides.watch(side, &top, &mut changes).await?;
            }
        }
        self.sweep().await?;
        self.departures.note_first_sweep();
        self.reporter.news(&format!("following {} on both sides", self.sides.root));
        let (mut ticks, mut swept, mut beaten) = (interval(TICK), Instant::now(), Instant::now());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let mut changed: Vec<_> = tokio::select! {
                Some(change) = changes.next() => vec![change],
                _ = ticks.tick() => std::mem::take(&mut self.waiting).into_iter().map(Some).collect(),
            };
            changed.extend(std::iter::from_fn(|| changes.next().now_or_never().flatten()));
            if beaten.elapsed() >= BEAT {
                self.ledger.beat().await?;
                beaten = Instant::now();
            }
            match changed.into_iter().collect::<Option<Vec<_>>>() {
                Some(paths) if swept.elapsed() < if polls { POLL } else { SWEEP } => self.revisit(paths).await?,
                _ => {
                    self.sweep().await?;
                    swept = Instant::now();
                }
            }
        }
    }

    async fn sweep(&mut self) -> Result<()> {
        self.sides.sync().await?;
        let (mut paths, mut orphans) = (role::tops(&self.sides.root), Vec::new());
        let mut unseen: BTreeSet<_> = self.mirrors.paths().chain(self.troubles.keys()).cloned().collect();
        while !paths.is_empty() {
            let pairs = read_batch(self.sides, &mut paths, Reach::Children).await?;
            for pair in &pairs {
                unseen.remove(&pair.path);
                paths.extend(pair.children());
            }
            orphans.extend(self.reconcile(&pairs).await?);
        }
        self.waiting.extend(unseen);
        self.see_off(orphans).await
    }

    async fn revisit(&mut self, paths: Vec<Path>) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.sides.sync().await?;
        let with_ancestors = paths.iter().flat_map(|path| path.ancestors().chain([path.as_str()]));
        let by_depth: BTreeSet<_> =
            with_ancestors.filter(|path| *path != "/").map(|path| (path.matches('/').count(), path)).collect();
        let mut orphans = Vec::new();
        for level in Vec::from_iter(by_depth).chunk_by(|one, next| one.0 == next.0) {
            let mut paths: Vec<_> = level.iter().map(|(_, path)| Path::from(*path)).collect();
            while !paths.is_empty() {
                let pairs = read_batch(self.sides, &mut paths, Reach::Nodes).await?;
                orphans.extend(self.reconcile(&pairs).await?);
            }
        }
        self.see_off(orphans).await
    }

    /// Does all but remove mirrors, for which the whole picture is needed.
    async fn reconcile(&mut self, pairs: &[Pair]) -> Result<Vec<Orphan>> {
        let (sides, ledger) = (self.sides, &self.ledger);
        let documents = &Documents { sides, ledger, reporter: self.reporter };
        let (mut orphans, mut work) = (Vec::new(), Vec::new());
        for pair in pairs {
            let role = Role::of(pair, &sides.root);
            let step = pair.check_readable().and_then(|()| self.mirrors.plan(pair, role, ledger));
            let write = step.map(|step| {
                self.waiting.extend(step.waits.then(|| pair.path.clone()));
                self.departures.note(&pair.path, !step.orphans.is_empty());
                let is_settled = step.orphans.is_empty();
                orphans.extend(step.orphans);
                (step.write, is_settled)
            });
            work.push(async move {
                let (write, is_settled) = write?;
                match write {
                    Some((side, operations)) => sides.write(side, operations).await.map(drop),
                    None => documents.reconcile(pair, role).await,
                }
                .map(|()| is_settled)
            });
        }
        for (pair, result) in pairs.iter().zip(join_all(work).await) {
            if !matches!(result, Ok(false)) {
                self.conclude(&pair.path, result.map(drop))?;
            }
        }
        Ok(orphans)
    }

    async fn see_off(&mut self, orphans: Vec<Orphan>) -> Result<()> {
        let fates = self.departures.judge(&orphans, &self.mirrors, self.reporter);
        let mut due = Vec::new();
        for (orphan, fate) in orphans.iter().zip(fates) {
            let path = orphan.removal.path();
            match fate {
                Fate::Goes => due.push(orphan),
                Fate::Waits => drop(self.waiting.insert(path.clone())),
                Fate::Stranded => {
                    let (side, source) = (orphan.side, orphan.side.other());
                    let why = format!(
                        "its mirror stays, since {source} lost it in a wipe or restore; if it is dead, delete it on {side}"
                    );
                    self.conclude(path, Err(Error::Unfit(why)))?;
                }
            }
        }
        for batch in due.chunks(BATCH_NODES) {
            let removals = batch.iter().map(|orphan| self.sides.write(orphan.side, vec![orphan.removal.clone()]));
            for (orphan, result) in batch.iter().zip(join_all(removals).await) {
                self.conclude(orphan.removal.path(), result.map(drop))?;
            }
        }
        Ok(())
    }

    fn conclude(&mut self, path: &Path, result: Result<()>) -> Result<()> {
        match result {
            Ok(()) => drop(self.troubles.remove(path)),
            Err(error) if error.is_race() => drop(self.waiting.insert(path.clone())),
            Err(error) if error.concerns_one_node() => {
                let message = error.to_string();
                if self.troubles.insert(path.clone(), message.clone()).as_ref() != Some(&message) {
                    self.reporter.node(path, &message);
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
