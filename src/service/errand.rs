//! A write that the member makes on someone's behalf.

use std::sync::Arc;

use rollcall_sdk::model::WriteResult;
use rollcall_sdk::wire::{self, Answer, Refusal};

use super::{Application, Member, Numbering, Output, Request};
use crate::state::Caller;

impl Member {
    /// Makes one write of about `size` bytes, in a session of its own, so that ACLs and the history see the caller.
    /// After a failure the write may still take effect.
    pub async fn errand(self: &Arc<Self>, caller: Caller, write: Request, size: usize) -> Result<WriteResult, Refusal> {
        let timeout = self.limits.max_session_timeout;
        let attached = self.attach(Application { caller, timeout, resume: None, numbering: Numbering::Member }).await?;
        attached.submit(write, size).await;
        attached.submit(Request::Common(wire::Request::Close), 0).await;
        match attached.outputs().await.into_iter().flatten().next() {
            Some(Output::Reply(_, Answer::Written(result))) => Ok(result),
            _ => Err(Refusal::Unavailable),
        }
    }
}
