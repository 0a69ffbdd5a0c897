//! The bridge: keeps the registry the same on both sides while applications move.
//!
//! It works in terms. A term takes the locks, reads everything, and then follows watches until either connection
//! breaks. Nothing that one term has read is trusted by the next.

mod departures;
mod documents;
mod mirrors;
mod term;

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use rollcall_sdk::Config;
use tokio::time::sleep;

use super::node::Side;
use super::{Error, Reporter, Result, Sides, Source, ledger};
use departures::Holds;
use term::Term;

const RETRY_PAUSE: Duration = Duration::from_millis(500);

struct Bridge<'a, R> {
    reporter: &'a R,
    holds: Holds,
    /// ZooKeeper has no recursive watches.
    polls: bool,
}

/// Runs until `stop`, and outlasts outages once it has reached both sides. After one, or when most providers of a
/// side vanish together, their mirrors stay for `hold`.
pub async fn follow(
    source: &Source,
    config: Config,
    hold: Duration,
    stop: impl Future<Output = ()>,
    reporter: &impl Reporter,
) -> Result<()> {
    let (mut bridge, mut stop) = (Bridge { reporter, holds: Holds::new(hold), polls: false }, pin!(stop));
    let mut has_connected = false;
    loop {
        let connect = async {
            loop {
                match Sides::connect(source, config.clone()).await {
                    Err(error) if has_connected => bridge.holds.note_outage(&error),
                    result => break result,
                }
                sleep(RETRY_PAUSE).await;
            }
        };
        let sides = tokio::select! {
            sides = connect => sides?,
            () = &mut stop => return Ok(()),
        };
        has_connected = true;
        if !bridge.polls && sides.lacks_recursive_watches().await {
            reporter.news("this ZooKeeper is older than 3.6, so its changes take a few seconds to be noticed");
            bridge.polls = true;
            sides.close().await;
            continue;
        }
        // The interruption comes first, so that nothing is done in a session that has replaced the one with the lock.
        let ending = tokio::select! {
            biased;
            error = sides.interruption() => Some(error),
            () = &mut stop => None,
            Err(error) = bridge.serve(&sides) => Some(error),
        };
        sides.close().await;
        match ending {
            None => return Ok(()),
            Some(error @ Error::Lost(..)) => {
                reporter.news(&format!("{error}; every mirror stays, and the bridge tries again"));
                bridge.holds.note_outage(&error);
            }
            Some(error) => return Err(error),
        }
        sleep(RETRY_PAUSE).await;
    }
}

impl<R: Reporter> Bridge<'_, R> {
    async fn serve(&mut self, sides: &Sides) -> Result<Infallible> {
        sides.require_operator().await?;
        let mut has_waited = false;
        for side in [Side::Rollcall, Side::ZooKeeper] {
            while !ledger::lock(sides, side).await? {
                if !std::mem::replace(&mut has_waited, true) {
                    self.reporter.news("another bridge is running, or was until just now; standing by");
                }
                sleep(RETRY_PAUSE).await;
            }
        }
        let (ledger, set_back) = ledger::Ledger::open(sides).await?;
        for side in set_back {
            self.reporter
                .news(&format!("{side} has been wiped or restored, so nothing goes because it is missing there"));
        }
        self.holds.resume();
        Term::new(sides, ledger, &mut self.holds, self.reporter).run(self.polls).await
    }
}
