//! The store, on a clock that the tests turn.

use std::net::Ipv4Addr;
use std::time::Duration;

use rollcall_sdk::Category::{self, Consumers, Providers};
use rollcall_sdk::wire::{Callee, Calls};

use super::intake::Origin;
use super::store::MAX_BYTES;
use super::*;

/// The start of a minute.
const START_MS: i64 = 1_800_000_000_000;

fn at(seconds: i64) -> Clock {
    Clock(START_MS + seconds * 1000)
}

fn calls(count: u32, failures: u32, millis: u64) -> Calls {
    let mut calls = Calls::default();
    (0..count).for_each(|number| calls.record(number >= failures, Duration::from_millis(millis)));
    calls
}

fn callee(service: &str, reported_by: Category, address: &str, method: &str) -> Callee {
    Callee { service: service.into(), reported_by, address: Some(address.into()), method: Some(method.into()) }
}

fn key(service: &str, figure: FigureKey) -> Key {
    Key::new(&Root::default(), service, figure)
}

impl Store {
    fn report(&mut self, client: u8, second: i64, callee: &Callee, calls: Calls) {
        let origin =
            Origin { root: Root::default(), step: at(second).step(), client: Ipv4Addr::new(127, 0, 0, client).into() };
        self.add(&origin, callee, &calls, at(second));
    }

    fn of_stock(&mut self, second: i64) -> Option<&track::Track> {
        self.track(&key("stock", FigureKey::Service), at(second))
    }

    fn has(&mut self, service: &str, figure: FigureKey) -> bool {
        self.track(&key(service, figure), at(0)).is_some()
    }
}

#[test]
fn figures_fall_to_zero_and_are_forgotten_after_an_hour() {
    let (mut store, get) = (Store::default(), callee("stock", Consumers, "a:1", "get"));
    for second in (0..60).step_by(5) {
        store.report(1, second, &get, calls(98, 5, 3));
        store.report(1, second, &get, calls(2, 0, 900));
    }
    let Figures { rate, error_rate, p50_ms, p99_ms } = store.of_stock(63).unwrap().figures();
    assert_eq!((rate, error_rate, p99_ms), (20.0, 0.05, Some(875.0)));
    assert!((2.5..3.0).contains(&p50_ms.unwrap()));
    assert!(store.of_stock(77).unwrap().figures().rate > 0.0);
    assert_eq!(store.of_stock(78).unwrap().figures(), Figures::default());

    let rates = |series: &Series| series.points.iter().map(|point| point.rate).collect::<Vec<_>>();
    let minutes = store.of_stock(78).unwrap().series(Span::Minutes);
    assert_eq!((minutes.step_ms, minutes.end_ms), (5000, at(75).0));
    assert_eq!(rates(&minutes), [&[0.0; 45][..], &[20.0; 12], &[0.0; 3]].concat());
    let hour = store.of_stock(3603).unwrap().series(Span::Hour);
    assert_eq!((hour.step_ms, hour.end_ms, hour.points[0].p99_ms), (60_000, at(3600).0, Some(875.0)));
    assert_eq!(rates(&hour), [&[20.0][..], &[0.0; 59]].concat());

    assert!(store.of_stock(3665).is_none() && store.methods(&Root::default(), "stock", None, at(3665)).is_empty());
    store.sweep(at(3665));
    assert_eq!((store.bytes(), store.is_partial(at(3665))), (0, false));
}

#[test]
fn a_call_that_both_sides_report_counts_once() {
    for (consumed, provided, count, failures) in
        [(100, 100, 100, 7), (100, 105, 100, 7), (100, 300, 300, 0), (9, 0, 9, 7)]
    {
        let mut store = Store::default();
        store.report(1, 0, &callee("stock", Consumers, "a:1", "get"), calls(consumed, 7, 2));
        store.report(2, 4, &callee("stock", Providers, "a:1", "get"), calls(provided, 0, 2));
        let (.., totals) = store.totals(at(8)).remove(0);
        assert_eq!((totals.calls, totals.failures), (count, failures));
        assert_eq!(totals.latency_buckets[1..4], [(0.001, 0), (0.0025, count), (0.005, count)]);
        assert_eq!(totals.latency_sum_seconds, count as f64 * 2.0 / 1000.0);
    }
}

#[test]
fn absurd_counts_and_clocks_break_nothing() {
    let (mut store, get) = (Store::default(), callee("stock", Consumers, "a:1", "get"));
    let most = Calls { failures: u32::MAX, micros: u64::MAX, buckets: [u32::MAX; _] };
    for step in [i64::MIN, i64::MAX, i64::MIN] {
        store.add(&Origin { root: Root::default(), step, client: Ipv4Addr::LOCALHOST.into() }, &get, &most, at(0));
    }
    let figures = store.of_stock(8).unwrap().figures();
    assert!(figures.rate > 1e9 && figures.error_rate <= 1.0 && figures.p99_ms == Some(75_000.0), "{figures:?}");
    let before = store.totals(at(8))[0].2.calls;
    store.report(1, -9000, &get, calls(15, 0, 1));
    assert_eq!(store.of_stock(-8992).unwrap().figures().rate, 1.0);
    assert_eq!(store.totals(at(-8992))[0].2.calls, before + 15);
}

#[test]
fn a_full_store_keeps_services_and_is_fair_to_clients() {
    let (mut store, one) = (Store::default(), calls(1, 0, 1));
    let finest = || FigureKey::ProviderMethod("a:1".into(), "get".into());
    store.report(1, 0, &callee("early", Consumers, "a:1", "get"), one);
    assert!(!store.is_partial(at(0)));
    for number in 0..20_000 {
        store.report(2, 0, &callee("stock", Consumers, &format!("b:{number}"), &format!("m{number}")), one);
    }
    for number in 0..10_000 {
        store.report(2, 0, &callee(&format!("invented{number}"), Consumers, "b:1", "get"), one);
    }
    store.report(3, 0, &callee("late", Consumers, "a:1", "get"), one);

    assert!(store.is_partial(at(0)) && (MAX_BYTES / 10 * 9..=MAX_BYTES).contains(&store.bytes()));
    for service in ["early", "late"] {
        assert!(store.has(service, FigureKey::Service) && store.has(service, finest()), "{service}");
    }
    assert!((0..5000).all(|number| store.has(&format!("invented{number}"), FigureKey::Service)));
    assert!(!store.has("invented9999", FigureKey::Service));
    assert_eq!(store.methods(&Root::default(), "early", Some("a:1"), at(0)), ["get"]);
}
