//! The stream of server-sent events. It is made as it is read, so a slow reader costs no memory.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::StreamExt;
use futures_util::stream::{iter, unfold};
use tokio::time::{Instant, sleep};

use super::views::Status;
use crate::monitor::history::Filter;
use crate::ports::http::gate::{RootQuery, Visitor};
use crate::ports::http::reply::json_text;

const PAUSE: Duration = Duration::from_millis(200);
const STATUS_INTERVAL: Duration = Duration::from_secs(2);
/// A status can wait its turn behind slow views, and a reader must not take that for a dead server.
const MAX_SILENCE: Duration = Duration::from_secs(3);
const MAX_EVENTS_AT_ONCE: usize = 1000;

struct Follower {
    visitor: Visitor,
    /// The number of the last event that has been dealt with.
    seen: u64,
    /// When the last status was sent, and whether it said that the member serves.
    last_status: Option<(Instant, bool)>,
}

/// Events as they happen
///
/// Server-sent events. `history` has an Event, with its number as the id, so `Last-Event-ID` resumes on any member.
/// `gap` comes before them if more than 1,000 were waiting and the oldest are skipped. `status` has a Status; it
/// comes first, every 2 s, and when the member turns stale or fresh. A comment breaks any silence of 3 s.
#[utoipa::path(get, path = "/events", params(RootQuery),
    responses((status = OK, content_type = "text/event-stream", body = String)))]
pub(super) async fn stream(visitor: Visitor, headers: HeaderMap) -> impl IntoResponse {
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let seen = resumed.unwrap_or_else(|| visitor.member.with_state(|state| state.history().last_number()));
    let batches = unfold(Follower { visitor, seen, last_status: None }, async |mut follower| {
        Some((follower.next().await?, follower))
    });
    Sse::new(batches.flat_map(iter).map(Ok::<_, Infallible>)).keep_alive(KeepAlive::new().interval(MAX_SILENCE))
}

impl Follower {
    async fn next(&mut self) -> Option<Vec<Event>> {
        if self.last_status.is_some() {
            sleep(PAUSE).await;
        }
        self.visitor.is_still_welcome().then_some(())?;
        let (mut events, is_serving) = (Vec::new(), self.visitor.member.is_serving());
        if self
            .last_status
            .is_none_or(|(sent, was_serving)| was_serving != is_serving || sent.elapsed() >= STATUS_INTERVAL)
        {
            self.last_status = Some((Instant::now(), is_serving));
            events.push(Event::default().event("status").data(json_text(&Status::of(&self.visitor).await.ok()?)));
        }
        let seen = self.seen;
        if self.visitor.member.with_state(|state| state.history().last_number()) > seen {
            let work = move |look: crate::monitor::Look| {
                let filter = Filter { after: Some(seen), limit: Some(MAX_EVENTS_AT_ONCE + 1), ..Filter::default() };
                let news = look.history(filter);
                let gap = (news.len() > MAX_EVENTS_AT_ONCE).then(|| Event::default().event("gap").data("{}"));
                let encode = |one: &crate::monitor::history::Event| {
                    Event::default().event("history").id(one.number.to_string()).data(json_text(one))
                };
                let events =
                    gap.into_iter().chain(news.iter().skip(news.len().saturating_sub(MAX_EVENTS_AT_ONCE)).map(encode));
                (look.catalog.state.history().last_number(), events.collect::<Vec<_>>())
            };
            let (last, news) = self.visitor.look(work).await.ok()?;
            self.seen = last;
            events.extend(news);
        }
        Some(events)
    }
}
