//! Copies ZooKeeper's persistent nodes to Rollcall.

mod plan;
mod write;

use rollcall_sdk::model::{NodeError, Operation, Path};

use super::absence::Probe;
use super::node::Side;
use super::walk::{Reach, read_batch};
use super::{Error, Reporter, Result, Sides, Source};
use plan::{Planner, Verdict, key};
use write::{mark_absent_data, write_all};

#[derive(Default)]
pub struct Tally {
    pub copied: usize,
    pub overwritten: usize,
    /// Those that Rollcall had already.
    pub same: usize,
    /// Ephemeral nodes and mirrors.
    pub transient: usize,
    /// Each has been reported.
    pub failed: usize,
}

/// The nodes that are still to be read under one batch, and what is to be done when they all have been.
struct Level {
    paths: Vec<Path>,
    closing: Vec<Vec<Operation>>,
}

/// Copies what is at or under `top`, and the ancestors that Rollcall lacks.
pub async fn copy(
    sides: &Sides,
    source: &Source,
    top: &Path,
    overwrites: bool,
    reporter: &impl Reporter,
) -> Result<Tally> {
    sides.require_operator().await?;
    sides.sync().await?;
    if let Err(Error::Refused(_, NodeError::NoNode)) = sides.head(Side::ZooKeeper, top).await {
        return Err(Error::NoSubtree(top.to_string()));
    }
    let planner = Planner { sides, top, overwrites, key: key(sides, source).await? };
    let (mut probe, mut tally, mut nodes) = (Probe::new(source), Tally::default(), 0);
    let mut levels = vec![Level { paths: vec!["/".into()], closing: Vec::new() }];
    while let Some(mut level) = levels.pop() {
        let mut fail = |path: &Path, error: Error| {
            tally.failed += 1;
            reporter.node(path, &error.to_string());
        };
        if level.paths.is_empty() {
            for (operations, result) in level.closing.iter().zip(write_all(sides, &level.closing).await?) {
                result.err().into_iter().zip(operations).for_each(|(error, operation)| fail(operation.path(), error));
            }
            continue;
        }
        let pairs = read_batch(sides, &mut level.paths, Reach::Children).await?;
        let mut plans: Vec<_> = pairs.iter().map(|pair| planner.plan(pair)).collect();
        let mut writes: Vec<_> = plans.iter_mut().flatten().map(|plan| std::mem::take(&mut plan.operations)).collect();
        mark_absent_data(&mut probe, &mut writes).await?;
        let mut results = write_all(sides, &writes).await?.into_iter();
        let mut below = Level { paths: Vec::new(), closing: Vec::new() };
        for (pair, plan) in pairs.iter().zip(plans) {
            let is_there = match plan.and_then(|plan| results.next().unwrap_or(Ok(())).map(|()| plan)) {
                Ok(plan) => {
                    tally.count(plan.verdict);
                    below.closing.push(plan.closing);
                    true
                }
                Err(error) if error.is_race() && !matches!(error, Error::Refused(_, NodeError::NoNode)) => {
                    level.paths.push(pair.path.clone());
                    false
                }
                Err(error) => {
                    tally.failed += 1;
                    reporter.node(&pair.path, &error.to_string());
                    pair.on(Side::Rollcall).is_some()
                }
            };
            below.paths.extend(planner.children(pair).into_iter().filter(|_| is_there));
        }
        nodes += pairs.len();
        reporter.progress(nodes);
        levels.extend([level, below]);
    }
    probe.close().await;
    Ok(tally)
}

impl Tally {
    fn count(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::Copied => self.copied += 1,
            Verdict::Overwritten => self.overwritten += 1,
            Verdict::Same => self.same += 1,
            Verdict::Transient => self.transient += 1,
            Verdict::Passed => {}
        }
    }
}
