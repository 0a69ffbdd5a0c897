//! The flags with which a client on this machine reaches this server.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::extensions::GeneralName;

use super::banner::absolute;
use crate::Server;
use crate::cli::text::shell_word;
use crate::settings::Settings;

/// Words for a shell; none if the defaults will do.
pub fn client_flags(settings: &Settings, server: &Server) -> Vec<String> {
    let local = dialable(server.client_address());
    let certified = settings.tls_cert.as_deref().and_then(certified_hosts).unwrap_or_default();
    let address = match certified_name(&certified, local.ip(), settings.advertise.as_deref()) {
        Some(host) => crate::host::with_port(host, local.port()),
        None => local.to_string(),
    };

    let mut flags = Vec::new();
    if address != Settings::default().listen.to_string() || std::env::var_os("ROLLCALL_SERVERS").is_some() {
        flags.push(format!("--servers {}", shell_word(address)));
    }
    if settings.insecure && !rollcall_sdk::net::is_loopback(local) {
        flags.push("--insecure".into());
    }
    // The member's own certificate is the only one that is sure to be at hand.
    let files = [("--tls-ca", &settings.tls_ca), ("--tls-cert", &settings.tls_cert), ("--tls-key", &settings.tls_key)];
    flags.extend(
        files.iter().filter_map(|(flag, file)| Some(format!("{flag} {}", shell_word(absolute(file.as_ref()?))))),
    );
    flags
}

/// A server that listens everywhere is reached on loopback.
fn dialable(bound: SocketAddr) -> SocketAddr {
    match bound.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, bound.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, bound.port()).into(),
        _ => bound,
    }
}

/// The name to dial in place of `local`, if the certificate does not vouch for that address.
fn certified_name<'a>(certified: &'a [String], local: IpAddr, advertised: Option<&'a str>) -> Option<&'a str> {
    let mut hosts = certified.iter().map(String::as_str).filter(|host| !host.contains('*'));
    if certified.is_empty() || certified.contains(&local.to_string()) {
        return None;
    }
    hosts.clone().find(|host| *host == "localhost" && local.is_loopback()).or(advertised).or_else(|| hosts.next())
}

fn certified_hosts(file: &Path) -> Option<Vec<String>> {
    let der = CertificateDer::from_pem_file(file).ok()?;
    let (_, certificate) = x509_parser::parse_x509_certificate(&der).ok()?;
    let host = |name: &GeneralName<'_>| match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(&[a, b, c, d]) => Some(Ipv4Addr::new(a, b, c, d).to_string()),
        GeneralName::IPAddress(bytes) => Some(Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).to_string()),
        _ => None,
    };
    Some(certificate.subject_alternative_name().ok()??.value.general_names.iter().filter_map(host).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_listener_is_dialled_on_loopback() {
        for (bound, dialled) in [("0.0.0.0:1", "127.0.0.1:1"), ("[::]:1", "[::1]:1"), ("10.0.0.7:1", "10.0.0.7:1")] {
            assert_eq!(dialable(bound.parse().unwrap()).to_string(), dialled);
        }
    }

    #[test]
    fn the_name_to_dial_is_one_that_the_certificate_vouches_for() {
        for (certified, advertised, expected) in [
            (&[][..], Some("node-1"), None),
            (&["node-1", "127.0.0.1"], None, None),
            (&["node-1", "localhost"], Some("node-1"), Some("localhost")),
            (&["*.acme", "node-1"], None, Some("node-1")),
            (&["*.acme"], Some("one.acme"), Some("one.acme")),
        ] {
            let certified: Vec<_> = certified.iter().map(ToString::to_string).collect();
            assert_eq!(certified_name(&certified, Ipv4Addr::LOCALHOST.into(), advertised), expected);
        }
    }
}
