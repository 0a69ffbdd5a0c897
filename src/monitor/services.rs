//! The list of services.

use serde::Serialize;
use utoipa::ToSchema;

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

impl Look {
    /// A search finds a service by its name, or by an application or address on either side. Also gives the total.
    pub fn services(&self, page: &Page) -> (Vec<ServiceSummary>, usize) {
        let survey = self.survey();
        let (shown, total) = page.select(&survey.services, |(_, facts)| facts.search_text.as_str());
        (shown.into_iter().map(|(name, facts)| self.summary(name, facts)).collect(), total)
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
