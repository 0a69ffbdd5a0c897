//! What sessions have been promised, and who believes that it holds the lock.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rollcall::internals::State;
use rollcall_sdk::model::{SessionId, Zxid};

use super::{Tally, require};
use crate::clock::{self, Time};

#[derive(Default)]
struct Known {
    promised_until: Time,
    /// Its client is never cut off, and tries every member in turn.
    is_reachable: bool,
    is_closing: bool,
    /// The token with which its client holds the lock, for as long as the promise.
    lock: Option<Zxid>,
    expired_at: Option<Time>,
}

static SESSIONS: Mutex<BTreeMap<SessionId, Known>> = Mutex::new(BTreeMap::new());
static HIGHEST_TOKEN: Mutex<Zxid> = Mutex::new(Zxid(0));

fn edit(id: SessionId, change: impl FnOnce(&mut Known)) {
    let mut sessions = SESSIONS.lock();
    let known = sessions.entry(id).or_default();
    change(known);
    if let Known { expired_at: Some(expiry), is_closing: false, promised_until, is_reachable, .. } = *known {
        require!(NoWrongExpiry, expiry >= promised_until, "{id} expired at {expiry}, not {promised_until}");
        require!(NoWrongExpiry, !is_reachable, "{id} expired at {expiry} with its client in reach");
    }
    let holders: Vec<_> = sessions
        .iter()
        .filter(|(_, known)| !known.is_closing && known.promised_until > clock::now())
        .filter_map(|(id, known)| Some((id, known.lock?)))
        .collect();
    require!(OneLockHolder, holders.len() <= 1, "these hold the lock: {holders:?}");
    let mut highest = HIGHEST_TOKEN.lock();
    for (id, token) in holders {
        require!(OneLockHolder, token >= *highest, "{id} holds the lock with token {token}, after {highest}");
        *highest = token.max(*highest);
    }
}

/// A welcome or a pong.
pub fn promised(id: SessionId, until: Time, is_reachable: bool) {
    edit(id, |known| (known.promised_until, known.is_reachable) = (known.promised_until.max(until), is_reachable));
}

pub fn closing(id: SessionId) {
    edit(id, |known| known.is_closing = true);
}

pub fn holds_lock(id: SessionId, token: Option<Zxid>) {
    edit(id, |known| known.lock = token);
}

/// No member has been this far before.
pub fn advanced_to(state: &State) {
    let has_ended = |id: SessionId, known: &Known| known.expired_at.is_none() && state.session(id).is_none();
    let ended: Vec<_> =
        SESSIONS.lock().iter().filter(|(id, known)| has_ended(**id, known)).map(|(id, _)| *id).collect();
    for id in ended {
        edit(id, |known| {
            known.expired_at = Some(clock::now());
            if !known.is_closing {
                Tally::Expiry.count();
            }
        });
    }
}

/// Its client has been told so.
pub fn ended(id: SessionId) {
    edit(id, |known| {
        require!(NoWrongExpiry, known.expired_at.is_some(), "{id} is said to have ended, and has not");
        known.lock = None;
    });
}
