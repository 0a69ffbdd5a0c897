//! What is shown of a provider or a consumer, in tables and in JSON.

use rollcall_sdk::{Category, Entry, ServiceUrl};
use serde::Serialize;

use super::text::{ABSENT, Table, printable};

/// Its text is printable, and its secrets are masked.
#[derive(Serialize)]
pub struct Record {
    pub service: String,
    pub category: Category,
    pub address: String,
    protocol: String,
    pub application: Option<String>,
    pub group: Option<String>,
    pub version: Option<String>,
    #[serde(flatten)]
    pub offer: Option<Offer>,
    url: String,
}

/// What only a provider has.
#[derive(Serialize)]
pub struct Offer {
    pub weight: u32,
    pub enabled: bool,
}

impl Record {
    pub fn of(Entry { service, category, url }: &Entry) -> Record {
        Record {
            service: printable(service),
            category: *category,
            address: printable(&url.address()),
            protocol: printable(url.protocol()),
            application: url.application().map(printable),
            group: url.group().map(printable),
            version: url.version().map(printable),
            offer: (*category == Category::Providers)
                .then(|| Offer { weight: url.weight(), enabled: url.is_enabled() }),
            url: printable(&url.masked()),
        }
    }
}

/// `provider` or `consumer`.
pub fn noun(category: Category) -> &'static str {
    category.as_str().trim_end_matches('s')
}

/// One side of one service.
pub fn table<'a>(category: Category, urls: impl IntoIterator<Item = &'a ServiceUrl>) -> Table {
    let headings = ["ADDRESS", "APPLICATION", "GROUP", "VERSION", "PROTOCOL", "WEIGHT", "STATE"];
    let columns = if category == Category::Providers { headings.len() } else { 4 };
    let row = |url: &ServiceUrl| {
        let [application, group, version] =
            [url.application(), url.group(), url.version()].map(|value| value.unwrap_or(ABSENT));
        let state = if url.is_enabled() { "enabled" } else { "disabled" };
        let cells = [&url.address(), application, group, version, url.protocol(), &url.weight().to_string(), state];
        cells.into_iter().take(columns).map(String::from).collect()
    };
    Table::new(&headings[..columns], urls.into_iter().map(row))
}
