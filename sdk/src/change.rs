//! Changes who the members are.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::session::{Dialer, Link};
use crate::wire::{ChangeNews, Purpose};
use crate::{ChangeError, ClusterChange, Config, ConnectError, Error, Result, ServerFailure};

/// A member has news more often than this, unless its heartbeats are very slow.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Changes the members or their leader, through any member, and returns whether anything changed. It may be
/// repeated. On a secured server it needs an operator's certificate.
///
/// While a new member catches up, `progress` is told how many entries of the log it lacks.
///
/// ```no_run
/// # async fn example() -> rollcall_sdk::Result<()> {
/// let add = rollcall_sdk::ClusterChange::Add { id: 4, address: "four.example:7182".into(), observer: true };
/// rollcall_sdk::change_cluster("one.example", add, |behind| println!("{behind} entries to go")).await?;
/// # Ok(()) }
/// ```
pub async fn change_cluster(
    config: impl Into<Config>,
    change: ClusterChange,
    mut progress: impl FnMut(u64),
) -> Result<bool> {
    let config = config.into();
    let mut dialer = Dialer::new(&config)?;
    let (mut heard_at, mut was_accepted) = (Instant::now(), false);
    loop {
        let failures = Mutex::new(Vec::new());
        let dialed = dialer.dial(|failure| failures.lock().push(failure)).await;
        let mut failures = failures.into_inner();
        let mut may_pass = was_accepted;
        if let Some(link) = dialed {
            // The member that is asked may be the one that is removed.
            dialer.learn_once(&link).await;
            let mut heard = |entries_behind: Option<u64>| {
                (heard_at, was_accepted) = (Instant::now(), true);
                entries_behind.map(&mut progress);
            };
            let outcome = follow(&link, change.clone(), &mut heard).await;
            link.close();
            match outcome {
                Ok(outcome) => return Ok(outcome?),
                Err(reason) => {
                    may_pass = !reason.is_permanent();
                    failures.push(ServerFailure { server: link.server.to_string(), reason });
                }
            }
        }
        if !may_pass || heard_at.elapsed() >= config.connect_timeout {
            return Err(Error::Connect(failures));
        }
        sleep(RETRY_PAUSE).await;
    }
}

async fn follow(
    link: &Link,
    change: ClusterChange,
    heard: &mut impl FnMut(Option<u64>),
) -> Result<Result<bool, ChangeError>, ConnectError> {
    let mut opened = link.open::<()>(Purpose::Change(change)).await??;
    heard(None);
    loop {
        let news = timeout(LONGEST_SILENCE, opened.reader.next()).await;
        match news.map_err(|_| ConnectError::Silent(link.address().port()))?.map_err(|error| link.explain(error))? {
            ChangeNews::Waiting => heard(None),
            ChangeNews::CatchingUp { entries_behind } => heard(Some(entries_behind)),
            ChangeNews::Outcome(outcome) => return Ok(outcome),
        }
    }
}
