use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use tempfile::TempDir;

use super::*;
use crate::security::Holder;

fn with_authority() -> TempDir {
    let dir = TempDir::new().unwrap();
    create_authority(dir.path()).unwrap();
    dir
}

/// An authority made by other tools, with a P-384 key.
fn with_own_authority(adjust: impl FnOnce(&mut CertificateParams)) -> TempDir {
    let dir = TempDir::new().unwrap();
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    adjust(&mut params);
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    Issued::authority(dir.path()).write(&params.self_signed(&key).unwrap(), &key).unwrap();
    dir
}

fn client(dir: &TempDir, name: &str) -> Result<Issued, CertificateError> {
    issue(dir.path(), Role::Client, name, &[])
}

fn der(issued: &Issued) -> CertificateDer<'static> {
    CertificateDer::from_pem_file(&issued.certificate).unwrap()
}

fn can_serve(dir: &TempDir, issued: &Issued, host: &str) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add(der(&Issued::authority(dir.path()))).unwrap();
    let verifier =
        WebPkiServerVerifier::builder_with_provider(roots.into(), rollcall_sdk::net::provider()).build().unwrap();
    verifier.verify_server_cert(&der(issued), &[], &host.try_into().unwrap(), &[], UnixTime::now()).is_ok()
}

#[test]
fn a_certificate_carries_its_role_and_only_a_member_can_serve() {
    let dir = with_authority();
    for role in [Role::Client, Role::Operator, Role::Member] {
        let issued = issue(dir.path(), role, &format!("a.{role}"), &["Node-1".into(), "[fd00::7]".into()]).unwrap();
        let subject = format!("CN=a.{role},OU=rollcall-{role}");
        assert_eq!(Holder::of(&der(&issued)).unwrap(), Holder { role, subject });
        for host in ["node-1", "fd00::7", "localhost", "127.0.0.1", "::1"] {
            assert_eq!(can_serve(&dir, &issued, host), role == Role::Member, "{role} on {host}");
        }
        assert!(!can_serve(&dir, &issued, "node-2"));
    }
}

#[test]
fn keys_are_private() {
    let dir = with_authority();
    for issued in [Issued::authority(dir.path()), client(&dir, "shop").unwrap()] {
        assert_eq!(fs::metadata(issued.key).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn nothing_is_overwritten_and_no_half_pair_is_left() {
    let dir = with_authority();
    assert!(matches!(create_authority(dir.path()), Err(CertificateError::Exists(_))));
    for (name, present, absent) in [("a", "a.key", "a.pem"), ("b", "b.pem", "b.key")] {
        fs::write(dir.path().join(present), "mine").unwrap();
        assert!(matches!(client(&dir, name), Err(CertificateError::Exists(_))));
        assert_eq!(fs::read_to_string(dir.path().join(present)).unwrap(), "mine");
        assert!(!dir.path().join(absent).exists());
    }
}

#[test]
fn bad_names_and_hosts_make_no_files() {
    let dir = with_authority();
    for name in ["", "..", "../x", "a/b", ".hidden", "-x", "a b", "a\0", &"x".repeat(300)] {
        assert!(matches!(client(&dir, name), Err(CertificateError::BadName(_))), "{name}");
    }
    assert!(matches!(client(&dir, "CA"), Err(CertificateError::ReservedName(_))));
    assert!(matches!(issue(dir.path(), Role::Member, "m", &["a:7182".into()]), Err(CertificateError::BadHost(_))));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
}

#[test]
fn a_missing_authority_names_the_command_that_makes_one() {
    let error = client(&TempDir::new().unwrap(), "shop").unwrap_err().to_string();
    assert!(error.contains("rollcall cert --dir"), "{error}");
}

#[test]
fn a_users_authority_signs_for_no_longer_than_it_lasts() {
    let expiry = OffsetDateTime::now_utc() + Duration::days(30);
    let dir = with_own_authority(|params| params.not_after = expiry);
    let issued = issue(dir.path(), Role::Member, "m", &[]).unwrap();
    assert!(can_serve(&dir, &issued, "localhost"));
    let der = der(&issued);
    let (_, parsed) = x509_parser::parse_x509_certificate(&der).unwrap();
    assert_eq!(parsed.validity().not_after.timestamp(), expiry.unix_timestamp());
}

#[test]
fn an_unusable_authority_is_explained() {
    let with_key = |key: &str| {
        let dir = with_authority();
        fs::write(Issued::authority(dir.path()).key, key).unwrap();
        dir
    };
    for (dir, reason) in [
        (with_own_authority(|params| params.is_ca = IsCa::ExplicitNoCa), "not an authority"),
        (with_own_authority(|params| params.not_after = rcgen::date_time_ymd(2001, 1, 1)), "valid only from"),
        (with_key(&KeyPair::generate().unwrap().serialize_pem()), "no PEM certificate for the key"),
        (with_key("junk"), "PKCS#8"),
    ] {
        let error = client(&dir, "shop").unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
