//! The overview: what needs attention, worst first.

use std::collections::{BTreeMap, BTreeSet};

use ahash::AHashMap;
use rollcall_sdk::dubbo::{self, Category, glance};
use rollcall_sdk::model::Path;
use rollcall_sdk::{Cause, Happening};
use serde::Serialize;
use utoipa::ToSchema;

use super::facts::Facts;
use super::{Look, Survey};
use crate::registry::Lag;
use crate::state::{Record, Shelf};
use crate::text::count;

/// How far back flapping and mass expiry are looked for.
const RECENT_MS: i64 = 10 * 60 * 1000;
const DEPARTURES_TO_FLAP: usize = 3;
/// Providers that are cut off together expire this close together, since Java's ping every 13 s.
const EXPIRY_SPREAD_MS: i64 = 15_000;
/// Java's clients drop their connection on a reply that is longer than this.
const JAVA_REPLY_BYTES: usize = 0xf_ffff;
const MAX_CONCERNS_OF_A_KIND: usize = 50;

#[derive(Serialize, ToSchema)]
pub struct Overview {
    services: usize,
    providers: usize,
    disabled: usize,
    consumers: usize,
    applications: usize,
    /// Services that are left out because their ACLs do not let this caller read them.
    hidden_services: usize,
    /// Some call statistics have been dropped for want of room.
    statistics_are_partial: bool,
    /// Worst first, and at most 50 of a kind.
    attention: Vec<Concern>,
    /// How many there are of each kind.
    attention_totals: BTreeMap<Kind, usize>,
}

#[derive(Serialize, ToSchema)]
struct Concern {
    kind: Kind,
    service: String,
    /// A sentence for people.
    detail: String,
    /// When it last happened, in Unix milliseconds, if it is an event.
    time_ms: Option<i64>,
}

/// From the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    NoProvider,
    MassExpiry,
    LargeList,
    Broken,
    Flapping,
    Lagging,
    Persistent,
}

impl Look {
    /// `lags` are of the consumers that are behind or disconnected.
    pub fn overview(&self, lags: Vec<(Path, Lag)>) -> Overview {
        let survey = self.survey();
        let standing = survey.services.iter().flat_map(|(service, facts)| of_facts(service, facts));
        let mut attention: Vec<_> = standing.chain(self.of_history(&survey)).chain(of_lags(&survey, lags)).collect();
        attention.sort_by(|a, b| (a.kind, b.time_ms, &a.service).cmp(&(b.kind, a.time_ms, &b.service)));
        let mut attention_totals = BTreeMap::new();
        attention.retain(|concern| {
            let total = attention_totals.entry(concern.kind).or_default();
            *total += 1;
            *total <= MAX_CONCERNS_OF_A_KIND
        });
        let sum = |part: fn(&Facts) -> usize| survey.services.values().map(|facts| part(facts)).sum();
        let sides = survey.services.values().flat_map(|facts| [&facts.providers, &facts.consumers]);
        Overview {
            services: survey.services.len(),
            providers: sum(|facts| facts.providers.count),
            disabled: sum(|facts| facts.disabled),
            consumers: sum(|facts| facts.consumers.count),
            applications: sides.flat_map(|side| side.applications.keys()).collect::<BTreeSet<_>>().len(),
            hidden_services: survey.hidden,
            statistics_are_partial: self.registry.statistics_are_partial(),
            attention,
            attention_totals,
        }
    }

    fn of_history(&self, survey: &Survey) -> Vec<Concern> {
        let mut shelves = AHashMap::<_, Vec<_>>::new();
        for record in self.catalog.state.history().records().take_while(|record| record.time > self.now - RECENT_MS) {
            shelves.entry(record.label.shelf_key()).or_default().push(record);
        }
        let mut concerns = Vec::new();
        for records in shelves.values() {
            let place = records.first().and_then(|record| record.label.place());
            let Some((_, service, Shelf::Side(Category::Providers))) = place.filter(|(root, ..)| *root == self.root)
            else {
                continue;
            };
            // A service that has nothing left is not in the survey, and may be hidden.
            let providers = survey.services.get(&service).map(|facts| facts.providers.count);
            let Some(providers) =
                providers.or_else(|| Some(self.catalog.providers(&self.root, &service, &self.caller).ok()?.len()))
            else {
                continue;
            };
            let found = mass_expiry(records, providers).into_iter().chain(flapping(records));
            concerns.extend(found.map(|(kind, detail, time)| Concern {
                kind,
                service: service.clone(),
                detail,
                time_ms: Some(time),
            }));
        }
        concerns
    }
}

