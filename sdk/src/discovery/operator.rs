//! What an operator does to other people's providers, and asks about them.

use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::drain::{self, Removed};
use super::{Registry, errand};
use crate::wire::{EntryId, HistoryEvent, HistoryQuery, Measure, Order, OrderError, Purpose, Receipt, Target};
use crate::{DrainReport, Error, Result, dubbo};

/// An `address` is a provider's `host:port`, and stands for all its groups, versions and protocols. On a secured
/// server, all but [`history`](Self::history) need an operator's certificate. A `bool` says whether anything changed.
impl Registry {
    /// Keeps calls away from a provider, by a rule that Java and Rust consumers obey. The rule outlasts the
    /// provider's restarts, until the address has had no provider for the server's `--rule-lapse-time`.
    pub async fn disable(&self, service: &str, address: &str) -> Result<bool> {
        Ok(self.govern(service, address, Measure::Disable).await?.changed)
    }

    /// Undoes [`disable`](Self::disable).
    pub async fn enable(&self, service: &str, address: &str) -> Result<bool> {
        Ok(self.govern(service, address, Measure::Enable).await?.changed)
    }

    /// Overrides a provider's weight by a rule, which lapses as that of `disable` does. None removes the rule.
    pub async fn set_weight(&self, service: &str, address: &str, weight: Option<u32>) -> Result<bool> {
        Ok(self.govern(service, address, Measure::Weight(weight)).await?.changed)
    }

    /// Removes a provider for as long as its session lasts, and then waits as [`Provider::drain`](super::Provider::drain)
    /// does. It may be repeated.
    pub async fn drain(&self, service: &str, address: &str, deadline: Duration) -> Result<DrainReport> {
        let deadline = drain::deadline_in(deadline);
        let Receipt { applications, .. } = self.govern(service, address, Measure::Drain).await?;
        let removed = Removed { service, id: EntryId::of(&dubbo::normal_address(address)?), applications };
        drain::await_consumers(self.client().session(), removed, deadline).await
    }

    /// Lets no session of the whole cluster expire for up to a day. Zero ends a pause.
    pub async fn pause_expiry(&self, time: Duration) -> Result<bool> {
        Ok(self.order(Order::PauseExpiry(time.as_millis().try_into().unwrap_or(u32::MAX))).await?.changed)
    }

    /// Arrivals, departures and rule changes, with their causes. It works without a quorum.
    ///
    /// ```no_run
    /// # async fn example(registry: rollcall_sdk::Registry) -> rollcall_sdk::Result<()> {
    /// let query = rollcall_sdk::HistoryQuery { address: Some("10.0.0.7".into()), ..Default::default() };
    /// for event in registry.history(query).await? {
    ///     println!("{:?} {:?} {}", event.time, event.subject.service, event.happening);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn history(&self, query: HistoryQuery) -> Result<Vec<HistoryEvent>> {
        query.service.as_deref().map(dubbo::check_service).transpose()?;
        self.ask(|| Purpose::History(self.root().clone(), query.clone())).await
    }

    async fn govern(&self, service: &str, address: &str, measure: Measure) -> Result<Receipt> {
        dubbo::check_service(service)?;
        let target =
            Target { root: self.root().clone(), service: service.into(), address: dubbo::normal_address(address)? };
        self.order(Order::Govern(target, measure)).await
    }

    pub(super) async fn order(&self, order: Order) -> Result<Receipt> {
        Ok(self.ask::<Result<Receipt, OrderError>>(|| Purpose::Order(order.clone())).await??)
    }

    pub(super) async fn ask<T: DeserializeOwned>(&self, purpose: impl Fn() -> Purpose) -> Result<T> {
        let session = self.client().session();
        let answer = timeout(session.config.connect_timeout * 2, errand::ask(session, purpose)).await;
        answer.map_err(|_| Error::Order(OrderError::Unavailable))?
    }
}
