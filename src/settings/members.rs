//! The list of a cluster's members.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU16;
use std::str::FromStr;

use crate::host;

/// Each member's id and its `HOST:PORT` for other members, written `1=HOST:7182,2=...`. Names are not resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberList(pub BTreeMap<u64, String>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MemberListError {
    #[error("the list is empty; write it as 1=HOST:7182,2=HOST:7182,3=HOST:7182")]
    Empty,
    #[error("{0:?} does not start with a member's number; write it as 1=HOST:7182")]
    BadId(String),
    #[error("member {0} needs a port from 1 to 65535, as in {0}=HOST:7182")]
    BadPort(u64),
    #[error("member {0} needs a name or an IP address that the others can reach, with IPv6 in brackets")]
    BadHost(u64),
    #[error("member {0} is listed twice")]
    DuplicateId(u64),
    #[error("members {0} and {1} have the same address")]
    DuplicateAddress(u64, u64),
}

impl FromStr for MemberList {
    type Err = MemberListError;

    fn from_str(text: &str) -> Result<Self, MemberListError> {
        let mut members = BTreeMap::new();
        let mut ids_by_endpoint = BTreeMap::new();
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let member = item.split_once('=').and_then(|(id, address)| Some((id.trim().parse().ok()?, address.trim())));
            let (id, address) = member.ok_or_else(|| MemberListError::BadId(item.into()))?;
            match members.insert(id, address.to_owned()) {
                // A template may put each member's own entry after a list that has some of them.
                Some(earlier) if earlier == address => continue,
                Some(_) => return Err(MemberListError::DuplicateId(id)),
                None => {}
            }
            if let Some(other) = ids_by_endpoint.insert(endpoint(id, address)?, id) {
                return Err(MemberListError::DuplicateAddress(other, id));
            }
        }
        if members.is_empty() { Err(MemberListError::Empty) } else { Ok(Self(members)) }
    }
}

/// One member's address, as the list would take it.
pub(crate) fn member_address(text: &str) -> Result<String, &'static str> {
    let expected = "expected a name or an IP address that members can reach, and a port, such as HOST:7182";
    endpoint(0, text.trim()).map(|_| text.trim().into()).map_err(|_| expected)
}

/// The host and port in a form that is equal for two spellings of one address.
fn endpoint(id: u64, address: &str) -> Result<(String, NonZeroU16), MemberListError> {
    let parts = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = parts.ok_or(MemberListError::BadPort(id))?;
    let is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
    let host = host::canonical(host).filter(|_| !is_bare_ipv6).ok_or(MemberListError::BadHost(id))?;
    Ok((host, port))
}

impl fmt::Display for MemberList {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items: Vec<_> = self.0.iter().map(|(id, address)| format!("{id}={address}")).collect();
        formatter.write_str(&items.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_and_spaces_do_not_matter() {
        let list: MemberList = "3=[fd00::7]:7182, 1 = node-1:7182,2=node-1:7183,1=node-1:7182,".parse().unwrap();
        assert_eq!(list.to_string(), "1=node-1:7182,2=node-1:7183,3=[fd00::7]:7182");
    }

    #[test]
    fn each_mistake_has_its_own_error() {
        for (text, error) in [
            (" ,", MemberListError::Empty),
            ("a:1", MemberListError::BadId("a:1".into())),
            ("one=a:1", MemberListError::BadId("one=a:1".into())),
            ("1=a", MemberListError::BadPort(1)),
            ("1=a:0", MemberListError::BadPort(1)),
            ("1=[::1]", MemberListError::BadPort(1)),
            ("1=:1", MemberListError::BadHost(1)),
            ("1=0.0.0.0:1", MemberListError::BadHost(1)),
            ("1=fd00::7:1", MemberListError::BadHost(1)),
            ("1=a:1,1=b:1", MemberListError::DuplicateId(1)),
            ("1=a:1,2=A:01", MemberListError::DuplicateAddress(1, 2)),
        ] {
            assert_eq!(text.parse::<MemberList>(), Err(error), "{text}");
        }
    }
}
