//! The Rollcall server. [`Server`] runs one member; `docs/architecture.md` explains the layers.
//!
//! Imports point one way: `cli`, `server`, `ports`, `backup`, `monitor`, `registry`, `service`, `consensus`, `storage`,
//! `state`.

mod backup;
pub mod cli;
mod consensus;
pub mod embedded;
mod host;
mod migration;
mod monitor;
#[cfg(test)]
#[path = "../sdk/src/mutation.rs"]
mod mutation;
mod ports;
mod registry;
pub mod security;
mod seldom;
mod server;
mod service;
pub mod settings;
mod state;
pub mod storage;
mod text;

pub use server::{Server, ServerError};

/// The layers below the ports, for `tests/simulation`. They may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::consensus::{Consensus, ConsensusError, Identity, MemberId, Network, Replica, Setup, Stream};
    pub use crate::registry::{FeedStream, Registry};
    pub use crate::server::limits;
    pub use crate::service::{Application, Member, Numbering, Observer, Output, Profile, Request, SharedCore};
    pub use crate::state::{Caller, Change, ChangeKind, Command, Release, State};
}

/// Compiles the examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/sdk.md")]
#[doc = include_str!("../docs/testing.md")]
#[doc = include_str!("../docs/grpc.md")]
#[doc = include_str!("../docs/recipes.md")]
struct Manual;
