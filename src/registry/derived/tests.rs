use std::collections::BTreeSet;

use rand::prelude::*;
use rollcall_sdk::model::{NodeKind, Operation};
use rollcall_sdk::{Acl, Permissions, ServiceUrl};
use serde_json::json;

use super::*;
use crate::state::Identity;
use crate::state::tests::{Held, Machine, START, caller, create_with, delete, set_acl};

const DAY: i64 = 86_400_000;
const INSTANCE: &str = "/services/app/h0:1";
const REVISION: &str = "/dubbo/metadata/app/r0";

struct Bench {
    machine: Machine,
    held: Held,
    derived: Derived,
}

impl Bench {
    /// The application `app` offers the service `s0`.
    fn new() -> Bench {
        let (mut machine, _) = Machine::new();
        let mut bench = Bench { held: machine.open(&[Identity::Operator]), machine, derived: Derived::default() };
        bench.write([put("/dubbo/mapping/s0", "app")]);
        bench
    }

    /// One that fails changes nothing.
    fn write(&mut self, operations: impl Into<Vec<Operation>>) {
        drop(self.machine.multi(self.held, operations));
        for change in &self.machine.changes {
            self.derived.observe(&self.machine.state, change, &mut Journal::default());
        }
    }

    fn entries(&self) -> BTreeSet<Path> {
        entries(&self.derived, true)
    }
}

fn entries(derived: &Derived, is_operator: bool) -> BTreeSet<Path> {
    let (lists, caller) = (derived.lists(), caller(Some(Identity::Operator).filter(|_| is_operator).as_slice()));
    lists.paths().flat_map(|list| Vec::from_iter(lists.readable(list, &caller).paths().cloned())).collect()
}

fn put(path: &str, data: impl ToString) -> Operation {
    let data = Some(data.to_string().into());
    create_with(path, |create| (create.data, create.parents, create.replace) = (data, true, true))
}

fn set(path: &str, data: impl ToString) -> Operation {
    Operation::Set { path: path.into(), data: Some(data.to_string().into()), version: None }
}

fn hide(path: &str) -> Operation {
    set_acl(path, [Acl::new(Permissions::ALL, "digest", "ann:hash")])
}

fn provider(service: &str, host: &str, started: i64) -> String {
    let url: ServiceUrl = format!("tri://{host}:1/{service}?application=app&timestamp={started}").parse().unwrap();
    dubbo::Root::default().node_path(&url, Category::Providers)
}

fn instance(host: &str, revision: &str, endpoints: u16) -> String {
    let endpoints: Vec<_> = (1..=endpoints).map(|port| json!({"port": port, "protocol": "tri"})).collect();
    let metadata = json!({"dubbo.endpoints": json!(endpoints).to_string(), "dubbo.metadata.revision": revision,
        "timestamp": START.to_string()});
    json!({"name": "app", "address": host, "payload": {"metadata": metadata}}).to_string()
}

fn revision(service: &str, versions: std::ops::Range<usize>) -> String {
    let export =
        |version: usize| json!({"name": service, "version": version.to_string(), "params": {"token": "hunter2"}});
    json!({"services": versions.map(|n| (n.to_string(), export(n))).collect::<serde_json::Map<_, _>>()}).to_string()
}

fn random_operations(rng: &mut StdRng) -> Vec<Operation> {
    let [a, b, c] = [(); 3].map(|()| rng.random_range(0..2_usize));
    let (host, service) = (format!("h{a}"), format!("s{b}"));
    let node = format!("/services/app/{host}:1");
    let (path, data) = match rng.random_range(0..12) {
        0 => return vec![put(&provider("s0", &host, START - DAY * b as i64), "")],
        // Alone, its departure would leave a trace that a member which starts afresh cannot know of.
        1 => return vec![delete(&provider("s0", &host, START)), delete(&node)],
        2 => (provider("unmapped", &host, START), String::new()),
        3..6 => (node, instance(&host, ["r0", "r1", "0"][b + c], 1)),
        6 => ("/dubbo/mapping/s1".into(), ["app", "other"][a].into()),
        7 => (format!("/dubbo/metadata/app/r{a}"), revision(&service, c..2)),
        8..10 => {
            let parameters = json!({"version": rng.random_range(0..2).to_string(), "timestamp": (START - DAY * c as i64).to_string()});
            (format!("/dubbo/metadata/{service}/v{a}/provider/app"), json!({"parameters": parameters}).to_string())
        }
        _ => (format!("/dubbo/config/dubbo/{}.condition-router", ["app", "s0::"][a]), c.to_string()),
    };
    vec![match rng.random_range(0..10) {
        0..3 => put(&path, data),
        3..6 => set(&path, data),
        6 => set(&path, "broken"),
        7 => hide(&path),
        _ => delete(&path),
    }]
}

