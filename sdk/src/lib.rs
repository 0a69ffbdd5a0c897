//! The Rollcall SDK.
