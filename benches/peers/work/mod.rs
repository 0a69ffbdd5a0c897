//! The work of each row, the same for every contender.

mod failover;
mod fan_out;
mod rates;
mod size;

use rustix::process::Signal;

use crate::contenders::Contender;
use crate::results::{Measurement, Row};
use crate::stage::Stage;

/// The data of a plain node.
const DATA: &[u8] = &[7; 100];

#[derive(Clone, Copy)]
pub enum Scale {
    Full,
    Quick,
}

impl Scale {
    fn pick<T>(self, full: T, quick: T) -> T {
        match self {
            Scale::Full => full,
            Scale::Quick => quick,
        }
    }
}

/// Leaves in `stage` the cluster that it used, for the next row or to explain a failure.
pub async fn measure<C: Contender>(row: Row, stage: &mut Option<Stage<C>>, scale: Scale) -> Measurement {
    // A heap that earlier rows have grown, or their log, would count against these two.
    if matches!(row, Row::Memory | Row::Restart) {
        *stage = None;
        *stage = Some(Stage::start().await);
    } else if stage.is_none() {
        rates::warm_up(stage.insert(Stage::start().await), scale.pick(C::WARM_UP, C::WARM_UP / 10)).await;
    }
    let stage = stage.as_mut().unwrap();
    stage.contender.tidy().await;
    let leader = stage.leader().await;
    let mut measured = match row {
        Row::Register64x16 => rates::register(stage, rates::PIPELINED, scale.rounds(5, 3)).await,
        Row::Register64x1 => rates::register(stage, rates::PARALLEL, scale.rounds(5, 3)).await,
        // Two rounds on each member.
        Row::Register1x1 => rates::register(stage, rates::ALONE, scale.rounds(6, 1)).await,
        Row::Get => rates::get(stage, scale.rounds(5, 1)).await,
        Row::List => rates::list(stage, scale.rounds(5, 1)).await,
        Row::Replace1 => fan_out::replace_one(stage, scale).await,
        Row::Replace200 => fan_out::replace_many(stage, scale).await,
        Row::Memory => size::memory(stage, scale).await,
        Row::LeaderKilled => return failover::stall(stage, Signal::KILL, scale).await,
        Row::LeaderFrozen => return failover::stall(stage, Signal::STOP, scale).await,
        Row::Restart => return size::restart(stage, scale).await,
    };
    measured.needless_election = stage.leader().await != leader;
    measured
}
