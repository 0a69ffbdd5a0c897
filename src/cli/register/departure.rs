//! How `register` leaves the registry, without ever waiting long for one that is down.

use std::time::Duration;

use rollcall_sdk::{Client, Error, Provider, Registry};
use tokio::time::{sleep, timeout};

use super::news::News;
use crate::cli::connection::FAREWELL;
use crate::cli::orders::drained;

const PROBE_PAUSE: Duration = Duration::from_millis(200);

pub struct Departure<'a> {
    registry: &'a Registry,
    news: News,
    is_out_of_reach: bool,
}

impl<'a> Departure<'a> {
    pub fn new(registry: &'a Registry, news: News) -> Self {
        Departure { registry, news, is_out_of_reach: false }
    }

    /// Gives up early if the registry is silent for `patience`. If it is cancelled, the provider still unregisters.
    pub async fn drain(&mut self, provider: Provider, deadline: Duration, patience: Duration) {
        let (news, fate) = (self.news, fate(&provider));
        let drain = async { tokio::join!(provider.drain(deadline), news.say("Draining")).0 };
        let lines = tokio::select! {
            result = drain => match result {
                Ok(report) => [drained(&report), vec!["Unregistered".into()]].concat(),
                Err(Error::DrainUnknown) => vec![out_of_reach(fate)],
                Err(error) => vec![format!("Could not drain: {error}")],
            },
            () = silence(self.registry.client(), patience) => {
                self.is_out_of_reach = true;
                vec![out_of_reach(fate)]
            }
        };
        let report = async {
            for line in lines {
                news.say(&line).await;
            }
        };
        drop(timeout(FAREWELL, report).await);
    }

    /// Unregisters the provider, if no drain has, and closes the session.
    pub async fn finish(self, provider: Option<Provider>) {
        if let Some(provider) = provider {
            let fate = fate(&provider);
            match timeout(FAREWELL, provider.unregister()).await {
                Ok(Ok(())) => self.news.say("Unregistered").await,
                Ok(Err(error)) => self.news.say(&format!("Could not unregister ({error}); {fate}")).await,
                Err(_) => return self.news.say(&out_of_reach(fate)).await,
            }
        }
        if !self.is_out_of_reach {
            drop(timeout(FAREWELL, self.registry.close()).await);
        }
    }
}

fn out_of_reach(fate: &str) -> String {
    format!("The registry is out of reach; {fate}")
}

/// What becomes of a provider that could not be unregistered.
fn fate(provider: &Provider) -> &'static str {
    if provider.url().is_dynamic() {
        "the provider leaves when its session expires"
    } else {
        "the provider stays listed, because its URL says dynamic=false"
    }
}

/// Returns once no quorum has answered for `patience`. The connection's state would tell too late.
async fn silence(client: &Client, patience: Duration) {
    let answer = async || {
        while client.sync().await.is_err() {
            sleep(PROBE_PAUSE).await;
        }
    };
    while timeout(patience, answer()).await.is_ok() {
        sleep(PROBE_PAUSE).await;
    }
}
