//! The Rollcall SDK.

pub mod dubbo;
