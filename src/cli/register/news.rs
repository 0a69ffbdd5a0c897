//! What `register` says while it runs.

use rollcall_sdk::{Client, ConnectionState, Error, Health, Provider};
use tokio::time::timeout;

use crate::cli::CliError;
use crate::cli::connection::FAREWELL;
use crate::cli::events::timestamp;
use crate::cli::output::{note, print};
use crate::cli::text::printable;

/// Where the news goes. Standard output belongs to the program, if there is one.
#[derive(Clone, Copy)]
pub enum News {
    Stdout,
    Stderr,
}

impl News {
    /// A reader who has left or paused changes nothing for the provider, and cannot hold up its departure for long.
    pub async fn say(self, news: &str) {
        let line = format!("{} {}", timestamp(), printable(news));
        match self {
            News::Stdout => drop(timeout(FAREWELL, print(line + "\n")).await),
            News::Stderr => drop(timeout(FAREWELL, tokio::task::spawn_blocking(|| note(line))).await),
        }
    }

    /// Returns once the provider's health can change no more.
    pub async fn health(self, provider: &Provider) {
        let mut health = provider.health();
        loop {
            let now = health.borrow_and_update().clone();
            match now {
                Health::Starting => {}
                Health::Passing => {
                    self.say(&format!("Registered {} (Ctrl-C unregisters it)", provider.url().masked())).await;
                }
                Health::Failing(reason) => self.say(&format!("Not listed while the check fails: {reason}")).await,
                Health::Refused(reason) => self.say(&format!("Cannot register ({reason}); will retry")).await,
            }
            if health.changed().await.is_err() {
                return;
            }
        }
    }

    /// Returns only if the client is closed.
    pub async fn connection(self, client: &Client) -> CliError {
        let mut states = client.states();
        let (mut last_session, mut is_lost) = (None, false);
        loop {
            let state = *states.borrow_and_update();
            if let ConnectionState::Connected { session, server } = state {
                match last_session.replace(session) {
                    Some(last) if last == session => {
                        self.say(&format!("Reconnected to {server}; still registered")).await
                    }
                    Some(_) => {
                        self.say(&format!("Reconnected to {server}; the session had expired, so registering again"))
                            .await
                    }
                    None if is_lost => self.say(&format!("Reconnected to {server}")).await,
                    None => {}
                }
                is_lost = false;
            } else if !std::mem::replace(&mut is_lost, true) {
                self.say("Lost the connection to the registry; reconnecting").await;
            }
            if states.changed().await.is_err() || state == ConnectionState::Closed {
                return Error::Closed.into();
            }
        }
    }
}
