//! A request that has a stream of its own, and may safely be made twice.

use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::time::sleep;

use crate::session::{Link, Session};
use crate::wire::Purpose;
use crate::{Error, Result};

const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// Asks the session's member, and asks again after a refusal or a move, for as long as it takes.
pub(super) async fn ask<T: DeserializeOwned>(session: &Session, purpose: impl Fn() -> Purpose) -> Result<T> {
    let mut standing = session.standing();
    loop {
        let linked = standing.wait_for(|now| now.link.is_some() || now.closed).await;
        let link = linked.ok().and_then(|now| now.link.clone()).ok_or(Error::Closed)?;
        // A move closes the link, and so ends this attempt.
        if let Some(answer) = attempt(&link, purpose()).await {
            return Ok(answer);
        }
        sleep(RETRY_PAUSE).await;
    }
}

async fn attempt<T: DeserializeOwned>(link: &Link, purpose: Purpose) -> Option<T> {
    link.open::<()>(purpose).await.ok()?.ok()?.reader.next().await.ok()
}
