//! Building responses, so that all have the same headers and all errors have the same JSON body.

use std::{fmt, time::Duration};

use axum::{
    body::Body,
    http::{
        HeaderValue, StatusCode,
        header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use tickflake::ErrorKind;

pub(super) fn json(body: impl Into<Body>) -> Response {
    typed("application/json", body)
}

pub(super) fn typed(content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    // A cached batch would hand its IDs out twice.
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

pub(super) struct Refusal {
    status: StatusCode,
    kind: &'static str,
    message: String,
    retry_after: Duration,
}

impl Refusal {
    pub(super) fn new(
        status: StatusCode,
        kind: &'static str,
        message: impl fmt::Display,
    ) -> Refusal {
        Refusal { status, kind, message: message.to_string(), retry_after: Duration::ZERO }
    }

    pub(super) fn bad_request(message: impl fmt::Display) -> Refusal {
        Refusal::new(StatusCode::BAD_REQUEST, ErrorKind::InvalidInput.as_str(), message)
    }

    pub(super) fn unavailable(kind: &'static str, message: impl fmt::Display) -> Refusal {
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, kind, message)
    }

    /// The generator has no ID to give.
    pub(super) fn no_id(error: tickflake::Error) -> Refusal {
        let wait = error.retry_after().unwrap_or_default();
        Refusal::unavailable(error.kind().as_str(), error).retry_in(wait)
    }

    pub(super) fn retry_in(self, retry_after: Duration) -> Refusal {
        Refusal { retry_after, ..self }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = serde_json::json!({ "kind": self.kind, "message": self.message });
        let mut response = json(format!("{body}\n"));
        *response.status_mut() = self.status;
        let headers = response.headers_mut();
        if self.status == StatusCode::SERVICE_UNAVAILABLE {
            let seconds = self.retry_after.as_secs_f64().ceil() as u64;
            headers.insert(RETRY_AFTER, seconds.max(1).into());
        } else if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
