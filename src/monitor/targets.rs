//! The providers that Prometheus can scrape.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use utoipa::ToSchema;

use super::Look;

/// One process, in the form of Prometheus's HTTP service discovery.
#[derive(Serialize, ToSchema)]
pub struct Target {
    targets: [String; 1],
    labels: BTreeMap<&'static str, String>,
}

impl Look {
    /// A process that provides several services is scraped once.
    pub fn targets(&self) -> Vec<Target> {
        let survey = self.survey();
        let mut processes = BTreeMap::new();
        for (service, facts) in &survey.services {
            for (url, port) in &facts.scrapable {
                let path = url.param("metrics.path").filter(|path| path.starts_with('/')).unwrap_or("/metrics");
                let process = (crate::host::with_port(url.host(), *port), path);
                processes.entry(process).or_insert((url, BTreeSet::new())).1.insert(service.as_str());
            }
        }
        let target =
            |((address, path), (url, services)): ((String, &str), (&rollcall_sdk::ServiceUrl, BTreeSet<&str>))| {
                let labels = [
                    ("__metrics_path__", path.into()),
                    ("__meta_rollcall_application", url.application().unwrap_or_default().into()),
                    ("__meta_rollcall_root", self.root.to_string()),
                    // With a separator at each end, as Prometheus's own discoveries write lists.
                    ("__meta_rollcall_services", format!(",{},", Vec::from_iter(services).join(","))),
                ];
                Target { targets: [address], labels: labels.into() }
            };
        processes.into_iter().map(target).collect()
    }
}
