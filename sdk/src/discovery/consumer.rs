use super::listing::Now;
use super::registry::default_application;
use super::{Balance, Registry, Subscription};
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
    balance: Balance,
}

impl<'a> SubscriptionBuilder<'a> {
    pub(super) fn new(registry: &'a Registry, service: String) -> Self {
        SubscriptionBuilder {
            registry,
            url: UrlBuilder::new("consumer", "0.0.0.0", &service),
            balance: Balance::default(),
        }
        .application(default_application())
        .param("category", "consumers")
        .param("check", "false")
        .param("side", "consumer")
        .param("pid", std::process::id().to_string())
        .param("timestamp", Now::default().millis().to_string())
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

    /// How picks are chosen. The default is at random, by weight.
    pub fn balance(self, balance: Balance) -> Self {
        SubscriptionBuilder { balance, ..self }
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
        let (registry, url, balance) = (self.registry.clone(), self.url.build(), self.balance);
        Box::pin(async move { Subscription::start(registry, url?, balance).await })
    }
}
