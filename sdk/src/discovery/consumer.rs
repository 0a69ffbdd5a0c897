use std::time::{SystemTime, UNIX_EPOCH};

use super::registry::default_application;
use super::{Registry, Subscription};
use crate::Result;
use crate::dubbo::UrlBuilder;
use crate::tree::Pending;
use crate::wire::CONSUMER_ID_PARAM;

/// A consumer to be subscribed, from [`Registry::subscribe`].
///
/// It matches providers by Dubbo's rules: with no group or version it sees only providers that have none, and `*`
/// matches any.
#[must_use = "nothing is subscribed until this is awaited"]
pub struct SubscriptionBuilder<'a> {
    registry: &'a Registry,
    url: UrlBuilder,
}

impl<'a> SubscriptionBuilder<'a> {
    pub(super) fn new(registry: &'a Registry, service: String) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        SubscriptionBuilder { registry, url: UrlBuilder::new("consumer", "0.0.0.0", &service) }
            .application(default_application())
            .param("category", "consumers")
            .param("check", "false")
            .param("side", "consumer")
            .param("pid", std::process::id().to_string())
            .param("timestamp", now.as_millis().to_string())
            // Host, pid and time do not tell apart two subscriptions of a process, or containers behind one address.
            .param(CONSUMER_ID_PARAM, format!("{:016x}", rand::random::<u64>()))
    }

    /// The application that it belongs to. The default is the program's name.
    pub fn application(self, name: impl Into<String>) -> Self {
        self.param("application", name)
    }

    /// One group, a comma-separated list, or `*`.
    pub fn group(self, group: impl Into<String>) -> Self {
        self.param("group", group)
    }

    /// One version, or `*`.
    pub fn version(self, version: impl Into<String>) -> Self {
        self.param("version", version)
    }

    /// One protocol, or a comma-separated list. The default is any.
    pub fn protocol(self, protocol: impl Into<String>) -> Self {
        self.param("protocol", protocol)
    }

    /// Any other parameter of the consumer's URL.
    pub fn param(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        SubscriptionBuilder { url: self.url.param(key, value), ..self }
    }
}

impl IntoFuture for SubscriptionBuilder<'_> {
    type Output = Result<Subscription>;
    type IntoFuture = Pending<Subscription>;

    fn into_future(self) -> Self::IntoFuture {
        let (registry, url) = (self.registry.clone(), self.url.build());
        Box::pin(async move { Subscription::start(registry, url?).await })
    }
}
