//! The messages of a feed stream, which needs no session.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ConsumerId, Departure};
use crate::dubbo::Category;
use crate::model::{ClusterId, Zxid};

/// Chosen by the client, and not used again on the same stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FeedId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Topic {
    Providers(String),
    /// One service's providers and consumers.
    Service(String),
    /// Every service's providers and consumers.
    Everything,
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
    Unsubscribe {
        feed: FeedId,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FeedMessage {
    /// Followed by `deltas` frames, each a [`Delta`], which bring the feed to `zxid`. They are separate frames so
    /// that all subscribers can share their bytes. With `complete`, lists that no delta names are empty.
    Update { feed: FeedId, zxid: Zxid, complete: bool, deltas: u32 },
    /// The providers' directory does not grant READ. Updates go on when it does.
    Denied { feed: FeedId },
    /// A provider drains. Its removal has been sent before this.
    Inquire { feed: FeedId, departure: Departure },
}

/// A change to one list.
#[derive(Debug, Serialize, Deserialize)]
pub struct Delta<'a> {
    pub service: &'a str,
    pub category: Category,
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
            Cause::Unknown => "unknown cause",
        })
    }
}
