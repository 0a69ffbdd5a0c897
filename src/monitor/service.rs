//! One service: its providers, consumers, rules and methods.

use std::net::SocketAddr;

use ahash::AHashMap;
use rollcall_sdk::dubbo::{self, Category, ServiceUrl};
use rollcall_sdk::model::{NodeError, Path};
use rollcall_sdk::wire::List;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::calls::{Figures, Series, SeriesQuery};
use super::facts::Facts;
use super::services::ServiceSummary;
use super::tree::shown_name;
use super::{Look, Page};
use crate::registry::{FigureKey, Lag};

#[derive(Serialize, ToSchema)]
pub struct Service {
    summary: ServiceSummary,
    /// Those on the page, by address.
    providers: Vec<Provider>,
    /// How many match the search.
    providers_total: usize,
    /// Those on the page, with the ones that are behind first.
    consumers: Vec<Consumer>,
    consumers_total: usize,
    /// The service's own, and those of its providers' applications.
    rules: Vec<Rule>,
    methods: Vec<Method>,
    /// What is wrong with the rules and nodes that consumers skip.
    faults: Vec<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ServiceQuery {
    /// How many consumers to skip; `offset` counts providers.
    #[serde(default)]
    consumer_offset: usize,
    /// Whether to give each provider's series for the last five minutes.
    #[serde(default)]
    charts: bool,
}

#[derive(Serialize, ToSchema)]
struct Registration {
    address: String,
    application: Option<String>,
    group: Option<String>,
    version: Option<String>,
    /// With its secrets masked.
    url: String,
    /// When it registered, in Unix milliseconds.
    since_ms: Option<i64>,
    /// The session that owns its node, if any does.
    session: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Provider {
    #[serde(flatten)]
    registration: Registration,
    protocol: String,
    /// These two are as the rules leave them.
    enabled: bool,
    weight: u32,
    registered_weight: u32,
    /// Its address is the only one at which its group and version are enabled.
    last_enabled: bool,
    /// It is registered only at application level.
    instance_only: bool,
    /// Its node outlives its process.
    persistent: bool,
    calls: Option<Figures>,
    series: Option<Series>,
}

#[derive(Serialize, ToSchema)]
struct Consumer {
    #[serde(flatten)]
    registration: Registration,
    lag: Standing,
    /// For how long it has been behind.
    behind_ms: Option<u64>,
}

/// `told` is all that can be known of a ZooKeeper client: it has been heard from since the last change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Standing {
    Disconnected,
    Behind,
    Unknown,
    Told,
    Current,
}

#[derive(Serialize, ToSchema)]
struct Rule {
    name: String,
    /// YAML, or empty for a rule that is a URL.
    text: String,
    changed_ms: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct Method {
    name: String,
    calls: Option<Figures>,
}

impl Look {
    /// A service that has never existed is `NoNode`. The page's search and limit hold for both sides.
    pub fn service(
        &self,
        name: &str,
        page: &Page,
        query: &ServiceQuery,
        lags: Vec<(Path, Lag)>,
    ) -> Result<Service, NodeError> {
        let (tree, root, caller) = (self.catalog.state.tree(), &self.root, &self.caller);
        tree.get(&root.service(name)).or(tree.get(&root.mapping(name))).ok_or(NodeError::NoNode)?;
        let last = self.memory.0.lock().get(root).and_then(|survey| survey.services.get(name).cloned());
        let facts = Facts::of(self, name, last.as_ref())?;
        let (providers, providers_total) = self.providers(name, &facts, page, query.charts)?;
        let (consumers, consumers_total) =
            self.consumers(name, &Page { offset: query.consumer_offset, ..page.clone() }, lags);
        let rule = |(path, data): (String, Vec<u8>)| Rule {
            name: shown_name(Path::from(&path).name()),
            text: dubbo::mask_secrets(&String::from_utf8_lossy(if path.starts_with(&root.rules()) {
                &data
            } else {
                &[]
            })),
            changed_ms: tree.get(&path).map(|node| node.stat().mtime),
        };
        let method =
            |method: String| Method { calls: self.figures(name, &FigureKey::Method(method.clone())), name: method };
        Ok(Service {
            summary: self.summary(name, &facts),
            providers,
            providers_total,
            consumers,
            consumers_total,
            rules: self
                .catalog
                .list(root, name, List::Rules, caller)?
                .names()
                .filter_map(List::read_rule_entry)
                .map(rule)
                .collect(),
            methods: self.registry.methods(root, name, None).into_iter().map(method).collect(),
            faults: facts.faults.clone(),
        })
    }

