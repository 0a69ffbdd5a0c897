//! Who gets in on the ZooKeeper port.

use std::net::IpAddr;

use ipnet::IpNet;
use rollcall_sdk::wire::MAX_CREDENTIAL_BYTES;

use super::codes::Code;
use crate::state::{Identity, MAX_IDENTITIES};

pub struct Policy {
    /// Whether the server has certificates.
    pub secured: bool,
    pub digest_users: Vec<String>,
    pub super_digest: Option<String>,
    pub anonymous_networks: Vec<IpNet>,
}

impl Policy {
    fn lets_in_anonymously(&self, address: IpAddr) -> bool {
        let is_open = !self.secured && self.digest_users.is_empty() && self.anonymous_networks.is_empty();
        is_open || self.anonymous_networks.iter().any(|network| network.contains(&address))
    }
}

/// What one connection has proved. A client sends its password only after the handshake, so it may have a session
/// before it is admitted; until then it can do nothing else with it.
pub struct Standing {
    pub address: IpAddr,
    pub identities: Vec<Identity>,
    pub admitted: bool,
    /// How many of the identities the session has been given.
    granted: usize,
}

impl Standing {
    pub fn new(policy: &Policy, address: IpAddr, certified: Vec<Identity>) -> Self {
        let address = address.to_canonical();
        Standing {
            address,
            admitted: !certified.is_empty() || policy.lets_in_anonymously(address),
            granted: certified.len(),
            identities: certified,
        }
    }

    /// Takes an auth request, and returns the identities to add to the session. An unknown user is not refused yet:
    /// a client with several identities sends them in any order when it reconnects.
    pub fn authenticate(&mut self, policy: &Policy, scheme: &str, credentials: &str) -> Result<Vec<Identity>, Code> {
        match scheme {
            "digest" if credentials.len() <= MAX_CREDENTIAL_BYTES => {}
            // These only ask for what the connection has already.
            "ip" => return Ok(Vec::new()),
            "x509" if self.identities.iter().any(|identity| matches!(identity, Identity::X509(_))) => {
                return Ok(Vec::new());
            }
            _ => return Err(Code::AuthFailed),
        }
        let digest = Identity::digest(credentials);
        let is = |id: &String| matches!(&digest, Identity::Digest(own) if own == id);
        let is_super = policy.super_digest.iter().any(is);
        self.admitted |= is_super || policy.digest_users.iter().any(is);
        for identity in std::iter::once(digest).chain(is_super.then_some(Identity::Operator)) {
            if !self.identities.contains(&identity) {
                self.identities.push(identity);
            }
        }
        if self.identities.len() > MAX_IDENTITIES {
            return Err(Code::AuthFailed);
        }
        let granted = if self.admitted { self.identities.len() } else { self.granted };
        Ok(self.identities[std::mem::replace(&mut self.granted, granted)..granted].to_vec())
    }

    /// What a connection that has not got in is told when it asks for anything.
    pub fn refusal(&self) -> Code {
        if self.identities.is_empty() { Code::SessionClosedRequireAuth } else { Code::AuthFailed }
    }

    /// The answer to whoAmI.
    pub fn users(&self) -> Vec<(&'static str, String)> {
        let named = self.identities.iter().map(|identity| match identity {
            Identity::Digest(id) => ("digest", id.split(':').next().unwrap_or_default().into()),
            Identity::X509(subject) => ("x509", subject.clone()),
            Identity::Operator => ("super", String::new()),
            Identity::Named(name) => ("name", name.clone()),
        });
        std::iter::once(("ip", self.address.to_string())).chain(named).collect()
    }
}
