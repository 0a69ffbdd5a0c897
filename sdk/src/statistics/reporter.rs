//! Sends a client's calls in batches, each of them at most once.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ahash::AHashMap;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::shards::{Batch, Shards};
use super::{Ledger, MethodId};
use crate::session::Session;
use crate::wire::{self, EntryId, Purpose};
use crate::{Category, ServiceUrl};

/// Clients end their batches at the same moments, so each waits for up to this part of a period before it sends.
const SPREAD: f64 = 0.4;
const SEND_PATIENCE: Duration = Duration::from_secs(5);
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Reporter {
    shards: Shards,
    ledgers: Mutex<AHashMap<(String, Category), Arc<Ledger>>>,
    closing: CancellationToken,
    /// Cancelled when nothing more will be sent.
    ended: CancellationToken,
}

impl Reporter {
    pub fn start(session: &Arc<Session>) -> Arc<Self> {
        let reporter = Arc::<Reporter>::default();
        if session.config.statistics_interval.is_zero() {
            reporter.ended.cancel();
        } else {
            tokio::spawn(reporter.clone().run(session.clone()));
        }
        reporter
    }

    /// None if nothing would be sent.
    pub fn ledger(&self, service: &str, side: Category) -> Option<Arc<Ledger>> {
        let (mut ledgers, new) = (self.ledgers.lock(), || Arc::new(Ledger::new(service, side)));
        (!self.ended.is_cancelled()).then(|| ledgers.entry((service.into(), side)).or_insert_with(new).clone())
    }

    /// `provider` comes with the hash of its address.
    pub fn record(
        &self,
        ledger: &Arc<Ledger>,
        provider: (EntryId, &ServiceUrl),
        method: MethodId,
        succeeded: bool,
        latency: Duration,
    ) {
        self.shards.record(ledger, provider, method, succeeded, latency);
    }

    /// Sends what is left.
    pub async fn close(&self) {
        self.closing.cancel();
        drop(timeout(CLOSE_PATIENCE, self.ended.cancelled()).await);
    }

    async fn run(self: Arc<Self>, session: Arc<Session>) {
        let (_ended, mut standing) = (self.ended.drop_guard_ref(), session.standing());
        tokio::select! {
            _ = standing.wait_for(|now| now.closed) => {}
            () = self.report_until_closing(&session) => {}
        }
    }

    async fn report_until_closing(&self, session: &Session) {
        let period = session.config.statistics_interval;
        let mut began = Instant::now();
        loop {
            let is_last = timeout(rest_of(period), self.closing.cancelled()).await.is_ok();
            let (batch, middle) = (self.shards.take(), began + began.elapsed() / 2);
            began = Instant::now();
            self.ledgers.lock().retain(|_, ledger| Arc::strong_count(ledger) > 1);
            if !batch.is_empty() {
                let pause = period.min(SEND_PATIENCE).mul_f64(rand::random_range(0.0..SPREAD));
                drop(timeout(pause, self.closing.cancelled()).await);
                let sent = timeout(SEND_PATIENCE, send(session, batch, middle)).await;
                if let Err(error) = sent.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                    tracing::debug!(%error, "a batch of call statistics may be lost");
                }
            }
            if is_last {
                return;
            }
        }
    }
}

/// Periods follow the wall clock, so that both sides of a call report it for the same one.
fn rest_of(period: Duration) -> Duration {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    period - Duration::from_nanos_u128(now.as_nanos() % period.as_nanos())
}

async fn send(session: &Session, batch: Batch, middle: Instant) -> io::Result<()> {
    let link = session.standing().borrow().link.clone().ok_or(io::ErrorKind::NotConnected)?;
    let age_ms = u32::try_from(middle.elapsed().as_millis()).unwrap_or(u32::MAX);
    let opened = link.open::<()>(Purpose::Calls { root: session.config.root.clone(), age_ms }).await;
    let mut opened = opened.map_err(io::Error::other)?.map_err(io::Error::other)?;
    let mut frames = Vec::new();
    batch.iter().for_each(|row| wire::encode_frame(&mut frames, &row));
    opened.sender.write_all(&frames).await?;
    opened.sender.finish()?;
    opened.reader.until_end().await;
    Ok(())
}
