//! What a session asks for, and what it must find in the answers.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rand::seq::IndexedRandom;
use rollcall_sdk::model::{Create, Failure, NodeError, NodeKind, Operation, SessionId};
use rollcall_sdk::wire::{Answer, Read, Request};

use super::consumer::PROVIDERS;
use crate::oracle::ledger::{self, Fate, Serial};
use crate::oracle::registers::{self, Contents, REGISTERS};
use crate::oracle::{self, Check, Tally, require, sessions};

const LOCK: &str = "/watched/lock";

#[derive(Debug)]
pub enum Call {
    /// Belongs to one connection.
    Restore(Read),
    /// Creates a register, unless another session has.
    Prepare(&'static str),
    Set {
        serial: Serial,
        register: &'static str,
        expected: Option<i32>,
    },
    Sync,
    Get {
        serial: Serial,
        register: &'static str,
        is_synced: bool,
        watch: bool,
    },
    Register(Serial),
    Unregister(Serial),
    Lock,
    Unlock,
    Close,
}

fn provider(serial: Serial) -> String {
    format!("{PROVIDERS}/tri%3A%2F%2Fhost-{serial}%3A1%2Fstock")
}

impl Call {
    pub fn is_write(&self) -> bool {
        !matches!(self, Call::Restore(_) | Call::Sync | Call::Get { .. })
    }

