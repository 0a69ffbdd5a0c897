//! A provider as Dubbo 3's application-level consumers read it: an instance, its revision, and the service's mapping.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Serialize;
use serde_json::json;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::secrets::is_secret;
use super::{Root, ServiceUrl, mapped_applications};

const CALLABLE_PROTOCOLS: [&str; 4] = ["tri", "dubbo", "grpc", "rest"];
const PAYLOAD_CLASS: &str = "org.apache.dubbo.registry.zookeeper.ZookeeperInstance";

/// Names the content of a revision node. Consumers cache that content by this name alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Revision(u128);

impl std::fmt::Display for Revision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// One of this client's providers in the application-level layout.
#[derive(Clone)]
pub(crate) struct OwnInstance {
    url: ServiceUrl,
    /// `HOST:PORT@HEX`, from a hash of the provider's interface-level name, so that the two nodes are one to one.
    name: String,
    pub revision: Revision,
    /// The instance node's data.
    pub record: Bytes,
}

#[derive(Serialize)]
struct Record<'a> {
    name: &'a str,
    id: &'a str,
    address: &'a str,
    port: u16,
    payload: Payload<'a>,
}

#[derive(Serialize)]
struct Payload<'a> {
    #[serde(rename = "@class")]
    class: &'a str,
    id: &'a str,
    name: &'a str,
    metadata: BTreeMap<&'a str, &'a str>,
}

impl OwnInstance {
    /// None if the provider belongs at interface level only. `node_name` is its name there.
    pub fn of(url: &ServiceUrl, node_name: &str) -> Option<OwnInstance> {
        if !CALLABLE_PROTOCOLS.contains(&url.protocol())
            || url.param("register-mode").is_some_and(|mode| mode.eq_ignore_ascii_case("interface"))
            || url.application().is_none()
            || !url.is_dynamic()
        {
            return None;
        }
        let mut content = String::with_capacity(node_name.len());
        content.extend([url.protocol(), "://", url.path()]);
        let mut own_params = BTreeMap::new();
        for (key, value) in url.params() {
            match home_of(key) {
                Home::Revision => content.extend(["&", key, "=", value]),
                Home::Instance => drop(own_params.insert(key, value)),
                Home::Nowhere => {}
            }
        }
        let revision = Revision(xxh3_128(content.as_bytes()));
        let name = format!("{}@{:016x}", url.address(), xxh3_64(node_name.as_bytes()));
        let record = write_record(url, &name, revision, own_params)?;
        Some(OwnInstance { url: url.clone(), name, revision, record })
    }

    pub fn application(&self) -> &str {
        self.url.application().unwrap_or_default()
    }

    pub fn service(&self) -> &str {
        self.url.service()
    }

    pub fn path(&self, root: &Root) -> String {
        [root.instances(self.application()).as_str(), &self.name].join("/")
    }

    /// The revision node's data. Without a port in it, consumers take the instance's.
    pub fn description(&self) -> String {
        let (url, service) = (&self.url, self.service());
        let group = url.group().map(|group| format!("{group}/")).unwrap_or_default();
        let version = url.version().map(|version| format!(":{version}")).unwrap_or_default();
        let key = format!("{group}{service}{version}:{}", url.protocol());
        let params: BTreeMap<_, _> = url.params().filter(|(key, _)| home_of(key) == Home::Revision).collect();
        let offer = json!({
            "name": service,
            "group": url.group(),
            "version": url.version(),
            "protocol": url.protocol(),
            "path": if url.path().is_empty() { service } else { url.path() },
            "params": params,
        });
        json!({ "app": self.application(), "revision": self.revision.to_string(), "services": { key: offer } })
            .to_string()
    }

    /// The mapping node's data with this application added; none if it is there.
    pub fn added_to(&self, mapping: &[u8]) -> Option<Vec<u8>> {
        let (mapping, application) = (mapping.trim_ascii(), self.application());
        let is_listed = mapped_applications(mapping).any(|name| name == application);
        let separator: &[u8] = if mapping.is_empty() { b"" } else { b"," };
        (!is_listed).then(|| [mapping, separator, application.as_bytes()].concat())
    }
}

fn write_record(url: &ServiceUrl, id: &str, revision: Revision, own_params: BTreeMap<&str, &str>) -> Option<Bytes> {
    let (name, port, (address, _)) = (url.application()?, url.port()?, id.rsplit_once(':')?);
    let endpoints = format!(r#"[{{"port":{port},"protocol":"{}"}}]"#, url.protocol());
    let revision = revision.to_string();
    let mut metadata = own_params;
    metadata.extend([
        ("dubbo.endpoints", endpoints.as_str()),
        ("dubbo.metadata.revision", &revision),
        ("dubbo.metadata.storage-type", "remote"),
        // Dubbo takes instances that differ only in their revision for duplicates.
        ("rollcall.instance", id),
    ]);
    let record = Record { name, id, address, port, payload: Payload { class: PAYLOAD_CLASS, id, name, metadata } };
    serde_json::to_vec(&record).ok().map(Bytes::from)
}

/// Where a URL's parameter is published. Consumers look in the revision, and then in the instance.
#[derive(PartialEq)]
enum Home {
    Revision,
    Instance,
    Nowhere,
}

/// Revision nodes stay for ever, so they get no secrets, and nothing that differs from one process to the next.
fn home_of(key: &str) -> Home {
    match key {
        "pid" | "bind.ip" | "bind.port" | "monitor" => Home::Nowhere,
        "timestamp" | "ipv6" => Home::Instance,
        _ if is_secret(key) => Home::Instance,
        _ => Home::Revision,
    }
}
