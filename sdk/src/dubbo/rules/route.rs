//! Which providers get one kind of call.

use std::fmt;
use std::sync::Arc;

use super::Rule;
use super::condition::Condition;
use super::key::Scope;
use super::rule::Body;
use super::tags::{Members, Tags};
use crate::dubbo::ServiceUrl;

const TAG: &str = "dubbo.tag";
const FORCE_TAG: &str = "dubbo.force.tag";

/// What routing knows of a call. The default has no method, and the tag of the consumer's URL.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Call {
    method: Option<String>,
    tag: Option<String>,
    force_tag: bool,
}

impl Call {
    /// Names the method, for conditions that test `method`.
    #[must_use]
    pub fn method(self, method: impl Into<String>) -> Self {
        Self { method: Some(method.into()), ..self }
    }

    /// Asks for the providers with this tag, or else for those with none.
    #[must_use]
    pub fn tag(self, tag: impl Into<String>) -> Self {
        Self { tag: Some(tag.into()).filter(|tag| !tag.is_empty()), ..self }
    }

    /// Takes no provider at all rather than one without the tag.
    #[must_use]
    pub fn force_tag(self) -> Self {
        Self { force_tag: true, ..self }
    }

    pub(crate) fn method_name(&self) -> &str {
        self.method.as_deref().unwrap_or_default()
    }

    pub(crate) fn is_tagged(&self) -> bool {
        self.tag.is_some() || self.force_tag
    }
}

/// All that one [`Route`] needs to know of a provider. Providers of equal grade get a call together or not at all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Grade {
    /// The positions of the conditions that it fails, ascending.
    failed: Box<[usize]>,
    /// How closely it has the call's tag. The lowest that is present wins.
    tagged: Option<usize>,
    /// Whether it gets the call when nobody has the tag.
    fallback: bool,
}

/// The rules as they apply to one consumer and one kind of call.
#[derive(Clone)]
pub struct Route {
    consumer: ServiceUrl,
    filters: Vec<Filter>,
    tag: Option<String>,
    force_tag: bool,
    tag_rules: Vec<TagRule>,
}

/// In Dubbo's order. Tags come after the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Url { priority: i32 },
    Service,
    ProviderApplication,
    ConsumerApplication,
}

#[derive(Clone)]
struct Filter {
    stage: Stage,
    condition: Arc<Condition>,
    /// A rule that is not the consumer's own judges only the providers that it is about.
    only: Option<Rule>,
}

#[derive(Clone)]
struct TagRule {
    scope: Scope,
    tags: Arc<Tags>,
    choices: Vec<Arc<Members>>,
}

impl Route {
    pub(super) fn new(rules: &[Rule], consumer: &ServiceUrl, call: &Call) -> Self {
        let tag = call.tag.as_deref().or(consumer.non_empty(TAG));
        let force_tag = tag.is_some() && (call.force_tag || consumer.flag(FORCE_TAG) == Some(true));
        let (mut filters, mut tag_rules) = (Vec::new(), Vec::new());
        for rule in rules {
            let scope = &rule.0.scope;
            let is_own = scope.covers(consumer);
            let (stage, conditions) = match (&rule.0.body, scope) {
                (Body::RouteUrl { priority, conditions }, _) => (Stage::Url { priority: *priority }, conditions),
                (Body::Conditions(conditions), Scope::Service(_)) => (Stage::Service, conditions),
                (Body::Conditions(conditions), _) if is_own => (Stage::ConsumerApplication, conditions),
                (Body::Conditions(conditions), _) => (Stage::ProviderApplication, conditions),
                (Body::Tags(tags), _) => {
                    let choices = tag.map(|tag| tags.choices(tag, force_tag)).unwrap_or_default();
                    tag_rules.push(TagRule { scope: scope.clone(), tags: tags.clone(), choices });
                    continue;
                }
                (Body::Off | Body::Overrides(_), _) => continue,
            };
            for condition in conditions.iter().filter(|condition| condition.concerns(consumer, call.method.as_deref()))
            {
                filters.push(Filter { stage, condition: condition.clone(), only: (!is_own).then(|| rule.clone()) });
            }
        }
        filters.sort_by_key(|filter| filter.stage);
        Self { consumer: consumer.clone(), filters, tag: tag.map(Into::into), force_tag, tag_rules }
    }

    /// Judges one provider. A grade means something only to the route that gave it.
    pub fn grade(&self, provider: &ServiceUrl) -> Grade {
        let fails = |filter: &Filter| {
            filter.only.as_ref().is_none_or(|rule| rule.0.scope.covers(provider))
                && !filter.condition.allows(&self.consumer, provider)
        };
        let failed = self.filters.iter().enumerate().filter(|(_, filter)| fails(filter)).map(|(position, _)| position);

        let own_tag = provider.non_empty(TAG);
        let rule = self.tag_rules.iter().find(|rule| rule.scope.covers(provider));
        let choices = rule.map_or(&[][..], |rule| &rule.choices);
        // Where a rule lists the tag's addresses, the tag in a provider's URL does not count.
        let is_listed = choices.last().is_some_and(|members| matches!(**members, Members::Listed(_)));
        let by_url = (!is_listed && own_tag.is_some() && own_tag == self.tag.as_deref()).then_some(choices.len());
        Grade {
            failed: failed.collect(),
            tagged: choices.iter().position(|members| members.include(provider)).or(by_url),
            fallback: own_tag.is_none()
                && !self.force_tag
                && !rule.is_some_and(|rule| is_listed && rule.tags.force || rule.tags.include(provider)),
        }
    }

    /// Which of the grades that are present get the call, in the order given.
    pub fn admitted(&self, present: &[Grade]) -> Vec<Grade> {
        let before_tags = self.filters.partition_point(|filter| filter.stage < Stage::Service);
        let mut left: Vec<_> = present.iter().collect();
        (0..before_tags).for_each(|position| self.filter(position, &mut left));
        match left.iter().filter_map(|grade| grade.tagged).min() {
            Some(best) => left.retain(|grade| grade.tagged == Some(best)),
            None => left.retain(|grade| grade.fallback),
        }
        (before_tags..self.filters.len()).for_each(|position| self.filter(position, &mut left));
        left.into_iter().cloned().collect()
    }

    fn filter(&self, position: usize, left: &mut Vec<&Grade>) {
        let passes = |grade: &&Grade| grade.failed.binary_search(&position).is_err();
        if self.filters[position].condition.is_forced() || left.iter().any(passes) {
            left.retain(passes);
        }
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Route");
        fields.field("conditions", &self.filters.len()).field("tag", &self.tag).finish_non_exhaustive()
    }
}
