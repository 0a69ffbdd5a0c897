//! Subscribers wander among members that lag, while providers, ACLs and directories come and go.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rollcall_sdk::wire::{List, Renewed};

use super::*;

const DIRECTORIES: [&str; 4] = [STOCK, "/dubbo/stock/consumers", "/dubbo/a%24b/providers", "/dubbo/a%24b/consumers"];
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const MEMBERS: usize = 3;

/// Each entry's directory and name.
type Entries = BTreeSet<(String, String)>;

/// The state after one command.
struct Moment {
    machine: Machine,
    /// Why each entry last left, by its directory and id.
    causes: BTreeMap<(String, EntryId), Cause>,
}

#[derive(Default)]
struct Member {
    journal: Journal,
    /// Its place in the history.
    applied: usize,
}

struct Subscriber {
    id: Follower,
    topic: Topic,
    member: usize,
    feed: Feed,
    /// It pulls only when a real stream would have been woken.
    marked: bool,
    position: Option<Zxid>,
    entries: Entries,
    denied: bool,
    /// Kept as a slow connection would keep them, so that others can share them.
    last_frames: Vec<Bytes>,
}

impl Subscriber {
    fn receive(&mut self, update: Update, moment: &Moment) {
        self.denied = matches!(update.header, FeedMessage::Denied { .. });
        let FeedMessage::Update { zxid, renewed, deltas, .. } = update.header else { return };
        assert!(self.position.replace(zxid) <= Some(zxid), "it moved backwards");
        assert_eq!(deltas as usize, update.deltas.len());
        let mut named = BTreeSet::new();
        self.last_frames = frames(update);
        for frame in &self.last_frames {
            let frame = wire::unpack(frame).unwrap();
            let delta: Delta = wire::decode(&frame).unwrap();
            let List::Side(category) = delta.list else { continue };
            let directory = Root::default().directory(delta.service, category);
            for (id, cause) in delta.removed.iter().filter(|_| delta.service != "noise") {
                assert_eq!(moment.causes.get(&(directory.clone(), *id)), Some(cause));
            }
            let has_left = |name| delta.complete || delta.removed.iter().any(|(id, _)| *id == name);
            self.entries.retain(|(place, name)| *place != directory || !has_left(EntryId::of(name)));
            self.entries.extend(delta.added.iter().map(|name| (directory.clone(), name.to_string())));
            named.insert(directory);
        }
        self.entries.retain(|(directory, _)| renewed != Renewed::Everything || named.contains(directory));
    }

    fn assert_agrees_with(&self, state: &State) {
        let followed = match self.topic {
            Topic::Providers { .. } => &DIRECTORIES[..1],
            Topic::Service(_) => &DIRECTORIES[..2],
            Topic::Everything => &DIRECTORIES,
        };
        let (readable, hidden): (Vec<_>, Vec<_>) = (followed.iter())
            .filter_map(|directory| Some((directory, state.tree().get(directory)?)))
            .partition(|(_, node)| caller(&[]).may(Permissions::READ, node.acl()));
        assert_eq!(self.denied, matches!(self.topic, Topic::Providers { .. }) && !hidden.is_empty());
        let expected = (readable.into_iter())
            .flat_map(|(directory, node)| node.children().names().map(|name| (directory.to_string(), name.into())));
        if !self.denied {
            assert_eq!(self.entries, expected.collect(), "{:?}", self.topic);
        }
    }
}

struct World {
    random: StdRng,
    history: Vec<Moment>,
    writer: Held,
    members: [Member; MEMBERS],
    subscribers: Vec<Subscriber>,
}

impl World {
    fn new(seed: u64) -> World {
        let (mut machine, _) = Machine::new();
        let writer = machine.open(&[Identity::Operator]);
        let topics = topics();
        let subscribers = topics.iter().cycle().zip(0..6).map(|(topic, number)| Subscriber {
            id: (StreamId(number), FEED),
            topic: topic.clone(),
            member: 0,
            feed: Feed::new(&Root::default(), topic, None),
            marked: true,
            position: None,
            entries: Entries::new(),
            denied: false,
            last_frames: Vec::new(),
        });
        let mut world = World {
            random: StdRng::seed_from_u64(seed),
            history: vec![Moment { machine, causes: BTreeMap::new() }],
            writer,
            members: Default::default(),
            subscribers: subscribers.collect(),
        };
        (0..world.subscribers.len()).for_each(|index| world.resume(index, index % MEMBERS));
        world
    }

