//! The exit codes that all commands share.

/// A mistake in the arguments, variables or settings file, which no retry can cure.
pub const USAGE: u8 = 2;
/// No server could be used.
pub const UNREACHABLE: u8 = 8;
