use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use super::Stream;
use crate::ports::rations::in_time;
use crate::registry::{FeedStream, Registry};
use crate::service::Member;
use crate::state::Caller;

/// Each piece has its own time, or a long list would never get through a slow link.
const PIECE_BYTES: usize = 1 << 20;

pub(super) async fn serve(
    mut stream: Stream,
    registry: &Arc<Registry>,
    member: &Arc<Member>,
    caller: Caller,
) -> io::Result<()> {
    stream.greet(Ok(member.cluster())).await?;
    let feeds = FeedStream::open(registry.clone(), member.clone(), caller);
    let read = async {
        loop {
            feeds.submit(stream.reader.next().await?).map_err(io::Error::other)?;
        }
    };
    let write = async {
        loop {
            for frame in feeds.frames().await {
                for piece in frame.chunks(PIECE_BYTES) {
                    in_time(stream.writer.write_chunk(frame.slice_ref(piece))).await?;
                }
            }
        }
    };
    let Err(error): io::Result<Infallible> = tokio::select! {
        biased;
        ended = read => ended,
        ended = write => ended,
    };
    Err(error)
}
