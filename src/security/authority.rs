//! Signs with the certificate authority in a directory, which may be the user's own.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use rcgen::{Certificate, CertificateParams, Issuer, KeyPair};
use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use time::OffsetDateTime;

use super::{CertificateError, Issued};

pub(super) struct Authority {
    path: PathBuf,
    certificate: CertificateDer<'static>,
    expiry: OffsetDateTime,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn load(dir: &Path) -> Result<Self, CertificateError> {
        let Issued { certificate: path, key: key_path } = Issued::authority(dir);
        if matches!(path.try_exists(), Ok(false)) {
            return Err(CertificateError::NoAuthority(dir.into()));
        }
        let key = read_key(&key_path)?;
        // The file may hold a chain, or an old and a new authority.
        for certificate in CertificateDer::pem_slice_iter(&read(&path)?) {
            let certificate = certificate.map_err(|error| unusable(&path, error))?;
            let (_, parsed) =
                x509_parser::parse_x509_certificate(&certificate).map_err(|error| unusable(&path, error))?;
            if parsed.public_key().subject_public_key.data != key.public_key_raw() {
                continue;
            }
            let may_sign = parsed.key_usage().is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()));
            if !parsed.is_ca() || !may_sign {
                return Err(unusable(&path, "it is not an authority's certificate (CA:TRUE, keyCertSign)"));
            }
            let validity = parsed.validity();
            if !validity.is_valid() {
                let reason = format!("it is valid only from {} to {}", validity.not_before, validity.not_after);
                return Err(unusable(&path, reason));
            }
            let expiry = validity.not_after.to_datetime();
            let issuer = Issuer::from_ca_cert_der(&certificate, key)
                .map_err(|_| unusable(&path, "its subject cannot be copied here; use the authority's own tools"))?;
            return Ok(Self { path, certificate, expiry, issuer });
        }
        Err(unusable(&path, format!("it holds no PEM certificate for the key in {}", key_path.display())))
    }

    pub fn sign(&self, mut params: CertificateParams, key: &KeyPair) -> Result<Certificate, CertificateError> {
        params.not_after = params.not_after.min(self.expiry);
        params.use_authority_key_identifier_extension = true;
        let certificate = params.signed_by(key, &self.issuer)?;
        // A user's authority may have name constraints, or a subject that rcgen cannot copy exactly. Finding that
        // out here beats a failed handshake later.
        self.verify(certificate.der()).map_err(|error| {
            unusable(&self.path, format!("what it signs here does not verify ({error}); use the authority's own tools"))
        })?;
        Ok(certificate)
    }

    fn verify(&self, certificate: &CertificateDer<'_>) -> Result<(), Box<dyn std::error::Error>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.clone())?;
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots.into(), rollcall_sdk::net::provider()).build()?;
        verifier.verify_client_cert(certificate, &[], UnixTime::now())?;
        Ok(())
    }
}

fn read_key(path: &Path) -> Result<KeyPair, CertificateError> {
    let key = PrivateKeyDer::from_pem_slice(&read(path)?).ok().and_then(|der| KeyPair::try_from(&der).ok());
    key.ok_or_else(|| {
        let reason = "it is not an unencrypted PKCS#8 key (RSA, P-256, P-384 or Ed25519); \
                      convert it with: openssl pkcs8 -topk8 -nocrypt";
        unusable(path, reason)
    })
}

fn read(path: &Path) -> Result<Vec<u8>, CertificateError> {
    fs::read(path).map_err(|cause| CertificateError::Read { path: path.into(), cause })
}

fn unusable(path: &Path, reason: impl Display) -> CertificateError {
    CertificateError::UnusableAuthority { path: path.into(), reason: reason.to_string() }
}
