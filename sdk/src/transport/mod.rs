//! Adapters for RPC libraries: [`discover()`] with the feature `tower`, and a gRPC `Channel` with the feature `tonic`.

#[cfg(feature = "tonic")]
mod channel;
#[cfg(feature = "tonic")]
mod connections;
mod discover;
#[cfg(feature = "tonic")]
mod outcome;

#[cfg(feature = "tonic")]
pub use channel::Channel;
pub use discover::discover;
