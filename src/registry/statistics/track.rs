//! An hour of one key's calls, in a fixed size. Only the latest steps keep their histograms.

use rollcall_sdk::Category;
use rollcall_sdk::wire::{Calls, LATENCY_BOUNDS};

use super::step::{Clock, STEP_MS, STEPS_PER_HOUR, STEPS_PER_MINUTE, Step};
use super::{Figures, Series, Span, Totals};

const POINTS: usize = 60;
const RECENT_STEPS: usize = 3;
/// In microseconds. Each is one of the [`LATENCY_BOUNDS`].
const TOTALS_BOUNDS: [u32; 14] = [
    500, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000, 5_000_000,
    10_000_000,
];

#[derive(Clone, Copy, Default)]
struct Sides {
    consumers: Calls,
    providers: Calls,
}

impl Sides {
    /// Consumers also see the network, but not all of them report. Without the margin, calls that straddle the end
    /// of a step would decide.
    fn fuller(self) -> Calls {
        if self.providers.count() * 20 > self.consumers.count() * 21 { self.providers } else { self.consumers }
    }
}

/// [`Figures`] in a third of the room.
#[derive(Clone, Copy, Default)]
struct Point([f32; 4]);

impl Point {
    fn of(calls: &Calls, steps: i64) -> Self {
        let Figures { rate, error_rate, p50_ms, p99_ms } = figures(calls, steps);
        Point([rate, error_rate, p50_ms.unwrap_or_default(), p99_ms.unwrap_or_default()].map(|number| number as f32))
    }

    fn figures(self) -> Figures {
        let [rate, error_rate, p50, p99] = self.0.map(f64::from);
        Figures { rate, error_rate, p50_ms: (rate > 0.0).then_some(p50), p99_ms: (rate > 0.0).then_some(p99) }
    }
}

pub(super) struct Track {
    first_open: Step,
    last_reported: Step,
    /// Each of these four is a ring, in which a step or a minute has the place of its number.
    open: [Sides; 2],
    recent: [Calls; RECENT_STEPS],
    steps: [Point; POINTS],
    minutes: [Point; POINTS],
    this_minute: Calls,
    /// Only a service has them.
    pub totals: Option<Totals>,
}

impl Track {
    pub fn new(now: Clock, with_totals: bool) -> Self {
        let (open, recent, this_minute) = Default::default();
        let (first_open, points) = (now.first_open(), [Point::default(); POINTS]);
        let totals = with_totals.then(|| {
            let latency_buckets = TOTALS_BOUNDS.map(|bound| (f64::from(bound) / 1e6, 0)).into();
            Totals { calls: 0, failures: 0, latency_sum_seconds: 0.0, latency_buckets }
        });
        Track {
            first_open,
            last_reported: first_open,
            open,
            recent,
            steps: points,
            minutes: points,
            this_minute,
            totals,
        }
    }

    /// Calls that come too late or too early for their step count for the nearest open one.
    pub fn add(&mut self, step: Step, side: Category, calls: &Calls, now: Clock) {
        self.advance(now);
        let step = step.min(now.step()).clamp(self.first_open, self.first_open + 1);
        self.last_reported = self.last_reported.max(step);
        match (side, place(&mut self.open, step)) {
            (Category::Consumers, sides) => sides.consumers.add(calls),
            (Category::Providers, sides) => sides.providers.add(calls),
        }
    }

    pub fn is_idle_for(&self, steps: i64, now: Clock) -> bool {
        now.first_open() - self.last_reported > steps
    }

    /// Closes the steps that have become whole.
    pub fn advance(&mut self, now: Clock) {
        // The clock was set back, or nothing here is young enough to keep.
        if now.first_open() < self.first_open - 1 || self.is_idle_for(STEPS_PER_HOUR, now) {
            *self = Track { totals: self.totals.take(), ..Track::new(now, false) };
        }
        while self.first_open < now.first_open() {
            let step = self.first_open;
            let calls = std::mem::take(place(&mut self.open, step)).fuller();
            *place(&mut self.recent, step) = calls;
            *place(&mut self.steps, step) = Point::of(&calls, 1);
            self.this_minute.add(&calls);
            self.totals.iter_mut().for_each(|totals| accumulate(totals, &calls));
            self.first_open += 1;
            if self.first_open % STEPS_PER_MINUTE == 0 {
                let minute = std::mem::take(&mut self.this_minute);
                *place(&mut self.minutes, step / STEPS_PER_MINUTE) = Point::of(&minute, STEPS_PER_MINUTE);
            }
        }
    }

    pub fn figures(&self) -> Figures {
        let mut calls = Calls::default();
        self.recent.iter().for_each(|step| calls.add(step));
        figures(&calls, RECENT_STEPS as i64)
    }

    pub fn series(&self, span: Span) -> Series {
        let (mut ring, steps) = match span {
            Span::Minutes => (self.steps, 1),
            Span::Hour => (self.minutes, STEPS_PER_MINUTE),
        };
        let (end, step_ms) = (self.first_open / steps, steps * STEP_MS);
        let points = (end - POINTS as i64..end).map(|number| place(&mut ring, number).figures()).collect();
        Series { step_ms: step_ms as u32, end_ms: end * step_ms, points }
    }
}

fn place<T, const N: usize>(ring: &mut [T; N], number: i64) -> &mut T {
    &mut ring[number.rem_euclid(N as i64) as usize]
}

fn figures(calls: &Calls, steps: i64) -> Figures {
    let count = calls.count() as f64;
    if count == 0.0 {
        return Figures::default();
    }
    Figures {
        rate: count * 1000.0 / (steps * STEP_MS) as f64,
        error_rate: f64::from(calls.failures) / count,
        p50_ms: Some(latency_ms(calls, count * 0.5)),
        p99_ms: Some(latency_ms(calls, count * 0.99)),
    }
}

/// The latency of the call with this rank, if calls are spread evenly within each bucket.
fn latency_ms(calls: &Calls, mut rank: f64) -> f64 {
    let mut lower = 0.0;
    for (count, upper) in calls.buckets.into_iter().zip(LATENCY_BOUNDS) {
        let (count, upper) = (f64::from(count), f64::from(upper) / 1000.0);
        if rank <= count {
            return lower + (upper - lower) * rank / count;
        }
        (rank, lower) = (rank - count, upper);
    }
    lower
}

fn accumulate(totals: &mut Totals, calls: &Calls) {
    totals.calls = totals.calls.saturating_add(calls.count());
    totals.failures = totals.failures.saturating_add(calls.failures.into());
    totals.latency_sum_seconds += calls.micros as f64 / 1e6;
    let (mut buckets, mut within) = (calls.buckets.into_iter().zip(LATENCY_BOUNDS).peekable(), 0);
    for ((_, total), limit) in totals.latency_buckets.iter_mut().zip(TOTALS_BOUNDS) {
        while let Some((count, _)) = buckets.next_if(|(_, bound)| *bound <= limit) {
            within += u64::from(count);
        }
        *total = total.saturating_add(within);
    }
}
