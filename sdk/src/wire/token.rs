//! Tokens for the monitor of a secured server. A server only ever stores their hashes.

use serde::{Deserialize, Serialize};

/// What a token's holder may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TokenRole {
    /// Read all that the ACLs show to anyone.
    Viewer,
    /// Read everything, and disable, weigh and drain.
    Operator,
}

/// A token as a server knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    /// Who has it, as the history will say.
    pub name: String,
    /// What it allows.
    pub role: TokenRole,
}

/// The SHA-256 of a token. Tokens are random, so it needs no salt, and comparing it can leak nothing of use.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TokenHash([u8; 32]);

impl TokenHash {
    pub fn of(secret: &str) -> Self {
        let mut hash = [0; 32];
        hash.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, secret.as_bytes()).as_ref());
        TokenHash(hash)
    }
}

impl std::fmt::Debug for TokenHash {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("TokenHash(..)")
    }
}

impl std::fmt::Display for TokenRole {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == TokenRole::Viewer { "viewer" } else { "operator" })
    }
}
