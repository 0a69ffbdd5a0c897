//! All the rules that may concern one service.

use std::fmt;
use std::sync::Arc;

use ahash::HashMap;

use super::address::{ANY_HOST, names_of};
use super::overrides::Override;
use super::rule::Body;
use super::{Call, Route, Rule};
use crate::dubbo::ServiceUrl;

/// The rules of one service, of its consumer's application and of its providers' applications, in any order.
/// Rules about anyone else do nothing. Clones share one copy.
#[derive(Clone, Default)]
pub struct Rules(Arc<Indexed>);

#[derive(Default)]
struct Indexed {
    /// Sorted by path.
    rules: Vec<Rule>,
    overrides: Vec<Arc<Override>>,
    /// The positions in `overrides` of those that name an address.
    by_provider: HashMap<String, Vec<usize>>,
}

impl FromIterator<Rule> for Rules {
    fn from_iter<I: IntoIterator<Item = Rule>>(rules: I) -> Self {
        let mut rules: Vec<_> = rules.into_iter().collect();
        rules.sort_by(|a, b| a.0.path.cmp(&b.0.path));
        let mut overrides = Vec::new();
        for rule in &rules {
            if let Body::Overrides(more) = &rule.0.body {
                overrides.extend_from_slice(more);
            }
        }
        let mut by_provider = HashMap::<String, Vec<usize>>::default();
        for (position, one) in overrides.iter().enumerate() {
            for name in &one.providers {
                by_provider.entry(name.to_owned()).or_default().push(position);
            }
        }
        Self(Arc::new(Indexed { rules, overrides, by_provider }))
    }
}

impl Rules {
    /// Whether there is no rule at all.
    pub fn is_empty(&self) -> bool {
        self.0.rules.is_empty()
    }

    /// The provider as `consumer` sees it after all overrides, those with `side: provider` included. Its address,
    /// service, version, group and application stay. If nothing changes, the result is a clone of `provider`.
    pub fn configure(&self, consumer: &ServiceUrl, provider: &ServiceUrl) -> ServiceUrl {
        self.overridden(Some(consumer), provider)
    }

    /// Decides which providers get such calls from `consumer`.
    pub fn route(&self, consumer: &ServiceUrl, call: &Call) -> Route {
        Route::new(&self.0.rules, consumer, call)
    }

    /// The provider as an operator should see it: with the overrides that hold for every consumer, and with
    /// `disabled=true` if a condition keeps every call from it.
    pub fn standing(&self, provider: &ServiceUrl) -> ServiceUrl {
        let provider = self.overridden(None, provider);
        let barred = self.0.rules.iter().any(|rule| match &rule.0.body {
            Body::Conditions(conditions) | Body::RouteUrl { conditions, .. } => {
                rule.0.scope.covers(&provider) && conditions.iter().any(|condition| condition.bars(&provider))
            }
            _ => false,
        });
        if barred { provider.with_checked_params([("disabled", "true")]) } else { provider }
    }

    fn overridden(&self, consumer: Option<&ServiceUrl>, provider: &ServiceUrl) -> ServiceUrl {
        let Indexed { overrides, by_provider, .. } = &*self.0;
        if overrides.is_empty() {
            return provider.clone();
        }
        let names = names_of(provider);
        let named = names.iter().map(String::as_str).chain([ANY_HOST]).filter_map(|name| by_provider.get(name));
        let mut turns: Vec<_> = named
            .flatten()
            .filter_map(|&position| Some((overrides[position].turn(consumer, provider)?, position)))
            .collect();
        turns.sort();
        turns.dedup();
        turns
            .into_iter()
            .fold(provider.clone(), |url, (_, position)| overrides[position].apply(consumer, &url).unwrap_or(url))
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(&self.0.rules).finish()
    }
}
