//! Who a client is, and what an ACL lets it do.

use std::net::IpAddr;
use std::sync::Arc;

use base64::Engine;
use rollcall_sdk::model::{Acl, NodeError, Permissions};
use serde::{Deserialize, Serialize};

use super::Actor;

/// Keeps a client that authenticates again and again from growing its session without limit.
pub const MAX_IDENTITIES: usize = 16;
/// Every operation scans an ACL, and `auth` multiplies one by the caller's identities.
const MAX_ACL_ENTRIES: usize = 128;
const MAX_ACL_BYTES: usize = 16 << 10;
/// Not `size_of`, which could differ between members, and decides what they refuse.
const ENTRY_OVERHEAD: usize = 56;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Identity {
    /// `user:` and the Base64 of the SHA-1 of `user:password`.
    Digest(String),
    /// A certificate's subject.
    X509(String),
    /// Bypasses every ACL.
    Operator,
    /// Only says who acts, for the history.
    Named(String),
}

impl Identity {
    /// From `user:password`. A wrong password is merely another identity.
    pub fn digest(credentials: &str) -> Identity {
        let user = credentials.split(':').next().unwrap_or_default();
        let hash = ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, credentials.as_bytes());
        Identity::Digest(format!("{user}:{}", base64::prelude::BASE64_STANDARD.encode(hash)))
    }

    /// The scheme and id by which an ACL names it.
    fn in_acl(&self) -> Option<(&'static str, &str)> {
        match self {
            Identity::Digest(id) => Some(("digest", id)),
            Identity::X509(subject) => Some(("x509", subject)),
            Identity::Operator | Identity::Named(_) => None,
        }
    }
}

/// The address and identities of one connection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    address: IpAddr,
    identities: Vec<Identity>,
    /// It has come to a server that tells clients from operators.
    is_secured: bool,
}

impl Caller {
    pub fn new(address: IpAddr, identities: impl IntoIterator<Item = Identity>) -> Self {
        let mut caller = Caller { address: address.to_canonical(), identities: Vec::new(), is_secured: false };
        identities.into_iter().for_each(|identity| caller.add(identity));
        caller
    }

    #[must_use]
    pub fn on_server(self, is_secured: bool) -> Self {
        Caller { is_secured, ..self }
    }

    pub(super) fn is_confined(&self) -> bool {
        self.is_secured && !self.is_operator()
    }

    /// The scheme and id of its certificate and each of its passwords, in that order.
    pub(super) fn proofs(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.identities.iter().filter_map(Identity::in_acl)
    }

    pub(super) fn add(&mut self, identity: Identity) {
        if self.identities.len() < MAX_IDENTITIES && !self.identities.contains(&identity) {
            self.identities.push(identity);
        }
    }

    pub fn address(&self) -> IpAddr {
        self.address
    }

    pub fn is_certified(&self) -> bool {
        self.identities.iter().any(|identity| matches!(identity, Identity::X509(_)))
    }

    pub fn is_operator(&self) -> bool {
        self.identities.contains(&Identity::Operator)
    }

    /// Its certificate's subject, its user or its token, without any secret.
    pub fn name(&self) -> Option<&str> {
        self.identities.iter().find_map(|identity| match identity {
            Identity::Digest(id) => id.split(':').next(),
            Identity::X509(name) | Identity::Named(name) => Some(name),
            Identity::Operator => None,
        })
    }

    /// As the history shows it.
    pub(super) fn actor(&self, with_name: bool) -> Actor {
        let name = self.name().filter(|_| with_name);
        Actor { address: Some(self.address).filter(|address| !address.is_unspecified()), name: name.map(Into::into) }
    }

    /// About how much of the log it takes.
    pub fn bytes(&self) -> usize {
        self.proofs().map(|(_, id)| id.len()).sum()
    }

