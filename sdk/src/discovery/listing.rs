//! Knowing when nothing in this process can still call a provider.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use tokio_util::sync::{CancellationToken, DropGuard};

use super::Subscription;
use crate::dubbo::ServiceUrl;

/// One provider of one subscription. Every list that has it, and every pick of it, holds it.
pub(super) struct Listing {
    pub url: ServiceUrl,
    last_use: OnceLock<DropGuard>,
}

impl Listing {
    pub fn new(url: ServiceUrl) -> Arc<Self> {
        Arc::new(Listing { url, last_use: OnceLock::new() })
    }

    /// For a provider that has left the list. The token is cancelled when the last holder lets go.
    pub fn retire(&self) -> CancellationToken {
        self.last_use.get_or_init(|| CancellationToken::new().drop_guard()).token().clone()
    }
}

/// A provider that was picked for a call. Hold it until the call is over: a provider that
/// [drains](super::Provider::drain) waits for that.
#[derive(Clone)]
#[must_use = "a pick must be held for as long as its call"]
pub struct Pick {
    pub(super) listing: Arc<Listing>,
    /// Keeps the consumer listed, so that a drain knows to wait for it.
    pub(super) _subscription: Subscription,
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
