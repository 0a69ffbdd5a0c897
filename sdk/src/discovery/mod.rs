//! Service discovery: register providers, subscribe to them, and monitor everything.

mod cache;
mod changes;
mod consumer;
mod drain;
mod feeds;
mod health;
mod listing;
mod mirror;
mod monitor;
mod presence;
mod provider;
mod providers;
mod registry;
mod subscription;
mod warden;

pub use changes::{Changes, Removal, Update};
pub use consumer::SubscriptionBuilder;
pub use health::{Health, HealthCheck};
pub use listing::Pick;
pub use monitor::{Entry, Monitor};
pub use provider::{Provider, ProviderBuilder};
pub use providers::Providers;
pub use registry::Registry;
pub use subscription::Subscription;
