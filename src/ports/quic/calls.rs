use std::io;
use std::time::Duration;

use rollcall_sdk::dubbo::Root;

use super::Stream;
use crate::registry::{CallBatch, Registry};
use crate::service::Member;
use crate::state::Caller;

pub(super) async fn serve(
    mut stream: Stream,
    registry: &Registry,
    member: &Member,
    caller: Caller,
    root: Root,
    age_ms: u32,
) -> io::Result<()> {
    let batch = CallBatch::new(caller, root, Duration::from_millis(age_ms.into()));
    stream.greet(Ok(())).await?;
    loop {
        match stream.reader.next().await {
            Ok((callee, calls)) => {
                registry.take_calls(member, &batch, callee, calls).await.map_err(io::Error::other)?
            }
            Err(end) if end.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}
