//! Every answer other than success: a status and its cause. HTTP sends that as `{"error": ..}`.

use std::fmt::{self, Display};

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tenon::ErrorKind;
use tenon_driver::abridge;
use tonic::Code;

#[derive(Clone, Debug)]
pub struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: abridge(message.into()) }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub fn late() -> Self {
        Self::new(StatusCode::GATEWAY_TIMEOUT, "the request passed its deadline")
    }

    /// The system refused an allocation.
    pub fn no_memory(what: &str, bytes: usize) -> Self {
        Self::new(
            StatusCode::INSUFFICIENT_STORAGE,
            format!("cannot allocate {bytes} bytes for {what}"),
        )
    }

    /// The same refusal, as said of `subject`.
    pub fn of(self, subject: impl Display) -> Self {
        Self::new(self.status, format!("{subject}: {}", self.message))
    }

    pub fn status(&self) -> StatusCode {
        self.status
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn is_for_memory(&self) -> bool {
        self.status == StatusCode::INSUFFICIENT_STORAGE
    }
}

impl From<tenon::Error> for Refusal {
    fn from(error: tenon::Error) -> Self {
        let status = match error.kind() {
            // A part of a model may be compiled, and so refused, only once a request gives it ranks
            // or values.
            ErrorKind::Input | ErrorKind::Failed | ErrorKind::Model => StatusCode::BAD_REQUEST,
            ErrorKind::OutOfMemory => StatusCode::INSUFFICIENT_STORAGE,
            ErrorKind::Deadline => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.to_string())
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

impl From<Refusal> for tonic::Status {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal.status {
            StatusCode::BAD_REQUEST => Code::InvalidArgument,
            StatusCode::FORBIDDEN => Code::PermissionDenied,
            StatusCode::NOT_FOUND => Code::NotFound,
            StatusCode::REQUEST_TIMEOUT | StatusCode::GATEWAY_TIMEOUT => Code::DeadlineExceeded,
            StatusCode::PAYLOAD_TOO_LARGE | StatusCode::INSUFFICIENT_STORAGE => {
                Code::ResourceExhausted
            }
            StatusCode::UNSUPPORTED_MEDIA_TYPE | StatusCode::NOT_IMPLEMENTED => Code::Unimplemented,
            // The one code that clients take as an invitation to try again.
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Code::Unavailable,
            _ => Code::Internal,
        };
        Self::new(code, refusal.message)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"error": self.message}))).into_response()
    }
}
