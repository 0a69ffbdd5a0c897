//! What each command did, according to the first member to apply it. All others, and all clients, must agree.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Included};

use parking_lot::Mutex;
use rollcall::internals::{Change, ChangeKind, State};
use rollcall_sdk::model::{Event, EventKind, Zxid};

use super::{require, sessions};

/// Comparing whole states is too slow to do at every command.
const IMAGE_INTERVAL: u64 = 64;

static EVENTS: Mutex<BTreeMap<Zxid, Vec<Event>>> = Mutex::new(BTreeMap::new());
static IMAGES: Mutex<BTreeMap<Zxid, u32>> = Mutex::new(BTreeMap::new());

pub fn applied(state: &State, changes: &[Change]) {
    let event = |change: &Change| {
        let kind = match change.kind {
            ChangeKind::Created => EventKind::Created,
            ChangeKind::Deleted(_) => EventKind::Deleted,
            ChangeKind::DataSet | ChangeKind::AclSet => EventKind::DataChanged,
        };
        Event { kind, path: change.path.clone() }
    };
    let (zxid, events): (_, Vec<_>) = (state.zxid(), changes.iter().map(event).collect());
    let mut all = EVENTS.lock();
    let first = all.entry(zxid).or_insert_with(|| {
        sessions::advanced_to(state);
        events.clone()
    });
    require!(ReplicasIdentical, *first == events, "command {zxid} did {first:?}, and elsewhere {events:?}");
    if zxid.0.is_multiple_of(IMAGE_INTERVAL) {
        compare(state);
    }
}

pub fn compare(state: &State) {
    let mut image = Vec::new();
    state.write_image(&mut image).unwrap();
    let (zxid, own) = (state.zxid(), crc32fast::hash(&image));
    require!(ReplicasIdentical, *IMAGES.lock().entry(zxid).or_insert(own) == own, "states differ at {zxid}");
    for (path, node) in state.tree().walk("/") {
        let has_session = node.owner().is_none_or(|owner| state.session(owner).is_some());
        require!(Ephemerals, has_session, "{path} has outlived its session");
    }
}

pub fn latest() -> Zxid {
    EVENTS.lock().last_key_value().map_or(Zxid(0), |(zxid, _)| *zxid)
}

/// Those at or under a path, in order.
pub fn events(path: &str, after: Zxid, through: Zxid) -> Vec<Event> {
    let all = EVENTS.lock();
    let events = all.range((Excluded(after), Included(through.max(after)))).flat_map(|(_, events)| events);
    events.filter(|event| event.path.starts_with(path)).cloned().collect()
}

/// Takes the names in a directory from one zxid to a later one.
pub fn roll_forward(names: &mut BTreeSet<String>, directory: &str, after: Zxid, through: Zxid) {
    for Event { kind, path } in events(&format!("{directory}/"), after, through) {
        match kind {
            EventKind::Created => names.insert(path.name().into()),
            _ => names.remove(path.name()),
        };
    }
}
