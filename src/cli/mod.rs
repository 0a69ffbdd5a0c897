//! The commands of the `rollcall` program.

pub mod cert;
