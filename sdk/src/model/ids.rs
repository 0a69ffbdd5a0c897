use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:#x}", self.0)
            }
        }
    };
}

identifier! {
    /// A transaction's place in the order of all transactions. Zxids rise, with gaps.
    Zxid
}

identifier! {
    /// Names a session: the zxid that opened it, so it is never used again.
    SessionId
}

identifier! {
    /// Names a cluster. A cluster that is wiped and founded again gets a new id.
    ClusterId
}

/// The secret that lets a client resume its session.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Password(pub [u8; 16]);

impl Password {
    /// Compares in constant time.
    pub fn matches(&self, other: &Password) -> bool {
        u128::from_ne_bytes(self.0) == u128::from_ne_bytes(other.0)
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(..)")
    }
}
