//! Orders, and questions about the history.

use std::io;
use std::sync::Arc;

use rollcall_sdk::dubbo::Root;
use rollcall_sdk::wire::{self, HistoryQuery, Order, OrderError};

use super::{Client, Kind, Stream};
use crate::ports::{Backend, rations};
use crate::service::Member;
use crate::state::Caller;

pub(super) async fn order(
    mut stream: Stream,
    client: &Client,
    member: &Arc<Member>,
    caller: Caller,
    order: Order,
) -> io::Result<()> {
    if let Err(refusal) = member.catch_up().await {
        return stream.refuse(refusal).await;
    }
    stream.greet(Ok(())).await?;
    let backend = &client.port.backend;
    let receipt = match backend.grants(&caller, "give an order") {
        true => {
            let _turn = client.turn(Kind::Order).await?;
            backend.registry.carry_out(member, &caller, order).await
        }
        false => Err(OrderError::NotOperator),
    };
    wire::send(&mut stream.writer, &receipt).await
}

pub(super) async fn tokens(mut stream: Stream, backend: &Backend, member: &Member, caller: Caller) -> io::Result<()> {
    if let Err(refusal) = member.catch_up().await {
        return stream.refuse(refusal).await;
    }
    stream.greet(Ok(())).await?;
    let tokens = || member.with_state(|state| state.tokens().map(|(_, token)| token.clone()).collect::<Vec<_>>());
    let answer = backend.grants(&caller, "list the tokens").then(tokens).ok_or(OrderError::NotOperator);
    wire::send(&mut stream.writer, &answer).await
}

pub(super) async fn history(
    mut stream: Stream,
    client: &Client,
    member: &Member,
    caller: Caller,
    (root, query): (Root, HistoryQuery),
) -> io::Result<()> {
    stream.greet(Ok(())).await?;
    // It is most wanted in an outage, so a member with no quorum tells what it has.
    if member.is_serving() {
        let _ = member.catch_up().await;
    }
    let _turn = client.turn(Kind::History).await?;
    let catalog = client.port.backend.registry.catalog(member);
    let frame = rations::off_thread(move || wire::frame(&catalog.history(&root, &query, &caller))).await?;
    rations::in_time(stream.writer.write_all(&frame)).await
}
