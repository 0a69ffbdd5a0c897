//! Waiting until no consumer can still call a provider that has been removed.

use serde::{Deserialize, Serialize};

use super::EntryId;
use crate::dubbo::Root;
use crate::model::{SessionId, Zxid};

/// The parameter of a consumer's URL that holds its [`ConsumerId`], in hexadecimal.
pub const CONSUMER_ID_PARAM: &str = "rollcall.id";

/// Ties a feed to its consumer's node. It is random.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ConsumerId(pub u64);

impl ConsumerId {
    /// None for a consumer that cannot confirm.
    pub fn of(consumer: &crate::ServiceUrl) -> Option<Self> {
        u64::from_str_radix(consumer.param(CONSUMER_ID_PARAM)?, 16).ok().map(ConsumerId)
    }
}

/// What a consumer is asked to confirm: that it is done with a provider that was gone by this zxid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Departure {
    pub provider: EntryId,
    pub zxid: Zxid,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DrainRequest {
    pub root: Root,
    pub service: String,
    /// Of its node's name, or of its address for all providers there.
    pub provider: EntryId,
    /// Those that have lost an instance with it.
    pub applications: Vec<String>,
    pub patience_ms: u32,
}

/// How a drain ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[must_use = "a drain may have reached its deadline"]
pub struct DrainReport {
    /// How many consumers have dropped the provider, and finished the calls that they had picked it for.
    pub confirmed: usize,
    /// Consumers that cannot confirm, such as ZooKeeper clients. They were told, and have had the settle time.
    pub unconfirmed: Vec<Consumer>,
    /// Consumers that may still call the provider at the deadline.
    pub stragglers: Vec<Consumer>,
}

/// A consumer, as a drain names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Consumer {
    /// Its session.
    pub session: SessionId,
    /// The address from which that session last connected.
    pub address: String,
    /// From its node under `consumers`, if it has one.
    pub application: Option<String>,
}
