//! The Rollcall server.

pub mod storage;
