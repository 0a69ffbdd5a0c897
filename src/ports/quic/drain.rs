use std::io;
use std::time::Duration;

use rollcall_sdk::wire::{self, DrainRequest};

use super::Stream;
use crate::registry;
use crate::service::Member;
use crate::state::Caller;

pub(super) async fn serve(
    mut stream: Stream,
    member: &Member,
    caller: Caller,
    request: DrainRequest,
    settle: Duration,
) -> io::Result<()> {
    rollcall_sdk::dubbo::check_service(&request.service).map_err(io::Error::other)?;
    // The provider may have been removed through another member.
    if let Err(refusal) = member.catch_up().await {
        return stream.refuse(refusal).await;
    }
    stream.greet(Ok(())).await?;
    tokio::select! {
        report = registry::drain(member, &caller, request, settle) => wire::send(&mut stream.writer, &report).await,
        _ = stream.writer.stopped() => Ok(()),
    }
}
