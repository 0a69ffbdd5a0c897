//! What clients report of the calls that they make and serve.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::dubbo::Category;

/// The longest name of a method that is reported.
pub const MAX_METHOD_BYTES: usize = 128;
/// Room for the longest host name and a port.
pub const MAX_ADDRESS_BYTES: usize = 260;

/// The upper ends of the latency buckets, in microseconds: eight for each power of ten, from 10 µs to 75 s.
pub const LATENCY_BOUNDS: [u32; 56] = {
    let (mut bounds, mut index) = ([0; 56], 0);
    while index < bounds.len() {
        bounds[index] = [10, 15, 20, 25, 30, 40, 50, 75][index % 8] * 10u32.pow(index as u32 / 8);
        index += 1;
    }
    bounds
};

/// Whose calls are counted, and by which side.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Callee {
    pub service: String,
    pub reported_by: Category,
    /// The provider's. None if the client had no room to tell providers apart.
    pub address: Option<String>,
    pub method: Option<String>,
}

/// A number of calls. Counts stop at their limits instead of overflowing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "SparseCalls", try_from = "SparseCalls")]
pub struct Calls {
    pub failures: u32,
    /// The sum of their latencies.
    pub micros: u64,
    /// How many fell in each bucket. The last one has no upper end.
    pub buckets: [u32; LATENCY_BOUNDS.len() + 1],
}

impl Default for Calls {
    fn default() -> Self {
        Calls { failures: 0, micros: 0, buckets: [0; _] }
    }
}

impl Calls {
    pub fn record(&mut self, succeeded: bool, latency: Duration) {
        let micros = u64::try_from(latency.as_micros()).unwrap_or(u64::MAX);
        let bucket = &mut self.buckets[LATENCY_BOUNDS.partition_point(|bound| u64::from(*bound) < micros)];
        *bucket = bucket.saturating_add(1);
        self.failures = self.failures.saturating_add((!succeeded).into());
        self.micros = self.micros.saturating_add(micros);
    }

    pub fn add(&mut self, other: &Calls) {
        self.buckets.iter_mut().zip(other.buckets).for_each(|(count, more)| *count = count.saturating_add(more));
        self.failures = self.failures.saturating_add(other.failures);
        self.micros = self.micros.saturating_add(other.micros);
    }

    pub fn count(&self) -> u64 {
        self.buckets.into_iter().map(u64::from).sum()
    }
}

#[derive(Serialize, Deserialize)]
struct SparseCalls {
    failures: u32,
    micros: u64,
    buckets: Vec<(u8, u32)>,
}

impl From<Calls> for SparseCalls {
    fn from(Calls { failures, micros, buckets }: Calls) -> Self {
        SparseCalls { failures, micros, buckets: (0..).zip(buckets).filter(|(_, count)| *count > 0).collect() }
    }
}

impl TryFrom<SparseCalls> for Calls {
    type Error = &'static str;

    fn try_from(SparseCalls { failures, micros, buckets }: SparseCalls) -> Result<Self, Self::Error> {
        let mut calls = Calls { failures, micros, ..Calls::default() };
        for (bucket, count) in buckets {
            *calls.buckets.get_mut(usize::from(bucket)).ok_or("no such latency bucket")? = count;
        }
        if u64::from(failures) > calls.count() { Err("more failures than calls") } else { Ok(calls) }
    }
}
