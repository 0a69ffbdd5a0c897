//! Holds a call's pick until its response has ended, and records how it ended.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{HeaderMap, Response};
use http_body::Frame;
use tonic::body::Body;
use tonic::{Code, Status};

use crate::Pick;

pub(super) fn follow(response: Response<Body>, pick: Pick) -> Response<Body> {
    // An answer that is not gRPC at all comes from a proxy, or from another program on the provider's port.
    let not_grpc = (!response.status().is_success()).then_some(false);
    match did_its_part(response.headers()).or(not_grpc) {
        Some(succeeded) => {
            pick.finish(succeeded);
            response
        }
        None => response.map(|body| Body::new(Followed { body, pick: Some(pick) })),
    }
}

/// None if these headers do not end the call. Any status but UNAVAILABLE is the application's answer.
fn did_its_part(headers: &HeaderMap) -> Option<bool> {
    headers.get("grpc-status").map(|code| Code::from_bytes(code.as_bytes()) != Code::Unavailable)
}

struct Followed {
    body: Body,
    pick: Option<Pick>,
}

impl http_body::Body for Followed {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        let ending = match &frame {
            Some(Ok(frame)) => frame.trailers_ref().map(|trailers| did_its_part(trailers).unwrap_or(false)),
            Some(Err(_)) | None => Some(false),
        };
        if let Some(succeeded) = ending
            && let Some(pick) = self.pick.take()
        {
            pick.finish(succeeded);
        }
        Poll::Ready(frame)
    }
}