    /// Whether the list grants any of the `wanted` permissions.
    pub fn may(&self, wanted: Permissions, acl: &AccessList) -> bool {
        let Some(entries) = &acl.0 else { return true };
        self.is_operator()
            || entries.iter().any(|entry| entry.permissions.intersects(wanted) && self.is_named_by(entry))
    }

    pub fn require(&self, wanted: Permissions, acl: &AccessList) -> Result<(), NodeError> {
        if self.may(wanted, acl) { Ok(()) } else { Err(NodeError::NoAuth) }
    }

    fn is_named_by(&self, entry: &Acl) -> bool {
        match entry.scheme.as_str() {
            "world" => true,
            "ip" => parse_network(&entry.id).is_some_and(|network| network.contains(&self.address)),
            scheme => self.identities.iter().any(|identity| identity.in_acl() == Some((scheme, &entry.id))),
        }
    }
}

/// An address with an optional `/bits`.
pub fn parse_network(id: &str) -> Option<ipnet::IpNet> {
    id.parse().ok().or_else(|| id.parse::<IpAddr>().ok().map(Into::into))
}

/// A node's ACL as it is stored. The default, which allows everybody everything, takes no memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccessList(Option<Arc<[Acl]>>);

impl AccessList {
    pub(super) fn read_only() -> Self {
        AccessList(Some([Acl::anyone(Permissions::READ)].into()))
    }

    /// Checks what a client asks for, drops exact repeats, and puts its identities in place of `auth`.
    pub(super) fn resolve(requested: &[Acl], caller: &Caller) -> Result<Self, NodeError> {
        let mut seen = ahash::AHashSet::new();
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for entry in requested.iter().filter(|entry| seen.insert(*entry)) {
            let before = entries.len();
            match (entry.scheme.as_str(), entry.id.as_str()) {
                ("auth", _) => {
                    entries.extend(caller.proofs().map(|(scheme, id)| Acl::new(entry.permissions, scheme, id)));
                }
                (scheme, id) => entries.extend(is_well_formed(scheme, id).then(|| entry.clone())),
            }
            bytes += entries[before..].iter().map(|entry| entry.id.len()).sum::<usize>();
            if entries.len() == before || entries.len() > MAX_ACL_ENTRIES || bytes > MAX_ACL_BYTES {
                return Err(NodeError::InvalidAcl);
            }
        }
        match entries.as_slice() {
            [] => Err(NodeError::InvalidAcl),
            [only] if only.is_open() => Ok(AccessList(None)),
            _ => Ok(AccessList(Some(entries.into()))),
        }
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        self.0.iter().flat_map(|entries| entries.iter()).map(|entry| ENTRY_OVERHEAD + entry.id.len()).sum()
    }

    /// Shares the other list's memory if they are equal, as a node's and its parent's usually are.
    pub(super) fn share_with(&mut self, other: &AccessList) {
        if self == other {
            self.clone_from(other);
        }
    }

    /// As a create asks for the same.
    pub fn to_request(&self) -> Option<Vec<Acl>> {
        self.0.as_deref().map(<[Acl]>::to_vec)
    }

    /// The entries as `caller` may see them: password hashes are only for those who administer the node.
    pub fn shown_to(&self, caller: &Caller) -> Vec<Acl> {
        let Some(entries) = &self.0 else { return vec![Acl::anyone(Permissions::ALL)] };
        let mut shown = entries.to_vec();
        if !caller.may(Permissions::ADMIN, self) {
            for entry in shown.iter_mut().filter(|entry| entry.scheme == "digest") {
                entry.id = format!("{}:x", entry.id.split(':').next().unwrap_or_default());
            }
        }
        shown
    }
}

fn is_well_formed(scheme: &str, id: &str) -> bool {
    match scheme {
        "world" => id == "anyone",
        "digest" => id.trim_end_matches(':').split(':').count() == 2,
        "ip" => parse_network(id).is_some(),
        "x509" => id.contains('='),
        _ => false,
    }
}
