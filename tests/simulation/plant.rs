//! Faults that are planted on purpose, one at a time, to show that each check can fail. They go between the layers, so
//! the product has no code for them.

use std::sync::OnceLock;

use clap::ValueEnum;
use rollcall::internals::{Command, State};
use rollcall_sdk::wire;

use crate::oracle::Check;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Plant {
    /// A power cut takes writes that the disk has called durable.
    AcknowledgeBeforeSync,
    /// A write applies whatever its number.
    NoDeduplication,
    /// A write or an expiry applies whichever connection has the session.
    NoFencing,
    /// `sync` is answered at once.
    StaleSync,
    /// The port passes on two waiting requests in the wrong order.
    Overtaking,
    /// One member applies a batch with another time.
    Divergence,
    LostEvent,
    LostFeedUpdate,
    NoExpiry,
    /// A welcome promises more time than the leader allows.
    FalsePromise,
    /// No member takes a session over.
    NoResume,
}

static PLANT: OnceLock<Option<Plant>> = OnceLock::new();

pub fn choose(plant: Option<Plant>) {
    PLANT.set(plant).unwrap();
}

pub fn chosen() -> Option<Plant> {
    *PLANT.wait()
}

impl Plant {
    pub fn is_on(self) -> bool {
        chosen() == Some(self)
    }

    pub fn caught_by(self) -> Check {
        match self {
            Plant::AcknowledgeBeforeSync | Plant::NoDeduplication | Plant::NoFencing => Check::ExactlyOnce,
            Plant::StaleSync => Check::Linearizable,
            Plant::Overtaking => Check::SessionOrder,
            Plant::Divergence => Check::ReplicasIdentical,
            Plant::LostEvent => Check::Events,
            Plant::LostFeedUpdate => Check::Feeds,
            Plant::NoExpiry => Check::Ephemerals,
            Plant::FalsePromise => Check::OneLockHolder,
            Plant::NoResume => Check::NoWrongExpiry,
        }
    }
}

/// A batch as a state machine with the planted fault would take it.
pub fn tamper(batch: &[u8], state: impl FnOnce() -> State) -> Option<Vec<u8>> {
    [Plant::NoDeduplication, Plant::NoFencing, Plant::NoExpiry].into_iter().find(|plant| plant.is_on())?;
    let (id, commands): (Option<(u64, u64)>, Vec<Command>) = wire::decode(batch).unwrap();
    let mut state = state();
    let tamper = |mut command: Command| {
        match &mut command {
            Command::Expire { .. } if Plant::NoExpiry.is_on() => return None,
            Command::Write { session, number, .. } if Plant::NoDeduplication.is_on() => {
                *number = state.session(*session)?.next_write().max(*number);
            }
            Command::Write { session, attachment, .. } | Command::Expire { session, attachment }
                if Plant::NoFencing.is_on() =>
            {
                *attachment = state.session(*session)?.holder.attachment;
            }
            _ => {}
        }
        state.apply(0, command.clone(), &mut Vec::new());
        Some(command)
    };
    Some(wire::to_bytes(&(id, commands.into_iter().filter_map(tamper).collect::<Vec<_>>())).into())
}