    pub fn request(&self) -> Request {
        let create = |path: &str, kind, sequential| {
            Operation::Create(Create { kind, sequential, parents: true, ..Create::new(path) })
        };
        let delete = |path: &str| Operation::Delete { path: path.into(), version: None, owned: true };
        Request::Write(match *self {
            Call::Restore(ref read) => return Request::Read(read.clone()),
            Call::Sync => return Request::Sync,
            Call::Get { register, watch, .. } => return Request::Read(Read::Get { path: register.into(), watch }),
            Call::Close => return Request::Close,
            Call::Prepare(register) => vec![create(register, NodeKind::Persistent, false)],
            Call::Set { serial, register, expected: version } => vec![
                create(&ledger::path(serial), NodeKind::Persistent, true),
                Operation::Set { path: register.into(), data: Some(serial.to_le_bytes().to_vec().into()), version },
            ],
            Call::Register(serial) => vec![create(&provider(serial), NodeKind::Ephemeral, false)],
            Call::Unregister(serial) => vec![delete(&provider(serial))],
            Call::Lock => vec![create(LOCK, NodeKind::Ephemeral, false)],
            Call::Unlock => vec![delete(LOCK)],
        })
    }
}

#[derive(Default, PartialEq)]
enum Lock {
    #[default]
    Unwanted,
    Asked,
    /// It may have the node.
    ToRelease,
}

#[derive(Default)]
pub struct Work {
    is_prepared: bool,
    is_closing: bool,
    versions: BTreeMap<&'static str, i32>,
    own_writes: Vec<Serial>,
    /// Requests from before this may have been sent again. Such a read may see the writes that follow it.
    moved_at: Serial,
    providers: Vec<Serial>,
    lock: Lock,
}

fn next_serial() -> Serial {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

impl Work {
    pub fn next(&mut self, session: SessionId) -> Vec<Call> {
        if self.is_closing {
            return Vec::new();
        }
        if !std::mem::replace(&mut self.is_prepared, true) {
            return REGISTERS.map(Call::Prepare).into();
        }
        if rand::random_bool(0.003) {
            self.is_closing = true;
            sessions::closing(session);
            return vec![Call::Close];
        }
        (0..*[1, 1, 1, 2, 3].choose(&mut rand::rng()).unwrap()).flat_map(|_| self.choose(session)).collect()
    }

    fn choose(&mut self, session: SessionId) -> Vec<Call> {
        let (serial, register) = (next_serial(), *REGISTERS.choose(&mut rand::rng()).unwrap());
        let get = |is_synced| Call::Get { serial, register, is_synced, watch: rand::random() };
        match rand::random_range(0..12) {
            0..4 => {
                let expected = self.versions.get(register).copied().filter(|_| rand::random_bool(0.3));
                let operation = registers::Operation::Set { writer: serial, expected, made: None };
                registers::called(serial, register, Some(operation));
                ledger::note(serial, session, Fate::Unknown);
                self.own_writes.push(serial);
                vec![Call::Set { serial, register, expected }]
            }
            4..6 => {
                registers::called(serial, register, None);
                vec![Call::Sync, get(true)]
            }
            6..8 => vec![get(false)],
            8 => {
                self.providers.push(serial);
                vec![Call::Register(serial)]
            }
            9 => self.providers.pop().map(Call::Unregister).into_iter().collect(),
            _ if self.lock == Lock::Unwanted => {
                self.lock = Lock::Asked;
                vec![Call::Lock]
            }
            10 if self.lock == Lock::ToRelease => {
                self.lock = Lock::Unwanted;
                sessions::holds_lock(session, None);
                vec![Call::Unlock]
            }
            _ => Vec::new(),
        }
    }

    pub fn moved(&mut self) {
        self.moved_at = next_serial();
    }

    /// The requests that were under way will never be answered.
    pub fn lose_answers(&mut self) {
        if self.lock == Lock::Asked {
            self.lock = Lock::ToRelease;
        }
    }

    fn see(&mut self, register: &'static str, version: i32, may_be_older: bool) {
        let seen = self.versions.entry(register).or_default();
        require!(SessionOrder, may_be_older || *seen <= version, "{register} went from version {seen} to {version}");
        *seen = version.max(*seen);
    }

    pub fn answered(&mut self, session: SessionId, call: Call, answer: Answer) {
        use NodeError::*;
        match (&call, &answer) {
            (&Call::Set { serial, register, expected }, Answer::Written(Ok(outcomes))) if outcomes.len() == 2 => {
                let version = outcomes[1].stat.version;
                registers::returned(
                    serial,
                    registers::Operation::Set { writer: serial, expected, made: Some(version) },
                );
                ledger::note(serial, session, Fate::Sequence(outcomes[0].sequence.unwrap()));
                self.see(register, version, serial < self.moved_at);
                Tally::Write.count();
            }
            (
                &Call::Set { serial, expected: Some(expected), .. },
                Answer::Written(Err(Failure { step: 1, error: BadVersion })),
            ) => {
                registers::returned(serial, registers::Operation::Refused { expected });
                ledger::note(serial, session, Fate::Refused);
            }
            (&Call::Get { serial, register, is_synced, .. }, Answer::Data(data, stat)) => {
                let contents = Contents::of(data.as_ref(), stat.version);
                let is_early = contents.writer > serial && self.own_writes.contains(&contents.writer);
                require!(SessionOrder, !is_early || serial < self.moved_at, "read {serial} saw {contents:?}");
                self.see(register, stat.version, false);
                if is_synced {
                    registers::returned(serial, registers::Operation::Read(contents));
                    Tally::SyncedRead.count();
                }
            }
            (Call::Lock, Answer::Written(Ok(outcomes))) if outcomes.len() == 1 => {
                self.lock = Lock::ToRelease;
                sessions::holds_lock(session, Some(outcomes[0].stat.czxid));
                Tally::LockTaken.count();
            }
            (Call::Lock, Answer::Written(Err(Failure { error: NodeExists, .. }))) => self.lock = Lock::Unwanted,
            (Call::Prepare(_), Answer::Written(Err(Failure { error: NodeExists, .. })))
            | (Call::Unlock | Call::Unregister(_), Answer::Written(Err(Failure { error: NoNode | NotOwner, .. })))
            | (Call::Restore(_) | Call::Sync, Answer::Done) => {}
            (
                Call::Prepare(_) | Call::Register(_) | Call::Unregister(_) | Call::Unlock,
                Answer::Written(Ok(outcomes)),
            ) if outcomes.len() == 1 => {}
            _ => oracle::fail(Check::ExactlyOnce, format_args!("{call:?} was answered with {answer:?}")),
        }
    }
}
