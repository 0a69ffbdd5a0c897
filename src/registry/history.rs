//! Answers questions about the history.

use std::net::IpAddr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ahash::AHashMap;
use rollcall_sdk::ServiceUrl;
use rollcall_sdk::dubbo::{self, Category, Root};
use rollcall_sdk::model::Permissions;
use rollcall_sdk::wire::{HistoryEvent, HistoryQuery, Subject, SubjectKind};

use super::Catalog;
use crate::state::{Caller, Label, Record, Shelf};

/// The owner and the shelf; none for the cluster.
type Place = Option<(String, Shelf)>;

impl Catalog {
    /// Leaves out the events of directories that the caller may not read now, or could not read at the time.
    pub fn history(&self, root: &Root, query: &HistoryQuery, caller: &Caller) -> Vec<HistoryEvent> {
        let applications = query.service.as_ref().map(|service| self.applications(root, service));
        let wanted_place = |label: Label| -> Option<Place> {
            let Some((its_root, owner, shelf)) = label.place() else {
                // A pause of expiry bears on every service, and a token on none.
                return (label.shelf_key().is_empty() || (query.service.is_none() && caller.is_operator()))
                    .then_some(None);
            };
            let (is_service, directory) = match shelf {
                Shelf::Side(category) => (true, root.directory(&owner, category)),
                Shelf::Orders | Shelf::Rules => (true, root.directory(&owner, Category::Providers)),
                Shelf::Instances => (false, root.instances(&owner)),
                Shelf::ApplicationRules => (false, root.rules()),
            };
            let is_asked_for = match is_service {
                true => query.service.as_ref().is_none_or(|service| *service == owner),
                false => applications.as_ref().is_none_or(|names| names.contains(owner.as_str())),
            };
            let is_readable =
                self.state.tree().get(&directory).is_none_or(|node| caller.may(Permissions::READ, node.acl()));
            (its_root == *root && is_asked_for && is_readable).then_some(Some((owner, shelf)))
        };
        let mut places = AHashMap::new();
        let records = self.state.history().records().skip_while(|record| {
            query.before.is_some_and(|before| record.number >= before)
                || query.until.is_some_and(|until| time_of(record) > until)
        });
        let events = records
            .take_while(|record| Some(record.number) > query.after)
            .take_while(|record| query.since.is_none_or(|since| time_of(record) >= since))
            .filter(|record| caller.may(Permissions::READ, record.acl))
            .filter_map(|record| {
                let place =
                    places.entry(record.label.shelf_key()).or_insert_with(|| wanted_place(record.label)).as_ref()?;
                query.address.as_ref().is_none_or(|at| may_involve(&record, place, at)).then_some(())?;
                Some(event(&record, root, place))
                    .filter(|event| query.address.as_ref().is_none_or(|at| involves(event, at)))
            });
        let mut events: Vec<_> = events
            .filter(|event| query.kind.is_none_or(|kind| kind == event.subject.kind))
            .take(query.limit.unwrap_or(usize::MAX))
            .collect();
        events.reverse();
        events
    }
}

fn time_of(record: &Record) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(record.time.unsigned_abs())
}

fn event(record: &Record, root: &Root, place: &Place) -> HistoryEvent {
    HistoryEvent {
        number: record.number,
        time: time_of(record),
        root: place.as_ref().map(|_| root.clone()),
        subject: match (place, record.label.name()) {
            (Some((owner, shelf)), name) => subject(owner, *shelf, name),
            (None, name) => Subject { name: (!name.is_empty()).then(|| name.into()), ..Subject::default() },
        },
        happening: record.happening,
        client: record.actor.address,
        by: record.actor.name.as_deref().map(Into::into),
    }
}

fn subject(owner: &str, shelf: Shelf, name: &str) -> Subject {
    let (owner, text) = (Some(owner.to_owned()), Some(name.to_owned()));
    let of = |kind| Subject { kind, ..Subject::default() };
    match shelf {
        Shelf::Orders => Subject { service: owner, address: text, ..of(SubjectKind::Provider) },
        Shelf::Rules => Subject { service: owner, name: text, ..of(SubjectKind::Rule) },
        Shelf::ApplicationRules => Subject { application: owner, name: text, ..of(SubjectKind::Rule) },
        Shelf::Instances => Subject { application: owner, address: text, ..of(SubjectKind::Instance) },
        Shelf::Side(category) => {
            let url = ServiceUrl::from_node_name(name).ok();
            let part = |part: fn(&ServiceUrl) -> Option<&str>| url.as_ref().and_then(part).map(String::from);
            Subject {
                service: owner,
                application: part(ServiceUrl::application),
                address: url.as_ref().map(ServiceUrl::address),
                group: part(ServiceUrl::group),
                version: part(ServiceUrl::version),
                ..of(if category == Category::Providers { SubjectKind::Provider } else { SubjectKind::Consumer })
            }
        }
    }
}

/// Rules out most registrations, for a fraction of what it costs to read their URLs.
fn may_involve(record: &Record, place: &Place, wanted: &str) -> bool {
    let host = rollcall_sdk::net::host_of(wanted).trim_matches(['[', ']']);
    !matches!(place, Some((_, Shelf::Side(_))))
        || is_client(record.actor.address, wanted)
        || dubbo::decode_service(record.label.name()).contains(host)
}

fn is_client(client: Option<IpAddr>, wanted: &str) -> bool {
    client.is_some_and(|client| wanted.trim_matches(['[', ']']).parse() == Ok(client))
}

/// `wanted` is `host:port` or a host.
fn involves(event: &HistoryEvent, wanted: &str) -> bool {
    let bare = wanted.trim_matches(['[', ']']);
    let host = |address: &'_ str| rollcall_sdk::net::host_of(address).trim_matches(['[', ']']) == bare;
    event.subject.address.as_deref().is_some_and(|address| address == wanted || host(address))
        || is_client(event.client, wanted)
}
