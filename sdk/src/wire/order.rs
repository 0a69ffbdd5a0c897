//! What an operator can have the registry do.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Token, TokenHash};
use crate::dubbo::Root;
use crate::model::NodeError;

/// The longest pause of expiry: a day.
pub const MAX_PAUSE_MS: u32 = 24 * 60 * 60 * 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    Govern(Target, Measure),
    /// For this many milliseconds from now. Zero ends a pause.
    PauseExpiry(u32),
    IssueToken(Token, TokenHash),
    RevokeToken(String),
}

/// The providers of one service at one address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Target {
    pub root: Root,
    pub service: String,
    pub address: String,
}

/// What is done to the providers of a service at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Measure {
    /// A rule keeps calls away from them.
    Disable,
    /// That rule is taken out.
    Enable,
    /// A rule gives them this weight; with none, they have their own again.
    Weight(Option<u32>),
    /// They are removed for as long as their sessions last.
    Drain,
    /// The rules for them are taken out, because they have been gone for long.
    Lapse,
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Measure::Disable => f.write_str("disabled"),
            Measure::Enable => f.write_str("enabled"),
            Measure::Weight(Some(weight)) => write!(f, "weight set to {weight}"),
            Measure::Weight(None) => f.write_str("weight reset"),
            Measure::Drain => f.write_str("drained"),
            Measure::Lapse => f.write_str("rules lapsed"),
        }
    }
}

/// An order has been carried out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Receipt {
    /// False if all was as ordered already.
    pub changed: bool,
    /// After a drain, the applications that have lost an instance.
    pub applications: Vec<String>,
}

/// Why an operator's order was not carried out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum OrderError {
    #[error("only an operator may do this; use a certificate with that role")]
    NotOperator,
    #[error("{service} has no provider at {address}")]
    NoProvider { service: String, address: String },
    #[error("{0}")]
    Invalid(String),
    #[error("the rule {node} cannot be changed: {reason}")]
    Rule { node: String, reason: String },
    #[error("a rule that Rollcall did not write still disables this provider")]
    StillDisabled,
    #[error("the registry refused the change: {0}")]
    Refused(NodeError),
    #[error("the registry did not answer, or has no quorum; a change may or may not have been made")]
    Unavailable,
}