fn of_facts(service: &str, facts: &Facts) -> impl Iterator<Item = Concern> {
    let unserved = (facts.unserved > 0).then(|| {
        let why = match facts.providers.count {
            0 => "no provider",
            all if all == facts.disabled => "every provider is disabled",
            _ => "no enabled provider has the group and version that is asked for",
        };
        (Kind::NoProvider, format!("{}, and {why}", count(facts.unserved, "consumer")))
    });
    let large = (facts.list_bytes > JAVA_REPLY_BYTES / 5 * 4).then(|| {
        let percent = facts.list_bytes * 100 / JAVA_REPLY_BYTES;
        (
            Kind::LargeList,
            format!(
                "The list takes {percent}% of the 1 MB at which Java clients fail, unless jute.maxbuffer is raised"
            ),
        )
    });
    let persistent = facts.persistent.first().map(|first| {
        let how_many = count(facts.persistent.len(), "provider");
        (Kind::Persistent, format!("{how_many} with no session, such as {first}, will stay listed even if dead"))
    });
    let faults = facts.faults.iter().map(|fault| (Kind::Broken, fault.clone()));
    let found = [unserved, large, persistent].into_iter().flatten().chain(faults);
    found.map(|(kind, detail)| Concern { kind, service: service.into(), detail, time_ms: None })
}

/// The latest time at which most providers expired together. `records` are newest first.
fn mass_expiry(records: &[Record], mut providers: usize) -> Option<(Kind, String, i64)> {
    let mut expiries = Vec::new();
    for record in records {
        match record.happening {
            Happening::Arrived => providers = providers.saturating_sub(1),
            Happening::Left(cause) => {
                expiries.extend((cause == Cause::SessionExpired).then_some((record.time, providers)));
                providers += 1;
            }
            _ => {}
        }
    }
    expiries.iter().enumerate().find_map(|(index, &(time, left))| {
        let together = expiries[index..].partition_point(|(earlier, _)| time - earlier <= EXPIRY_SPREAD_MS);
        let detail = || format!("{together} of {} providers expired together", together + left);
        (together > left.max(1)).then(|| (Kind::MassExpiry, detail(), time))
    })
}

fn flapping(records: &[Record]) -> Option<(Kind, String, i64)> {
    let mut departures = AHashMap::new();
    for record in records.iter().filter(|record| matches!(record.happening, Happening::Left(_))) {
        departures.entry(record.label.name()).or_insert((0, record.time)).0 += 1;
    }
    departures.retain(|_, (times, _)| *times >= DEPARTURES_TO_FLAP);
    let (name, (times, latest)) = departures.iter().max_by_key(|(name, worst)| (*worst, *name))?;
    let others = match departures.len() - 1 {
        0 => String::new(),
        others => format!(", and {} at least {DEPARTURES_TO_FLAP} times", count(others, "other")),
    };
    Some((Kind::Flapping, format!("{} left {times} times in ten minutes{others}", glance::address(name)?), *latest))
}

fn of_lags(survey: &Survey, lags: Vec<(Path, Lag)>) -> impl Iterator<Item = Concern> {
    let mut services = BTreeMap::<_, (usize, usize)>::new();
    for (path, lag) in lags {
        let Some((segment, _)) = path.parent().and_then(dubbo::parse_directory) else { continue };
        let (behind, disconnected) = services.entry(dubbo::decode_service(segment)).or_default();
        *if matches!(lag, Lag::Disconnected) { disconnected } else { behind } += 1;
    }
    services.retain(|service, _| survey.services.get(service).is_some_and(|facts| facts.consumers.count > 0));
    services.into_iter().map(|(service, (behind, disconnected))| {
        let parts = [(behind, "behind"), (disconnected, "disconnected")].into_iter().filter(|(number, _)| *number > 0);
        let detail = parts
            .map(|(number, state)| format!("{} {state}", count(number, "consumer")))
            .collect::<Vec<_>>()
            .join(", ");
        Concern { kind: Kind::Lagging, service, detail, time_ms: None }
    })
}
