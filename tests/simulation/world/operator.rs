//! Changes the members, one change at a time, repeating each until it is done.

use std::collections::{BTreeMap, VecDeque};

use rand::seq::IteratorRandom;
use rollcall_sdk::wire::ChangeNews;
use rollcall_sdk::{ChangeError, ClusterChange, Duty};
use tokio::sync::oneshot::{self, error::TryRecvError};

use super::machine::Machine;
use crate::clock::{self, Time};
use crate::network::Host;
use crate::oracle::Tally;

/// After which a command that has not been answered is given to another member.
const PATIENCE: Time = 12_000;

pub struct Operator {
    /// As of the last change that was done.
    pub duties: BTreeMap<Host, Duty>,
    /// Each member with its new duty, or none to remove it.
    plan: VecDeque<(Host, Option<Duty>)>,
    attempt: Option<oneshot::Receiver<Result<bool, ChangeError>>>,
    next_attempt: Time,
    /// No cluster can bear the loss of every copy of a write, so a run has one damaged log, or departures, or neither.
    has_damage: bool,
    pub has_departures: bool,
}

fn order(through: &Machine, change: ClusterChange) -> Option<oneshot::Receiver<Result<bool, ChangeError>>> {
    let (member, (mut sender, outcome)) = (through.member()?.clone(), oneshot::channel());
    through.server.as_ref()?.process.runtime.spawn(async move {
        let mut changing = member.change_cluster(change.clone());
        let follow = async {
            loop {
                if let ChangeNews::Outcome(outcome) = changing.advance().await {
                    return outcome;
                }
            }
        };
        tokio::select! {
            biased;
            () = sender.closed() => {}
            outcome = follow => {
                tracing::info!("{change:?}: {outcome:?}");
                drop(sender.send(outcome));
            }
        }
    });
    Some(outcome)
}

impl Operator {
    pub fn new(founders: &[Host]) -> Self {
        let duties = founders.iter().map(|id| (*id, Duty::Voter)).collect();
        Operator {
            duties,
            plan: VecDeque::new(),
            attempt: None,
            next_attempt: 0,
            has_damage: false,
            has_departures: false,
        }
    }

    pub fn is_done(&self) -> bool {
        self.plan.is_empty()
    }

    fn voters(&self) -> usize {
        self.duties.values().filter(|duty| **duty == Duty::Voter).count()
    }

    /// True at most once.
    pub fn can_bear_damage(&mut self) -> bool {
        self.voters() > 1 && self.is_done() && !self.has_departures && !std::mem::replace(&mut self.has_damage, true)
    }

    pub fn pass_lead(through: &Machine) {
        if let Some((server, outcome)) = through.server.as_ref().zip(order(through, ClusterChange::Transfer(None))) {
            server.process.runtime.spawn(outcome);
        }
    }

    /// Adds, removes, promotes, demotes or replaces this member.
    pub fn plan_change(&mut self, id: Host, machines: &mut BTreeMap<Host, Machine>) {
        // Founding needs every founder's first disk.
        if !self.is_done() || self.duties.keys().any(|id| !machines[id].has_served) {
            return;
        }
        let voters = self.voters();
        let any_duty = Some(if rand::random_bool(0.7) { Duty::Voter } else { Duty::Observer });
        let duties = match (self.duties.get(&id), rand::random_range(0..3)) {
            (None, _) => vec![any_duty],
            (Some(Duty::Voter), _) if voters == 1 => return,
            (Some(Duty::Voter), 0) => vec![Some(Duty::Observer)],
            (Some(_), 0) => vec![Some(Duty::Voter)],
            (Some(_), _) if self.has_damage => return,
            (Some(_), 1) if voters >= 3 => vec![None, any_duty],
            (Some(_), _) => vec![None],
        };
        tracing::info!("member {id} is to become {duties:?}");
        self.has_departures |= duties.contains(&None);
        if duties.len() == 2 || !self.duties.contains_key(&id) {
            machines.get_mut(&id).unwrap().wipe();
        }
        self.plan = duties.into_iter().map(|duty| (id, duty)).collect();
    }

    pub fn step(&mut self, machines: &BTreeMap<Host, Machine>) {
        let Some(&(id, duty)) = self.plan.front() else { return };
        match self.attempt.as_mut().map(|attempt| attempt.try_recv()) {
            Some(Ok(Ok(_))) => {
                self.duties.remove(&id);
                self.duties.extend(duty.map(|duty| (id, duty)));
                self.plan.pop_front();
                Tally::MembershipChange.count();
            }
            Some(Err(TryRecvError::Empty)) | None if clock::now() < self.next_attempt => return,
            Some(_) => {}
            None => {
                let change = duty.map_or(ClusterChange::Remove(id), |duty| ClusterChange::Add {
                    id,
                    address: id.to_string(),
                    observer: duty == Duty::Observer,
                });
                self.attempt = order(&machines[self.duties.keys().choose(&mut rand::rng()).unwrap()], change);
                self.next_attempt = clock::now() + if self.attempt.is_some() { PATIENCE } else { 0 };
                return;
            }
        }
        (self.attempt, self.next_attempt) = (None, clock::now() + 100);
    }
}
