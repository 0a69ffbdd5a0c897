//! How long a session is sure to last.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// A time on both clocks, since the steady one stands still while a machine sleeps.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    steady: Instant,
    wall: SystemTime,
}

impl Moment {
    pub fn now() -> Self {
        Moment { steady: Instant::now(), wall: SystemTime::now() }
    }

    pub fn elapsed(self) -> Duration {
        self.steady.elapsed().max(self.wall.elapsed().unwrap_or_default())
    }
}

/// A welcome or a pong: the session lasts a whole timeout from when the hello or the ping was sent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Promise {
    pub generation: u64,
    pub(super) since: Moment,
    pub(super) timeout: Duration,
}

impl Promise {
    /// Until the session can have expired.
    pub fn remaining(&self) -> Duration {
        self.timeout.saturating_sub(self.since.elapsed())
    }

    /// A client leaves a silent member with a third of the timeout to go. Half of that is for the move, and half is
    /// for those who rely on the session to stop.
    pub fn until_doubt(&self) -> Duration {
        self.remaining().saturating_sub(self.timeout / 6)
    }

    pub fn is_in_doubt(&self) -> bool {
        self.until_doubt().is_zero()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(6000);

    #[tokio::test(start_paused = true)]
    async fn doubt_comes_a_sixth_of_the_timeout_early() {
        let promise = Promise { generation: 0, since: Moment::now(), timeout: TIMEOUT };
        tokio::time::advance(Duration::from_secs(4999)).await;
        assert!(!promise.is_in_doubt());
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!((promise.is_in_doubt(), promise.remaining()), (true, TIMEOUT / 6));
    }

    #[test]
    fn a_machines_sleep_counts() {
        let since = Moment { steady: Instant::now(), wall: SystemTime::now() - TIMEOUT };
        assert!(Promise { generation: 0, since, timeout: TIMEOUT }.remaining().is_zero());
    }
}
