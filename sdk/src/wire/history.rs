//! What has happened in the registry, and why.

use std::fmt;
use std::net::IpAddr;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Cause, Measure, TokenRole};
use crate::dubbo::Root;

/// Which events to return. Of those that match, the latest `limit` are returned, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HistoryQuery {
    /// Only this service, with the instances and rules of the applications that offer it.
    pub service: Option<String>,
    /// Only what happened to this `host:port` or host, or was done from it.
    pub address: Option<String>,
    /// Only events about this kind of thing.
    pub kind: Option<SubjectKind>,
    /// Only from this time on.
    pub since: Option<SystemTime>,
    /// Only up to this time.
    pub until: Option<SystemTime>,
    /// Only events with a lower [number](HistoryEvent::number), for paging.
    pub before: Option<u64>,
    /// Only events with a higher number.
    pub after: Option<u64>,
    /// None for all that are kept.
    pub limit: Option<usize>,
}

/// One entry of the history. It is the same on every member, and holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HistoryEvent {
    /// Its place among all events.
    pub number: u64,
    /// By the leader's clock.
    pub time: SystemTime,
    /// The registry; none for what concerns the whole cluster.
    pub root: Option<Root>,
    /// To what it happened.
    pub subject: Subject,
    /// What happened.
    pub happening: Happening,
    /// The address of the client that did it, or whose session ended.
    pub client: Option<IpAddr>,
    /// That client's user or certificate, if it acted on something that is not its own.
    pub by: Option<String>,
}

/// What an event is about. A part that does not apply, or is not known, is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "they are the parts of a URL")]
pub struct Subject {
    pub kind: SubjectKind,
    pub service: Option<String>,
    pub application: Option<String>,
    pub address: Option<String>,
    pub group: Option<String>,
    pub version: Option<String>,
    /// Of a rule's node, or of a token.
    pub name: Option<String>,
}

/// The kinds of [`Subject`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SubjectKind {
    /// A provider of a service.
    Provider,
    /// A consumer of a service.
    Consumer,
    /// An instance of an application, in Dubbo 3's layout.
    Instance,
    /// A rule of a service or of an application.
    Rule,
    /// The cluster itself.
    #[default]
    Cluster,
}

/// What happened to a [`Subject`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Happening {
    /// It registered.
    Arrived,
    /// It left.
    Left(Cause),
    /// The rule was created or changed.
    Written,
    /// The rule was deleted.
    Erased,
    /// An operator, or time, changed its rules.
    Governed(Measure),
    /// No session expires for this many milliseconds.
    ExpiryPaused(u32),
    /// A pause is over, by order or by itself.
    ExpiryResumed,
    /// A token for the monitor was issued.
    TokenIssued(TokenRole),
    /// It was revoked.
    TokenRevoked,
    /// The cluster was founded from a backup. Earlier events are those of the cluster that it was taken from.
    Restored,
}

impl Happening {
    /// What happened and, for a departure, why.
    pub fn in_words(self) -> (String, Option<String>) {
        match self {
            Happening::Left(cause) => ("left".into(), Some(cause.to_string())),
            other => (other.to_string(), None),
        }
    }
}

impl fmt::Display for Happening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Happening::Arrived => f.write_str("arrived"),
            Happening::Left(cause) => write!(f, "left: {cause}"),
            Happening::Written => f.write_str("written"),
            Happening::Erased => f.write_str("deleted"),
            Happening::Governed(measure) => measure.fmt(f),
            Happening::ExpiryPaused(millis) => write!(f, "expiry paused for {} s", millis.div_ceil(1000)),
            Happening::ExpiryResumed => f.write_str("expiry resumed"),
            Happening::TokenIssued(role) => write!(f, "{role}'s token issued"),
            Happening::TokenRevoked => f.write_str("token revoked"),
            Happening::Restored => f.write_str("restored from a backup"),
        }
    }
}