    fn providers(
        &self,
        service: &str,
        facts: &Facts,
        page: &Page,
        charts: bool,
    ) -> Result<(Vec<Provider>, usize), NodeError> {
        let (rules, _) = self.catalog.rules(&self.root, service, &self.caller);
        let is_persistent =
            |path: &Path| self.catalog.state.tree().get(path).is_some_and(|node| node.owner().is_none());
        let with_state = |entry: &(Path, ServiceUrl)| {
            let disabled = if rules.standing(&entry.1).is_enabled() { "" } else { " disabled" };
            search_text(entry) + disabled + if is_persistent(&entry.0) { " persistent" } else { "" }
        };
        let (shown, total) =
            page.select(sorted(&self.catalog.providers(&self.root, service, &self.caller)?), with_state);
        let provider = |(path, registered): (Path, ServiceUrl)| {
            let (url, node, address) =
                (rules.standing(&registered), self.catalog.state.tree().get(&path), registered.address());
            let query = SeriesQuery { provider: Some(address.clone()), ..SeriesQuery::default() };
            Provider {
                registration: self.registration(&path, &registered),
                protocol: url.protocol().into(),
                enabled: url.is_enabled(),
                weight: url.weight(),
                registered_weight: registered.weight(),
                last_enabled: facts.is_last(&url),
                instance_only: node.is_none(),
                persistent: is_persistent(&path),
                calls: self.figures(service, &FigureKey::Provider(address)),
                series: charts.then(|| self.series_of(service, query)).flatten(),
            }
        };
        Ok((shown.into_iter().map(provider).collect(), total))
    }

    fn consumers(&self, service: &str, page: &Page, lags: Vec<(Path, Lag)>) -> (Vec<Consumer>, usize) {
        let lags: AHashMap<_, _> = lags.into_iter().collect();
        let standing = |path: &Path| match lags.get(path) {
            Some(Lag::Current) => (Standing::Current, None),
            Some(Lag::Behind(time)) => (Standing::Behind, Some(time.as_millis() as u64)),
            Some(Lag::Told) => (Standing::Told, None),
            Some(Lag::Disconnected) => (Standing::Disconnected, None),
            Some(Lag::Unknown) | None => (Standing::Unknown, None),
        };
        let nodes =
            self.catalog.list(&self.root, service, List::Side(Category::Consumers), &self.caller).unwrap_or_default();
        let mut all = sorted(&nodes.paths().cloned().collect::<Vec<_>>());
        all.sort_by_cached_key(|(path, _)| standing(path).0.min(Standing::Told));
        let (shown, total) = page.select(all, search_text);
        let consumer = |(path, url): (Path, ServiceUrl)| {
            let (lag, behind_ms) = standing(&path);
            Consumer { registration: self.registration(&path, &url), lag, behind_ms }
        };
        (shown.into_iter().map(consumer).collect(), total)
    }

    fn registration(&self, path: &Path, url: &ServiceUrl) -> Registration {
        let stat = self.catalog.state.tree().get(path).map(|node| node.stat());
        Registration {
            address: url.address(),
            application: url.application().map(Into::into),
            group: url.group().map(Into::into),
            version: url.version().map(Into::into),
            url: url.masked(),
            since_ms: stat.map(|stat| stat.ctime).or_else(|| url.param("timestamp")?.parse().ok()),
            session: stat.and_then(|stat| Some(stat.ephemeral_owner?.to_string())),
        }
    }
}

/// By address, with numbers in their own order.
fn sorted(nodes: &[Path]) -> Vec<(Path, ServiceUrl)> {
    let read = |path: &Path| Some((path.clone(), ServiceUrl::from_node_name(path.name()).ok()?));
    let mut urls: Vec<_> = nodes.iter().filter_map(read).collect();
    urls.sort_by_cached_key(|(_, url)| {
        (url.host().parse().map(|ip| SocketAddr::new(ip, url.port().unwrap_or(0))).ok(), url.address())
    });
    urls
}

/// Only parts that are shown, so that a search cannot be used to guess a secret.
fn search_text((_, url): &(Path, ServiceUrl)) -> String {
    let parts = [url.application(), url.group(), url.version()].map(Option::unwrap_or_default);
    format!("{} {}", url.address(), parts.join(" ")).to_lowercase()
}
