//! One subscription: where it stands, and what it must be sent next.

use std::collections::VecDeque;
use std::sync::Arc;

use rollcall_sdk::dubbo::{Category, Root};
use rollcall_sdk::model::{Path, Permissions, Zxid};
use rollcall_sdk::wire::{ConsumerId, Departure, FeedId, FeedMessage, List, Renewed, Topic};
use tokio::time::Instant;

use super::delta::{Contents, SharedDelta};
use super::derived::Lists;
use super::journal::Journal;
use super::lists;
use crate::service::Place;
use crate::state::{Caller, Node, State};

const MONITORED: [List; 4] =
    [List::Side(Category::Providers), List::Side(Category::Consumers), List::Instances, List::Rules];

/// How many lists one pull may look at, since it holds the lock on the state.
pub(super) const PULL_BUDGET: usize = 256;

/// How many questions and answers a feed keeps. Any others are asked again.
const MAX_DEPARTURES: usize = 128;

/// A longer name has no rules, since thousands of feeds could each keep it.
const MAX_APPLICATION_BYTES: usize = 1024;

pub(super) struct Update {
    pub header: FeedMessage,
    pub deltas: Vec<Arc<SharedDelta>>,
}

enum Scope {
    /// A consumer's directory, which must not be mistaken for empty when it may not be read, and its derived lists.
    Providers(Path, Vec<Path>),
    /// A monitor's lists, of which those that it may not read are empty.
    Service([(Path, List); 4]),
    Everything(Root),
}

/// What a feed is pulled from.
pub(super) struct Source<'a> {
    pub caller: &'a Caller,
    pub state: &'a State,
    pub derived: &'a Lists,
    pub journal: &'a mut Journal,
}

pub(super) struct Feed {
    scope: Scope,
    /// The subscriber knows its lists as of this zxid.
    position: Option<Zxid>,
    /// It is owed an update, even an empty one, once the member has reached this.
    pub owed: Option<Zxid>,
    denied: bool,
    /// It has been sent an update on this stream, and so knows the lists that this member has derived.
    is_under_way: bool,
    /// It is in its stream's queue.
    pub is_marked: bool,
    pub consumer: Option<ConsumerId>,
    /// Its share of the member's room for feeds.
    pub place: Option<Place>,
    /// To be put to the consumer after its next update.
    inquiries: Vec<Departure>,
    /// Its latest confirmations, so that one that comes between two inquiries counts for the second.
    confirmed: VecDeque<Departure>,
    pub opened: Instant,
    /// The zxid of its last update.
    sent: Zxid,
    /// The consumer has said that it has its lists as of this zxid, which is 0 until it does.
    applied: Zxid,
}

impl Feed {
    pub fn new(root: &Root, topic: &Topic, position: Option<Zxid>) -> Self {
        let scope = match topic {
            Topic::Providers { service, application } => {
                let own_rules = application.iter().filter(|name| name.len() <= MAX_APPLICATION_BYTES);
                let own_rules = own_rules.map(|name| lists::path(root, name, List::ApplicationRules));
                let derived = [List::Instances, List::Rules].map(|list| lists::path(root, service, list));
                Scope::Providers(
                    root.directory(service, Category::Providers).into(),
                    own_rules.chain(derived).collect(),
                )
            }
            Topic::Service(service) => Scope::Service(MONITORED.map(|list| (lists::path(root, service, list), list))),
            Topic::Everything => Scope::Everything(root.clone()),
        };
        Feed {
            scope,
            position,
            owed: Some(Zxid(0)),
            denied: false,
            is_under_way: false,
            is_marked: false,
            consumer: None,
            place: None,
            inquiries: Vec::new(),
            confirmed: VecDeque::new(),
            opened: Instant::now(),
            sent: Zxid(0),
            applied: Zxid(0),
        }
    }

