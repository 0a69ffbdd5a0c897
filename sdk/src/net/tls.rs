use std::path::{Path, PathBuf};
use std::sync::Arc;

use quinn::crypto::rustls::QuicClientConfig;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{ResolvesClientCert, WebPkiServerVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};

/// Why certificates could not be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum TlsError {
    #[error("cannot use {}: {reason}", path.display())]
    File { path: PathBuf, reason: String },
    #[error("cannot set up TLS: {0}")]
    Setup(String),
}

impl TlsError {
    #[doc(hidden)]
    pub fn setup(error: impl ToString) -> Self {
        TlsError::Setup(error.to_string())
    }

    fn file(path: &Path, reason: impl ToString) -> Self {
        TlsError::File { path: path.into(), reason: reason.to_string() }
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but unlike aws-lc it builds quickly everywhere")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// A certificate chain with its private key.
#[derive(Clone)]
pub struct Certificate(pub Arc<CertifiedKey>);

impl Certificate {
    pub fn read(chain: &Path, key: &Path) -> Result<Self, TlsError> {
        let certificates = read_pem(chain, "certificate")?;
        let private = read_pem::<PrivateKeyDer>(key, "unencrypted private key")?.swap_remove(0);
        match CertifiedKey::from_der(certificates, private, &provider()) {
            Ok(certified) => Ok(Certificate(Arc::new(certified))),
            Err(rustls::Error::InconsistentKeys(_)) => {
                Err(TlsError::file(key, format!("it is not the key of {}", chain.display())))
            }
            Err(error @ rustls::Error::InvalidCertificate(_)) => Err(TlsError::file(chain, error)),
            Err(error) => Err(TlsError::file(key, error)),
        }
    }

    pub fn resolver(&self) -> Arc<SingleCertAndKey> {
        Arc::new(self.0.clone().into())
    }
}

pub fn read_authorities(path: &Path) -> Result<Arc<RootCertStore>, TlsError> {
    authorities(path, read_pem(path, "certificate")?)
}

/// `path` is where the certificates are from.
pub fn authorities(path: &Path, certificates: Vec<CertificateDer>) -> Result<Arc<RootCertStore>, TlsError> {
    let mut authorities = RootCertStore::empty();
    for certificate in certificates {
        authorities.add(certificate).map_err(|error| TlsError::file(path, error))?;
    }
    Ok(Arc::new(authorities))
}

/// Without a byte-order mark.
pub fn read_text(path: &Path) -> Result<Vec<u8>, TlsError> {
    let text = std::fs::read(path).map_err(|error| TlsError::file(path, error))?;
    Ok(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).into())
}

/// Every item of one kind in the file: at least one.
pub fn read_pem<T: PemObject>(path: &Path, kind: &str) -> Result<Vec<T>, TlsError> {
    let text = &read_text(path)?;
    let items: Vec<T> =
        T::pem_slice_iter(text).collect::<Result<_, pem::Error>>().map_err(|error| TlsError::file(path, error))?;
    if items.is_empty() { Err(TlsError::file(path, format!("it holds no {kind} in PEM form"))) } else { Ok(items) }
}

/// Without `authorities`, any server is believed.
pub fn client_config(
    alpn: &[u8],
    authorities: Option<Arc<RootCertStore>>,
    certificate: Option<&Certificate>,
) -> Result<quinn::ClientConfig, TlsError> {
    let verifier: Arc<dyn ServerCertVerifier> = match authorities {
        Some(authorities) => {
            WebPkiServerVerifier::builder_with_provider(authorities, provider()).build().map_err(TlsError::setup)?
        }
        None => Arc::new(AnyServer(provider().signature_verification_algorithms)),
    };
    client_config_with(alpn, verifier, certificate.map(|certificate| certificate.resolver() as _))
}

pub fn client_config_with(
    alpn: &[u8],
    verifier: Arc<dyn ServerCertVerifier>,
    certificate: Option<Arc<dyn ResolvesClientCert>>,
) -> Result<quinn::ClientConfig, TlsError> {
    let builder = rustls::ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .map_err(TlsError::setup)?
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    let mut tls = match certificate {
        Some(certificate) => builder.with_client_cert_resolver(certificate),
        None => builder.with_no_client_auth(),
    };
    tls.alpn_protocols = vec![alpn.to_vec()];
    tls.resumption = rustls::client::Resumption::disabled();
    Ok(quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).map_err(TlsError::setup)?)))
}

#[derive(Debug)]
struct AnyServer(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
