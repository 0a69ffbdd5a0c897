//! Service discovery: register providers, subscribe to them, and monitor everything.

mod balance;
mod cache;
mod changes;
mod consumer;
mod drain;
mod errand;
mod feeds;
mod health;
mod listing;
mod live_list;
mod mirror;
mod monitor;
mod operator;
mod pick;
mod pool;
mod presence;
mod protection;
mod provider;
mod providers;
mod registry;
mod ring;
mod roster;
mod rulebook;
mod subscription;
mod tree;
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
