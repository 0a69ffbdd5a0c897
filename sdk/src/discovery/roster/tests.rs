//! A roster that is told of changes, against a list that is worked out anew each time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::prelude::*;

use super::*;
use crate::dubbo::rules::{Rule, Rules};
use crate::model::{ClusterId, Zxid};
use crate::wire::Renewed;

const WINDOW: Duration = Duration::from_secs(6);
const KEEP_FOR: Duration = Duration::from_secs(20);
const RULES: [(&str, &str); 6] = [
    ("s::.condition-router", "{force: true, conditions: ['=> host != h0']}"),
    ("s::.condition-router", "{conditions: ['=> weight = 1']}"),
    ("s::.configurators", "{key: s, configs: [{side: consumer, parameters: {weight: '7'}}]}"),
    (
        "s::.configurators",
        "{key: s, configs: [{side: consumer, providerAddresses: ['h1:1'], parameters: {disabled: 'true'}}]}",
    ),
    ("s::.configurators", "{key: s, configs: [{side: consumer, parameters: {disabled: 'false'}}]}"),
    ("app.tag-router", "{key: app, tags: [{name: canary, addresses: ['h2:1']}]}"),
];

struct Model {
    consumer: ServiceUrl,
    providers: BTreeSet<ServiceUrl>,
    rules: BTreeMap<String, &'static str>,
    /// When each expired, and until when it is a last resort.
    expired: BTreeMap<ServiceUrl, (Instant, Option<Instant>)>,
}

impl Model {
    fn rules(&self) -> Rules {
        self.rules.iter().map(|(path, text)| Rule::parse(path, text.as_bytes()).unwrap()).collect()
    }

    fn callable<'a>(&self, urls: impl IntoIterator<Item = &'a ServiceUrl>) -> Vec<ServiceUrl> {
        let rules = self.rules();
        let configured = urls.into_iter().map(|url| rules.configure(&self.consumer, url));
        configured.filter(|url| dubbo::matches(&self.consumer, url)).collect()
    }

    fn routed<'a>(&self, urls: impl IntoIterator<Item = &'a ServiceUrl>) -> Vec<ServiceUrl> {
        let (mut urls, route) = (self.callable(urls), self.rules().route(&self.consumer, &Call::default()));
        let admitted = route.admitted(&urls.iter().map(|url| route.grade(url)).collect::<Vec<_>>());
        urls.retain(|url| admitted.contains(&route.grade(url)));
        urls.sort();
        urls
    }

    /// The list, and whether it is a last resort.
    fn shown(&self) -> (Vec<ServiceUrl>, bool) {
        let kept = self.expired.iter().filter(|(_, (_, until))| until.is_some()).map(|(url, _)| url);
        let (live, reserve) = (self.routed(&self.providers), self.routed(kept));
        if live.is_empty() && !reserve.is_empty() { (reserve, true) } else { (live, false) }
    }

    fn depart(&mut self, gone: &[ServiceUrl], cause: Cause, now: Instant) {
        self.providers.retain(|url| !gone.contains(url));
        let lost: Vec<_> = gone.iter().filter(|url| !self.callable([*url]).is_empty()).cloned().collect();
        if cause == Cause::SessionExpired && !lost.is_empty() {
            self.expired.extend(lost.into_iter().map(|url| (url, (now, None))));
            let others = self.callable(&self.providers).len();
            let recent: Vec<_> = self.expired.values_mut().filter(|(at, _)| now - *at <= WINDOW).collect();
            if recent.len() > others {
                recent.into_iter().for_each(|(_, until)| *until = until.or(Some(now + KEEP_FOR)));
            }
        }
    }

    /// Makes a random change, and returns the list, the names that have come, and those that have gone.
    fn step(&mut self, rng: &mut StdRng, now: Instant) -> (List, Vec<String>, Vec<(EntryId, Cause)>) {
        match rng.random_range(0..10) {
            0..5 => {
                let params = ["weight=1", "weight=2", "version=2", "disabled=true"].choose(rng).unwrap();
                let url: ServiceUrl =
                    format!("tri://h{}:1/s?application=app&{params}", rng.random_range(0..4)).parse().unwrap();
                let added = self.providers.insert(url.clone()).then(|| url.node_name());
                self.expired.retain(|old, _| added.is_none() || old.address() != url.address());
                (REGISTERED[0], Vec::from_iter(added), Vec::new())
            }
            5..8 => {
                let gone: Vec<_> = self.providers.iter().filter(|_| rng.random()).cloned().collect();
                let cause = *[Cause::SessionExpired, Cause::Unregistered].choose(rng).unwrap();
                self.depart(&gone, cause, now);
                (REGISTERED[0], Vec::new(), gone.iter().map(|url| (EntryId::of(&url.node_name()), cause)).collect())
            }
            _ => {
                let (name, text) = RULES.choose(rng).unwrap();
                let path = format!("/dubbo/config/dubbo/{name}");
                let entry = |text: &str| List::rule_entry(&path, text.as_bytes());
                let old = self.rules.remove(&path);
                let new = (old != Some(text)).then(|| entry(text));
                self.rules.extend(new.is_some().then(|| (path.clone(), *text)));
                (
                    List::Rules,
                    Vec::from_iter(new),
                    Vec::from_iter(old.map(|old| (EntryId::of(&entry(old)), Cause::Deleted))),
                )
            }
        }
    }
}

#[test]
fn its_list_and_its_changes_agree_with_a_list_worked_out_anew() {
    let mut last_resorts = 0;
    for seed in 0..20 {
        let (mut rng, mut now) = (StdRng::seed_from_u64(seed), Instant::now());
        let consumer: ServiceUrl = "consumer://c/s?application=cart".parse().unwrap();
        let mut roster = Roster::new(consumer.clone(), Protection::new(WINDOW, KEEP_FOR));
        let (providers, rules, expired) = Default::default();
        let mut model = Model { consumer, providers, rules, expired };
        let (mut last, mut streamed) = (Providers::default(), BTreeSet::new());
        for step in 0..200 {
            now += Duration::from_secs(rng.random_range(0..4));
            roster.lapse(now);
            model.expired.retain(|_, (at, until)| until.unwrap_or(*at + WINDOW) > now);
            let (list, added, removed) = model.step(&mut rng, now);
            let added = added.iter().map(|name| (EntryId::of(name), name.as_str())).collect();
            let patches = &[Patch { service: "s", list, complete: false, added, removed }];
            let position = Position { cluster: ClusterId(1), zxid: Zxid(step) };
            roster.apply(&News { position, renewed: Renewed::Nothing, patches, stale: false }, now);

            let (providers, changes) = roster.publish(&last, false);
            for (url, change) in changes {
                let alternates =
                    if matches!(change, Change::Added) { streamed.insert(url) } else { streamed.remove(&url) };
                assert!(alternates, "seed {seed}, step {step}");
            }
            let mut listed: Vec<_> = providers.iter().cloned().collect();
            listed.sort();
            assert_eq!(streamed, listed.iter().cloned().collect(), "seed {seed}, step {step}");
            assert_eq!((listed, providers.is_last_resort()), model.shown(), "seed {seed}, step {step}");
            last_resorts += usize::from(providers.is_last_resort());
            last = providers;
        }
    }
    assert!(last_resorts > 100, "{last_resorts}");
}