    fn operations(&mut self) -> Vec<Operation> {
        let directory = *DIRECTORIES.choose(&mut self.random).unwrap();
        let entry = format!("{directory}/{}", NAMES.choose(&mut self.random).unwrap());
        match self.random.random_range(0..16) {
            0 => vec![set_acl(directory, [Acl::anyone(Permissions::CREATE)])],
            1 | 2 => vec![set_acl(directory, [Acl::anyone(Permissions::READ)])],
            3 => {
                let entries = NAMES.map(|name| format!("{directory}/{name}"));
                entries.iter().flat_map(|entry| [register(entry), delete(entry)]).chain([delete(directory)]).collect()
            }
            4 => vec![register(&format!("/dubbo/stock/routers/{}", NAMES[0]))],
            5..10 => vec![delete(&entry)],
            _ => vec![register(&entry)],
        }
    }

    fn commit(&mut self) {
        let last = self.history.last().unwrap();
        let (mut machine, mut causes) = (last.machine.clone(), last.causes.clone());
        if self.random.random_ratio(1, 30) {
            let successor = machine.open(&[Identity::Operator]);
            machine.apply(std::mem::replace(&mut self.writer, successor).expire());
        } else {
            let operations = self.operations();
            machine.act(self.writer, Action::Transact(operations));
        }
        for Change { kind, path, .. } in &machine.changes {
            if let ChangeKind::Deleted(cause) = kind {
                causes.insert((path.parent().unwrap().into(), EntryId::of(path.name())), *cause);
            }
        }
        self.history.push(Moment { machine, causes });
    }

    /// Applies some commands as one batch.
    fn advance(&mut self, index: usize, most: usize) {
        let Member { journal, applied } = &mut self.members[index];
        for Moment { machine, .. } in self.history[*applied + 1..].iter().take(most) {
            machine.changes.iter().for_each(|change| journal.record(machine.state.zxid(), change));
            if self.random.random_ratio(1, 40) {
                churn(journal, machine.state.zxid(), 5);
            }
            *applied += 1;
        }
        journal.announce(|(stream, _)| self.subscribers[stream.0 as usize].marked = true);
    }

    fn install_snapshot(&mut self, index: usize) {
        let Member { journal, applied } = &mut self.members[index];
        *applied = self.history.len() - 1;
        journal.restart_at(self.history[*applied].machine.state.zxid());
        self.subscribers.iter_mut().for_each(|subscriber| subscriber.marked |= subscriber.member == index);
    }

    fn resume(&mut self, index: usize, member: usize) {
        let subscriber = &mut self.subscribers[index];
        for directory in subscriber.feed.followed() {
            self.members[subscriber.member].journal.unfollow(directory.clone(), subscriber.id);
            self.members[member].journal.follow(directory, subscriber.id);
        }
        subscriber.feed = Feed::new(&Root::default(), &subscriber.topic, subscriber.position);
        (subscriber.member, subscriber.marked) = (member, true);
    }

    fn pull(&mut self, index: usize) {
        let subscriber = &mut self.subscribers[index];
        let member = &mut self.members[subscriber.member];
        let moment = &self.history[member.applied];
        let state = &moment.machine.state;
        if subscriber.marked {
            if let Some(update) = pull(&mut subscriber.feed, state, &mut member.journal) {
                subscriber.receive(update, moment);
            }
            subscriber.marked = subscriber.position > Some(state.zxid());
        }
        if !subscriber.marked {
            subscriber.assert_agrees_with(state);
        }
    }

    fn step(&mut self) {
        let member = self.random.random_range(0..MEMBERS);
        let subscriber = self.random.random_range(0..self.subscribers.len());
        match self.random.random_range(0..100) {
            0 => self.install_snapshot(member),
            1 => {
                // It comes from another cluster, with a list whose position means nothing here.
                self.subscribers[subscriber].position = None;
                self.subscribers[subscriber].entries.insert((STOCK.into(), "foreign".into()));
                self.resume(subscriber, member);
            }
            2..10 => self.resume(subscriber, member),
            10..35 => self.commit(),
            35..60 => self.advance(member, 4),
            _ => self.pull(subscriber),
        }
    }
}

#[test]
fn every_subscriber_converges_and_none_moves_backwards() {
    for seed in 0..40 {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..1000).for_each(|_| world.step());
        (0..MEMBERS).for_each(|member| world.advance(member, usize::MAX));
        (0..world.subscribers.len()).for_each(|subscriber| world.pull(subscriber));
        assert!(world.subscribers.iter().all(|subscriber| !subscriber.marked));
    }
}
