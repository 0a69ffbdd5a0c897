//! One lazy connection for each address, for as long as a provider is listed there.

use std::time::Duration;

use ahash::{AHashMap, AHashSet};
use parking_lot::Mutex;
use tokio::time::timeout;
use tonic::transport::{Channel, Endpoint, Error};

use crate::{ServiceUrl, Subscription};

/// Changes tell nothing of providers that only tagged calls go to, or of one that left just after it was picked.
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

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
        by_address.insert(address, connection.clone());
        Ok(connection)
    }

    /// Lets go of the connections to those that leave. Each closes when its last call is over.
    pub async fn prune(&self) {
        let mut changes = self.subscription.changes();
        while let Some(has_removals) =
            timeout(SWEEP_INTERVAL, changes.next()).await.map_or(Some(true), |update| Some(!update?.removed.is_empty()))
        {
            if has_removals {
                let mut by_address = self.by_address.lock();
                let listed: AHashSet<_> = self.subscription.providers().everyone().map(ServiceUrl::address).collect();
                by_address.retain(|address, _| listed.contains(address));
            }
        }
    }
}