#[test]
fn following_the_changes_gives_what_starting_afresh_does() {
    for seed in 0..60 {
        let (mut rng, mut bench) = (StdRng::seed_from_u64(seed), Bench::new());
        for step in 0..150 {
            let count = rng.random_range(1..=3);
            let operations: Vec<_> = (0..count).flat_map(|_| random_operations(&mut rng)).collect();
            bench.write(operations.clone());
            let fresh = Derived::of(&bench.machine.state);
            for is_operator in [true, false] {
                let (mut followed, fresh) = (entries(&bench.derived, is_operator), entries(&fresh, is_operator));
                // An application's rule may stay filed under a service that it has left.
                let is_rule = |entry: &Path| {
                    fresh.iter().any(|it| it.contains("#application-rules") && it.name() == entry.name())
                };
                followed.retain(|entry| fresh.contains(entry) || !is_rule(entry));
                assert_eq!(followed, fresh, "seed {seed}, step {step}: {operations:?}");
            }
        }
    }
}

#[test]
fn an_instance_does_not_give_away_a_revision_that_is_better_guarded() {
    let mut bench = Bench::new();
    let shows_token = |bench: &Bench| bench.entries().iter().any(|entry| entry.contains("hunter2"));
    bench.write([put(REVISION, revision("s0", 0..1)), put(INSTANCE, instance("h0", "r0", 1))]);
    assert!(shows_token(&bench));
    bench.write([hide(REVISION)]);
    assert!(!shows_token(&bench) && bench.entries().len() == 1);
    bench.write([hide(INSTANCE)]);
    assert!(shows_token(&bench) && entries(&bench.derived, false).is_empty());
}

#[test]
fn an_instance_is_not_taken_for_the_provider_that_crashed_at_its_address() {
    let (mut bench, crashed) = (Bench::new(), provider("s0", "h0", START - DAY));
    bench.write([create_with(&crashed, |create| (create.kind, create.parents) = (NodeKind::Ephemeral, true))]);
    bench.write([put(INSTANCE, instance("h0", "r0", 1))]);
    bench.write([delete(&crashed)]);
    assert_eq!(bench.entries().len(), 1);
    bench.write([put(&provider("s0", "h0", START), "")]);
    assert!(bench.entries().is_empty());
}

#[test]
fn a_few_writes_cannot_multiply_without_bound() {
    let bytes = |bench: &Bench| bench.entries().iter().map(|entry| entry.len()).sum::<usize>();
    let mut bench = Bench::new();
    bench.write([put(REVISION, revision("s0", 0..2000)), put(INSTANCE, instance("h0", "r0", 17))]);
    assert_eq!(bytes(&bench), 0);
    bench.write([set(INSTANCE, instance("h0", "r0", 16))]);
    assert!((1 << 19..=1 << 20).contains(&bytes(&bench)));

    let mut bench = Bench::new();
    bench.write([put("/dubbo/config/dubbo/app.tag-router", "x".repeat(1 << 20))]);
    bench.write((0..70).map(|number| put(&provider(&format!("s{number}"), "h", START), "")).collect::<Vec<_>>());
    assert!((32 << 20..=64 << 20).contains(&bytes(&bench)));
}

#[test]
fn a_service_has_only_so_many_applications() {
    let mut bench = Bench::new();
    bench.write([put(INSTANCE, instance("h0", "r0", 1))]);
    for (others, listed) in [(mappings::MAX_APPLICATIONS - 1, 1), (mappings::MAX_APPLICATIONS, 0)] {
        bench.write([set(
            "/dubbo/mapping/s0",
            (0..others).map(|number| format!("{number},")).collect::<String>() + "app",
        )]);
        assert_eq!(bench.entries().len(), listed);
    }
}

#[test]
fn only_so_many_providers_at_its_address_are_compared_with_an_instance() {
    for (crashed, listed) in [(255, 0), (256, 1)] {
        let starts = (0..crashed).map(|number| START - DAY - number).chain([START]);
        let mut bench = Bench::new();
        bench.write(starts.map(|started| put(&provider("s0", "h0", started), "")).collect::<Vec<_>>());
        bench.write([put(INSTANCE, instance("h0", "r0", 1))]);
        assert_eq!(bench.entries().len(), listed);
    }
}

#[test]
fn only_so_many_names_are_searched_for_an_instances_provider_with_credentials() {
    for (others, listed) in [(4095, 0), (4096, 1)] {
        let hosts = (0..others).map(|number| format!("admin@other{number}")).chain(["user@h0".into()]);
        let mut bench = Bench::new();
        hosts.for_each(|host| bench.write([put(&provider("s0", &host, START), "")]));
        bench.write([put(INSTANCE, instance("h0", "r0", 1))]);
        assert_eq!(bench.entries().len(), listed);
    }
}
