//! A refusal, as every route gives it.

use axum::Json;
use axum::extract::rejection::{BytesRejection, JsonRejection, PathRejection, QueryRejection};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use super::routes::MAX_MESSAGE_BYTES;
use crate::runtime::MAX_PROMPT_BYTES;
use crate::{Error, StoreError};

pub type Answer<T> = Result<T, Problem>;

#[derive(Serialize, JsonSchema)]
pub struct Problem {
    #[serde(skip)]
    pub status: StatusCode,
    /// The cause, and what to do.
    pub error: String,
}

impl Problem {
    pub fn new(status: StatusCode, error: impl ToString) -> Self {
        Self { status, error: error.to_string() }
    }

    pub fn invalid(error: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }

    pub fn not_found(error: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, error)
    }

    fn rejected(status: StatusCode, cause: String) -> Self {
        match status {
            StatusCode::PAYLOAD_TOO_LARGE => {
                let (run, message) = (MAX_PROMPT_BYTES >> 20, MAX_MESSAGE_BYTES >> 10);
                let fix = "put long text in a file of the workspace, and name that";
                Self::new(
                    status,
                    format!("a body may take {run} MiB, and a channel's message {message} KiB; {fix}"),
                )
            }
            StatusCode::UNPROCESSABLE_ENTITY => {
                Self::invalid(format!("{cause}; /openapi.json has each body's fields"))
            }
            _ => Self::new(status, cause),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some([(header::RETRY_AFTER, "2")])
            }
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            _ => None,
        };
        (self.status, advice, Json(self)).into_response()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Request(_) => StatusCode::CONFLICT,
            Error::Config(_) => StatusCode::UNPROCESSABLE_ENTITY,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}

macro_rules! from_rejections {
    ($($rejection:ty),*) => {$(
        impl From<$rejection> for Problem {
            fn from(rejection: $rejection) -> Self {
                Self::rejected(rejection.status(), rejection.body_text())
            }
        }
    )*};
}

from_rejections!(BytesRejection, JsonRejection, PathRejection, QueryRejection);
