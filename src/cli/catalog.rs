//! The services that a monitor has reported, with their providers and consumers in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use rollcall_sdk::{Category, Entry, ServiceUrl, Update};

/// A map without values, so that the terminal view can scroll it as it does the services.
pub type Urls = BTreeMap<ServiceUrl, ()>;

#[derive(Default)]
pub struct Catalog {
    /// Only those that have a provider or a consumer.
    pub services: BTreeMap<Arc<str>, Service>,
    pub providers: usize,
    pub consumers: usize,
    pub stale: bool,
}

#[derive(Default)]
pub struct Service {
    pub providers: Urls,
    pub consumers: Urls,
    /// How many of the providers take no calls.
    pub disabled: usize,
}

impl Service {
    pub const HEADINGS: [&str; 4] = ["SERVICE", "PROVIDERS", "DISABLED", "CONSUMERS"];

    pub fn cells(&self, name: &str) -> Vec<String> {
        let counts = [self.providers.len(), self.disabled, self.consumers.len()].map(|count| count.to_string());
        std::iter::once(name.into()).chain(counts).collect()
    }

    pub fn side(&self, category: Category) -> &Urls {
        match category {
            Category::Providers => &self.providers,
            Category::Consumers => &self.consumers,
        }
    }
}

impl Catalog {
    pub fn of(first: &Update<Entry>) -> Catalog {
        let mut catalog = Catalog::default();
        catalog.apply(first);
        catalog
    }

    pub fn apply(&mut self, update: &Update<Entry>) {
        self.stale = update.stale;
        update.removed.iter().for_each(|removal| self.set(&removal.item, false));
        update.added.iter().for_each(|entry| self.set(entry, true));
    }

    fn set(&mut self, Entry { service: name, category, url }: &Entry, present: bool) {
        let service = self.services.entry(name.clone()).or_default();
        let (urls, total) = match category {
            Category::Providers => (&mut service.providers, &mut self.providers),
            Category::Consumers => (&mut service.consumers, &mut self.consumers),
        };
        let was_present = if present { urls.insert(url.clone(), ()) } else { urls.remove(url) }.is_some();
        let recount = |count: &mut usize| *count = *count + usize::from(present) - usize::from(was_present);
        recount(total);
        if *category == Category::Providers && !url.is_enabled() {
            recount(&mut service.disabled);
        }
        if service.providers.is_empty() && service.consumers.is_empty() {
            self.services.remove(name);
        }
    }
}
