//! Which applications call which.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Look;

const MAX_DEPENDENCIES: usize = 20_000;
const SERVICES_NAMED: usize = 10;

#[derive(Serialize, ToSchema)]
pub struct Graph<'a> {
    applications: Vec<Application<'a>>,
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
    pub fn graph<T>(&self, query: &GraphQuery, encode: impl FnOnce(&Graph) -> T) -> T {
        let survey = self.survey();
        let (mut applications, mut dependencies) = (BTreeMap::<&str, Application>::new(), BTreeMap::new());
        let (focus, mut is_cut) = (query.application.as_deref(), false);
        for (service, facts) in &survey.services {
            let (consumers, providers) = (facts.consumers.applications.keys(), facts.providers.applications.keys());
            providers.clone().for_each(|name| applications.entry(name).or_default().provides += 1);
            for name in consumers.clone() {
                let application = applications.entry(name).or_default();
                application.consumes += 1;
                application.lacks += usize::from(facts.providers.count == facts.disabled);
            }
            let pairs =
                consumers.flat_map(|consumer| providers.clone().map(|provider| (consumer.as_str(), provider.as_str())));
            for (consumer, provider) in pairs.filter(|pair| focus.is_none_or(|name| name == pair.0 || name == pair.1)) {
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
        let touches = |name, focus| {
            name == focus || dependencies.contains_key(&(name, focus)) || dependencies.contains_key(&(focus, name))
        };
        applications.retain(|name, _| focus.is_none_or(|focus| touches(*name, focus)));
        let applications = applications.into_iter().map(|(name, counts)| Application { name, ..counts }).collect();
        encode(&Graph { applications, dependencies: dependencies.into_values().collect(), is_cut })
    }
}
