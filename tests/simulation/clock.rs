//! Simulated time, and runtimes that follow it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::time::Instant;

/// Milliseconds since the simulation began.
pub type Time = u64;

static NOW: AtomicU64 = AtomicU64::new(0);

/// The end of the present step.
pub fn now() -> Time {
    NOW.load(Relaxed)
}

pub fn advance(by: Time) {
    NOW.fetch_add(by, Relaxed);
}

pub async fn sleep(time: Time) {
    tokio::time::sleep(Duration::from_millis(time)).await;
}

/// The tasks of one process. They run only when it is told to catch up, and die when it is dropped.
pub struct Process {
    pub runtime: Runtime,
    born: (Time, Instant),
    span: tracing::Span,
}

impl Process {
    pub fn new(span: tracing::Span) -> Self {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        Process { born: (now(), runtime.block_on(async { Instant::now() })), runtime, span }
    }

    fn present(&self) -> Instant {
        self.born.1 + Duration::from_millis(now() - self.born.0)
    }

    pub fn catch_up(&self) {
        self.span.in_scope(|| self.runtime.block_on(async { tokio::time::sleep_until(self.present()).await }));
    }

    /// After a freeze, all the timers that have come due fire at once.
    pub fn jump_ahead(&self) {
        let jump = async { tokio::time::advance(self.present() - Instant::now()).await };
        self.span.in_scope(|| self.runtime.block_on(jump));
    }
}
