use std::sync::Arc;
use std::time::Duration;

use super::{Ledger, Reporter};
use crate::wire::EntryId;
use crate::{Category, ServiceUrl};

/// Records the calls that a provider serves, for the monitor. It is cheap to clone, and keeps neither the provider
/// registered nor the session open.
///
/// ```no_run
/// # async fn example(registry: rollcall_sdk::Registry) -> rollcall_sdk::Result<()> {
/// let provider = registry.provider("com.acme.Stock", "0.0.0.0:8080").await?;
/// let meter = registry.meter(provider.url());
///
/// let started = std::time::Instant::now();
/// let outcome = std::fs::read("stock.csv");
/// meter.record("list", outcome.is_ok(), started.elapsed());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Meter(Arc<Parts>);

struct Parts {
    reporter: Arc<Reporter>,
    /// None if statistics are off.
    ledger: Option<Arc<Ledger>>,
    address: EntryId,
    url: ServiceUrl,
}

impl Meter {
    pub(crate) fn new(reporter: Arc<Reporter>, url: ServiceUrl) -> Self {
        let ledger = reporter.ledger(url.service(), Category::Providers);
        Meter(Arc::new(Parts { reporter, ledger, address: EntryId::of(&url.address()), url }))
    }

    /// Records one call. An empty `method` is none. A service's first 64 names of up to 128 bytes are told apart,
    /// and all others count as `(other)`.
    pub fn record(&self, method: &str, succeeded: bool, latency: Duration) {
        let Parts { reporter, ledger: Some(ledger), address, url } = &*self.0 else { return };
        reporter.record(ledger, (*address, url), ledger.method(method), succeeded, latency);
    }
}

impl std::fmt::Debug for Meter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Meter").field(&self.0.url).finish()
    }
}
