//! ACLs as zkCli writes them.

use std::str::FromStr;

use rollcall_sdk::{Acl, Permissions};

const LETTERS: [(char, Permissions); 5] = [
    ('c', Permissions::CREATE),
    ('d', Permissions::DELETE),
    ('r', Permissions::READ),
    ('w', Permissions::WRITE),
    ('a', Permissions::ADMIN),
];

/// `SCHEME:ID:PERMISSIONS,...`
#[derive(Clone)]
pub struct AclList(pub Vec<Acl>);

impl FromStr for AclList {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (mut entries, mut start) = (Vec::new(), 0);
        // A certificate's subject has commas of its own, so one separates only after permissions.
        for end in text.match_indices(',').map(|(comma, _)| comma).chain([text.len()]) {
            if let Some(entry) = entry(text[start..end].trim()) {
                entries.push(entry);
                start = end + 1;
            }
        }
        let is_whole = start > text.len();
        is_whole.then_some(AclList(entries)).ok_or(
            "write SCHEME:ID:PERMISSIONS with letters from cdrwa, such as world:anyone:r; quote data that has spaces",
        )
    }
}

fn entry(text: &str) -> Option<Acl> {
    let (scheme, rest) = text.split_once(':')?;
    let (id, letters) = rest.rsplit_once(':')?;
    let add = |all, letter| Some(all | LETTERS.iter().find(|(known, _)| *known == letter)?.1);
    let is_one_entry = scheme == "x509" || !id.contains(',');
    Some(Acl::new(letters.chars().try_fold(Permissions(0), add)?, scheme, id)).filter(|_| is_one_entry)
}

pub fn letters(permissions: Permissions) -> String {
    LETTERS.iter().filter(|(_, permission)| permissions.intersects(*permission)).map(|(letter, _)| letter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_may_hold_colons_and_commas() {
        let list: AclList = "x509:CN=a,O=b:rw,auth::cdrwa, ip:::1:".parse().unwrap();
        let expected = [
            Acl::new(Permissions::READ | Permissions::WRITE, "x509", "CN=a,O=b"),
            Acl::creator(Permissions::ALL),
            Acl::new(Permissions(0), "ip", "::1"),
        ];
        assert_eq!(list.0, expected);
        for wrong in ["", "world", "world:anyone", "world:anyone:x", "world:anyone:r,", "digest:a:b:x,auth::r"] {
            assert!(wrong.parse::<AclList>().is_err(), "{wrong}");
        }
    }
}
