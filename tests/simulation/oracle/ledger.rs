//! Every write to a register also makes a sequential node, so the final tree shows how often and in which order each
//! took effect.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rollcall::internals::State;
use rollcall_sdk::model::SessionId;

use super::require;

pub const DIRECTORY: &str = "/watched/ledger";

/// Names one request. Later requests have higher ones.
pub type Serial = u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Unknown,
    Refused,
    Sequence(i32),
}

static WRITES: Mutex<BTreeMap<Serial, (SessionId, Fate)>> = Mutex::new(BTreeMap::new());

pub fn path(serial: Serial) -> String {
    format!("{DIRECTORY}/{serial}-")
}

pub fn note(serial: Serial, session: SessionId, fate: Fate) {
    WRITES.lock().insert(serial, (session, fate));
}

/// Returns the writes that took effect, each with its sequence number.
pub fn audit(state: &State) -> BTreeMap<Serial, i32> {
    let mut found = BTreeMap::new();
    for name in state.tree().get(DIRECTORY).into_iter().flat_map(|directory| directory.children().names()) {
        let (serial, sequence) = name.split_once('-').unwrap();
        let is_first = found.insert(serial.parse().unwrap(), sequence.parse().unwrap()).is_none();
        require!(ExactlyOnce, is_first, "write {serial} took effect twice");
    }
    let mut last_of_session = BTreeMap::new();
    for (serial, (session, told)) in WRITES.lock().iter() {
        let real = found.get(serial).map_or(Fate::Refused, |sequence| Fate::Sequence(*sequence));
        require!(ExactlyOnce, [Fate::Unknown, real].contains(told), "write {serial} is {real:?}, not {told:?}");
        if let Fate::Sequence(sequence) = real {
            let is_in_order = last_of_session.insert(session, sequence) < Some(sequence);
            require!(SessionOrder, is_in_order, "write {serial} overtook an earlier one of {session}");
        }
    }
    found
}
