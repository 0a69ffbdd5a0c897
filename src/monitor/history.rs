//! The history, as the monitor gives it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rollcall_sdk::{HistoryEvent, HistoryQuery, Subject, SubjectKind};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Look;

#[derive(Serialize, ToSchema)]
pub struct Event {
    /// Its place among all events, the same on every member.
    pub number: u64,
    pub time_ms: u64,
    /// `provider`, `consumer`, `instance`, `rule` or `cluster`.
    #[schema(value_type = String)]
    kind: SubjectKind,
    service: Option<String>,
    application: Option<String>,
    address: Option<String>,
    group: Option<String>,
    version: Option<String>,
    /// Of a rule's node, or of a token.
    name: Option<String>,
    /// `arrived`, `left`, or a few words such as `weight set to 5`.
    event: String,
    /// Why it left.
    cause: Option<String>,
    /// The address of the client that did it, or whose session ended.
    client: Option<String>,
    /// That client's user, certificate or token, if it acted on something that is not its own.
    by: Option<String>,
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    pub service: Option<String>,
    /// A host or `host:port` that it happened to, or was done from.
    pub address: Option<String>,
    /// `provider`, `consumer`, `instance`, `rule` or `cluster`.
    #[param(value_type = Option<String>)]
    pub kind: Option<SubjectKind>,
    /// In Unix milliseconds.
    pub since_ms: Option<u64>,
    pub until_ms: Option<u64>,
    /// Only events with a lower number, for paging.
    pub before: Option<u64>,
    /// Only events with a higher number.
    pub after: Option<u64>,
    /// The default is 100.
    pub limit: Option<usize>,
}

impl Look {
    /// The latest events that match, oldest first.
    pub fn history(
        &self,
        Filter { service, address, kind, since_ms, until_ms, before, after, limit }: Filter,
    ) -> Vec<Event> {
        let time = |millis: u64| UNIX_EPOCH.checked_add(Duration::from_millis(millis));
        let (since, until, limit) = (since_ms.and_then(time), until_ms.and_then(time), limit.or(Some(100)));
        let query = HistoryQuery { service, address, kind, since, until, before, after, limit };
        self.catalog.history(&self.root, &query, &self.caller).into_iter().map(Event::of).collect()
    }
}

impl Event {
    fn of(HistoryEvent { number, time, subject, happening, client, by, .. }: HistoryEvent) -> Event {
        let Subject { kind, service, application, address, group, version, name } = subject;
        let (event, cause) = happening.in_words();
        let (time_ms, client) = (unix_millis(time), client.map(|client| client.to_string()));
        Event { number, time_ms, kind, service, application, address, group, version, name, event, cause, client, by }
    }
}

pub fn unix_millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
