//! Counts the calls that a client makes and serves, and reports them to its member.

mod ledger;
mod meter;
mod reporter;
mod shards;

pub(crate) use ledger::{Ledger, MethodId};
pub use meter::Meter;
pub(crate) use reporter::Reporter;
