//! The Rollcall server.

pub mod cli;
mod host;
pub mod security;
pub mod settings;
pub mod storage;
