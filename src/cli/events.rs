//! Arrivals, departures and changes of staleness, in words and in JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::SystemTime;

use rollcall_sdk::{Cause, Entry, Update};
use serde::Serialize;

use super::record::{Record, noun};

pub const STALE: &str = "stale: out of touch with a quorum, so this is the last known list";
const FRESH: &str = "fresh: in touch with a quorum again";

pub enum Event {
    /// It was there at the start.
    Listed(Entry),
    Arrived(Entry),
    Left(Entry, Cause),
    /// A rule has changed its weight or its state.
    Changed(Entry),
    Stale,
    Fresh,
}

impl Event {
    /// What an update amounts to, for someone whose list `was_stale` before it.
    pub fn all_in(update: Update<Entry>, was_stale: bool) -> impl Iterator<Item = Event> {
        let (changed, left): (Vec<_>, Vec<_>) = update.removed.into_iter().partition(|gone| gone.cause == Cause::Rule);
        let place = |Entry { service, category, url }: &Entry| {
            // No rule changes any of these.
            let offer = [Some(url.protocol()), url.group(), url.version()].map(|part| part.map(String::from));
            (service.clone(), *category, url.address(), offer)
        };
        let changed: BTreeMap<_, _> = changed.into_iter().map(|gone| (place(&gone.item), gone.item)).collect();
        let returned: BTreeSet<_> = update.added.iter().filter(|_| !changed.is_empty()).map(place).collect();
        // One that has left since the rule changed it is not among the arrivals.
        let vanished = changed.iter().filter(|(place, _)| !returned.contains(place));
        let vanished: Vec<_> = vanished.map(|(_, entry)| Event::Left(entry.clone(), Cause::Unknown)).collect();
        let departures = left.into_iter().map(|gone| Event::Left(gone.item, gone.cause)).chain(vanished);
        let arrival = move |entry| {
            if changed.contains_key(&place(&entry)) { Event::Changed(entry) } else { Event::Arrived(entry) }
        };
        let staleness = (update.stale != was_stale).then(|| Event::staleness(update.stale));
        departures.chain(update.added.into_iter().map(arrival)).chain(staleness)
    }

    pub fn staleness(stale: bool) -> Event {
        if stale { Event::Stale } else { Event::Fresh }
    }

    pub fn entry(&self) -> Option<&Entry> {
        match self {
            Event::Listed(entry) | Event::Arrived(entry) | Event::Left(entry, _) | Event::Changed(entry) => Some(entry),
            Event::Stale | Event::Fresh => None,
        }
    }

    pub fn to_json(&self, time: &str) -> impl Serialize {
        #[derive(Serialize)]
        struct Json<'a> {
            time: &'a str,
            event: &'static str,
            #[serde(skip_serializing_if = "Option::is_none")]
            cause: Option<String>,
            #[serde(flatten)]
            record: Option<Record>,
        }
        let (event, cause) = match self {
            Event::Listed(_) => ("listed", None),
            Event::Arrived(_) => ("arrived", None),
            Event::Left(_, cause) => ("left", Some(cause.to_string())),
            Event::Changed(_) => ("changed", None),
            Event::Stale => ("stale", None),
            Event::Fresh => ("fresh", None),
        };
        Json { time, event, cause, record: self.entry().map(Record::of) }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Event::Listed(entry) => describe(f, '=', entry, format_args!("is listed")),
            Event::Arrived(entry) => describe(f, '+', entry, format_args!("arrived")),
            Event::Left(entry, cause) => describe(f, '-', entry, format_args!("left: {cause}")),
            Event::Changed(entry) => describe(f, '~', entry, format_args!("changed by a rule")),
            Event::Stale => write!(f, "! {STALE}"),
            Event::Fresh => write!(f, "! {FRESH}"),
        }
    }
}

/// The details come last, where a narrow screen cuts them off.
fn describe(f: &mut fmt::Formatter<'_>, sign: char, entry: &Entry, what: fmt::Arguments<'_>) -> fmt::Result {
    let Record { service, category, address, application, group, version, offer, .. } = Record::of(entry);
    write!(f, "{sign} {service} {} {address} {what}", noun(category))?;
    let weight = offer.as_ref().map(|offer| offer.weight.to_string());
    let named = [("application", application), ("group", group), ("version", version), ("weight", weight)];
    let details = named.into_iter().filter_map(|(name, value)| Some(format!("{name} {}", value?)));
    let details: Vec<_> = details.chain(offer.filter(|offer| !offer.enabled).map(|_| "disabled".into())).collect();
    if details.is_empty() { Ok(()) } else { write!(f, " ({})", details.join(", ")) }
}

/// The time now in UTC, such as `2027-01-02T08:10:09.123Z`.
pub fn timestamp() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}

#[cfg(test)]
mod tests {
    use rollcall_sdk::{Category, Removal};

    use super::*;

    #[test]
    fn a_change_to_one_version_does_not_hide_the_departure_of_another() {
        let entry = |params: &str| {
            let url = format!("tri://h:1/s?{params}").parse().unwrap();
            Entry { service: "s".into(), category: Category::Providers, url }
        };
        let removed =
            ["version=1", "version=2"].map(|params| Removal { item: entry(params), cause: Cause::Rule }).into();
        let update = Update { added: vec![entry("version=1&weight=5")], removed, stale: false, last_resort: false };
        let events: Vec<_> = Event::all_in(update, false).collect();
        assert!(matches!(&events[..], [Event::Left(gone, _), Event::Changed(_)] if *gone == entry("version=2")));
    }
}
