//! Takes out an operator's rules for an address that has long had no provider, lest a newcomer inherit them.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use ahash::{AHashMap, AHashSet};
use rollcall_sdk::dubbo::{Category, glance};
use rollcall_sdk::wire::{Measure, Target};
use tokio::time::{Instant, sleep};

use crate::registry::{Catalog, Registry};
use crate::service::Member;
use crate::state::{Caller, Identity, Shelf, address_of};

/// So a rule lapses up to a tenth late.
const LOOKS_PER_LAPSE_TIME: u32 = 20;
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

impl Registry {
    /// Runs for ever. Every member keeps the time, so that an election does not start it anew; the leader acts.
    pub async fn let_rules_lapse(self: Arc<Self>, member: Arc<Member>, lapse_time: Duration) {
        let caller = Caller::new(Ipv4Addr::UNSPECIFIED.into(), [Identity::Operator]);
        let (mut absent_since, mut last_record) = (AHashMap::new(), 0);
        loop {
            sleep(SHORTEST_PAUSE.max(lapse_time / LOOKS_PER_LAPSE_TIME)).await;
            // Without a quorum no provider could have registered.
            let absent = {
                let catalog = self.catalog(&member);
                let seen = std::mem::replace(&mut last_record, catalog.state.history().last_number());
                forget_visited(&mut absent_since, &catalog, seen);
                if member.is_serving() { absent(&catalog, &caller) } else { Vec::new() }
            };
            let since = |target| (absent_since.get(&target).copied().unwrap_or_else(Instant::now), target);
            absent_since = absent.into_iter().map(since).map(|(since, target)| (target, since)).collect();
            for (target, _) in absent_since.iter().filter(|(_, since)| since.elapsed() >= lapse_time) {
                if member.leads().await
                    && let Err(error) = self.govern(&member, &caller, target, Measure::Lapse).await
                {
                    tracing::warn!(?target, %error, "cannot let rules lapse");
                }
            }
        }
    }
}

/// A provider that crashes again and again may be there only between two looks, so the history is asked.
fn forget_visited(absent_since: &mut AHashMap<Target, Instant>, catalog: &Catalog, seen: u64) {
    if absent_since.is_empty() {
        return;
    }
    let mut instances = AHashSet::new();
    let records = catalog.state.history().records().take_while(|record| record.number > seen);
    for (name, (root, owner, shelf)) in records.filter_map(|record| Some((record.label.name(), record.label.place()?)))
    {
        if shelf == Shelf::Instances {
            instances.insert((root, owner, name.to_owned()));
        } else if shelf == Shelf::Side(Category::Providers)
            && let Some(address) = glance::address(name)
        {
            absent_since.remove(&Target { root, service: owner, address });
        }
    }
    absent_since.retain(|Target { root, service, address }, _| {
        let has_visited = |name: &str| instances.contains(&(root.clone(), name.into(), address.clone()));
        !catalog.applications(root, service).into_iter().any(has_visited)
    });
}

fn absent(catalog: &Catalog, caller: &Caller) -> Vec<Target> {
    let mut present: AHashMap<_, AHashSet<_>> = AHashMap::new();
    let is_absent = |Target { root, service, address }: &&'_ Target| {
        let addresses = || catalog.providers(root, service, caller).iter().flatten().filter_map(address_of).collect();
        !present.entry((root.clone(), service.clone())).or_insert_with(addresses).contains(address)
    };
    catalog.state.governed().keys().filter(is_absent).cloned().collect()
}
