//! One service, whose providers are `dubbo_url(STOCK, number)`.

use rollcall_sdk::{Cause, Changes, Provider, Registry, ServiceUrl, Subscription};

use super::{dubbo_url, until, within};

pub const STOCK: &str = "com.acme.Stock";
pub const STOCK_PROVIDERS: &str = "/dubbo/com.acme.Stock/providers";
pub const STOCK_CONSUMERS: &str = "/dubbo/com.acme.Stock/consumers";

pub fn stock_url(number: usize) -> ServiceUrl {
    dubbo_url(STOCK, number)
}

pub fn stock_node(number: usize) -> String {
    format!("{STOCK_PROVIDERS}/{}", stock_url(number).node_name())
}

pub async fn provide_stock(registry: &Registry, number: usize) -> Provider {
    within("a registration", registry.register(stock_url(number))).await.unwrap()
}

pub async fn consume_stock(registry: &Registry) -> Subscription {
    within("a subscription", registry.subscribe(STOCK).group("eu").version("1.0.0")).await.unwrap()
}

/// Whether the list holds exactly these providers.
pub fn lists(subscription: &Subscription, numbers: &[usize]) -> bool {
    let providers = subscription.providers();
    providers.len() == numbers.len() && numbers.iter().all(|n| providers.iter().any(|url| *url == stock_url(*n)))
}

pub async fn until_fresh_with(subscription: &Subscription, numbers: &[usize]) {
    until(&format!("a fresh list of {numbers:?}"), || !subscription.is_stale() && lists(subscription, numbers)).await;
}

/// The changes after the present list.
pub async fn later_changes(subscription: &Subscription) -> Changes<ServiceUrl> {
    let mut changes = subscription.changes();
    changes.next().await.unwrap();
    changes
}

/// What the next update with any departure removes.
pub async fn next_removals(changes: &mut Changes<ServiceUrl>) -> Vec<(ServiceUrl, Cause)> {
    loop {
        let removed = within("a removal", changes.next()).await.unwrap().removed;
        if !removed.is_empty() {
            return removed.into_iter().map(|removal| (removal.item, removal.cause)).collect();
        }
    }
}
