//! A store's errors, as Dally's.

use std::error::Error as _;
use std::io;
use std::iter::successors;

use dally_format::error::Error;
use object_store::client::{HttpError, HttpErrorKind};

pub(crate) fn replaced() -> Error {
    io::Error::other("the object was replaced after it was opened; open it again").into()
}

/// What went wrong on the way, if the server gave no whole answer.
pub(crate) fn transport_fault(error: &object_store::Error) -> Option<HttpErrorKind> {
    successors(error.source(), |cause| (*cause).source())
        .find_map(|cause| cause.downcast_ref().map(HttpError::kind))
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

/// The error with all its causes, and none of the `secrets`.
pub(crate) fn describe<'a>(
    error: &object_store::Error,
    secrets: impl Iterator<Item = &'a str>,
) -> Error {
    use object_store::Error::*;
    let (kind, summary) = match (error, transport_fault(error)) {
        (Precondition { .. }, _) => return replaced(),
        (NotFound { .. }, _) => (io::ErrorKind::NotFound, "not found"),
        (PermissionDenied { .. } | Unauthenticated { .. }, _) => {
            (io::ErrorKind::PermissionDenied, "access was denied")
        }
        (_, Some(HttpErrorKind::Timeout)) => (io::ErrorKind::TimedOut, "the request timed out"),
        (_, Some(HttpErrorKind::Connect)) => (io::ErrorKind::NotConnected, "cannot connect"),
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
    let secrets = secrets.filter(|secret| !secret.is_empty());
    let message = secrets.fold(message, |message, secret| message.replace(secret, "..."));
    io::Error::new(kind, message.trim_end_matches(':')).into()
}
