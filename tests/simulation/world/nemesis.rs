//! Chooses the faults. Each seed has only some kinds, so that rare combinations get their turn.

use clap::ValueEnum;
use rand::seq::{IndexedRandom, IteratorRandom};
use rollcall::internals::State;
use rollcall_sdk::MemberRole;

use super::World;
use super::machine::Machine;
use super::operator::Operator;
use crate::clock::{self, Time};
use crate::network::{self, Host, Trouble};
use crate::oracle::replicas;
use crate::plant::{self, Plant};

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Fault {
    Isolate,
    /// It can send, and not receive.
    Deafen,
    Mute,
    Split,
    /// Each way between two members, on its own.
    CutAtRandom,
    Slow,
    ResetConnections,
    Kill,
    KillAll,
    CutPower,
    CutAllPower,
    Stop,
    Freeze,
    StallDisk,
    FailDisk,
    DamageLog,
    PassLead,
    ChangeMembers,
    CutOffClient,
    KillClient,
}

use Fault::*;

pub struct Nemesis {
    kinds: Vec<Fault>,
    longest_lull: Time,
    next: Time,
    /// When all faults are over.
    end: Time,
    troubles: Vec<(Time, (Host, Host), Trouble)>,
}

impl Nemesis {
    pub fn new(end: Time) -> Self {
        let (random, all) = (&mut rand::rng(), Fault::value_variants());
        let kinds = match plant::chosen() {
            // These would take dozens of seeds to show otherwise.
            Some(Plant::AcknowledgeBeforeSync) => vec![CutAllPower],
            Some(Plant::NoFencing | Plant::StaleSync) => vec![Slow, Deafen, Mute, ResetConnections],
            Some(Plant::FalsePromise) => vec![CutOffClient],
            _ => all.sample(random, rand::random_range(2..=all.len())).copied().collect(),
        };
        Nemesis {
            kinds,
            longest_lull: *[400, 1200, 2500].choose(random).unwrap(),
            next: rand::random_range(0..1500),
            end,
            troubles: Vec::new(),
        }
    }

    pub fn step(&mut self, world: &mut World) {
        let (now, before) = (clock::now(), self.troubles.len());
        self.troubles.retain(|(until, ..)| *until > now);
        let strikes = now >= self.next && now < self.end;
        if strikes {
            self.next = now + rand::random_range(0..self.longest_lull);
            let longest = *[300, 300, 1500, 1500, 4000, 9000].choose(&mut rand::rng()).unwrap();
            self.strike(world, self.end.min(now + rand::random_range(10..longest)));
        }
        if strikes || self.troubles.len() != before {
            network::get().troubles = self.troubles.iter().map(|(_, way, trouble)| (*way, *trouble)).collect();
        }
    }

    fn strike(&mut self, world: &mut World, until: Time) {
        let random = &mut rand::rng();
        let members: Vec<_> = world.machines.keys().copied().collect();
        let leads = |id: &Host| world.machines[id].consensus().is_some_and(|one| one.role().0 == MemberRole::Leader);
        let leader = members.iter().copied().filter(leads).choose(random).filter(|_| rand::random());
        let id = leader.unwrap_or(*world.operator.duties.keys().choose(random).unwrap());
        let (fault, client) = (*self.kinds.choose(random).unwrap(), world.clients.choose_unreliable());
        tracing::warn!("{fault:?} until {until}; member {id}, client {client}");
        let mut afflict = |hosts: &[Host], trouble, is_hit: &dyn Fn(Host, Host) -> bool| {
            let ways = hosts.iter().flat_map(|from| hosts.iter().map(move |to| (*from, *to)));
            self.troubles.extend(ways.filter(|(from, to)| is_hit(*from, *to)).map(|way| (until, way, trouble)));
        };
        let machine = world.machines.get_mut(&id).unwrap();
        match fault {
            Isolate => afflict(&members, Trouble::Cut, &|from, to| from == id || to == id),
            Deafen => afflict(&members, Trouble::Cut, &|_, to| to == id),
            Mute => afflict(&members, Trouble::Cut, &|from, _| from == id),
            Split => {
                let sides: u64 = rand::random();
                afflict(&members, Trouble::Cut, &|from, to| (sides >> from ^ sides >> to) & 1 == 1);
            }
            CutAtRandom => afflict(&members, Trouble::Cut, &|_, _| rand::random_bool(0.3)),
            Slow => {
                let trouble =
                    Trouble::Slow { longest_delay: rand::random_range(0..100), loss: rand::random_range(0.0..0.1) };
                afflict(&members, trouble, &|from, to| from == id || to == id || rand::random());
            }
            ResetConnections => network::get().lose_connections(id),
            Kill => machine.kill(until),
            KillAll => world.machines.values_mut().for_each(|one| one.kill(rand::random_range(0..=until))),
            CutPower => machine.cut_power(until),
            CutAllPower => world.machines.values_mut().for_each(|one| one.cut_power(rand::random_range(0..=until))),
            Stop => machine.stop(until),
            Freeze => machine.freeze(until),
            StallDisk => machine.stall_disk(until),
            FailDisk => machine.fail_disk(),
            DamageLog if machine.has_served && world.operator.can_bear_damage() => {
                machine.damage_log(0);
                // The other holders of its last write are to be absent from the next election.
                let newest = |one: &&mut Machine| {
                    one.member().is_some_and(|it| it.with_state(State::zxid) == replicas::latest())
                };
                world.machines.values_mut().filter(newest).for_each(|one| one.kill(until));
            }
            DamageLog => {}
            PassLead => Operator::pass_lead(machine),
            ChangeMembers => world.operator.plan_change(*members.choose(random).unwrap(), &mut world.machines),
            CutOffClient => {
                let (hosts, ways) = ([&members[..], &[client]].concat(), rand::random_range(1..4));
                afflict(&hosts, Trouble::Cut, &|from, to| {
                    (from == client && ways & 1 > 0) || (to == client && ways & 2 > 0)
                });
            }
            KillClient => world.clients.restart(client),
        }
    }
}
