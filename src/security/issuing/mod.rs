//! What goes into the certificates that Rollcall makes.

use std::collections::BTreeSet;
use std::path::Path;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use time::{Duration, OffsetDateTime};

use super::authority::Authority;
use super::{CertificateError, Issued, Role};
use crate::host;

const AUTHORITY_LIFETIME: Duration = Duration::days(3650);
/// The longest that Apple's systems accept in a server's certificate.
const HOLDER_LIFETIME: Duration = Duration::days(825);
/// Lets a machine whose clock is behind accept a new certificate.
const BACKDATING: Duration = Duration::hours(1);
const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// Makes a certificate authority as `ca.pem` and `ca.key` in `dir`, which is created if need be.
pub fn create_authority(dir: &Path) -> Result<Issued, CertificateError> {
    // With a name of its own, another cluster's certificate fails as "unknown issuer" and not as "bad signature".
    let name = format!("Rollcall CA {:08x}", rand::random::<u32>());
    let mut params = new_params(Vec::new(), AUTHORITY_LIFETIME)?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    Issued::authority(dir).write(&params.self_signed(&key)?, &key)
}

/// Makes `NAME.pem` and `NAME.key` in `dir`, signed by the authority there.
///
/// A member's certificate is good for serving on `hosts` and on loopback. Other roles cannot serve, and ignore `hosts`.
pub fn issue(dir: &Path, role: Role, name: &str, hosts: &[String]) -> Result<Issued, CertificateError> {
    let serves = role == Role::Member;
    let mut params = new_params(if serves { member_hosts(hosts)? } else { Vec::new() }, HOLDER_LIFETIME)?;
    let files = Issued::holder(dir, name)?;
    params.distinguished_name.push(DnType::OrganizationalUnitName, role.unit());
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    params.extended_key_usages.extend(serves.then_some(ExtendedKeyUsagePurpose::ServerAuth));
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    files.write(&Authority::load(dir)?.sign(params, &key)?, &key)
}

fn new_params(hosts: Vec<String>, lifetime: Duration) -> Result<CertificateParams, CertificateError> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.not_before = OffsetDateTime::now_utc() - BACKDATING;
    // X.509 counts the last second in.
    params.not_after = params.not_before + lifetime - Duration::SECOND;
    Ok(params)
}

fn member_hosts(hosts: &[String]) -> Result<Vec<String>, CertificateError> {
    let all = hosts.iter().map(String::as_str).chain(LOOPBACK_HOSTS);
    let checked = all.map(|host| host::canonical(host).ok_or_else(|| CertificateError::BadHost(host.into())));
    checked.collect::<Result<BTreeSet<_>, _>>().map(Vec::from_iter)
}

#[cfg(test)]
mod tests;
