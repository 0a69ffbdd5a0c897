//! `rollcall register`

use std::pin::pin;
use std::time::Duration;

use rollcall_sdk::{Client, Config, ConnectionState, Error, Provider, Registry, ServiceUrl};
use tokio::time::timeout;

use super::connection::FAREWELL;
use super::events::timestamp;
use super::output::print;
use super::text::printable;
use super::{CliError, Result, signals};

/// Bounds the first write, in case the quorum is lost just after the session has opened.
const RECORDING_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn run(config: Config, url: &str, session_timeout: Duration) -> Result<()> {
    let url: ServiceUrl = url.parse()?;
    let mut stop = pin!(signals::stop_requested()?);
    // Unlike `Registry::connect`, this insists on a session, and says why it got none.
    let registry = tokio::select! {
        client = Client::connect(config.session_timeout(session_timeout)) => Registry::from(client?),
        () = &mut stop => return Ok(()),
    };
    let mut provider = None;
    let stay_registered = async {
        let recorded = timeout(RECORDING_TIMEOUT, registry.register(url)).await;
        let url = provider.insert(recorded.map_err(|_| CliError::NotRecorded(RECORDING_TIMEOUT))??).url();
        say(&format!("Registered {} (Ctrl-C unregisters it)", url.masked())).await;
        Err(report_connection(registry.client()).await)
    };
    let result = tokio::select! {
        result = stay_registered => result,
        () = stop => Ok(()),
    };
    leave(&registry, provider).await;
    result
}

/// Returns only if the client is closed.
async fn report_connection(client: &Client) -> CliError {
    let mut states = client.states();
    let (mut last_session, mut is_lost) = (None, false);
    loop {
        let state = *states.borrow_and_update();
        if let ConnectionState::Connected { session, server } = state {
            match last_session.replace(session) {
                Some(last) if last == session => say(&format!("Reconnected to {server}; still registered")).await,
                Some(_) => {
                    say(&format!("Reconnected to {server}; the session had expired, so registering again")).await
                }
                None if is_lost => say(&format!("Reconnected to {server}")).await,
                None => {}
            }
            is_lost = false;
        } else if !std::mem::replace(&mut is_lost, true) {
            say("Lost the connection to the registry; reconnecting").await;
        }
        if states.changed().await.is_err() || state == ConnectionState::Closed {
            return Error::Closed.into();
        }
    }
}

async fn leave(registry: &Registry, provider: Option<Provider>) {
    let is_dynamic = provider.as_ref().map(|provider| provider.url().is_dynamic());
    let mut unregistered = None;
    let goodbye = async {
        if let Some(provider) = provider {
            unregistered = Some(provider.unregister().await);
        }
        registry.close().await;
    };
    drop(timeout(FAREWELL, goodbye).await);
    let fate = match is_dynamic {
        None => return,
        Some(true) => "the provider leaves when its session expires",
        Some(false) => "the provider stays listed, because its URL says dynamic=false",
    };
    let farewell = match unregistered {
        Some(Ok(())) => "Unregistered".into(),
        Some(Err(error)) => format!("Could not unregister ({error}); {fate}"),
        None => format!("The registry is out of reach; {fate}"),
    };
    drop(timeout(FAREWELL, say(&farewell)).await);
}

/// The provider stays registered even if nobody reads this any more.
async fn say(news: &str) {
    drop(print(format!("{} {}\n", timestamp(), printable(news))).await);
}
