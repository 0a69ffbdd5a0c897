//! Finds the parts of `scheme://[user[:password]@]host[:port][/path][?k=v&k=v]`, and joins parameters again.
//!
//! Nothing here fails: what is acceptable depends on whether the text was stored or typed.

use std::cmp::Ordering;
use std::net::Ipv6Addr;
use std::ops::Range;
use std::sync::LazyLock;

pub(super) const PARAM_SEPARATORS: [char; 2] = ['&', ';'];

static HASHER: LazyLock<ahash::RandomState> = LazyLock::new(ahash::RandomState::new);

/// Narrow, since a consumer keeps a few dozen for each provider.
type Span = Range<u32>;

/// A decoded URL and where its parts are. An absent part is empty.
pub(super) struct Syntax {
    pub text: String,
    /// Of the text, and only good in this process. A table of URLs then need not read them to grow or to search.
    pub hash: u64,
    /// The start of the text, which nearly always holds the address. Sorting then need not read the text either.
    pub lead: [u64; 4],
    protocol: Span,
    credentials: Span,
    host: Span,
    port: Option<Span>,
    path: Span,
    head_end: usize,
    /// In Dubbo's order, each key once.
    params: Box<[(Span, Span)]>,
    /// The [`key_bit`] of each key. Most keys that are asked for are absent, and this rules out nearly all of those.
    key_bits: u128,
}

impl Syntax {
    pub fn new(text: String) -> Self {
        let (head, query) = split_or_end(&text, b'?');
        let (protocol, rest) = head.split_once("://").unwrap_or(head.split_at(0));
        let (authority, path) = split_or_end(rest, b'/');
        let (credentials, address) = authority.rsplit_once('@').unwrap_or(authority.split_at(0));
        let ((host, port), params) = (split_address(address), find_params(&text, query));
        Self {
            protocol: span(&text, protocol),
            credentials: span(&text, credentials),
            host: span(&text, host),
            port: port.map(|port| span(&text, port)),
            path: span(&text, path.trim_start_matches('/')),
            head_end: head.len(),
            key_bits: params.iter().fold(0, |bits, (key, _)| bits | key_bit(key.len(), at(&text, key))),
            params,
            hash: HASHER.hash_one(&text),
            lead: lead_of(&text),
            text,
        }
    }

    /// Writes `params` after `head` as Dubbo does. Of two with one key, the later wins.
    pub fn join<'a>(head: &str, params: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut params: Vec<_> = params.collect();
        sort_keeping_last(&mut params, |&(key, _)| key);
        let mut text = head.to_owned();
        for (index, (key, value)) in params.into_iter().enumerate() {
            text.extend([if index == 0 { "?" } else { "&" }, key, "=", value.trim()]);
        }
        Self::new(text)
    }

    pub fn protocol(&self) -> &str {
        self.at(&self.protocol)
    }

    pub fn credentials(&self) -> &str {
        self.at(&self.credentials)
    }

    /// The host as written, with its brackets if it has any.
    pub fn host(&self) -> &str {
        self.at(&self.host)
    }

    pub fn port(&self) -> Option<&str> {
        self.port.as_ref().map(|port| self.at(port))
    }

    pub fn path(&self) -> &str {
        self.at(&self.path)
    }

    /// All that precedes the parameters.
    pub fn head(&self) -> &str {
        &self.text[..self.head_end]
    }

    pub fn params(&self) -> impl Iterator<Item = (&str, &str)> {
        self.params.iter().map(|(key, value)| (self.at(key), self.at(value)))
    }

    /// The value whose key is `prefix` followed by `key`.
    pub fn param(&self, prefix: &str, key: &str) -> Option<&str> {
        let length = prefix.len() + key.len();
        if self.key_bits & key_bit(length, if key.is_empty() { prefix } else { key }) == 0 {
            return None;
        }
        let mut candidates = self.params.iter().filter(|(name, _)| name.len() == length);
        // Keys are too short to be worth a call of the system's comparison.
        let is_meant = |name: &str| name.bytes().eq(prefix.bytes().chain(key.bytes()));
        candidates.find(|(name, _)| is_meant(self.at(name))).map(|(_, value)| self.at(value))
    }

    pub fn with_host(&self, host: &str) -> Self {
        Self::new([self.at(&(0..self.host.start)), host, self.at(&(self.host.end..self.text.len() as u32))].concat())
    }

    /// The head as Dubbo writes it, with no separator before an absent part.
    pub fn write_head(&self, credentials: &str, port: Option<u16>) -> String {
        let at = if credentials.is_empty() { "" } else { "@" };
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        let slash = if self.path.is_empty() { "" } else { "/" };
        [self.protocol(), "://", credentials, at, self.host(), &port, slash, self.path()].concat()
    }

    fn at(&self, span: &Span) -> &str {
        at(&self.text, span)
    }
}

fn at<'a>(text: &'a str, span: &Span) -> &'a str {
    text.get(span.start as usize..span.end as usize).unwrap_or_default()
}

