//! The history of writes and synced reads of a few nodes, for the linearizability checker.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rollcall::internals::State;
use todc_utils::specifications::Specification;
use todc_utils::{Action, History, WGLChecker};

use super::ledger::Serial;
use super::require;

pub const REGISTERS: [&str; 3] = ["/registers/a", "/registers/b", "/registers/c"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Contents {
    /// The write that left it, or 0.
    pub writer: Serial,
    pub version: i32,
}

impl Contents {
    pub fn of(data: Option<&bytes::Bytes>, version: i32) -> Self {
        Contents {
            writer: data.and_then(|data| data.first_chunk()).map_or(0, |data| Serial::from_le_bytes(*data)),
            version,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Read(Contents),
    /// The version that it made is unknown if it was never answered.
    Set {
        writer: Serial,
        expected: Option<i32>,
        made: Option<i32>,
    },
    Refused {
        expected: i32,
    },
}

struct Register;

impl Specification for Register {
    type State = Contents;
    type Operation = Operation;

    fn init() -> Contents {
        Contents::default()
    }

    fn apply(operation: &Operation, before: &Contents) -> (bool, Contents) {
        match *operation {
            Operation::Read(contents) => (contents == *before, *before),
            Operation::Refused { expected } => (expected != before.version, *before),
            Operation::Set { writer, expected, made } => {
                let version = before.version + 1;
                let fits = expected.is_none_or(|one| one == before.version) && made.is_none_or(|one| one == version);
                (fits, Contents { writer, version })
            }
        }
    }
}

struct Call {
    register: &'static str,
    /// None for a read that has not returned.
    operation: Option<Operation>,
    has_returned: bool,
}

#[derive(Default)]
struct Calls {
    by_serial: BTreeMap<Serial, Call>,
    /// Each appears when it is made, and again when it returns.
    order: Vec<Serial>,
}

static CALLS: Mutex<Calls> = Mutex::new(Calls { by_serial: BTreeMap::new(), order: Vec::new() });

pub fn called(serial: Serial, register: &'static str, operation: Option<Operation>) {
    let mut calls = CALLS.lock();
    calls.by_serial.insert(serial, Call { register, operation, has_returned: false });
    calls.order.push(serial);
}

pub fn returned(serial: Serial, operation: Operation) {
    let mut calls = CALLS.lock();
    calls.by_serial.entry(serial).and_modify(|call| (call.operation, call.has_returned) = (Some(operation), true));
    calls.order.push(serial);
}

/// A write that was never answered counts if it `took_effect`, at any moment after it was made.
pub fn audit(state: &State, took_effect: impl Fn(Serial) -> bool) {
    let calls = CALLS.lock();
    for register in REGISTERS {
        let counts = |serial: &&Serial| {
            let call = &calls.by_serial[serial];
            call.register == register && (call.has_returned || took_effect(**serial))
        };
        let unanswered = calls.by_serial.iter().filter(|(_, call)| !call.has_returned).map(|(serial, _)| serial);
        let (mut actions, mut open) = (Vec::new(), std::collections::BTreeSet::new());
        for serial in calls.order.iter().chain(unanswered).filter(counts) {
            let action = if open.insert(serial) { Action::Call } else { Action::Response };
            actions.push((*serial as usize, action(calls.by_serial[serial].operation.unwrap())));
        }
        let last = state.tree().get(register).map(|node| Contents::of(node.data(), node.stat().version));
        actions.extend(
            [Action::Call, Action::Response].map(|action| (0, action(Operation::Read(last.unwrap_or_default())))),
        );
        let holds = WGLChecker::<Register>::is_linearizable(History::from_actions(actions));
        require!(Linearizable, holds, "no order explains the history of {register}");
    }
}
