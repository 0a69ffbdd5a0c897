//! Writes and reads, as fast as they are answered.

use std::time::{Duration, Instant};

use super::{DATA, Scale};
use crate::clients::Session;
use crate::contenders::Contender;
use crate::results::{Figure, Measurement};
use crate::stage::{Stage, all};

pub const PIPELINED: Shape = Shape { sessions: 64, in_flight: 16 };
pub const PARALLEL: Shape = Shape { sessions: 64, in_flight: 1 };
pub const ALONE: Shape = Shape { sessions: 1, in_flight: 1 };
const SERVICES: usize = 100;
const LIST_LENGTH: usize = 100;

#[derive(Clone, Copy)]
pub struct Shape {
    pub sessions: usize,
    in_flight: usize,
}

impl Shape {
    /// A lane has one request in flight.
    pub fn lanes(self) -> usize {
        self.sessions * self.in_flight
    }
}

#[derive(Clone, Copy)]
pub struct Rounds {
    count: usize,
    length: Duration,
}

impl Scale {
    pub(super) fn rounds(self, count: usize, seconds: u64) -> Rounds {
        let length = Duration::from_secs(seconds);
        self.pick(Rounds { count, length }, Rounds { count: 2, length: length / 10 })
    }
}

/// Times one lane's requests, with one look at the clock for each.
struct Laps {
    last: Instant,
    end: Instant,
    seconds: Vec<f32>,
}

impl Laps {
    fn has_time(&self) -> bool {
        self.last < self.end
    }

    fn lap(&mut self) {
        let now = Instant::now();
        self.seconds.push((now - std::mem::replace(&mut self.last, now)).as_secs_f32());
    }
}

pub async fn warm_up<C: Contender>(stage: &Stage<C>, duration: Duration) {
    let eighths = |count| Rounds { count: 1, length: duration * count / 8 };
    register(stage, PIPELINED, eighths(3)).await;
    register(stage, PARALLEL, eighths(2)).await;
    register(stage, ALONE, eighths(1)).await;
    get(stage, eighths(1)).await;
    list(stage, eighths(1)).await;
}

/// Each lane registers and unregisters its provider in turn. Either counts as one write.
pub async fn register<C: Contender>(stage: &Stage<C>, shape: Shape, rounds: Rounds) -> Measurement {
    let services = stage.new_services(SERVICES).await;
    let providers: Vec<_> = (0..shape.lanes()).map(|lane| services[lane % SERVICES].provider(lane)).collect();
    // A lane ends registered, so that there is something to check.
    let work = async |session: &C::Session, lane: usize, laps: &mut Laps| loop {
        let registration = session.register(&providers[lane]).await;
        laps.lap();
        if !laps.has_time() {
            return registration;
        }
        session.unregister(&providers[lane], registration).await;
        laps.lap();
    };
    let measured =
        run(stage, shape, rounds, work, async || stage.expect_children(&services, shape.lanes()).await).await;
    stage.expect_children(&services, 0).await;
    measured
}

pub async fn get<C: Contender>(stage: &Stage<C>, rounds: Rounds) -> Measurement {
    let path = format!("/{}", stage.new_service().await.name);
    stage.create(&path, DATA).await;
    read(stage, rounds, async |session| assert!(session.get(&path).await == DATA, "a read gave other data")).await
}

pub async fn list<C: Contender>(stage: &Stage<C>, rounds: Rounds) -> Measurement {
    let (service, owner) = (stage.new_service().await, stage.session(0).await);
    let _registrations =
        all((0..LIST_LENGTH).map(async |number| owner.register(&service.provider(number)).await)).await;
    let list = async |session: &C::Session| assert_eq!(session.list(&service.directory).await, LIST_LENGTH);
    let measured = read(stage, rounds, list).await;
    owner.close().await;
    measured
}

async fn read<C: Contender>(stage: &Stage<C>, rounds: Rounds, read: impl AsyncFn(&C::Session)) -> Measurement {
    let work = async |session: &C::Session, _, laps: &mut Laps| {
        while laps.has_time() {
            read(session).await;
            laps.lap();
        }
    };
    run(stage, PIPELINED, rounds, work, async || ()).await
}

/// Each round has new sessions, starting one member further on. What the lanes return is kept until those close.
async fn run<C: Contender, T>(
    stage: &Stage<C>,
    shape: Shape,
    rounds: Rounds,
    work: impl AsyncFn(&C::Session, usize, &mut Laps) -> T,
    check: impl AsyncFn(),
) -> Measurement {
    let mut measured = Measurement::default();
    for round in 0..rounds.count {
        let sessions = stage.sessions(round..round + shape.sessions).await;
        let (cpu, started) = (stage.cpu(), Instant::now());
        let lane = async |lane| {
            let mut laps = Laps { last: Instant::now(), end: started + rounds.length, seconds: Vec::new() };
            let kept = work(&sessions[lane % shape.sessions], lane, &mut laps).await;
            (laps.seconds, kept)
        };
        let (laps, _kept): (Vec<_>, Vec<_>) = all((0..shape.lanes()).map(lane)).await.into_iter().unzip();
        let elapsed = started.elapsed();
        measured.cpu += stage.cpu() - cpu;
        check().await;
        stage.close(&sessions).await;

        let mut laps = laps.concat();
        let count = laps.len();
        measured.operations += count;
        measured.add(Figure::PerSecond, count as f64 / elapsed.as_secs_f64());
        for (figure, percent) in [(Figure::MedianSeconds, 50), (Figure::P99Seconds, 99)] {
            measured.add(figure, (*laps.select_nth_unstable_by(count * percent / 100, f32::total_cmp).1).into());
        }
    }
    measured
}
