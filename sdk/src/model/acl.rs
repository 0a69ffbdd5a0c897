use std::ops::BitOr;

use serde::{Deserialize, Serialize};

/// A set of permissions, with ZooKeeper's bits. Combine them with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Permissions(pub i32);

impl Permissions {
    /// Read a node's data and list its children.
    pub const READ: Self = Self(1);
    /// Set a node's data.
    pub const WRITE: Self = Self(2);
    /// Create children.
    pub const CREATE: Self = Self(4);
    /// Delete children.
    pub const DELETE: Self = Self(8);
    /// Set a node's ACL.
    pub const ADMIN: Self = Self(16);
    /// All five.
    pub const ALL: Self = Self(31);

    /// Whether the two sets share a permission.
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Permissions {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// One entry of a node's access list. Nodes inherit nothing from their parents.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Acl {
    /// What the entry allows.
    pub permissions: Permissions,
    /// `world`, `auth`, `digest`, `ip` or `x509`.
    pub scheme: String,
    /// Whom it allows, in the scheme's terms.
    pub id: String,
}

impl Acl {
    /// An entry in any scheme, such as `Acl::new(Permissions::READ, "ip", "192.0.2.0/24")`.
    pub fn new(permissions: Permissions, scheme: impl Into<String>, id: impl Into<String>) -> Self {
        Acl { permissions, scheme: scheme.into(), id: id.into() }
    }

    /// Allows everybody.
    pub fn anyone(permissions: Permissions) -> Self {
        Acl::new(permissions, "world", "anyone")
    }

    /// Whether it allows everybody everything.
    pub fn is_open(&self) -> bool {
        self.permissions == Permissions::ALL && self.scheme == "world" && self.id == "anyone"
    }

    /// Allows the digest and certificate identities of the client that sets the entry.
    pub fn creator(permissions: Permissions) -> Self {
        Acl::new(permissions, "auth", "")
    }
}
