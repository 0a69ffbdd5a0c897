//! The list of services.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::calls::Figures;
use super::facts::Facts;
use super::{Look, Page};
use crate::registry::FigureKey;

#[derive(Serialize, ToSchema)]
pub struct ServiceSummary {
    pub service: String,
    pub providers: usize,
    /// Among the providers.
    pub disabled: usize,
    pub consumers: usize,
    /// Consumers whose group and version no enabled provider has.
    pub unserved: usize,
    /// These three are the providers'.
    applications: Vec<String>,
    groups: Vec<String>,
    versions: Vec<String>,
    calls: Option<Figures>,
}

pub struct Found {
    /// Those on the page.
    pub services: Vec<ServiceSummary>,
    pub total: usize,
    /// How many the caller may not read.
    pub hidden: usize,
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Sorting {
    /// Highest first, and then by name. The default is by name alone.
    #[param(inline)]
    sort: Option<Column>,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Column {
    Providers,
    Consumers,
    Rate,
    Errors,
    P99,
}

impl Look {
    /// A search finds a service by its name, or by an application or address on either side.
    pub fn services(&self, page: &Page, sorting: &Sorting) -> Found {
        let survey = self.survey();
        let mut all: Vec<_> = survey.services.iter().collect();
        if let Some(column) = sorting.sort {
            // No figure is negative, so their bits are in the same order as they are.
            all.sort_by_cached_key(|(name, facts)| Reverse(self.measure(name, facts, column).map(f64::to_bits)));
        }
        let (shown, total) = page.select(all, |(_, facts)| facts.search_text.as_str());
        let services = shown.into_iter().map(|(name, facts)| self.summary(name, facts)).collect();
        Found { services, total, hidden: survey.hidden }
    }

    fn measure(&self, service: &str, facts: &Facts, column: Column) -> Option<f64> {
        let calls = || self.figures(service, &FigureKey::Service);
        match column {
            Column::Providers => Some(facts.providers.count as f64),
            Column::Consumers => Some(facts.consumers.count as f64),
            Column::Rate => Some(calls()?.rate),
            Column::Errors => Some(calls()?.error_rate),
            Column::P99 => calls()?.p99_ms,
        }
    }

    pub(super) fn summary(&self, service: &str, facts: &Facts) -> ServiceSummary {
        ServiceSummary {
            service: service.into(),
            providers: facts.providers.count,
            disabled: facts.disabled,
            consumers: facts.consumers.count,
            unserved: facts.unserved,
            applications: facts.providers.applications.keys().cloned().collect(),
            groups: facts.groups.iter().cloned().collect(),
            versions: facts.versions.iter().cloned().collect(),
            calls: self.figures(service, &FigureKey::Service),
        }
    }
}
