//! Every answer other than success: a status, and the cause as `{"error": ..}`.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tenon::ErrorKind;

pub struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl From<tenon::Error> for Refusal {
    fn from(error: tenon::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Input | ErrorKind::Failed => StatusCode::BAD_REQUEST,
            ErrorKind::OutOfMemory => StatusCode::INSUFFICIENT_STORAGE,
            ErrorKind::Deadline => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"error": self.message}))).into_response()
    }
}
