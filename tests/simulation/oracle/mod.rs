//! Sees all that members and clients do, and judges it.

pub mod ledger;
pub mod registers;
pub mod replicas;
pub mod sessions;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::LazyLock;

use clap::ValueEnum;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::clock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Check {
    Linearizable,
    SessionOrder,
    ExactlyOnce,
    ReplicasIdentical,
    Events,
    Feeds,
    Ephemerals,
    OneLockHolder,
    NoWrongExpiry,
    /// Once the faults are over, every member serves and every request is answered.
    Recovers,
    /// No member panics, spins, or stops without a cause.
    NoMemberFails,
}

/// What the seeds must come to, or the checks would prove little.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
pub enum Tally {
    Write,
    WriteSentAgain,
    WriteInDoubt,
    SyncedRead,
    Event,
    FeedUpdate,
    LockTaken,
    Expiry,
    Election,
    SnapshotInstalled,
    MembershipChange,
    Crash,
    DamagedLog,
}

impl Tally {
    pub fn count(self) {
        *REPORT.lock().tallies.entry(self).or_default() += 1;
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// The first of each kind.
    pub violations: BTreeMap<Check, String>,
    pub tallies: BTreeMap<Tally, u64>,
    pub traffic: u32,
}

static REPORT: LazyLock<Mutex<Report>> = LazyLock::new(Mutex::default);

pub fn report() -> Report {
    REPORT.lock().clone()
}

pub fn fail(check: Check, evidence: impl Display) {
    tracing::error!("{check:?}: {evidence}");
    REPORT.lock().violations.entry(check).or_insert_with(|| format!("at {} ms, {evidence}", clock::now()));
}

macro_rules! require {
    ($check:ident, $condition:expr, $($evidence:tt)+) => {
        if !$condition {
            $crate::oracle::fail($crate::oracle::Check::$check, format_args!($($evidence)+));
        }
    };
}
pub(crate) use require;