    /// The directories that it follows; one `None` if it follows them all.
    pub fn followed(&self) -> Vec<Option<Path>> {
        match &self.scope {
            Scope::Providers(path, derived) => derived.iter().chain([path]).cloned().map(Some).collect(),
            Scope::Service(lists) => lists.iter().map(|(path, _)| Some(path.clone())).collect(),
            Scope::Everything(_) => vec![None],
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
        self.acknowledge(departure.zxid);
    }

    pub fn acknowledge(&mut self, zxid: Zxid) {
        // Pulls since its last update have found nothing for it.
        let known = if zxid >= self.sent { self.position.filter(|_| self.is_under_way) } else { Some(zxid) };
        self.applied = self.applied.max(known.unwrap_or_default());
    }

    /// The zxid after which the consumer may lack changes; none if it has them all.
    pub fn in_doubt_after(&self) -> Option<Zxid> {
        (self.is_marked || self.denied || self.position != Some(self.applied)).then_some(self.applied)
    }

    /// To follow a pull. A consumer that may not read its list has not been sent the removal, so it is not asked.
    pub fn take_inquiries(&mut self, feed: FeedId) -> impl Iterator<Item = Update> {
        let is_current = !self.denied;
        let inquiries = self.inquiries.drain(..).filter(move |_| is_current);
        inquiries.map(move |departure| Update { header: FeedMessage::Inquire { feed, departure }, deltas: Vec::new() })
    }

    pub fn cost(&self) -> usize {
        if matches!(self.scope, Scope::Everything(_)) { PULL_BUDGET } else { 1 }
    }

    /// Whether it waits for the member to apply more.
    pub fn is_ahead_of(&self, state: &State) -> bool {
        self.position.max(self.owed) > Some(state.zxid())
    }

    pub fn pull(&mut self, id: FeedId, source: &mut Source) -> Option<Update> {
        let zxid = source.state.zxid();
        // A feed never moves backwards.
        if self.position > Some(zxid) {
            return None;
        }
        let (mut since, mut derived_since) = (self.position, self.position.filter(|_| self.is_under_way));
        let deltas: Vec<_> = match &self.scope {
            Scope::Providers(path, derived) => {
                let node = source.state.tree().get(path);
                if !source.may_read(node) {
                    let is_news = !std::mem::replace(&mut self.denied, true);
                    return is_news.then_some(Update { header: FeedMessage::Denied { feed: id }, deltas: Vec::new() });
                }
                // The journal forgets, but a directory remembers when its children last changed.
                let unchanged = node.zip(since).is_some_and(|(node, since)| node.stat().pzxid <= since);
                let providers = (!unchanged).then(|| source.journal.delta(path, node.map(Node::children), since));
                derived
                    .iter()
                    .filter_map(|list| source.derived(list, since, derived_since.is_some()))
                    .chain(providers.flatten())
                    .collect()
            }
            Scope::Service(lists) => source.monitored(lists.iter().cloned(), since, derived_since),
            Scope::Everything(root) => {
                let mut paths = since.and_then(|since| source.journal.changed_after(since)).unwrap_or_else(|| {
                    (since, derived_since) = (None, None);
                    directories(source.state, root).collect()
                });
                paths.extend(source.derived.paths().take_while(|_| derived_since.is_none()).cloned());
                let paths = paths.into_iter().filter(|path| lists::is_under(root, path));
                let lists =
                    paths.filter_map(|path| Some((lists::parse(&path)?.2, path)).map(|(list, path)| (path, list)));
                source.monitored(lists.filter(|(_, list)| MONITORED.contains(list)), since, derived_since)
            }
        };
        // With no position it may hold lists from another cluster, which no delta replaces if they may not be read.
        let renewed = match (since, derived_since) {
            (None, _) => Renewed::Everything,
            (_, None) => Renewed::Derived,
            _ => Renewed::Nothing,
        };
        let is_owed = self.owed.take_if(|owed| *owed <= zxid).is_some() | std::mem::take(&mut self.denied);
        (self.position, self.is_under_way) = (Some(zxid), true);
        let header = FeedMessage::Update { feed: id, zxid, renewed, deltas: deltas.len() as u32 };
        let is_news = is_owed || renewed != Renewed::Nothing || !deltas.is_empty();
        if is_news {
            self.sent = zxid;
        } else if self.applied >= self.sent {
            self.applied = zxid;
        }
        is_news.then_some(Update { header, deltas })
    }
}

impl Source<'_> {
    fn may_read(&self, node: Option<&Node>) -> bool {
        node.is_none_or(|node| self.caller.may(Permissions::READ, node.acl()))
    }

    fn monitored(
        &mut self,
        lists: impl Iterator<Item = (Path, List)>,
        since: Option<Zxid>,
        derived_since: Option<Zxid>,
    ) -> Vec<Arc<SharedDelta>> {
        let delta = |(path, list)| match list {
            List::Side(_) => self.side(&path, since),
            _ => self.derived(&path, since, derived_since.is_some()),
        };
        lists.filter_map(delta).collect()
    }

    fn side(&mut self, path: &Path, since: Option<Zxid>) -> Option<Arc<SharedDelta>> {
        match self.state.tree().get(path) {
            node if self.may_read(node) => self.journal.delta(path, node.map(Node::children), since),
            // It may have been readable before. Its later changes are not even hinted at.
            _ if since.is_some_and(|since| self.journal.has_break_after(path, since)) => {
                SharedDelta::new(path, Contents::Whole(Default::default()), Vec::new())
            }
            _ => None,
        }
    }

    /// Unless the subscriber `has_ours`, what it knows as of `since` may be what another member derived.
    fn derived(&mut self, path: &Path, since: Option<Zxid>, has_ours: bool) -> Option<Arc<SharedDelta>> {
        let has_changed = since.is_some_and(|since| self.journal.has_changed_after(path, since));
        (has_changed || (!has_ours && self.derived.entries(path).is_some())).then_some(())?;
        match self.derived.censored(path, self.caller) {
            Some(readable) => SharedDelta::new(path, Contents::Whole(readable), Vec::new()),
            None if has_changed && !has_ours => self.journal.explained(path, self.derived.entries(path)),
            None => self.journal.delta(path, self.derived.entries(path), since.filter(|_| has_ours)),
        }
    }
}

/// Every provider and consumer directory that is not empty.
fn directories(state: &State, root: &Root) -> impl Iterator<Item = Path> {
    let services = state.tree().get(root.as_str()).into_iter().flat_map(|root| root.children().paths());
    let sides = [Category::Providers, Category::Consumers];
    let paths = services.flat_map(move |service| sides.map(|category| service.join(category.as_str())));
    paths.filter(|path| state.tree().get(path).is_some_and(|node| !node.children().is_empty()))
}
