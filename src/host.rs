//! The names and addresses by which others reach a member.

use std::net::{IpAddr, Ipv6Addr};

use rustls::pki_types::DnsName;

/// The one spelling of a host that can be dialled and named in a certificate: a lower-case name, or an IP address
/// without brackets. `None` for anything else, such as a host with a port, or `0.0.0.0`.
pub(crate) fn canonical(host: &str) -> Option<String> {
    let address = match host.strip_prefix('[') {
        Some(rest) => Some(rest.strip_suffix(']')?.parse::<Ipv6Addr>().ok()?.into()),
        None => host.parse::<IpAddr>().ok(),
    };
    match address {
        Some(address) => (!address.is_unspecified()).then(|| address.to_string()),
        None => DnsName::try_from(host).is_ok().then(|| host.trim_end_matches('.').to_ascii_lowercase()),
    }
}

/// `host:port`, for a host without brackets.
pub(crate) fn with_port(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_host_agree() {
        for (host, expected) in [("Node-1.Acme.", "node-1.acme"), ("[FD00:0::7]", "fd00::7"), ("10.0.0.7", "10.0.0.7")]
        {
            assert_eq!(canonical(host).as_deref(), Some(expected));
        }
    }

    #[test]
    fn what_cannot_be_dialled_is_no_host() {
        for host in ["", "a:7182", "[::1]:7182", "a b", "a,b", "a/b", "a..b", "[a]", "10.0.0.256", "0.0.0.0", "::", "é"]
        {
            assert_eq!(canonical(host), None, "{host}");
        }
    }
}
