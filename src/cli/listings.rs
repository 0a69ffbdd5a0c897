//! `rollcall services`, `providers` and `consumers`.

use std::collections::BTreeSet;

use rollcall_sdk::{Category, Config, Entry, ServiceUrl, Update};
use serde::Serialize;

use super::arguments::{Format, ListArgs};
use super::catalog::{Catalog, Service};
use super::connection::Observer;
use super::events::STALE;
use super::output::{json_line, note, print};
use super::record::{self, Record};
use super::text::{ABSENT, Table, printable};
use super::{Result, watch};

pub const NO_SERVICES: &str =
    "No services yet. Add one with: rollcall register http://127.0.0.1:8080/com.example.Hello";

#[derive(Serialize)]
struct ServiceSummary {
    service: String,
    providers: usize,
    disabled: usize,
    consumers: usize,
    groups: Vec<String>,
    versions: Vec<String>,
}

pub async fn services(config: Config, format: Format) -> Result<()> {
    let catalog = Catalog::of(&read_once(config, None).await?);
    if !format.json {
        return print(services_text(&catalog)).await;
    }
    let summaries = catalog.services.iter().map(|(name, service)| ServiceSummary {
        service: printable(name),
        providers: service.providers.len(),
        disabled: service.disabled,
        consumers: service.consumers.len(),
        groups: offered(service, ServiceUrl::group),
        versions: offered(service, ServiceUrl::version),
    });
    print(json_line(&summaries.collect::<Vec<_>>())?).await
}

/// A service's providers, or its consumers.
pub async fn side(config: Config, category: Category, ListArgs { service, watch, format }: ListArgs) -> Result<()> {
    let is_wanted = |entry: &Entry| entry.category == category;
    let text = |first: &Update<Entry>| side_text(&Catalog::of(first), &service, category);
    if watch {
        return watch::run(config, Some(&service), format, is_wanted, text).await;
    }
    let list = read_once(config, Some(&service)).await?;
    let records = || list.added.iter().filter(|entry| is_wanted(entry)).map(Record::of).collect::<Vec<_>>();
    print(if format.json { json_line(&records())? } else { text(&list) }).await
}

async fn read_once(config: Config, service: Option<&str>) -> Result<Update<Entry>> {
    let read = async |mut observer: Observer| Ok((observer.next().await?, observer.monitor.faults()));
    let (list, faults) = Observer::run(config, service, read).await?;
    faults.iter().for_each(|(service, fault)| note(format!("skipped in {service}: {fault}")));
    if list.stale {
        note(STALE);
    }
    Ok(list)
}

pub fn services_text(catalog: &Catalog) -> String {
    if catalog.services.is_empty() {
        return format!("{NO_SERVICES}\n");
    }
    let rows = catalog.services.iter().map(|(name, service)| {
        let lists = [offered(service, ServiceUrl::group), offered(service, ServiceUrl::version)];
        let lists = lists.map(|values| if values.is_empty() { ABSENT.into() } else { values.join(",") });
        service.cells(name).into_iter().chain(lists).collect()
    });
    Table::new(&[&Service::HEADINGS[..], &["GROUPS", "VERSIONS"]].concat(), rows).text()
}

pub fn side_text(catalog: &Catalog, service: &str, category: Category) -> String {
    let none = format!("{} has no {}", printable(service), category.as_str());
    match catalog.services.get(service).map(|service| service.side(category)) {
        None => format!("{none}. `rollcall services` lists the names in use.\n"),
        Some(urls) if urls.is_empty() => format!("{none}.\n"),
        Some(urls) => record::table(category, urls.keys()).text(),
    }
}

/// The distinct values of a parameter among the providers.
fn offered(service: &Service, parameter: fn(&ServiceUrl) -> Option<&str>) -> Vec<String> {
    service.providers.keys().filter_map(parameter).collect::<BTreeSet<_>>().into_iter().map(printable).collect()
}
