//! Call statistics, as the views give them.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Look;
use crate::registry::{self, FigureKey};

/// Recent calls. Where there is null in its place, no client has reported any, which is not the same as none.
#[derive(Serialize, ToSchema)]
pub struct Figures {
    /// Calls a second.
    pub(super) rate: f64,
    /// The share of calls that failed, from 0 to 1.
    pub(super) error_rate: f64,
    p50_ms: Option<f64>,
    pub(super) p99_ms: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub struct Series {
    step_ms: u32,
    /// When the last step ends, in Unix milliseconds.
    end_ms: i64,
    /// Oldest first.
    points: Vec<Figures>,
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Span {
    /// The last five minutes.
    #[default]
    Minutes,
    Hour,
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SeriesQuery {
    /// Only the calls to this address.
    pub provider: Option<String>,
    /// Only the calls of this method.
    pub method: Option<String>,
    #[serde(default)]
    #[param(inline)]
    pub span: Span,
}

impl From<registry::Figures> for Figures {
    fn from(registry::Figures { rate, error_rate, p50_ms, p99_ms }: registry::Figures) -> Self {
        Figures { rate, error_rate, p50_ms, p99_ms }
    }
}

impl Look {
    pub(super) fn figures(&self, service: &str, key: &FigureKey) -> Option<Figures> {
        self.registry.figures(&self.root, service, key).map(Into::into)
    }

    /// The caller must be known to be allowed to read the service.
    pub(super) fn series_of(
        &self,
        service: &str,
        SeriesQuery { provider, method, span }: SeriesQuery,
    ) -> Option<Series> {
        let key = match (provider, method) {
            (None, None) => FigureKey::Service,
            (Some(provider), None) => FigureKey::Provider(provider),
            (None, Some(method)) => FigureKey::Method(method),
            (Some(provider), Some(method)) => FigureKey::ProviderMethod(provider, method),
        };
        let span = match span {
            Span::Minutes => registry::Span::Minutes,
            Span::Hour => registry::Span::Hour,
        };
        let registry::Series { step_ms, end_ms, points } = self.registry.series(&self.root, service, &key, span)?;
        Some(Series { step_ms, end_ms, points: points.into_iter().map(Into::into).collect() })
    }

    pub fn series(&self, service: &str, query: SeriesQuery) -> Result<Option<Series>, rollcall_sdk::NodeError> {
        let providers = rollcall_sdk::wire::List::Side(rollcall_sdk::Category::Providers);
        self.catalog.list(&self.root, service, providers, &self.caller).map(|_| self.series_of(service, query))
    }
}
