//! The whole cluster's figures, in bounded room.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use rollcall_sdk::dubbo::Root;
use rollcall_sdk::wire::{Callee, Calls};

use super::intake::Origin;
use super::shares::Shares;
use super::step::{Clock, STEPS_PER_HOUR, STEPS_PER_MINUTE, Step};
use super::track::Track;
use super::{FigureKey, Totals};

pub(super) const MAX_BYTES: usize = 64 << 20;
/// Services take room from detail, up to this much.
const MAX_SERVICE_BYTES: usize = MAX_BYTES / 2;
/// For a key's places in the maps, and a service's totals.
const KEY_OVERHEAD: usize = 640;
/// When room is short, detail that has been quiet for this long goes.
const IDLE_STEPS_WHEN_FULL: i64 = 5 * STEPS_PER_MINUTE;
const KEYS_PER_SWEEP: usize = 512;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    root: Root,
    service: Arc<str>,
    pub figure: FigureKey,
}

impl Key {
    pub fn new(root: &Root, service: &str, figure: FigureKey) -> Self {
        Key { root: root.clone(), service: service.into(), figure }
    }

    /// What it takes, with its track.
    pub fn bytes(&self) -> usize {
        let names = match &self.figure {
            FigureKey::Service => 0,
            FigureKey::Provider(name) | FigureKey::Method(name) => name.len(),
            FigureKey::ProviderMethod(address, method) => address.len() + method.len(),
        };
        size_of::<Track>() + KEY_OVERHEAD + self.root.as_str().len() + self.service.len() + 2 * names
    }

    fn is_service(&self) -> bool {
        self.figure == FigureKey::Service
    }
}

struct Kept {
    track: Box<Track>,
    /// The client that reported it first.
    charged_to: IpAddr,
}

#[derive(Default)]
pub(super) struct Store {
    tracks: BTreeMap<Key, Kept>,
    services: Shares,
    detail: Shares,
    last_full: Option<Step>,
    swept_to: Option<Key>,
}

impl Store {
    pub fn add(&mut self, origin: &Origin, callee: &Callee, calls: &Calls, now: Clock) {
        let Callee { service, reported_by, address, method } = callee;
        let figures = [
            Some(FigureKey::Service),
            address.clone().map(FigureKey::Provider),
            method.clone().map(FigureKey::Method),
            address.clone().zip(method.clone()).map(|(address, method)| FigureKey::ProviderMethod(address, method)),
        ];
        if address.is_none() {
            self.last_full = Some(now.step());
        }
        let mut key = Key::new(&origin.root, service, FigureKey::Service);
        for figure in figures.into_iter().flatten() {
            key.figure = figure;
            if let Some(kept) = self.tracks.get_mut(&key) {
                kept.track.add(origin.step, *reported_by, calls, now);
            } else if self.make_room(origin.client, &key, now).is_some() {
                let mut track = Box::new(Track::new(now, key.is_service()));
                track.add(origin.step, *reported_by, calls, now);
                self.shares(&key).insert(origin.client, key.clone());
                self.tracks.insert(key.clone(), Kept { track, charged_to: origin.client });
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.services.bytes + self.detail.bytes
    }

    fn make_room(&mut self, client: IpAddr, key: &Key, now: Clock) -> Option<()> {
        loop {
            let leaving = if key.is_service() && self.services.bytes + key.bytes() > MAX_SERVICE_BYTES {
                self.services.giving_way_to(client, key)
            } else if self.bytes() + key.bytes() <= MAX_BYTES {
                return Some(());
            } else if key.is_service() {
                self.detail.most_dispensable()
            } else {
                self.detail.giving_way_to(client, key)
            };
            self.last_full = Some(now.step());
            self.remove(leaving?.clone());
        }
    }

    fn shares(&mut self, key: &Key) -> &mut Shares {
        if key.is_service() { &mut self.services } else { &mut self.detail }
    }

    fn remove(&mut self, key: Key) {
        if let Some(kept) = self.tracks.remove(&key) {
            self.shares(&key).remove(kept.charged_to, key);
        }
    }

    /// Drops what is too old among the next few keys, and advances the rest, so that no query has far to go.
    pub fn sweep(&mut self, now: Clock) {
        let is_full = self.last_full.is_some_and(|step| now.step() - step < STEPS_PER_MINUTE);
        let (from, mut idle) = (self.swept_to.take().map_or(Unbounded, Excluded), Vec::new());
        for ((key, kept), count) in self.tracks.range_mut((from, Unbounded)).zip(1..=KEYS_PER_SWEEP) {
            let lifetime = if is_full && !key.is_service() { IDLE_STEPS_WHEN_FULL } else { STEPS_PER_HOUR };
            if kept.track.is_idle_for(lifetime, now) {
                idle.push(key.clone());
            } else {
                kept.track.advance(now);
            }
            self.swept_to = (count == KEYS_PER_SWEEP).then(|| key.clone());
        }
        idle.into_iter().for_each(|key| self.remove(key));
    }

    pub fn is_partial(&self, now: Clock) -> bool {
        self.last_full.is_some_and(|step| now.step() - step <= STEPS_PER_HOUR)
    }

    pub fn track(&mut self, key: &Key, now: Clock) -> Option<&Track> {
        self.tracks.get_mut(key)?.current(now)
    }

    pub fn methods(&self, root: &Root, service: &str, provider: Option<&str>, now: Clock) -> Vec<String> {
        let of = |method: &str| match provider {
            None => FigureKey::Method(method.into()),
            Some(address) => FigureKey::ProviderMethod(address.into(), method.into()),
        };
        let methods = self.tracks.range(Key::new(root, service, of(""))..).map_while(|(key, kept)| {
            let (FigureKey::Method(method) | FigureKey::ProviderMethod(_, method)) = &key.figure else { return None };
            (key.root == *root && *key.service == *service && key.figure == of(method)).then_some((method, kept))
        });
        let reported = methods.filter(|(_, kept)| !kept.track.is_idle_for(STEPS_PER_HOUR, now));
        reported.map(|(method, _)| method.clone()).collect()
    }

    pub fn totals(&mut self, now: Clock) -> Vec<(Root, String, Totals)> {
        let services = self.tracks.iter_mut().filter(|(key, _)| key.is_service());
        let totals = services.filter_map(|(key, kept)| Some((key, kept.current(now)?.totals.clone()?)));
        totals.map(|(key, totals)| (key.root.clone(), key.service.to_string(), totals)).collect()
    }
}

impl Kept {
    fn current(&mut self, now: Clock) -> Option<&Track> {
        (!self.track.is_idle_for(STEPS_PER_HOUR, now)).then(|| {
            self.track.advance(now);
            &*self.track
        })
    }
}
