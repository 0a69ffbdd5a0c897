//! The certificates with which a server runs, and the TLS settings that follow from them.

use std::path::Path;
use std::sync::Arc;

use quinn::crypto::rustls::QuicServerConfig;
use rollcall_sdk::net::{self, Certificate, TlsError};
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::CertifiedKey;

use super::{Holder, Role};

#[derive(Clone)]
pub(crate) struct Tls {
    certificate: Certificate,
    /// None on a server that asks nobody for credentials.
    authorities: Option<Arc<RootCertStore>>,
}

impl Tls {
    /// QUIC always needs a certificate, so a server that has none makes one up.
    pub fn unsecured() -> Result<Tls, TlsError> {
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).map_err(TlsError::setup)?;
        let certified = CertifiedKey::from_der(vec![made.cert.into()], made.signing_key.into(), &net::provider());
        Ok(Tls { certificate: Certificate(Arc::new(certified.map_err(TlsError::setup)?)), authorities: None })
    }

    /// With `has_peers`, the certificate must be one that other members will accept.
    pub fn secured(authorities: &Path, chain: &Path, key: &Path, has_peers: bool) -> Result<Tls, TlsError> {
        let tls =
            Tls { certificate: Certificate::read(chain, key)?, authorities: Some(net::read_authorities(authorities)?) };
        if has_peers {
            tls.check_membership(authorities).map_err(|reason| TlsError::File { path: chain.into(), reason })?;
        }
        Ok(tls)
    }

    fn check_membership(&self, authorities: &Path) -> Result<(), String> {
        let (own, intermediates) = self.certificate.0.cert.split_first().ok_or("it is empty")?;
        if Holder::of(own).map_err(|error| error.to_string())?.role != Role::Member {
            return Err(
                "it is not a member's certificate (OU=rollcall-member); make one with `rollcall cert member HOST`"
                    .into(),
            );
        }
        let verified = self.verifier(true).map_err(|error| error.to_string())?.verify_client_cert(
            own,
            intermediates,
            UnixTime::now(),
        );
        verified
            .map(drop)
            .map_err(|error| format!("members that trust {} would refuse it ({error})", authorities.display()))
    }

    pub fn is_secured(&self) -> bool {
        self.authorities.is_some()
    }

    fn verifier(&self, mandatory: bool) -> Result<Arc<dyn ClientCertVerifier>, TlsError> {
        let Some(authorities) = &self.authorities else { return Ok(WebPkiClientVerifier::no_client_auth()) };
        let builder = WebPkiClientVerifier::builder_with_provider(authorities.clone(), net::provider());
        if mandatory { builder } else { builder.allow_unauthenticated() }.build().map_err(TlsError::setup)
    }

    fn server(&self, verifier: Arc<dyn ClientCertVerifier>) -> Result<rustls::ServerConfig, TlsError> {
        let mut tls = rustls::ServerConfig::builder_with_provider(net::provider())
            .with_safe_default_protocol_versions()
            .map_err(TlsError::setup)?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(self.certificate.resolver());
        // Without resumption, every connection's certificate is checked afresh.
        (tls.send_tls13_tickets, tls.session_storage) = (0, Arc::new(rustls::server::NoServerSessionStorage {}));
        Ok(tls)
    }

    /// None on an unsecured server. A client may come without a certificate, and show a password inside.
    pub fn tcp_server(&self) -> Result<Option<Arc<rustls::ServerConfig>>, TlsError> {
        self.is_secured().then(|| self.server(self.verifier(false)?).map(Arc::new)).transpose()
    }

    /// None on an unsecured server. A browser would offer its certificate on any site's behalf, so none is asked for.
    pub fn https_server(&self) -> Result<Option<Arc<rustls::ServerConfig>>, TlsError> {
        self.is_secured().then(|| self.server(WebPkiClientVerifier::no_client_auth()).map(Arc::new)).transpose()
    }

    /// A secured server demands a certificate from every peer.
    pub fn quic_server(&self, alpn: &[u8]) -> Result<quinn::ServerConfig, TlsError> {
        let mut tls = self.server(self.verifier(true)?)?;
        tls.alpn_protocols = vec![alpn.to_vec()];
        let mut config =
            quinn::ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).map_err(TlsError::setup)?));
        // A client's address is one of its identities, so it must not change under a connection.
        config.migration(false);
        Ok(config)
    }

    pub fn quic_client(&self, alpn: &[u8]) -> Result<quinn::ClientConfig, TlsError> {
        net::client_config(alpn, self.authorities.clone(), self.is_secured().then_some(&self.certificate))
    }

    /// Who is at the other end. None on an unsecured server, where certificates prove nothing.
    pub fn holder(&self, connection: &quinn::Connection) -> Option<Holder> {
        let chain = connection.peer_identity().filter(|_| self.is_secured())?.downcast::<Vec<CertificateDer>>().ok()?;
        Holder::of(chain.first()?).ok()
    }
}

/// Endpoint settings whose keys outlive the process. A restarted server can then tell the peers of its old
/// connections at once that those are dead, where they would otherwise wait out a timeout.
pub(crate) fn restartable_endpoint(secret: &[u8], purpose: &[u8]) -> quinn::EndpointConfig {
    use ring::hmac::{HMAC_SHA256, Key, sign};
    let derive = |label: &[u8]| sign(&Key::new(HMAC_SHA256, secret), &[purpose, label].concat());
    let id_key = derive(b" connection ids").as_ref().first_chunk().copied().map_or(0, u64::from_le_bytes);
    let mut config = net::endpoint_config();
    config
        .reset_key(Arc::new(Key::new(HMAC_SHA256, derive(b" resets").as_ref())))
        .cid_generator(move || Box::new(quinn_proto::HashedConnectionIdGenerator::from_key(id_key)))
        .min_reset_interval(std::time::Duration::from_micros(100));
    config
}
