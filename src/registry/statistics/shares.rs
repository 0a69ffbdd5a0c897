//! How much room each client's keys take, and so whose must go when there is none left.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ahash::AHashMap;

use super::FigureKey;
use super::store::Key;

#[derive(Default)]
struct Share {
    bytes: usize,
    /// The last is the first to go.
    keys: BTreeSet<(u8, Key)>,
}

/// A client goes by its IP address, which connecting again does not change.
#[derive(Default)]
pub(super) struct Shares {
    pub bytes: usize,
    shares: AHashMap<IpAddr, Share>,
    by_size: BTreeSet<(usize, IpAddr)>,
}

fn fineness(key: &Key) -> u8 {
    matches!(key.figure, FigureKey::ProviderMethod(..)).into()
}

impl Shares {
    pub fn insert(&mut self, client: IpAddr, key: Key) {
        self.resize(client, key.bytes() as isize).insert((fineness(&key), key));
    }

    pub fn remove(&mut self, client: IpAddr, key: Key) {
        let keys = self.resize(client, -(key.bytes() as isize));
        if keys.remove(&(fineness(&key), key)) && keys.is_empty() {
            self.shares.remove(&client);
            self.by_size.remove(&(0, client));
        }
    }

    fn resize(&mut self, client: IpAddr, change: isize) -> &mut BTreeSet<(u8, Key)> {
        let share = self.shares.entry(client).or_default();
        self.by_size.remove(&(share.bytes, client));
        share.bytes = share.bytes.saturating_add_signed(change);
        self.bytes = self.bytes.saturating_add_signed(change);
        self.by_size.insert((share.bytes, client));
        &mut share.keys
    }

    /// The finest key of the client that has most.
    pub fn most_dispensable(&self) -> Option<&Key> {
        Some(&self.shares.get(&self.by_size.last()?.1)?.keys.last()?.1)
    }

    /// A key of a client that would still have more afterwards, or else a finer one of the same client.
    pub fn giving_way_to(&self, client: IpAddr, key: &Key) -> Option<&Key> {
        let (own, other) = (self.shares.get(&client), self.most_dispensable()?);
        if self.by_size.last()?.0 - other.bytes() >= own.map_or(0, |own| own.bytes) + key.bytes() {
            return Some(other);
        }
        own?.keys.last().filter(|(finest, _)| *finest > fineness(key)).map(|(_, key)| key)
    }
}
