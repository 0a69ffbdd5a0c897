//! A provider with a health check is listed only while the check passes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use rollcall_sdk::{Acl, Health, HealthCheck, Permissions, Provider};
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::support::*;

const OFTEN: Duration = Duration::from_millis(10);

/// Answers a check's calls one at a time.
struct Script(mpsc::UnboundedReceiver<oneshot::Sender<()>>);

impl Script {
    fn new() -> (Script, HealthCheck) {
        let (calls, script) = mpsc::unbounded_channel();
        let check = HealthCheck::new(move || {
            let (pass, verdict) = oneshot::channel();
            drop(calls.send(pass));
            verdict
        });
        (Script(script), check.interval(OFTEN).timeout(PATIENCE))
    }

    /// Returns when the next call has come, and so the last answer has been counted.
    async fn answer(&mut self, passes: &[bool]) {
        for passes in passes {
            let call = within("a check", self.0.recv()).await.unwrap();
            if *passes {
                call.send(()).unwrap();
            }
        }
        until("the next check", || !self.0.is_empty()).await;
    }
}

async fn becomes(provider: &Provider, wanted: impl FnMut(&Health) -> bool) {
    within("a change of health", provider.health().wait_for(wanted)).await.unwrap();
}

#[tokio::test]
async fn one_pass_lists_it_and_three_failures_in_a_row_withdraw_it() {
    let cluster = Cluster::start(1).await;
    let (registry, (mut script, check)) = (cluster.registry().await, Script::new());
    let list = consume_stock(&registry).await;
    let provider = registry.register_checked(stock_url(1), check).await.unwrap();
    assert_eq!(*provider.health().borrow(), Health::Starting);
    script.answer(&[false]).await;
    assert!(registry.client().exists(stock_node(1)).await.unwrap().is_none());
    script.answer(&[true]).await;
    becomes(&provider, |health| *health == Health::Passing).await;
    script.answer(&[false, false, true, false, false]).await;
    assert!(registry.client().exists(stock_node(1)).await.unwrap().is_some());
    script.answer(&[false]).await;
    until_fresh_with(&list, &[]).await;
    script.answer(&[true]).await;
    until_fresh_with(&list, &[1]).await;
    drop(provider);
    until_fresh_with(&list, &[]).await;
    until("the checks to end", || script.0.is_closed()).await;
}

#[tokio::test]
async fn a_hung_provider_leaves_and_its_drain_still_waits_for_picks() {
    let cluster = Cluster::start(1).await;
    let (registry, lock) = (cluster.registry().await, Arc::new(Mutex::new(())));
    let shared = lock.clone();
    let check = HealthCheck::new(move || {
        let lock = shared.clone();
        async move { Ok::<_, String>(lock.lock_owned().await) }
    });
    let check = check.interval(OFTEN).timeout(OFTEN * 10);
    let provider = registry.provider(STOCK, "10.0.0.1:1").check(check).await.unwrap();
    let list = registry.subscribe(STOCK).await.unwrap();
    let _call = eventually("a pick", async || list.pick()).await;
    let _hang = lock.lock().await;
    becomes(&provider, |health| *health == Health::Failing("no answer within 100ms".into())).await;
    until_fresh_with(&list, &[]).await;
    assert_eq!(provider.drain(Duration::from_millis(800)).await.unwrap().stragglers.len(), 1);
}

#[tokio::test]
async fn a_refusal_shows_in_its_health_and_unregistering_works_in_any_state() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let passing = HealthCheck::new(async || Ok::<_, String>(()));
    let listed = registry.register_checked(stock_url(1), passing.clone()).await.unwrap();
    becomes(&listed, |health| *health == Health::Passing).await;
    listed.unregister().await.unwrap();
    assert!(registry.client().exists(stock_node(1)).await.unwrap().is_none());

    let (_script, unanswered) = Script::new();
    registry.register_checked(stock_url(2), unanswered).await.unwrap().unregister().await.unwrap();

    registry.client().create("/dubbo/a.B").acl([Acl::anyone(Permissions::READ)]).await.unwrap();
    let refused = registry.provider("a.B", "10.0.0.1:1").check(passing).await.unwrap();
    becomes(&refused, |health| matches!(health, Health::Refused(_))).await;
}

#[tokio::test]
async fn a_check_that_panics_fails_and_is_run_again() {
    let cluster = Cluster::start(1).await;
    let (registry, is_sound) = (cluster.registry().await, Arc::new(AtomicBool::new(true)));
    let shared = is_sound.clone();
    let check = HealthCheck::new(move || {
        assert!(shared.load(SeqCst), "on purpose, and before there is a future");
        async { Ok::<_, String>(()) }
    });
    let provider = registry.register_checked(stock_url(1), check.interval(OFTEN).timeout(PATIENCE)).await.unwrap();
    let list = consume_stock(&registry).await;
    until_fresh_with(&list, &[1]).await;
    is_sound.store(false, SeqCst);
    becomes(&provider, |health| *health == Health::Failing("the check panicked".into())).await;
    until_fresh_with(&list, &[]).await;
    is_sound.store(true, SeqCst);
    until_fresh_with(&list, &[1]).await;
}
