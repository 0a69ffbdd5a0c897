//! Reads Dubbo 3's application-level layout, in which an instance registers once for all its services.

#![allow(missing_docs, reason = "it is for the server")]

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Root, ServiceUrl, UrlBuilder};
use crate::model::Path;

/// Every export is repeated for each endpoint, and each of those URLs holds the names.
const MAX_ENDPOINTS: usize = 16;
const MAX_NAME_BYTES: usize = 255;

/// What the path of an instance's node tells.
pub struct InstanceNode<'a> {
    pub root: Root,
    pub application: &'a str,
    pub address: String,
    /// The SDK wrote it, only so that Dubbo 3 sees a provider that is registered at interface level.
    pub is_twin: bool,
}

impl<'a> InstanceNode<'a> {
    pub fn at(path: &'a Path) -> Option<Self> {
        let (directory, name) = path.split_last()?;
        let (address, suffix) = name.split_once('@').map_or((name, None), |(address, suffix)| (address, Some(suffix)));
        let (host, port) = address.rsplit_once(':')?;
        let address = join(host, port.parse().ok()?);
        let (root, application) = Root::of_instances(directory)?;
        Some(InstanceNode { root, application, address, is_twin: suffix.is_some() })
    }
}

fn join(host: &str, port: u16) -> String {
    format!("{}:{port}", super::url::bracketed(super::syntax::unbracketed(host)))
}

/// The applications that a mapping node names.
pub fn mapped_applications(data: &[u8]) -> impl Iterator<Item = &str> {
    str::from_utf8(data).unwrap_or_default().split(',').map(str::trim).filter(|name| !name.is_empty())
}

/// The data of an instance's node.
#[derive(Clone, PartialEq, Eq)]
pub struct Instance {
    pub application: String,
    host: String,
    pub revision: Option<String>,
    /// When it exported its services, in Unix milliseconds.
    pub started: Option<i64>,
    endpoints: Vec<Endpoint>,
}

#[derive(Clone, PartialEq, Eq, Deserialize)]
struct Endpoint {
    protocol: String,
    port: u16,
}

/// One service as an application exports it.
#[derive(Default, PartialEq, Eq, Deserialize)]
pub struct Export {
    pub name: String,
    group: Option<String>,
    version: Option<String>,
    /// None for each of the instance's.
    protocol: Option<String>,
    port: Option<i32>,
    #[serde(default)]
    params: BTreeMap<String, String>,
}

impl Export {
    /// For an instance of which only a mapping says that it offers the service.
    pub fn bare(service: &str) -> Export {
        Export { name: service.into(), ..Export::default() }
    }

    /// From the data of a revision's node.
    pub fn of_revision(data: &[u8]) -> serde_json::Result<Vec<Export>> {
        #[derive(Deserialize)]
        struct Revision {
            services: BTreeMap<String, Export>,
        }
        let Revision { services } = serde_json::from_slice(data)?;
        Ok(services.into_values().collect())
    }

    /// From the data of a definition's node, with the time at which some instance last exported it.
    pub fn of_definition(data: &[u8], service: &str) -> serde_json::Result<(Export, Option<i64>)> {
        #[derive(Deserialize)]
        struct Definition {
            parameters: BTreeMap<String, String>,
        }
        let Definition { mut parameters } = serde_json::from_slice(data)?;
        // The other parameters may be those of any one instance.
        let (group, version) = (parameters.remove("group"), parameters.remove("version"));
        let exported = parameters.get("timestamp").and_then(|time| time.parse().ok());
        Ok((Export { group, version, ..Export::bare(service) }, exported))
    }
}

impl Instance {
    pub fn parse(data: &[u8]) -> serde_json::Result<Instance> {
        #[derive(Deserialize)]
        struct Stored {
            name: String,
            address: String,
            payload: Payload,
        }
        #[derive(Deserialize)]
        struct Payload {
            metadata: BTreeMap<String, String>,
        }
        let Stored { name, address, payload: Payload { mut metadata } } = serde_json::from_slice(data)?;
        let endpoints: Vec<Endpoint> =
            serde_json::from_str(metadata.get("dubbo.endpoints").map_or("[]", String::as_str))?;
        let names = [&name, &address].into_iter().chain(endpoints.iter().map(|endpoint| &endpoint.protocol));
        if endpoints.len() > MAX_ENDPOINTS || names.map(String::len).max() > Some(MAX_NAME_BYTES) {
            return Err(serde::de::Error::custom("an instance has too many endpoints, or too long a name"));
        }
        Ok(Instance {
            application: name,
            host: address,
            revision: metadata.remove("dubbo.metadata.revision").filter(|revision| revision != "0"),
            started: metadata.get("timestamp").and_then(|time| time.parse().ok()),
            endpoints,
        })
    }

    /// Each protocol that it serves, and the address for it.
    pub fn addresses(&self) -> impl Iterator<Item = (&str, String)> {
        self.endpoints.iter().map(|endpoint| (endpoint.protocol.as_str(), join(&self.host, endpoint.port)))
    }

    /// What it would have registered at interface level. What no URL can hold is left out.
    pub fn urls(&self, export: &Export) -> impl Iterator<Item = ServiceUrl> {
        let serves = |endpoint: &&Endpoint| export.protocol.as_ref().is_none_or(|wanted| *wanted == endpoint.protocol);
        self.endpoints.iter().filter(serves).filter_map(|endpoint| {
            let port = export.port.and_then(|port| port.try_into().ok()).filter(|port| *port > 0);
            let mut url =
                UrlBuilder::new(&endpoint.protocol, &join(&self.host, port.unwrap_or(endpoint.port)), &export.name);
            for (key, value) in
                export.params.iter().filter(|(key, value)| super::checks::check_param(key, value).is_ok())
            {
                url = url.param(key, value);
            }
            let known = [
                ("application", Some(self.application.clone())),
                ("group", export.group.clone()),
                ("interface", Some(export.name.clone())),
                ("register-mode", Some("instance".into())),
                ("timestamp", self.started.map(|time| time.to_string())),
                ("version", export.version.clone()),
            ];
            known
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?)))
                .fold(url, |url, (key, value)| url.param(key, value))
                .build()
                .ok()
        })
    }
}
