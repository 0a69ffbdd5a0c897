//! The certificates with which a server runs, and the TLS settings that follow from them.

use std::net::SocketAddr;
use std::sync::Arc;

use quinn::crypto::rustls::QuicServerConfig;
use rollcall_sdk::net::{self, Certificate, TlsError};
use rustls::pki_types::CertificateDer;
use rustls::server::WebPkiClientVerifier;
use rustls::sign::CertifiedKey;
use tokio::sync::watch;

use super::Holder;
use super::reload::{CertificateHealth, Reloader};
use super::trust::{TlsFiles, Trust};

#[derive(Clone)]
pub(crate) struct Tls(Kind);

#[derive(Clone)]
enum Kind {
    /// It asks nobody for credentials.
    Unsecured(Certificate),
    Secured(Arc<Reloader>),
}

#[derive(PartialEq)]
enum ClientCertificate {
    Unwanted,
    Optional,
    Demanded,
}

impl Tls {
    /// QUIC always needs a certificate, so a server that has none makes one up.
    pub fn unsecured() -> Result<Tls, TlsError> {
        // Nobody checks it, and rcgen's default curve is many times slower in each handshake.
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(TlsError::setup)?;
        let made = rcgen::CertificateParams::new(["localhost".into()]).and_then(|params| params.self_signed(&key));
        let certified =
            CertifiedKey::from_der(vec![made.map_err(TlsError::setup)?.into()], key.into(), &net::provider());
        Ok(Tls(Kind::Unsecured(Certificate(Arc::new(certified.map_err(TlsError::setup)?)))))
    }

    pub fn secured(files: TlsFiles) -> Result<Tls, TlsError> {
        Ok(Tls(Kind::Secured(Arc::new(Reloader::new(files)?))))
    }

    pub fn is_secured(&self) -> bool {
        self.reloader().is_some()
    }

    fn reloader(&self) -> Option<&Arc<Reloader>> {
        if let Kind::Secured(reloader) = &self.0 { Some(reloader) } else { None }
    }

    /// Follows the files for ever, if there are any.
    pub async fn keep_reloading(self) {
        if let Kind::Secured(reloader) = self.0 {
            reloader.run().await;
        }
    }

    pub fn health(&self) -> Option<CertificateHealth> {
        self.reloader().map(|reloader| reloader.health())
    }

    /// To be taken before a handshake.
    pub fn vigil(&self) -> Vigil {
        Vigil(self.reloader().map(|reloader| (reloader.clone(), reloader.subscribe())))
    }

    fn server(&self, wish: ClientCertificate) -> Result<rustls::ServerConfig, TlsError> {
        let builder = rustls::ServerConfig::builder_with_provider(net::provider());
        let builder = builder.with_safe_default_protocol_versions().map_err(TlsError::setup)?;
        let mut tls = match &self.0 {
            Kind::Unsecured(certificate) => builder.with_no_client_auth().with_cert_resolver(certificate.resolver()),
            Kind::Secured(reloader) => {
                let live = reloader.live(wish == ClientCertificate::Demanded);
                let verifier = if wish == ClientCertificate::Unwanted {
                    WebPkiClientVerifier::no_client_auth()
                } else {
                    live.clone()
                };
                builder.with_client_cert_verifier(verifier).with_cert_resolver(live)
            }
        };
        // Without resumption, every connection's certificate is checked afresh.
        (tls.send_tls13_tickets, tls.session_storage) = (0, Arc::new(rustls::server::NoServerSessionStorage {}));
        Ok(tls)
    }

    /// None on an unsecured server. A client may come without a certificate, and show a password inside.
    pub fn tcp_server(&self) -> Result<Option<Arc<rustls::ServerConfig>>, TlsError> {
        self.is_secured().then(|| self.server(ClientCertificate::Optional).map(Arc::new)).transpose()
    }

    /// None on an unsecured server. A browser would offer its certificate on any site's behalf, so none is asked for.
    pub fn https_server(&self) -> Result<Option<Arc<rustls::ServerConfig>>, TlsError> {
        self.is_secured().then(|| self.server(ClientCertificate::Unwanted).map(Arc::new)).transpose()
    }

    /// A secured server demands a certificate from every peer.
    pub fn quic_server(&self, alpn: &[u8]) -> Result<quinn::ServerConfig, TlsError> {
        let mut tls = self.server(ClientCertificate::Demanded)?;
        tls.alpn_protocols = vec![alpn.to_vec()];
        let mut config =
            quinn::ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).map_err(TlsError::setup)?));
        // A client's address is one of its identities, so it must not change under a connection.
        config.migration(false);
        Ok(config)
    }

    pub fn quic_client(&self, alpn: &[u8]) -> Result<quinn::ClientConfig, TlsError> {
        match self.reloader().map(|reloader| reloader.live(true)) {
            Some(live) => net::client_config_with(alpn, live.clone(), Some(live)),
            None => net::client_config(alpn, None, None),
        }
    }

    /// Who is at the other end. None on an unsecured server, where certificates prove nothing.
    pub fn holder(&self, connection: &quinn::Connection) -> Option<Holder> {
        Holder::of(self.is_secured().then(|| chain_of(connection))?.first()?).ok()
    }
}

fn chain_of(connection: &quinn::Connection) -> Vec<CertificateDer<'static>> {
    connection.peer_identity().and_then(|chain| chain.downcast().ok()).map(|chain| *chain).unwrap_or_default()
}

/// Checks one connection's certificate again whenever the server's files change.
pub(crate) struct Vigil(Option<(Arc<Reloader>, watch::Receiver<Arc<Trust>>)>);

impl Vigil {
    pub async fn until_distrusted(self, from: SocketAddr, chain: impl Fn() -> Vec<CertificateDer<'static>>) {
        let Some((reloader, since)) = self.0 else { return std::future::pending().await };
        let error = reloader.until_distrusted(since, chain).await;
        tracing::warn!(%from, %error, "closing a connection whose certificate is no longer accepted");
    }

    /// Returns once the connection is closed, by this or otherwise. On an unsecured server it returns at once.
    pub async fn over_quic(self, connection: quinn::Connection) {
        if self.0.is_some() {
            tokio::select! {
                _ = connection.closed() => {}
                () = self.until_distrusted(connection.remote_address(), || chain_of(&connection)) => {
                    connection.close(0u32.into(), b"the certificate is no longer accepted");
                }
            }
        }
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
