//! JSON replies, and refusals.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use rollcall_sdk::dubbo::UrlError;
use rollcall_sdk::{NodeError, OrderError};
use serde::Serialize;
use utoipa::ToSchema;

use crate::text::is_unprintable;

pub(super) type Reply = Result<Response, Problem>;

/// Why a request failed.
#[derive(Serialize, ToSchema)]
pub(super) struct Problem {
    #[serde(skip)]
    status: StatusCode,
    error: String,
}

impl Problem {
    pub fn new(status: StatusCode, error: impl ToString) -> Self {
        Problem { status, error: error.to_string() }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, json(&self)).into_response()
    }
}

impl From<NodeError> for Problem {
    fn from(error: NodeError) -> Self {
        match error {
            NodeError::NoNode => Problem::new(StatusCode::NOT_FOUND, "there is no such thing"),
            NodeError::NoAuth => Problem::new(StatusCode::FORBIDDEN, error),
            _ => Problem::new(StatusCode::CONFLICT, error),
        }
    }
}

impl From<UrlError> for Problem {
    fn from(error: UrlError) -> Self {
        Problem::new(StatusCode::BAD_REQUEST, error)
    }
}

impl From<OrderError> for Problem {
    fn from(error: OrderError) -> Self {
        let status = match error {
            OrderError::NotOperator | OrderError::Refused(NodeError::NoAuth) => StatusCode::FORBIDDEN,
            OrderError::NoProvider { .. } => StatusCode::NOT_FOUND,
            OrderError::Invalid(_) => StatusCode::BAD_REQUEST,
            OrderError::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        Problem::new(status, error)
    }
}

/// axum refuses a malformed query or body in plain text, but every failure should have one form.
pub(super) async fn as_problem(response: Response) -> Response {
    let is_plain =
        response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if !(is_plain && response.status().is_client_error()) {
        return response;
    }
    let (status, text) = (response.status(), axum::body::to_bytes(response.into_body(), usize::MAX).await);
    Problem::new(status, String::from_utf8_lossy(&text.unwrap_or_default())).into_response()
}

pub(super) fn json(value: &impl Serialize) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], json_text(value) + "\n").into_response()
}

/// JSON need not escape every character that can command a terminal, but this does, for those who use curl.
pub(super) fn json_text(value: &impl Serialize) -> String {
    // Serialising to a string fails only for maps whose keys are not text, and no view has one.
    let text = serde_json::to_string(value).unwrap_or_default();
    if !text.contains(is_unprintable) {
        return text;
    }
    text.chars().map(|c| if is_unprintable(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}
