use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::Subscription;
use super::listing::{Listing, Now};
use super::providers::Choice;
use crate::dubbo::ServiceUrl;
use crate::statistics::MethodId;

/// A provider that was picked for one call. Hold it until the call is over: a provider that
/// [drains](super::Provider::drain) waits for that, and balancers count it as a call in flight.
///
/// ```no_run
/// # async fn example(stock: rollcall_sdk::Subscription) -> Result<(), Box<dyn std::error::Error>> {
/// let provider = stock.pick().ok_or("no provider")?;
/// let outcome = tokio::net::TcpStream::connect(provider.address()).await;
/// provider.finish(outcome.is_ok());
/// # Ok(()) }
/// ```
#[must_use = "a pick must be held for as long as its call"]
pub struct Pick {
    listing: Arc<Listing>,
    is_last_resort: bool,
    /// The call's method and start, unless statistics are off.
    timing: Option<(MethodId, Instant)>,
    /// Keeps the consumer listed, so that a drain knows to wait for it.
    subscription: Subscription,
}

impl Pick {
    pub(super) fn new((listing, is_last_resort): Choice, subscription: &Subscription, method: &str) -> Self {
        listing.active.fetch_add(1, Relaxed);
        let timing = subscription.statistics().map(|(_, ledger)| (ledger.method(method), Instant::now()));
        Pick { listing: listing.clone(), is_last_resort, timing, subscription: subscription.clone() }
    }

    /// Whether it is no longer registered, and was picked only for want of a usable provider that is.
    pub fn is_last_resort(&self) -> bool {
        self.is_last_resort
    }

    /// Ends the call, and records whether the provider did its part. After three failures in a row it is set aside
    /// for ten seconds, unless all are. The call and its time since the pick count in the monitor's statistics.
    /// Merely dropping a pick records nothing.
    pub fn finish(self, succeeded: bool) {
        self.listing.record(succeeded, &Now::default());
        if let Some(((method, started), (reporter, ledger))) = self.timing.zip(self.subscription.statistics()) {
            let provider = (self.listing.address_hash(), &self.listing.url);
            reporter.record(ledger, provider, method, succeeded, started.elapsed());
        }
    }
}

impl Drop for Pick {
    fn drop(&mut self) {
        self.listing.active.fetch_sub(1, Relaxed);
    }
}

impl Deref for Pick {
    type Target = ServiceUrl;

    fn deref(&self) -> &ServiceUrl {
        &self.listing.url
    }
}

impl std::fmt::Debug for Pick {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.listing.url.fmt(f)
    }
}
