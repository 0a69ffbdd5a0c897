//! Reads a secured server's files again when they change, and finds the connections that they no longer allow.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rollcall_sdk::TlsError;
use rustls::pki_types::{CertificateDer, UnixTime};
use tokio::sync::{Mutex, watch};
use tokio::task::{spawn_blocking, yield_now};

use super::live::Live;
use super::trust::{TlsFiles, Trust};

const LOOK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Reloader {
    files: TlsFiles,
    trust: watch::Sender<Arc<Trust>>,
    /// What the files held when they were last read.
    contents: parking_lot::Mutex<Vec<Option<Vec<u8>>>>,
    is_failing: AtomicBool,
    /// Checking a certificate costs a signature, so after a change the connections take turns with all other work.
    turn: Mutex<()>,
}

/// For the metrics. Times are Unix seconds.
pub(crate) struct CertificateHealth {
    pub expiry: i64,
    pub authority_expiry: i64,
    /// The files cannot be used, and older ones are in force.
    pub is_failing: bool,
}

impl Reloader {
    pub fn new(files: TlsFiles) -> Result<Self, TlsError> {
        let contents = files.contents().into();
        let trust = watch::Sender::new(Arc::new(Trust::read(&files)?));
        Ok(Reloader { files, trust, contents, is_failing: false.into(), turn: Mutex::default() })
    }

    pub fn live(&self, demands_certificate: bool) -> Arc<Live> {
        Arc::new(Live { trust: self.trust.subscribe(), demands_certificate })
    }

    pub fn health(&self) -> CertificateHealth {
        let [expiry, authority_expiry] = self.trust.borrow().expiries;
        CertificateHealth { expiry, authority_expiry, is_failing: self.is_failing.load(Relaxed) }
    }

    pub async fn run(self: Arc<Self>) {
        let mut seen = Vec::new();
        loop {
            tokio::time::sleep(LOOK_INTERVAL).await;
            let reloader = self.clone();
            seen = spawn_blocking(move || reloader.look(seen)).await.unwrap_or_default();
        }
    }

    /// Acts only on files that are as they were at the last look, since a deny list that is half written denies less.
    fn look(&self, seen: Vec<Option<Vec<u8>>>) -> Vec<Option<Vec<u8>>> {
        let (now, mut in_force) = (self.files.contents(), self.contents.lock());
        if now != seen || now == *in_force {
            return now;
        }
        let read = Trust::read(&self.files);
        if self.files.contents() == now {
            in_force.clone_from(&now);
            self.is_failing.store(read.is_err(), Relaxed);
            match read {
                Ok(trust) => {
                    self.trust.send_replace(Arc::new(trust));
                    tracing::info!("reloaded the certificates");
                }
                Err(error) => tracing::error!(%error, "keeping the certificates and the deny list as they were"),
            }
        }
        now
    }

    /// `since` must have been subscribed before the handshake, so that no change falls in between.
    pub async fn until_distrusted(
        &self,
        mut since: watch::Receiver<Arc<Trust>>,
        chain: impl Fn() -> Vec<CertificateDer<'static>>,
    ) -> rustls::Error {
        while since.changed().await.is_ok() {
            let _turn = self.turn.lock().await;
            yield_now().await;
            let trust = since.borrow_and_update().clone();
            if let Some(Err(error)) =
                chain().split_first().map(|(own, rest)| trust.verify_client(own, rest, UnixTime::now()))
            {
                return error;
            }
        }
        std::future::pending().await
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Trust>> {
        self.trust.subscribe()
    }
}
