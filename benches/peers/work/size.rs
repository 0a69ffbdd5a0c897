//! What a large registry costs: memory, and time to restart.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::rates::PIPELINED;
use super::{DATA, Scale};
use crate::clients::Session;
use crate::contenders::{Contender, MEMBERS};
use crate::provider::Service;
use crate::results::{Figure, Measurement};
use crate::stage::{Stage, all};

const NODES_PER_SERVICE: usize = 1000;

/// The resident memory of each member, while the providers' sessions are open.
pub async fn memory<C: Contender>(stage: &Stage<C>, scale: Scale) -> Measurement {
    let register =
        async |session: &C::Session, service: &Service, number| session.register(&service.provider(number)).await;
    let (_, sessions, _registrations) = fill(stage, scale.pick(100_000, 3000), scale, register).await;
    let mut measured = Measurement::default();
    stage.resident_bytes().into_iter().for_each(|bytes| measured.add(Figure::Bytes, bytes));
    stage.close(&sessions).await;
    measured
}

/// From starting killed members until each has opened a session and, being up to date, answered a read.
pub async fn restart<C: Contender>(stage: &mut Stage<C>, scale: Scale) -> Measurement {
    let count = scale.pick(1_000_000, 5000);
    let path = |service: &Service, number| format!("{}/node-{number}", service.directory);
    let create =
        async |session: &C::Session, service: &Service, number| session.create(&path(service, number), DATA).await;
    let (services, sessions, _) = fill(stage, count, scale, create).await;
    stage.close(&sessions).await;
    let last = path(services.last().unwrap(), count - 1);

    let mut measured = Measurement::default();
    for _ in 0..scale.pick(3, 1) {
        let follower = (stage.leader().await + 1) % MEMBERS;
        for (figure, members) in [(Figure::Seconds, follower..follower + 1), (Figure::WholeClusterSeconds, 0..MEMBERS)]
        {
            sleep(scale.pick(Duration::from_secs(1), Duration::ZERO)).await;
            members.clone().for_each(|member| stage.kill(member));
            let started = Instant::now();
            stage.start_missing();
            let serve = async |member| {
                stage.leads(member).await;
                let session = stage.session(member).await;
                session.sync().await;
                assert!(session.get(&last).await == DATA, "a node changed in a restart");
                session
            };
            let sessions = all(members.map(serve)).await;
            measured.add(figure, started.elapsed().as_secs_f64());
            stage.close(&sessions).await;
        }
    }
    stage.expect_children(&services, count).await;
    measured
}

/// Makes each node with a write of its own, checks that all are there, and lets the members come to rest.
async fn fill<C: Contender, T>(
    stage: &Stage<C>,
    count: usize,
    scale: Scale,
    write: impl AsyncFn(&C::Session, &Service, usize) -> T,
) -> (Vec<Service>, Vec<C::Session>, Vec<Vec<T>>) {
    let services = stage.new_services(count / NODES_PER_SERVICE).await;
    let sessions = stage.sessions(0..PIPELINED.sessions).await;
    let lane = async |lane: usize| {
        let mut made = Vec::new();
        for number in (lane..count).step_by(PIPELINED.lanes()) {
            made.push(write(&sessions[lane % sessions.len()], &services[number / NODES_PER_SERVICE], number).await);
        }
        made
    };
    let made = all((0..PIPELINED.lanes()).map(lane)).await;
    stage.expect_children(&services, count).await;
    sleep(scale.pick(Duration::from_secs(3), Duration::ZERO)).await;
    (services, sessions, made)
}
