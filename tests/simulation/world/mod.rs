//! A cluster and its clients, through a time of faults and until all is well again.

mod clients;
mod machine;
mod nemesis;
mod operator;
mod port;
mod server;
mod witness;

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::IndexedRandom;
use rollcall::internals::State;

use crate::clock::{self, Time};
use crate::network::{self, Host};
use crate::oracle::{self, Check, Tally, ledger, registers, replicas};
use clients::Clients;
use machine::Machine;
use nemesis::Nemesis;
use operator::Operator;
use server::Flags;

const FAULTS_END: Time = 15_000;
const WORK_ENDS: Time = FAULTS_END + 500;
const DOUBTS_OVERRULED: Time = FAULTS_END + 5000;
const DEADLINE: Time = FAULTS_END + 30_000;
const LONGEST_STEP: Time = 10;
const SPARE_MACHINES: u64 = 2;

pub struct World {
    machines: BTreeMap<Host, Machine>,
    clients: Clients,
    operator: Operator,
    terms: BTreeSet<u64>,
}

pub fn run() {
    let (mut world, mut nemesis) = (World::new(), Nemesis::new(FAULTS_END));
    let mut run_until = |world: &mut World, end| {
        while clock::now() < end {
            nemesis.step(world);
            world.step();
        }
    };
    run_until(&mut world, WORK_ENDS);
    world.clients.rest();
    while let Err((check, evidence)) = world.has_settled() {
        if clock::now() >= DEADLINE {
            oracle::fail(check, evidence);
            break;
        }
        if clock::now() >= DOUBTS_OVERRULED && world.operator.has_departures {
            world.machines.values_mut().filter(|machine| machine.is_in_doubt()).for_each(Machine::overrule_doubt);
        }
        run_until(&mut world, clock::now() + 250);
    }
    world.audit();
    std::mem::forget(world);
}

impl World {
    fn new() -> Self {
        let random = &mut rand::rng();
        let founders: Vec<_> = (1..=*[1, 2, 3, 3, 3, 3, 4, 5].choose(random).unwrap()).collect();
        let snapshot_after = *[1, 1, 30_000, 1 << 30].choose(random).unwrap();
        let machine = |id| {
            let mut machine = Machine::new(Flags { id, cluster: founders.clone(), joins: false, snapshot_after });
            machine.is_retired = !founders.contains(&id);
            (id, machine)
        };
        let machines: BTreeMap<_, _> = (1..=founders.len() as u64 + SPARE_MACHINES).map(machine).collect();
        let clients = Clients::start(machines.keys().copied().collect());
        World { machines, clients, operator: Operator::new(&founders), terms: BTreeSet::new() }
    }

    fn step(&mut self) {
        clock::advance(rand::random_range(1..=LONGEST_STEP));
        self.machines.values_mut().for_each(Machine::step);
        self.clients.process.catch_up();
        self.operator.step(&self.machines);
        network::get().carry();
        for term in self.machines.values().filter_map(|machine| *machine.consensus()?.term().borrow()) {
            if self.terms.insert(term.number) {
                Tally::Election.count();
            }
        }
    }

    fn has_settled(&self) -> Result<(), (Check, String)> {
        let require = |holds: bool, check, evidence: &str| if holds { Ok(()) } else { Err((check, evidence.into())) };
        require(self.operator.is_done(), Check::Recovers, "a change of members is not done")?;
        let idle = self.clients.idle_sessions();
        for id in self.operator.duties.keys() {
            let member = self.machines[id].member().filter(|member| member.is_serving());
            let member = member.ok_or((Check::Recovers, format!("member {id} does not serve")))?;
            let duties: BTreeMap<_, _> = member.peers().into_iter().map(|(id, _, duty)| (id.0, duty)).collect();
            require(duties == self.operator.duties, Check::Recovers, &format!("member {id} has members {duties:?}"))?;
            let state = member.with_state(State::clone);
            require(state.zxid() == replicas::latest(), Check::Recovers, &format!("member {id} is behind"))?;
            require(idle.is_some(), Check::Recovers, "a client still waits")?;
            let sessions = state.sessions().map(|(id, _)| id).collect();
            require(idle == Some(sessions), Check::Ephemerals, "a session has outlived its client")?;
        }
        require(self.clients.lists_are_current(), Check::Feeds, "a list has not converged")
    }

    fn audit(&self) {
        let states = self.machines.values().filter_map(|machine| Some(machine.member()?.with_state(State::clone)));
        if let Some(latest) = states.inspect(replicas::compare).max_by_key(State::zxid) {
            let in_ledger = ledger::audit(&latest);
            registers::audit(&latest, |serial| in_ledger.contains_key(&serial));
        }
    }
}
