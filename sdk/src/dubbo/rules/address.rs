//! Addresses as rules spell them.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use ahash::HashSet;
use ipnet::IpNet;

use crate::dubbo::ServiceUrl;
use crate::dubbo::syntax::{ipv6, unbracketed};

pub(super) const ANY_HOST: &str = "0.0.0.0";

/// One spelling for each host: IPv6 is shortened and has no brackets.
pub(super) fn canonical_host(host: &str) -> String {
    let host = unbracketed(host);
    ipv6(host).map_or_else(|| host.to_owned(), |ip| format!("{ip}{}", zone(host)))
}

/// The `%zone` that ends an IPv6 host, or nothing.
pub(super) fn zone(host: &str) -> &str {
    host.find('%').map_or("", |start| &host[start..])
}

/// One spelling for each `host:port`, that of [`ServiceUrl::address`]. Anything else is taken for a host.
pub(super) fn canonical(address: &str) -> String {
    match split(address) {
        (host, Some("*") | None) => canonical_host(host),
        (host, Some(port)) if host.contains(':') => format!("[{}]:{port}", canonical_host(host)),
        _ => address.to_owned(),
    }
}

/// Java joins an IPv6 host and its port without brackets, so a last group that can be a port is one.
pub(super) fn split(address: &str) -> (&str, Option<&str>) {
    match address.rsplit_once(':') {
        Some((host, port))
            if (port == "*" || port.parse::<u16>().is_ok())
                && (!host.contains(':') || host.ends_with(']') || ipv6(host).is_some()) =>
        {
            (host, Some(port))
        }
        _ => (address, None),
    }
}

/// The canonical spellings by which a list can name one provider.
pub(super) fn names_of(provider: &ServiceUrl) -> [String; 3] {
    let on_its_port = format!("{ANY_HOST}:{}", provider.port().unwrap_or(0));
    [canonical(&provider.address()), canonical_host(provider.host()), on_its_port]
}

/// The addresses of a tag. Only patterns are tried one by one.
#[derive(Debug, Default)]
pub(super) struct AddressSet {
    exact: HashSet<String>,
    patterns: Vec<IpPattern>,
}

impl AddressSet {
    pub fn new<'a>(addresses: impl IntoIterator<Item = &'a String>) -> Self {
        let mut set = Self::default();
        for address in addresses {
            match IpPattern::parse(address.trim()) {
                Some(pattern) => set.patterns.push(pattern),
                None => drop(set.exact.insert(canonical(address.trim()))),
            }
        }
        set
    }

    pub fn contains(&self, provider: &ServiceUrl) -> bool {
        names_of(provider).iter().any(|name| self.exact.contains(name))
            || self.patterns.iter().any(|pattern| pattern.matches(provider.host(), provider.port()))
    }
}

/// `*`, `10.0.0.0/24`, or an address whose parts may be `*` or `1-9`, with an optional port.
#[derive(Debug)]
pub(super) enum IpPattern {
    Any,
    Network(IpNet),
    Parts(Vec<RangeInclusive<u16>>, Option<u16>),
}

impl IpPattern {
    pub fn parse(text: &str) -> Option<Self> {
        if matches!(text, "*" | "*.*.*.*") {
            return Some(Self::Any);
        }
        if !text.contains(['*', '-']) {
            return text.parse().ok().map(Self::Network);
        }
        let (host, port) = split(text);
        let (separator, radix, count) = if host.contains(':') { (':', 16, 8) } else { ('.', 10, 4) };
        let range = |part: &str| {
            let (low, high) = part.split_once('-').unwrap_or((part, part));
            let number = |digits| u16::from_str_radix(digits, radix).ok();
            if part == "*" { Some(0..=u16::MAX) } else { Some(number(low)?..=number(high)?) }
        };
        let parts: Vec<_> = unbracketed(host).split(separator).map(range).collect::<Option<_>>()?;
        (parts.len() == count).then(|| Self::Parts(parts, port.and_then(|port| port.parse().ok())))
    }

    pub fn matches(&self, host: &str, port: Option<u16>) -> bool {
        match (self, host.parse::<IpAddr>()) {
            (Self::Any, _) => true,
            (_, Err(_)) => false,
            (Self::Network(network), Ok(ip)) => network.contains(&ip),
            (Self::Parts(ranges, wanted), Ok(ip)) => {
                let parts = match ip {
                    IpAddr::V4(ip) => ip.octets().map(u16::from).to_vec(),
                    IpAddr::V6(ip) => ip.segments().to_vec(),
                };
                (wanted.is_none() || *wanted == port)
                    && parts.len() == ranges.len()
                    && ranges.iter().zip(&parts).all(|(range, part)| range.contains(part))
            }
        }
    }
}
