//! The messages of a feed stream, which needs no session.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ConsumerId, Departure};
use crate::dubbo::{Category, Root};
use crate::model::{ClusterId, Zxid};

/// Chosen by the client, and not used again on the same stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FeedId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Topic {
    /// A service's providers and rules, and the rules of the consumer's application.
    Providers { service: String, application: Option<String> },
    /// All lists of one service.
    Service(String),
    /// All lists of every service.
    Everything,
}

/// One of the lists that a feed carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum List {
    /// The names in a service's directory.
    Side(Category),
    /// The encoded URLs of providers that have registered only at application level.
    Instances,
    /// The rules of a service and of its providers' applications, each as [`List::rule_entry`] writes it.
    Rules,
    /// The rules of an application, which stands in place of the service.
    ApplicationRules,
}

impl List {
    /// The directories of the tree come first, and then what the member derives.
    pub const ALL: [List; 5] = [
        List::Side(Category::Providers),
        List::Side(Category::Consumers),
        List::Instances,
        List::Rules,
        List::ApplicationRules,
    ];

    /// A rule node's path and data, each form-encoded, with `=` between them.
    pub fn rule_entry(path: &str, data: &[u8]) -> String {
        form_urlencoded::byte_serialize(path.as_bytes())
            .chain(["="])
            .chain(form_urlencoded::byte_serialize(data))
            .collect()
    }

    /// The inverse of [`List::rule_entry`].
    pub fn read_rule_entry(entry: &str) -> Option<(String, Vec<u8>)> {
        let (path, data) = entry.split_once('=')?;
        Some((crate::dubbo::decode_service(path), crate::dubbo::decode_bytes(data).ok()?))
    }
}

/// The lists that an update replaces: any of them that no delta names is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Renewed {
    Nothing,
    /// All but the sides. Members derive those each for itself, so no position tells what a client has of them.
    Derived,
    Everything,
}

impl Renewed {
    pub fn covers(self, list: List) -> bool {
        self == Renewed::Everything || (self == Renewed::Derived && !matches!(list, List::Side(_)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub cluster: ClusterId,
    pub zxid: Zxid,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FeedRequest {
    /// Answered with an update once the member has reached `since`.
    Subscribe {
        feed: FeedId,
        root: Root,
        topic: Topic,
        since: Option<Position>,
        consumer: Option<ConsumerId>,
    },
    /// Asks for an update, even an empty one, once the member has reached `zxid`.
    Reach {
        feed: FeedId,
        zxid: Zxid,
    },
    /// Answers an `Inquire`, once the provider is no longer in use.
    Confirm {
        feed: FeedId,
        departure: Departure,
    },
    /// A consumer has applied the updates up to `zxid`. It says so only now and then.
    Applied {
        feed: FeedId,
        zxid: Zxid,
    },
    Unsubscribe {
        feed: FeedId,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FeedMessage {
    /// Followed by `deltas` frames, each a [`Delta`] that may be [packed](super::pack), which bring the feed to `zxid`. They are separate frames so
    /// that all subscribers can share their bytes.
    Update { feed: FeedId, zxid: Zxid, renewed: Renewed, deltas: u32 },
    /// The providers' directory does not grant READ. Updates go on when it does.
    Denied { feed: FeedId },
    /// A provider drains. Its removal has been sent before this.
    Inquire { feed: FeedId, departure: Departure },
    /// The member has no room for the feed, and has forgotten it.
    Full { feed: FeedId },
}

/// A change to one list.
#[derive(Debug, Serialize, Deserialize)]
pub struct Delta<'a> {
    pub service: &'a str,
    pub list: List,
    /// `added` is the whole list, and `removed` only explains recent departures.
    pub complete: bool,
    /// Node names. Some may be known already.
    #[serde(borrow)]
    pub added: Vec<&'a str>,
    /// Some may be unknown.
    pub removed: Vec<(EntryId, Cause)>,
}

/// Stands for a node name in a removal: its 64-bit XXH3 hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntryId(pub u64);

impl EntryId {
    pub fn of(node_name: &str) -> Self {
        EntryId(xxhash_rust::xxh3::xxh3_64(node_name.as_bytes()))
    }
}

/// Why a provider or consumer left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cause {
    /// It removed itself.
    Unregistered,
    /// It closed its session.
    SessionClosed,
    /// It fell silent for its session timeout.
    SessionExpired,
    /// Its node was deleted from outside its session.
    Deleted,
    /// A new node of the same name took its place, as when its process restarts.
    Replaced,
    /// An operator drained it.
    Drained,
    /// It is still registered, but a rule now keeps calls from it, or has changed its URL.
    Rule,
    /// It left too long ago for the member to know why, or the cluster was replaced.
    Unknown,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Cause::Unregistered => "unregistered",
            Cause::SessionClosed => "session closed",
            Cause::SessionExpired => "session expired",
            Cause::Deleted => "deleted",
            Cause::Replaced => "replaced",
            Cause::Drained => "drained",
            Cause::Rule => "changed by a rule",
            Cause::Unknown => "unknown cause",
        })
    }
}
