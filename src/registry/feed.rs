//! One subscription: where it stands, and what it must be sent next.

use std::collections::VecDeque;
use std::sync::Arc;

use rollcall_sdk::dubbo::{self, Category};
use rollcall_sdk::model::{Path, Permissions, Zxid};
use rollcall_sdk::wire::{ConsumerId, Departure, FeedId, FeedMessage, Topic};

use super::delta::{Contents, SharedDelta};
use super::journal::Journal;
use crate::state::{Caller, Node, State};

const CATEGORIES: [Category; 2] = [Category::Providers, Category::Consumers];

/// How many lists one pull may look at, since it holds the lock on the state.
pub(super) const PULL_BUDGET: usize = 256;

/// How many questions and answers a feed keeps. Any others are asked again.
const MAX_DEPARTURES: usize = 128;

pub(super) struct Update {
    pub header: FeedMessage,
    pub deltas: Vec<Arc<SharedDelta>>,
}

enum Scope {
    /// A consumer's list, which must not be mistaken for empty when it may not be read.
    Providers(Path),
    /// A monitor's lists, of which those that it may not read are empty.
    Service([Path; 2]),
    Everything,
}

pub(super) struct Feed {
    scope: Scope,
    /// The subscriber knows its lists as of this zxid.
    position: Option<Zxid>,
    /// It is owed an update, even an empty one, once the member has reached this.
    pub owed: Option<Zxid>,
    denied: bool,
    /// It is in its stream's queue.
    pub is_marked: bool,
    pub consumer: Option<ConsumerId>,
    /// To be put to the consumer after its next update.
    inquiries: Vec<Departure>,
    /// Its latest confirmations, so that one that comes between two inquiries counts for the second.
    confirmed: VecDeque<Departure>,
}

impl Feed {
    pub fn new(topic: &Topic, position: Option<Zxid>) -> Self {
        let scope = match topic {
            Topic::Providers(service) => {
                Scope::Providers(dubbo::Root::default().directory(service, Category::Providers).into())
            }
            Topic::Service(service) => {
                Scope::Service(CATEGORIES.map(|category| dubbo::Root::default().directory(service, category).into()))
            }
            Topic::Everything => Scope::Everything,
        };
        Feed {
            scope,
            position,
            owed: Some(Zxid(0)),
            denied: false,
            is_marked: false,
            consumer: None,
            inquiries: Vec::new(),
            confirmed: VecDeque::new(),
        }
    }

    /// The directories that it follows; one `None` if it follows them all.
    pub fn followed(&self) -> Vec<Option<Path>> {
        match &self.scope {
            Scope::Providers(path) => vec![Some(path.clone())],
            Scope::Service(paths) => paths.iter().cloned().map(Some).collect(),
            Scope::Everything => vec![None],
        }
    }

    /// Queues the question, unless the consumer has confirmed already. Returns whether it has.
    pub fn ask(&mut self, departure: Departure) -> bool {
        let has_confirmed = self.confirmed.contains(&departure);
        if !has_confirmed && self.inquiries.len() < MAX_DEPARTURES && !self.inquiries.contains(&departure) {
            self.inquiries.push(departure);
        }
        has_confirmed
    }

    pub fn confirm(&mut self, departure: Departure) {
        self.confirmed.truncate(MAX_DEPARTURES - 1);
        self.confirmed.push_front(departure);
    }

    /// To follow a pull. A consumer that may not read its list has not been sent the removal, so it is not asked.
    pub fn take_inquiries(&mut self, feed: FeedId) -> impl Iterator<Item = Update> {
        let is_current = !self.denied;
        let inquiries = self.inquiries.drain(..).filter(move |_| is_current);
        inquiries.map(move |departure| Update { header: FeedMessage::Inquire { feed, departure }, deltas: Vec::new() })
    }

    pub fn cost(&self) -> usize {
        if matches!(self.scope, Scope::Everything) { PULL_BUDGET } else { 1 }
    }

    /// Whether it waits for the member to apply more.
    pub fn is_ahead_of(&self, state: &State) -> bool {
        self.position.max(self.owed) > Some(state.zxid())
    }

    pub fn pull(&mut self, id: FeedId, caller: &Caller, state: &State, journal: &mut Journal) -> Option<Update> {
        let zxid = state.zxid();
        // A feed never moves backwards.
        if self.position > Some(zxid) {
            return None;
        }
        let is_readable = |node: Option<&Node>| node.is_none_or(|node| caller.may(Permissions::READ, node.acl()));
        let monitored = |path: &Path, since: Option<Zxid>, journal: &mut Journal| match state.tree().get(path) {
            node if is_readable(node) => journal.delta(path, node, since),
            // It may have been readable before. Its later changes are not even hinted at.
            _ if since.is_some_and(|since| journal.has_break_after(path, since)) => {
                SharedDelta::new(path, Contents::Whole(Default::default()), Vec::new())
            }
            _ => None,
        };
        let mut complete = false;
        let deltas: Vec<_> = match &self.scope {
            Scope::Providers(path) => {
                let node = state.tree().get(path);
                if !is_readable(node) {
                    let is_news = !std::mem::replace(&mut self.denied, true);
                    return is_news.then_some(Update { header: FeedMessage::Denied { feed: id }, deltas: Vec::new() });
                }
                // The journal forgets, but a directory remembers when its children last changed.
                let unchanged = node.zip(self.position).is_some_and(|(node, since)| node.stat().pzxid <= since);
                (!unchanged).then(|| journal.delta(path, node, self.position)).flatten().into_iter().collect()
            }
            Scope::Service(paths) => {
                // It may hold lists from another cluster, which no delta replaces if they may not be read here.
                complete = self.position.is_none();
                paths.iter().filter_map(|path| monitored(path, self.position, journal)).collect()
            }
            Scope::Everything => match self.position.and_then(|since| journal.changed_after(since)) {
                Some(changed) => changed.iter().filter_map(|path| monitored(path, self.position, journal)).collect(),
                None => {
                    complete = true;
                    directories(state).filter_map(|path| monitored(&path, None, journal)).collect()
                }
            },
        };
        let is_owed = self.owed.take_if(|owed| *owed <= zxid).is_some() | std::mem::take(&mut self.denied);
        self.position = Some(zxid);
        let header = FeedMessage::Update { feed: id, zxid, complete, deltas: deltas.len() as u32 };
        (is_owed || complete || !deltas.is_empty()).then_some(Update { header, deltas })
    }
}

/// Every provider and consumer directory that is not empty.
fn directories(state: &State) -> impl Iterator<Item = Path> {
    let services = state.tree().get("/dubbo").into_iter().flat_map(|root| root.children().paths());
    let paths = services.flat_map(|service| CATEGORIES.map(|category| service.join(category.as_str())));
    paths.filter(|path| state.tree().get(path).is_some_and(|node| !node.children().is_empty()))
}
