//! Reads a few parts of a node's name without decoding it, for code that looks at every registration.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::ServiceUrl;

const SCHEME_END: &str = "%3A%2F%2F";
const BRIEF_KEYS: [&str; 3] = ["application%3D", "group%3D", "version%3D"];

static KEY_FINDERS: LazyLock<[Finder; 3]> = LazyLock::new(|| BRIEF_KEYS.map(Finder::new));

/// The `application` parameter of an encoded URL, still encoded.
pub fn application(name: &str) -> Option<&str> {
    param(name, &KEY_FINDERS[0])?.strip_prefix(BRIEF_KEYS[0])
}

/// The [address](ServiceUrl::address) of an encoded URL.
pub fn address(name: &str) -> Option<String> {
    Some(ServiceUrl::from_node_name(&head(name)?.concat()).ok()?.address())
}

/// Appends the encoded URL with only its scheme, address, application, group and version, and so with no secret.
/// It appends nothing for a name that is no URL.
pub fn abridge(name: &str, abridged: &mut String) {
    let Some(head) = head(name) else { return };
    abridged.extend(head);
    for (index, pair) in KEY_FINDERS.iter().filter_map(|key| param(name, key)).enumerate() {
        abridged.extend([if index == 0 { "%3F" } else { "%26" }, pair]);
    }
}

/// The scheme with its separator, and the address.
fn head(name: &str) -> Option<[&str; 2]> {
    let scheme_end = escapes(name).find(|at| name[*at..].starts_with(SCHEME_END))? + SCHEME_END.len();
    let (scheme, rest) = name.split_at(scheme_end);
    let (mut start, mut end) = (0, rest.len());
    for at in escapes(rest) {
        match rest.get(at..at + 3) {
            Some("%40") => start = at + 3,
            Some("%2F" | "%2f" | "%3F" | "%3f") => {
                end = at;
                break;
            }
            _ => {}
        }
    }
    Some([scheme, &rest[start..end]])
}

fn escapes(text: &str) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(b'%', text.as_bytes())
}

/// The key and its value.
fn param<'a>(name: &'a str, key: &Finder) -> Option<&'a str> {
    let starts_a_pair = |at: &usize| {
        let before = &name[..*at];
        // A value may hold a `?` too.
        before.ends_with("%26")
            || before.ends_with("%3B")
            || (before.ends_with("%3F") && name.find("%3F") == Some(at - 3))
    };
    let pair = &name[key.find_iter(name.as_bytes()).find(starts_a_pair)?..];
    let end = escapes(pair).find(|at| matches!(pair.get(*at..at + 3), Some("%26" | "%3B")));
    Some(&pair[..end.unwrap_or(pair.len())])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dubbo::encoding::{decode, encode};

    #[test]
    fn an_abridged_name_keeps_no_secret() {
        for (url, expected) in [
            ("tri://a:p@w@h:1/s?application=x&dubbo.version=9&token=t&version=2", "tri://h:1?application=x&version=2"),
            ("tri://[::1]:1?group=é;token=t", "tri://[::1]:1?group=é"),
            ("tri://h:1?token=t?group=secret;version=2", "tri://h:1?version=2"),
            ("consumer://h", "consumer://h"),
            ("no url, password=1", ""),
        ] {
            let mut abridged = String::new();
            abridge(&encode(url), &mut abridged);
            assert_eq!(decode(&abridged).unwrap(), expected);
        }
    }

    #[test]
    fn addresses_are_spelt_as_a_whole_url_spells_them() {
        let name = encode("dubbo://fd00::7:20880/s?remote.application=no&application=stock");
        assert_eq!((address(&name).as_deref(), application(&name)), (Some("[fd00::7]:20880"), Some("stock")));
        assert_eq!((address("%é%3A"), application("é%")), (None, None));
    }
}
