use std::io;
use std::time::Duration;

use rollcall_sdk::wire::{self, DrainRequest};
use tokio::time::Instant;

use super::Stream;
use crate::ports::Backend;
use crate::service::Member;
use crate::state::Caller;

/// That have an instance at one address.
const MAX_APPLICATIONS: usize = 16;

pub(super) async fn serve(
    mut stream: Stream,
    backend: &Backend,
    member: &Member,
    caller: Caller,
    request: DrainRequest,
) -> io::Result<()> {
    let deadline = Instant::now() + Duration::from_millis(request.patience_ms.into());
    rollcall_sdk::dubbo::check_service(&request.service).map_err(io::Error::other)?;
    if request.applications.len() > MAX_APPLICATIONS {
        return Err(io::Error::other("too many applications"));
    }
    // The provider may have been removed through another member.
    if let Err(refusal) = member.catch_up().await {
        return stream.refuse(refusal).await;
    }
    stream.greet(Ok(())).await?;
    tokio::select! {
        report = backend.registry.drain(member, &caller, request, deadline, backend.drain_settle_time) => wire::send(&mut stream.writer, &report).await,
        _ = stream.writer.stopped() => Ok(()),
    }
}
