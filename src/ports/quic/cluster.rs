//! The members' addresses, and changes of membership.

use std::io;

use futures_util::StreamExt;
use rollcall_sdk::wire::{self, ChangeNews, Refusal};
use rollcall_sdk::{ChangeError, ClusterChange};

use super::Stream;
use crate::ports::Backend;
use crate::service::Member;
use crate::state::Caller;

pub(super) async fn advertise(mut stream: Stream, member: &Member) -> io::Result<()> {
    let mut lists = std::pin::pin!(member.advertised().take_until(stream.writer.stopped()));
    stream.greet(lists.next().await.ok_or(Refusal::Unavailable)).await?;
    while let Some(list) = lists.next().await {
        wire::send(&mut stream.writer, &list).await?;
    }
    Ok(())
}

pub(super) async fn change(
    mut stream: Stream,
    backend: &Backend,
    member: &Member,
    caller: Caller,
    change: ClusterChange,
) -> io::Result<()> {
    if !backend.takes_orders_from(&caller) {
        tracing::info!(?change, from = %caller.address(), "refused a change of the cluster: not an operator");
        stream.greet(Ok(())).await?;
        return wire::send(&mut stream.writer, &ChangeNews::Outcome(Err(ChangeError::NotOperator))).await;
    }
    if !member.is_serving() {
        return stream.refuse(Refusal::Unavailable).await;
    }
    stream.greet(Ok(())).await?;
    let mut changing = member.change_cluster(change.clone());
    loop {
        let news = changing.advance().await;
        wire::send(&mut stream.writer, &news).await?;
        if let ChangeNews::Outcome(outcome) = news {
            tracing::info!(?change, ?outcome, from = %caller.address(), "was asked to change the cluster");
            return Ok(());
        }
    }
}
