//! The session in which verbs run.

use std::time::Duration;

use rollcall_sdk::{Client, Config, ConnectionState, SessionId};
use tokio::time::timeout;

use super::error::{Result, TreeError};
use super::perform::perform;
use super::reply::Reply;
use super::verbs::Verb;
use super::watches::{News, Watches};
use crate::cli::connection::{CONNECT_TIMEOUT, FAREWELL};

/// How long a verb waits for a cluster that has gone out of reach.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(5);

pub struct Session {
    client: Client,
    /// The latest that the user has been told of.
    id: Option<SessionId>,
    watches: Watches,
}

impl Session {
    /// Runs `work` in a new session, and closes it however that ends.
    pub async fn run<T, E: From<TreeError>>(
        config: Config,
        work: impl AsyncFnOnce(&mut Session) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let client = Client::connect(config.connect_timeout(CONNECT_TIMEOUT)).await.map_err(TreeError::from)?;
        let mut session = Session { id: id_in(&client.state()), client, watches: Watches::default() };
        let result = work(&mut session).await;
        drop(timeout(FAREWELL, session.client.close()).await);
        result
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub async fn perform(&mut self, verb: &Verb) -> Result<Reply> {
        tokio::select! {
            result = perform(&self.client, &mut self.watches, verb) => result,
            () = until_cut_off(&self.client) => Err(TreeError::CutOff(OUTAGE_PATIENCE)),
        }
    }

    /// What has happened since the last call.
    pub fn take_news(&mut self) -> Vec<News> {
        let mut news = self.watches.take_news();
        if let Some(id) = id_in(&self.client.state())
            && self.id.replace(id).is_some_and(|earlier| earlier != id)
        {
            news.push(News::Expired);
        }
        news
    }

    /// Waits for news. Safe to cancel.
    pub async fn next_news(&mut self) -> Vec<News> {
        let (mut states, known) = (self.client.states(), self.id);
        tokio::select! {
            () = self.watches.until_news() => {}
            Ok(_) = states.wait_for(|state| id_in(state).is_some_and(|id| Some(id) != known)) => {}
        }
        self.take_news()
    }
}

fn id_in(state: &ConnectionState) -> Option<SessionId> {
    if let ConnectionState::Connected { session, .. } = state { Some(*session) } else { None }
}

async fn until_cut_off(client: &Client) {
    let mut states = client.states();
    while states.wait_for(|state| id_in(state).is_none()).await.is_ok()
        && timeout(OUTAGE_PATIENCE, states.wait_for(|state| id_in(state).is_some())).await.is_ok()
    {}
}
