use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Subscription;
use super::listing::{Listing, Now};
use super::providers::Choice;
use crate::dubbo::ServiceUrl;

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
    /// Keeps the consumer listed, so that a drain knows to wait for it.
    _subscription: Subscription,
}

impl Pick {
    pub(super) fn new((listing, is_last_resort): Choice, subscription: &Subscription) -> Self {
        listing.active.fetch_add(1, Relaxed);
        Pick { listing: listing.clone(), is_last_resort, _subscription: subscription.clone() }
    }

    /// Whether it is no longer registered, and was picked only for want of a usable provider that is.
    pub fn is_last_resort(&self) -> bool {
        self.is_last_resort
    }

    /// Ends the call, and records whether the provider did its part. After three failures in a row it is set aside
    /// for ten seconds, unless all are. Merely dropping a pick records nothing.
    pub fn finish(self, succeeded: bool) {
        self.listing.record(succeeded, &Now::default());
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
