//! Disables, enables and weighs providers by editing their service's rules, so that Java consumers obey too.
//!
//! Each function takes the node's data, if it exists, and says what to do with the node. Other conditions, items
//! and fields keep their meaning, but comments and layout are lost. A rule that cannot be read is an error.
//!
//! ```
//! use rollcall_sdk::dubbo::rules::edit::{self, Edit, RuleKey};
//!
//! let key = RuleKey::of(&"tri://10.0.0.7:50051/com.acme.Stock?version=1.0.0".parse()?);
//! assert_eq!(key.condition_node(), "com.acme.Stock:1.0.0:.condition-router");
//!
//! let Edit::Write(text) = edit::disable(&key, None, "10.0.0.7:50051", false)? else { unreachable!() };
//! assert_eq!(edit::enable(&key, Some(text.as_bytes()), "10.0.0.7:50051")?, Edit::Delete);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod exclusions;
mod target;
mod weights;

use serde::Serialize;

pub use super::RuleKey;
use super::error::MAX_BYTES;
use super::{RuleError, yaml};
pub use exclusions::{disable, disabled, enable};
pub use weights::{unweigh, weigh, weights};

/// What to do with a rule's node. Write or delete it with a version check, because others edit it too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// It already says what was asked.
    Keep,
    /// Create it with this text, or replace its text.
    Write(String),
    /// Nothing is left in it. Java consumers would answer an empty rule by keeping the previous one.
    Delete,
}

fn write(document: &impl Serialize) -> Result<Edit, RuleError> {
    let text = yaml::write(document)?;
    if text.len() > MAX_BYTES { Err(RuleError::TooLarge) } else { Ok(Edit::Write(text)) }
}
