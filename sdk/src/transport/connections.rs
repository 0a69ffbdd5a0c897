//! One lazy connection for each address, for as long as a provider is listed there.

use ahash::{AHashMap, AHashSet};
use parking_lot::Mutex;
use tonic::transport::{Channel, Endpoint, Error};

use crate::{ServiceUrl, Subscription};

type MakeEndpoint = dyn Fn(&str) -> Result<Endpoint, Error> + Send + Sync;

pub(super) struct Connections {
    pub subscription: Subscription,
    endpoint: Box<MakeEndpoint>,
    by_address: Mutex<AHashMap<String, Channel>>,
}

impl Connections {
    pub fn new(subscription: Subscription, endpoint: Box<MakeEndpoint>) -> Self {
        Connections { subscription, endpoint, by_address: Mutex::default() }
    }

    pub fn to(&self, provider: &ServiceUrl) -> Result<Channel, Error> {
        let address = provider.address();
        let mut by_address = self.by_address.lock();
        if let Some(connection) = by_address.get(&address) {
            return Ok(connection.clone());
        }
        let connection = (self.endpoint)(&address)?.connect_lazy();
        // It may have left since it was picked, and then nothing would remove its connection.
        let is_there = |url: &ServiceUrl| url.host() == provider.host() && url.port() == provider.port();
        if self.subscription.providers().iter().any(is_there) {
            by_address.insert(address, connection.clone());
        }
        Ok(connection)
    }

    /// Lets go of the connections to those that leave. Each closes when its last call is over.
    pub async fn prune(&self) {
        let mut changes = self.subscription.changes();
        while let Some(update) = changes.next().await {
            if !update.removed.is_empty() {
                let mut by_address = self.by_address.lock();
                let listed: AHashSet<_> = self.subscription.providers().iter().map(ServiceUrl::address).collect();
                by_address.retain(|address, _| listed.contains(address));
            }
        }
    }
}