/// Leads compare as their texts do, unless they are equal.
fn lead_of(text: &str) -> [u64; 4] {
    let mut words = [[0; 8]; 4];
    let bytes = words.as_flattened_mut();
    let length = text.len().min(bytes.len());
    bytes[..length].copy_from_slice(&text.as_bytes()[..length]);
    words.map(u64::from_be_bytes)
}

/// From a key's length and its last byte.
fn key_bit(length: usize, ending: &str) -> u128 {
    1 << ((length * 27 + usize::from(ending.bytes().last().unwrap_or(0))) % 128)
}

pub(super) fn unbracketed(host: &str) -> &str {
    host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host)
}

/// The address in an unbracketed IPv6 host, which may end in a `%zone`.
pub(super) fn ipv6(host: &str) -> Option<Ipv6Addr> {
    split_or_end(host, b'%').0.parse().ok()
}

/// The port follows the last colon, unless that colon can only belong to an IPv6 address.
fn split_address(address: &str) -> (&str, Option<&str>) {
    let Some((host, port)) = address.rsplit_once(':') else { return (address, None) };
    let all_host = host.contains(':')
        && (port.contains(['%', ']'])
            || ipv6(address).is_some() && (ipv6(host).is_none() || port.contains(char::is_alphabetic)));
    if all_host { (address, None) } else { (host, Some(port)) }
}

fn find_params(text: &str, query: &str) -> Box<[(Span, Span)]> {
    let [one, other] = PARAM_SEPARATORS.map(|separator| separator as u8);
    let ends = memchr::memchr2_iter(one, other, query.as_bytes()).chain([query.len()]);
    let (mut params, mut start) = (Vec::with_capacity(memchr::memchr_iter(b'=', query.as_bytes()).count()), 0);
    let pairs = ends.map(|end| split_or_end(&query[std::mem::replace(&mut start, end + 1)..end], b'='));
    params.extend(pairs.filter(|(key, _)| !key.is_empty()).map(|(key, value)| (span(text, key), span(text, value))));
    sort_keeping_last(&mut params, |(key, _)| at(text, key));
    params.into()
}

fn sort_keeping_last<'a, T>(params: &mut Vec<T>, key: impl Fn(&T) -> &'a str) {
    // Java orders strings by UTF-16 code unit, which differs from Rust's order above U+FFFF.
    let order = |a: &T, b: &T| key(a).encode_utf16().cmp(key(b).encode_utf16());
    if !params.is_sorted_by(|a, b| order(a, b) == Ordering::Less) {
        params.reverse();
        params.sort_by(order);
        params.dedup_by_key(|param| key(param));
    }
}

/// Like `split_once`, but a missing second half is the empty end of `text`, which still has a position.
fn split_or_end(text: &str, separator: u8) -> (&str, &str) {
    text.bytes()
        .position(|byte| byte == separator)
        .map_or(text.split_at(text.len()), |at| (&text[..at], &text[at + 1..]))
}

/// Where `part`, a slice of `text`, lies in it.
fn span(text: &str, part: &str) -> Span {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start as u32..(start + part.len()) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_split_into_host_and_port() {
        for (address, host, port) in [
            ("stock", "stock", None),
            ("10.0.0.7:20880", "10.0.0.7", Some("20880")),
            ("[fd00::7]:20880", "[fd00::7]", Some("20880")),
            ("fd00::7:20880", "fd00::7", Some("20880")),
            ("fd00::7:80", "fd00::7", Some("80")),
            ("fe80::1%eth0:80", "fe80::1%eth0", Some("80")),
            ("[fe80::1%2]:80", "[fe80::1%2]", Some("80")),
            ("fe80::1%eth0", "fe80::1%eth0", None),
            ("[fd00::7]", "[fd00::7]", None),
            ("fd00::7", "fd00::7", None),
            ("fd00::7:ab", "fd00::7:ab", None),
            ("fd00:0:0:0:0:0:0:7", "fd00:0:0:0:0:0:0:7", None),
            ("::", "::", None),
        ] {
            assert_eq!(split_address(address), (host, port));
        }
    }

    #[test]
    fn credentials_end_at_the_last_at_sign_before_the_path() {
        let url = Syntax::new("tri://ops:p@w@host:1/a@b/c?k=x://y?z".into());
        assert_eq!((url.protocol(), url.credentials(), url.host(), url.path()), ("tri", "ops:p@w", "host", "a@b/c"));
        assert_eq!(url.params().collect::<Vec<_>>(), [("k", "x://y?z")]);
    }

    #[test]
    fn parameters_are_in_java_order_and_the_last_of_a_key_wins() {
        let url = Syntax::new("a://h/s?\u{ff5e}=1;😀=2&b=old&&=dropped&flag&b=x=y".into());
        assert_eq!(url.params().collect::<Vec<_>>(), [("b", "x=y"), ("flag", ""), ("😀", "2"), ("\u{ff5e}", "1")]);
    }
}
