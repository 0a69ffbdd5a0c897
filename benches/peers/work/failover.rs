//! The longest stall of a writer on a follower, when the leader is lost.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::Scale;
use crate::clients::Session;
use crate::contenders::{Contender, MEMBERS};
use crate::results::{Figure, Measurement};
use crate::stage::Stage;
use crate::support::within;

const WRITING: Duration = Duration::from_millis(500);
/// After this long, three rounds are enough: ZooKeeper takes 10 s to notice a frozen leader.
const BUDGET: Duration = Duration::from_secs(30);

pub async fn stall<C: Contender>(stage: &mut Stage<C>, signal: Signal, scale: Scale) -> Measurement {
    let (mut measured, began) = (Measurement::default(), Instant::now());
    for round in (0..scale.pick(9, 2)).take_while(|round| *round < 3 || began.elapsed() < BUDGET) {
        let (service, leader) = (stage.new_service().await, stage.leader().await);
        let (mut writer, mut written) = (stage.session(leader + 1 + round % (MEMBERS - 1)).await, 0);
        let mut write_for = async |duration| {
            let (started, mut longest) = (Instant::now(), Duration::ZERO);
            while started.elapsed() < duration {
                let (path, sent) = (format!("{}/{written}", service.directory), Instant::now());
                within("a write", writer.create_despite_election(&path)).await;
                longest = longest.max(sent.elapsed());
                written += 1;
            }
            longest
        };
        // So that the fault falls anywhere between two heartbeats.
        write_for(WRITING.mul_f64(rand::random_range(1.0..2.0))).await;
        assert!(stage.leads(leader).await, "the leader changed before the fault");
        stage.signal(leader, signal);
        measured.add(Figure::Seconds, write_for(WRITING).await.as_secs_f64());
        writer.close().await;

        stage.kill(leader);
        stage.start_missing();
        stage.leader().await;
        stage.expect_children(&[service], written).await;
    }
    measured
}
