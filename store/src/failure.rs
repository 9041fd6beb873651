//! A store's errors, as Dally's.

use std::error::Error as _;
use std::io;
use std::iter::successors;

use dally_format::error::{Error, invalid};
use object_store::client::{HttpError, HttpErrorKind};

pub(crate) fn replaced() -> Error {
    io::Error::other("the object was replaced after it was opened; open it again").into()
}

/// What went wrong on the way, if the server gave no whole answer.
pub(crate) fn transport_fault(error: &object_store::Error) -> Option<HttpErrorKind> {
    successors(error.source(), |cause| (*cause).source())
        .find_map(|cause| cause.downcast_ref().map(HttpError::kind))
}

/// The status with which the server refused. For listings and some writes, the client gives it
/// only in words.
pub(crate) fn status(error: &object_store::Error) -> Option<u16> {
    error.to_string().split_once("non-2xx status code: ")?.1.get(..3)?.parse().ok()
}

/// The clouds explain a refusal in XML, of which only the code and the message say anything.
fn without_markup(text: &str) -> String {
    let element = |name: &str| {
        let (_, rest) = text.split_once(&format!("<{name}>"))?;
        rest.split_once(&format!("</{name}>")).map(|(content, _)| content)
    };
    match (text.split_once('<'), element("Code"), element("Message")) {
        (Some((before, _)), Some(code), Some(message)) => format!("{before}{code}: {message}"),
        _ => text.to_owned(),
    }
}

/// The client's own words for a kind of credentials that it lacks are those of its JSON parser.
pub(crate) fn explain_google(error: object_store::Error) -> Error {
    let message = error.to_string();
    if !message.contains("unknown variant") && !message.contains("missing field") {
        return invalid(message);
    }
    invalid(format!(
        "Google credentials must be those of a service account or a user; for workload identity \
         federation or impersonation, put an access token in GOOGLE_BEARER_TOKEN: {message}"
    ))
}

/// The error with all its causes, and without the `secret`.
pub(crate) fn describe(error: &object_store::Error, secret: Option<&str>) -> Error {
    use object_store::Error::*;
    let (kind, summary) = match (error, status(error), transport_fault(error)) {
        (Precondition { .. }, ..) => return replaced(),
        (NotFound { .. }, ..) | (_, Some(404), _) => (io::ErrorKind::NotFound, "not found"),
        (PermissionDenied { .. } | Unauthenticated { .. }, ..) | (_, Some(401 | 403), _) => {
            (io::ErrorKind::PermissionDenied, "access was denied")
        }
        (InvalidPath { .. }, ..) => (
            io::ErrorKind::Other,
            "it holds a key that cannot be addressed, which must be renamed or deleted",
        ),
        (.., Some(HttpErrorKind::Timeout)) => (io::ErrorKind::TimedOut, "the request timed out"),
        (.., Some(HttpErrorKind::Connect)) => (io::ErrorKind::NotConnected, "cannot connect"),
        _ => (io::ErrorKind::Other, "the request failed"),
    };
    let mut message = summary.to_owned();
    for cause in successors(Some(error.source().unwrap_or(error)), |cause| (*cause).source()) {
        let cause =
            without_markup(&cause.to_string()).split_whitespace().collect::<Vec<_>>().join(" ");
        if !message.contains(&cause) {
            message = format!("{}: {cause}", message.trim_end_matches(':'));
        }
    }
    if let Some(secret) = secret.filter(|secret| !secret.is_empty()) {
        message = message.replace(secret, "...");
    }
    io::Error::new(kind, message.trim_end_matches(':')).into()
}
