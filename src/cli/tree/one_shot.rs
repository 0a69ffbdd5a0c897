//! A verb as a command of its own.

use std::io::{self, IsTerminal};

use rollcall_sdk::{Config, Error};

use super::reply::{Body, Reply};
use super::{News, Session, Style, TreeError, Verb};
use crate::cli::{Result, output, signals};

/// What the command stays for, once the verb is done. Watches and ephemeral nodes last only as long as it does.
#[derive(Clone, Copy, PartialEq)]
enum Stay {
    No,
    ForOneEvent,
    ForAllEvents,
    ForItsNode,
}

pub async fn run(config: Config, verb: Verb) -> Result<()> {
    let stay = match &verb {
        Verb::Addauth { .. } => Err("addauth lasts for one session; use --digest, ROLLCALL_DIGEST or `rollcall shell`"),
        Verb::Removewatches(_) => Err("a new session has no watches to remove; use `rollcall shell`"),
        Verb::Ls { read, .. } | Verb::Get { read, .. } | Verb::Stat(read) if read.watches() => Ok(Stay::ForOneEvent),
        Verb::AddWatch { .. } => Ok(Stay::ForAllEvents),
        Verb::Create(create) if create.ephemeral => Ok(Stay::ForItsNode),
        _ => Ok(Stay::No),
    };
    let stay = stay.map_err(TreeError::usage)?;
    Session::run(config, async |session| {
        let stop = signals::stop_requested()?;
        let mut is_open_ended = false;
        let work = async {
            let reply = session.perform(&verb).await?;
            is_open_ended = matches!(stay, Stay::ForAllEvents | Stay::ForItsNode);
            report(session, reply, Style::of(verb.wants_json()), stay).await
        };
        tokio::select! {
            result = work => result,
            () = stop => if is_open_ended { Ok(()) } else { Err(TreeError::Interrupted.into()) },
        }
    })
    .await
}

async fn report(session: &mut Session, reply: Reply, style: Style, stay: Stay) -> Result<()> {
    let raw = match (&reply, style) {
        (Reply { body: Body::Data(data), stat: None, .. }, Style::Text) if !io::stdout().is_terminal() => Some(data),
        _ => None,
    };
    output::print(raw.map_or_else(|| style.reply(&reply).into(), |data| data.to_vec())).await?;
    match stay {
        Stay::No => return Ok(()),
        Stay::ForOneEvent => {}
        Stay::ForAllEvents => output::note("watching until interrupted"),
        Stay::ForItsNode => output::note("keeping the ephemeral node until interrupted"),
    }
    loop {
        let news = session.next_news().await;
        if stay != Stay::ForAllEvents && matches!(news.first(), Some(News::Expired)) {
            return Err(TreeError::from(Error::SessionExpired).into());
        }
        match raw {
            // Nothing may be added to the node's bytes.
            Some(_) => output::note(style.news(&news).trim_end()),
            None => output::print(style.news(&news)).await?,
        }
        if stay == Stay::ForOneEvent {
            return Ok(());
        }
    }
}
