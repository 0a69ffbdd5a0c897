//! Which applications call which.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::facts::Side;
use super::{Look, Page, Survey};

const MAX_DEPENDENCIES: usize = 20_000;
const SERVICES_NAMED: usize = 10;

#[derive(Serialize, ToSchema)]
pub struct Graph<'a> {
    /// The one in focus, and then those on the page, by name.
    applications: Vec<Application<'a>>,
    /// How many match the search, without the one in focus.
    applications_total: usize,
    dependencies: Vec<Dependency<'a>>,
    /// There are more than 20,000 dependencies, and the others are left out.
    is_cut: bool,
}

#[derive(Default, Serialize, ToSchema)]
struct Application<'a> {
    name: &'a str,
    /// How many services it provides, and how many it consumes.
    provides: usize,
    consumes: usize,
    /// How many of those it consumes have no provider.
    lacks: usize,
}

#[derive(Serialize, ToSchema)]
struct Dependency<'a> {
    consumer: &'a str,
    provider: &'a str,
    /// The first ten services by which it depends.
    services: Vec<&'a str>,
    services_total: usize,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct GraphQuery {
    /// Only this application, with those that it calls and that call it.
    application: Option<String>,
}

impl Look {
    /// The graph borrows from the survey, so it is handed to `encode`.
    pub fn graph<T>(&self, query: &GraphQuery, page: &Page, encode: impl FnOnce(&Graph) -> T) -> T {
        let (survey, focus) = (self.survey(), query.application.as_deref());
        let (applications, applications_total) = applications(&survey, focus, page);
        let shown = applications.iter().map(|application| application.name).collect();
        let (dependencies, is_cut) = dependencies(&survey, focus, &shown);
        encode(&Graph { applications, applications_total, dependencies, is_cut })
    }
}

fn applications<'a>(survey: &'a Survey, focus: Option<&str>, page: &Page) -> (Vec<Application<'a>>, usize) {
    let (mut all, mut neighbours) = (BTreeMap::<&str, Application>::new(), BTreeSet::new());
    for facts in survey.services.values() {
        let (consumers, providers) = (&facts.consumers.applications, &facts.providers.applications);
        providers.keys().for_each(|name| all.entry(name).or_default().provides += 1);
        for name in consumers.keys() {
            let application = all.entry(name).or_default();
            application.consumes += 1;
            application.lacks += usize::from(facts.providers.count == facts.disabled);
        }
        for (near, far) in [(consumers, providers), (providers, consumers)] {
            if focus.is_some_and(|focus| near.contains_key(focus)) {
                neighbours.extend(far.keys().map(String::as_str));
            }
        }
    }
    let in_focus = focus.and_then(|focus| all.remove_entry(focus));
    all.retain(|name, _| focus.is_none() || neighbours.contains(name));
    let (shown, total) = page.select(all, |(name, _)| name.to_lowercase());
    (in_focus.into_iter().chain(shown).map(|(name, counts)| Application { name, ..counts }).collect(), total)
}

/// Also says whether some are left out.
fn dependencies<'a>(survey: &'a Survey, focus: Option<&str>, shown: &BTreeSet<&str>) -> (Vec<Dependency<'a>>, bool) {
    let (mut dependencies, mut is_cut) = (BTreeMap::new(), false);
    let names = |side: &'a Side| side.applications.keys().map(String::as_str).filter(|name| shown.contains(name));
    for (service, facts) in &survey.services {
        let all: Vec<_> = names(&facts.providers).collect();
        let focused: Vec<_> = all.iter().copied().filter(|name| focus == Some(name)).collect();
        let pairs = names(&facts.consumers).flat_map(|consumer| {
            let providers = if focus.is_none_or(|name| name == consumer) { &all } else { &focused };
            providers.iter().map(move |provider| (consumer, *provider))
        });
        for (consumer, provider) in pairs {
            if dependencies.len() == MAX_DEPENDENCIES && !dependencies.contains_key(&(consumer, provider)) {
                is_cut = true;
                break;
            }
            let new = || Dependency { consumer, provider, services: Vec::new(), services_total: 0 };
            let dependency = dependencies.entry((consumer, provider)).or_insert_with(new);
            dependency.services.extend((dependency.services_total < SERVICES_NAMED).then_some(service.as_str()));
            dependency.services_total += 1;
        }
    }
    (dependencies.into_values().collect(), is_cut)
}
