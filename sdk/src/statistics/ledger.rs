//! One side of one service in one client, and the names of its methods.

use std::sync::OnceLock;

use crate::dubbo::Category;
use crate::wire::{Callee, MAX_METHOD_BYTES};

const MAX_METHODS: usize = 64;
/// Stands for names that are too long, or came too late.
const OTHER_METHODS: &str = "(other)";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum MethodId {
    Unnamed,
    Slot(u8),
    Other,
}

pub(crate) struct Ledger {
    service: String,
    side: Category,
    /// A hash table from which nothing is removed, so that finding a name takes no lock.
    methods: [OnceLock<Box<str>>; MAX_METHODS],
}

impl Ledger {
    pub(super) fn new(service: &str, side: Category) -> Self {
        Ledger { service: service.into(), side, methods: [const { OnceLock::new() }; _] }
    }

    pub fn method(&self, name: &str) -> MethodId {
        match name.len() {
            0 => MethodId::Unnamed,
            1..=MAX_METHOD_BYTES => {
                let first = xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as usize % MAX_METHODS;
                let mut slots = (first..MAX_METHODS).chain(0..first);
                let slot = slots.find(|slot| **self.methods[*slot].get_or_init(|| name.into()) == *name);
                slot.map_or(MethodId::Other, |slot| MethodId::Slot(slot as u8))
            }
            _ => MethodId::Other,
        }
    }

    pub(super) fn callee(&self, address: Option<String>, method: MethodId) -> Callee {
        let method = match method {
            MethodId::Unnamed => None,
            MethodId::Slot(slot) => self.methods[usize::from(slot)].get().map(ToString::to_string),
            MethodId::Other => Some(OTHER_METHODS.into()),
        };
        Callee { service: self.service.clone(), reported_by: self.side, address, method }
    }
}
