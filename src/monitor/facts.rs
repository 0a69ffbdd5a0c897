//! What the views of all services need to know of each. It takes a look at every URL, and keeps none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rollcall_sdk::dubbo::{self, Category, ServiceUrl};
use rollcall_sdk::model::{NodeError, Path};
use rollcall_sdk::wire::List;

use super::Look;
use crate::state::Children;

const LISTS: [List; 4] =
    [List::Side(Category::Providers), List::Side(Category::Consumers), List::Instances, List::Rules];
/// Of kinds of consumer with kinds of provider. Past it, consumers are taken to be served.
const MAX_COMPARISONS: usize = 1_000_000;
const MAX_FAULTS: usize = 20;
/// The parameters by which a provider says where Prometheus can scrape it.
const METRICS_PORT: &str = "metrics.port";

#[derive(Default)]
pub(super) struct Facts {
    /// The lists from which they were worked out.
    sources: [Children; 4],
    pub providers: Side,
    pub consumers: Side,
    pub disabled: usize,
    /// Consumers that match no enabled provider.
    pub unserved: usize,
    /// The addresses of providers that no session owns, here or on ZooKeeper.
    pub persistent: Vec<String>,
    /// For each group and version that is enabled at just one address, that address.
    sole_addresses: BTreeMap<[Option<String>; 2], Option<String>>,
    pub groups: BTreeSet<String>,
    pub versions: BTreeSet<String>,
    /// The size of ZooKeeper's reply that lists the providers.
    pub list_bytes: usize,
    pub faults: Vec<String>,
    /// The providers that name a metrics port.
    pub scrapable: Vec<(ServiceUrl, u16)>,
    /// Its name, applications and addresses, in lower case.
    pub search_text: String,
}

#[derive(Default)]
pub(super) struct Side {
    pub count: usize,
    pub applications: BTreeMap<String, usize>,
}

impl Facts {
    /// `last` is used again if no list has changed.
    pub fn of(look: &Look, service: &str, last: Option<&Arc<Facts>>) -> Result<Arc<Facts>, NodeError> {
        let [providers, consumers, instances, rules] =
            LISTS.map(|list| look.catalog.list(&look.root, service, list, &look.caller));
        let sources = [providers?, consumers.unwrap_or_default(), instances?, rules?];
        let is_same = |(old, new): (&Children, &Children)| old.is_clone_of(new);
        if let Some(last) = last.filter(|last| last.sources.iter().zip(&sources).all(is_same)) {
            return Ok(last.clone());
        }
        let (rules, broken) = look.catalog.rules(&look.root, service, &look.caller);
        let mut facts = Facts { search_text: service.into(), ..Facts::default() };
        for (path, error) in broken {
            facts.fault(format!("The rule {} is broken: {error}", super::tree::shown_name(Path::from(path).name())));
        }
        let [providers, consumers, instances, _] = &sources;
        facts.list_bytes = providers.names().map(|name| name.len() + size_of::<u32>()).sum();
        let mut offers = BTreeMap::new();
        for path in providers.paths().chain(instances.paths()) {
            let Some(url) = facts.count(Category::Providers, path).map(|url| rules.standing(&url)) else { continue };
            facts.groups.extend(url.group().filter(|group| !facts.groups.contains(*group)).map(String::from));
            facts.versions.extend(url.version().filter(|version| !facts.versions.contains(*version)).map(String::from));
            let is_persistent =
                look.catalog.state.tree().get(path).is_some_and(|node| node.owner().is_none() && !node.is_mirror());
            facts.persistent.extend(is_persistent.then(|| url.address()));
            facts.scrapable.extend(url.param(METRICS_PORT).and_then(|port| Some((url.clone(), port.parse().ok()?))));
            facts.disabled += usize::from(!url.is_enabled());
            if url.is_enabled() {
                let address = url.address();
                let sole = facts.sole_addresses.entry(edition(&url)).or_insert_with(|| Some(address.clone()));
                sole.take_if(|sole| *sole != address);
                offers.entry(kind(&url)).or_insert(url);
            }
        }
        let (mut verdicts, mut comparisons) = (BTreeMap::new(), 0..MAX_COMPARISONS);
        for path in consumers.paths() {
            let Some(url) = facts.count(Category::Consumers, path) else { continue };
            let is_served = verdicts.entry(kind(&url)).or_insert_with(|| {
                offers.values().any(|offer| comparisons.next().is_none() || dubbo::matches(&url, offer))
            });
            facts.unserved += usize::from(!*is_served);
        }
        let applications = facts.providers.applications.keys().chain(facts.consumers.applications.keys());
        let search_text = applications.fold(facts.search_text, |text, name| text + " " + name).to_lowercase();
        Ok(Arc::new(Facts { sources, search_text, ..facts }))
    }

    pub fn is_empty(&self) -> bool {
        self.providers.count == 0 && self.consumers.count == 0 && self.faults.is_empty()
    }

    /// Whether no other address has an enabled provider of this one's group and version.
    pub fn is_last(&self, provider: &ServiceUrl) -> bool {
        self.sole_addresses.get(&edition(provider)) == Some(&Some(provider.address()))
    }

    fn count(&mut self, category: Category, path: &Path) -> Option<ServiceUrl> {
        let read = ServiceUrl::from_node_name(path.name());
        let url = read
            .map_err(|error| self.fault(format!("A node under {} is malformed: {error}", category.as_str())))
            .ok()?;
        let side = if category == Category::Providers { &mut self.providers } else { &mut self.consumers };
        side.count += 1;
        if let Some(application) = url.application() {
            *side.applications.entry(application.into()).or_default() += 1;
        }
        self.search_text.extend([" ", &url.address()]);
        Some(url)
    }

    fn fault(&mut self, fault: String) {
        self.faults.extend((self.faults.len() < MAX_FAULTS).then_some(fault));
    }
}

fn edition(url: &ServiceUrl) -> [Option<String>; 2] {
    [url.group(), url.version()].map(|part| part.map(String::from))
}

/// All that decides a match.
fn kind(url: &ServiceUrl) -> String {
    let params =
        ["group", "version", "classifier", "protocol", "enabled"].map(|key| url.param(key).unwrap_or_default());
    [url.protocol(), &params.join("&")].join("&")
}
