//! Service discovery: register providers, subscribe to them, and monitor everything.

mod announcement;
mod balance;
mod cache;
mod changes;
mod consumer;
mod drain;
mod feeds;
mod health;
mod listing;
mod mirror;
mod monitor;
mod pick;
mod presence;
mod provider;
mod providers;
mod registry;
mod ring;
mod subscription;
mod warden;

pub use balance::Balance;
pub use changes::{Changes, Removal, Update};
pub use consumer::SubscriptionBuilder;
pub use health::{Health, HealthCheck};
pub use monitor::{Entry, Monitor};
pub use pick::Pick;
pub use provider::{Provider, ProviderBuilder};
pub use providers::Providers;
pub use registry::Registry;
pub use subscription::Subscription;
