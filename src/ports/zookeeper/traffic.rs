//! The counts that the four-letter words report.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rollcall_sdk::model::{SessionId, Zxid};
use tokio::time::Instant;

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub received: u64,
    pub sent: u64,
    /// Requests and pings that have been answered.
    pub answered: u64,
    timed: u64,
    total_latency: Duration,
    least_latency: Option<Duration>,
    most_latency: Duration,
}

impl Counts {
    fn add(&mut self, other: &Counts) {
        self.received += other.received;
        self.sent += other.sent;
        self.answered += other.answered;
        self.timed += other.timed;
        self.total_latency += other.total_latency;
        self.least_latency = self.least_latency.into_iter().chain(other.least_latency).min();
        self.most_latency = self.most_latency.max(other.most_latency);
    }

    pub fn outstanding(&self) -> u64 {
        self.received.saturating_sub(self.answered)
    }

    /// The least, mean and greatest, in milliseconds.
    pub fn latency(&self) -> (u128, f64, u128) {
        let mean = self.total_latency.as_secs_f64() * 1000.0 / self.timed.max(1) as f64;
        (self.least_latency.unwrap_or_default().as_millis(), mean, self.most_latency.as_millis())
    }
}

#[derive(Clone)]
pub struct Record {
    pub address: SocketAddr,
    pub established: SystemTime,
    /// With its timeout in milliseconds.
    pub session: Option<(SessionId, u32)>,
    pub counts: Counts,
    pub last_opcode: Option<i32>,
    pub last_xid: Option<i32>,
    pub last_zxid: Zxid,
    pub last_reply: Option<Instant>,
    pub last_latency: Duration,
}

/// A reply that has been written.
pub struct Answered {
    pub opcode: i32,
    /// Its xid and when it came; none for a ping.
    pub request: Option<(i32, Instant)>,
    pub zxid: Zxid,
}

#[derive(Default)]
pub struct Traffic(Mutex<Table>);

#[derive(Default)]
struct Table {
    next_id: u64,
    open: BTreeMap<u64, Arc<Mutex<Record>>>,
    closed: Counts,
}

impl Traffic {
    pub fn open(&self, address: SocketAddr) -> Meter<'_> {
        let record = Arc::new(Mutex::new(Record {
            address,
            established: SystemTime::now(),
            session: None,
            counts: Counts::default(),
            last_opcode: None,
            last_xid: None,
            last_zxid: Zxid(0),
            last_reply: None,
            last_latency: Duration::ZERO,
        }));
        let mut table = self.0.lock();
        table.next_id += 1;
        let id = table.next_id;
        table.open.insert(id, record.clone());
        Meter { traffic: self, id, record }
    }

    /// The open connections, and the totals of all that there have been.
    pub fn read(&self) -> (Vec<Record>, Counts) {
        let table = self.0.lock();
        let records: Vec<_> = table.open.values().map(|record| record.lock().clone()).collect();
        let mut totals = table.closed;
        records.iter().for_each(|record| totals.add(&record.counts));
        (records, totals)
    }
}

/// Counts one connection, for as long as it lives.
pub struct Meter<'a> {
    traffic: &'a Traffic,
    id: u64,
    record: Arc<Mutex<Record>>,
}

impl Meter<'_> {
    pub fn attached(&self, session: SessionId, timeout_ms: u32) {
        self.record.lock().session = Some((session, timeout_ms));
    }

    pub fn received(&self) {
        self.record.lock().counts.received += 1;
    }

    /// With none, it was an event.
    pub fn sent(&self, reply: Option<Answered>) {
        let mut record = self.record.lock();
        record.counts.sent += 1;
        let Some(Answered { opcode, request, zxid }) = reply else { return };
        let now = Instant::now();
        record.counts.answered += 1;
        (record.last_opcode, record.last_zxid, record.last_reply) = (Some(opcode), zxid, Some(now));
        if let Some((xid, received)) = request {
            let latency = now - received;
            (record.last_xid, record.last_latency) = (Some(xid).filter(|xid| *xid >= 0).or(record.last_xid), latency);
            let sample = Counts {
                timed: 1,
                total_latency: latency,
                least_latency: Some(latency),
                most_latency: latency,
                ..Counts::default()
            };
            record.counts.add(&sample);
        }
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        let counts = self.record.lock().counts;
        let mut table = self.traffic.0.lock();
        table.open.remove(&self.id);
        table.closed.add(&Counts { answered: counts.received, ..counts });
    }
}
