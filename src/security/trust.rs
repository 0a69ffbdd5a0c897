//! What a secured server shows and believes, as its files say at one moment.

use std::path::PathBuf;
use std::sync::Arc;

use rollcall_sdk::net::{self, Certificate, TlsError};
use rustls::CertificateError::Revoked;
use rustls::client::WebPkiServerVerifier;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};

use super::denial::DenyList;
use super::{Holder, Role};

#[derive(Clone, Debug)]
pub(crate) struct TlsFiles {
    pub authorities: PathBuf,
    pub chain: PathBuf,
    pub key: PathBuf,
    pub deny_list: Option<PathBuf>,
    /// Then the certificate must be one that other members will accept.
    pub has_peers: bool,
}

impl TlsFiles {
    /// Differs whenever a file does, whatever its times and links say.
    pub(super) fn contents(&self) -> Vec<Option<Vec<u8>>> {
        [&self.authorities, &self.chain, &self.key]
            .into_iter()
            .chain(&self.deny_list)
            .map(|path| std::fs::read(path).ok())
            .collect()
    }
}

pub(super) struct Trust {
    pub certificate: Certificate,
    pub servers: Arc<WebPkiServerVerifier>,
    clients: Arc<dyn ClientCertVerifier>,
    denied: DenyList,
    /// In Unix seconds: of its own certificate, and of the authority that is the first to expire.
    pub expiries: [i64; 2],
}

impl Trust {
    pub fn read(files: &TlsFiles) -> Result<Trust, TlsError> {
        let certificate = Certificate::read(&files.chain, &files.key)?;
        let denied = files.deny_list.as_deref().map(DenyList::read).transpose()?.unwrap_or_default();
        // A peer need not send an authority that is in the bundle, so a denied one must be left out of it.
        let mut bundle: Vec<CertificateDer> = net::read_pem(&files.authorities, "certificate")?;
        bundle.retain(|authority| !denied.denies(authority));
        let authorities = net::authorities(&files.authorities, bundle.clone())?;
        let trust = Trust {
            expiries: [first_expiry(&certificate.0.cert), first_expiry(&bundle)],
            certificate,
            servers: WebPkiServerVerifier::builder_with_provider(authorities.clone(), net::provider())
                .build()
                .map_err(TlsError::setup)?,
            clients: WebPkiClientVerifier::builder_with_provider(authorities, net::provider())
                .build()
                .map_err(TlsError::setup)?,
            denied,
        };
        if files.has_peers {
            trust.check_membership(files).map_err(|reason| TlsError::File { path: files.chain.clone(), reason })?;
        }
        Ok(trust)
    }

    fn check_membership(&self, files: &TlsFiles) -> Result<(), String> {
        let (own, intermediates) = self.certificate.0.cert.split_first().ok_or("it is empty")?;
        if Holder::of(own).map_err(|error| error.to_string())?.role != Role::Member {
            let advice = "make one with `rollcall cert member HOST`";
            return Err(format!("it is not a member's certificate (OU=rollcall-member); {advice}"));
        }
        let verified = self.clients.verify_client_cert(own, intermediates, UnixTime::now());
        verified
            .map(drop)
            .map_err(|error| format!("members that trust {} would refuse it ({error})", files.authorities.display()))
    }

    pub fn verify_client(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        let verified = self.clients.verify_client_cert(own, intermediates, now)?;
        self.check_denial(own, intermediates).map(|()| verified)
    }

    pub fn check_denial(&self, own: &CertificateDer, intermediates: &[CertificateDer]) -> Result<(), rustls::Error> {
        let is_denied = self.denied.denies(own) || intermediates.iter().any(|issuer| self.denied.denies(issuer));
        if is_denied { Err(Revoked.into()) } else { Ok(()) }
    }
}

fn first_expiry(certificates: &[CertificateDer]) -> i64 {
    let expiry =
        |der: &CertificateDer| Some(x509_parser::parse_x509_certificate(der).ok()?.1.validity().not_after.timestamp());
    certificates.iter().filter_map(expiry).min().unwrap_or_default()
}
