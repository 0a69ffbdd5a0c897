//! Providers are replaced, and timed from before the writes until the last consumer has the right list.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use futures_util::future::join;
use futures_util::{StreamExt, stream};
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::Scale;
use crate::clients::Session;
use crate::contenders::{Contender, MEMBERS};
use crate::provider::{Mark, Provider, View};
use crate::results::{Figure, Measurement};
use crate::stage::{CONNECTING_AT_ONCE, Stage, all};
use crate::support::within;

/// Lets acknowledgements drain, so that each round starts from rest. Its CPU time and bytes count.
const PAUSE: Duration = Duration::from_millis(100);
/// Together they offer 1,000 writes a second.
const CHURNERS: usize = 24;
const CHURN_INTERVAL: Duration = Duration::from_millis(24);

struct Rounds {
    untimed: usize,
    timed: usize,
}

pub async fn replace_one<C: Contender>(stage: &Stage<C>, scale: Scale) -> Measurement {
    replace(stage, scale, 1, Rounds { untimed: scale.pick(3, 1), timed: scale.pick(21, 3) }).await
}

pub async fn replace_many<C: Contender>(stage: &Stage<C>, scale: Scale) -> Measurement {
    let (services, sessions) = (stage.new_services(CHURNERS).await, stage.sessions(0..CHURNERS).await);
    let is_done = Cell::new(false);
    let churn = async |number: usize| {
        let (session, provider) = (&sessions[number], services[number].provider(number));
        sleep(CHURN_INTERVAL * number as u32 / CHURNERS as u32).await;
        let mut ticks = interval(CHURN_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        while !is_done.get() {
            ticks.tick().await;
            let registration = session.register(&provider).await;
            ticks.tick().await;
            session.unregister(&provider, registration).await;
        }
    };
    let measuring = async {
        let measured = replace(stage, scale, scale.pick(200, 20), Rounds { untimed: 1, timed: scale.pick(7, 2) }).await;
        is_done.set(true);
        measured
    };
    let (measured, _) = join(measuring, all((0..CHURNERS).map(churn))).await;
    stage.expect_children(&services, 0).await;
    stage.close(&sessions).await;
    measured
}

struct Consumer<'a, S: Session> {
    session: &'a S,
    feed: S::Feed,
    view: View,
}

impl<S: Session> Consumer<'_, S> {
    async fn learn(&mut self, expected: View) {
        while self.view != expected {
            self.session.update(&mut self.feed, &mut self.view).await;
        }
    }
}

/// A provider and its successor belong to the same session, one of which is on each member.
async fn replace<C: Contender>(stage: &Stage<C>, scale: Scale, at_once: usize, rounds: Rounds) -> Measurement {
    let (list_length, consumer_count) = scale.pick((1000, 1000), (100, 30));
    let (service, owners) = (stage.new_service().await, stage.sessions(0..MEMBERS).await);
    let register = async |owner: usize, provider: Provider| (owner, owners[owner].register(&provider).await, provider);
    let first = (0..list_length).map(|number| register(number % MEMBERS, service.provider(number)));
    let mut listed = VecDeque::from(all(first).await);
    let mut expected: View = listed.iter().map(|(.., provider)| Mark::of_url(&provider.url)).collect();

    let tap = C::Session::tap(stage.contender.address(0)).await;
    let mut sessions = stage.sessions(1..consumer_count).await;
    sessions.push(C::Session::open(&tap.address).await.expect("no session through the tap"));
    let subscribe = async |session| {
        let (feed, view) = C::Session::subscribe(session, &service).await;
        assert!(view == expected, "a consumer's first list is wrong");
        Consumer { session, feed, view }
    };
    let mut consumers: Vec<_> = stream::iter(&sessions).map(subscribe).buffered(CONNECTING_AT_ONCE).collect().await;

    let (mut measured, mut numbers) = (Measurement::default(), list_length..);
    for round in 0..rounds.untimed + rounds.timed {
        let successors = numbers.by_ref().map(|number| service.provider(number));
        let pairs: Vec<_> = listed.drain(..at_once).zip(successors).collect();
        for ((.., leaving), arriving) in &pairs {
            expected.remove(Mark::of_url(&leaving.url));
            expected.add(Mark::of_url(&arriving.url));
        }
        let writing = all(pairs.into_iter().map(async |((owner, registration, leaving), arriving)| {
            let owner: usize = owner;
            join(owners[owner].unregister(&leaving, registration), register(owner, arriving)).await.1
        }));
        let learning = async {
            all(consumers.iter_mut().map(|consumer| consumer.learn(expected))).await;
            Instant::now()
        };
        // The consumers are already waiting when the clock starts.
        let writing = async {
            sleep(Duration::from_millis(10)).await;
            (Instant::now(), writing.await)
        };
        let (cpu, received) = (stage.cpu(), (tap.received)());
        let (known, (started, arrived)) = within("every consumer to have the new list", join(learning, writing)).await;
        listed.extend(arrived);
        sleep(PAUSE).await;
        if round >= rounds.untimed {
            measured.cpu += stage.cpu() - cpu;
            measured.operations += 1;
            measured.add(Figure::Seconds, (known - started).as_secs_f64());
            measured.add(Figure::Bytes, ((tap.received)() - received) as f64);
        }
    }
    stage.expect_children(std::slice::from_ref(&service), list_length).await;
    stage.close(&sessions).await;
    stage.close(&owners).await;
    measured
}
