//! Checking errors.

use dally::{Error, ErrorKind, Result};

/// The error of an operation that must fail.
#[track_caller]
pub fn error_of<T>(outcome: Result<T>) -> Error {
    outcome.err().expect("the operation should have failed")
}

/// The message must have each of `parts`.
#[track_caller]
pub fn assert_says(error: &Error, parts: &[&str]) {
    for part in parts {
        assert!(error.to_string().contains(part), "no {part:?} in: {error}");
    }
}

/// As [`assert_says`], of an operation that must fail.
#[track_caller]
pub fn assert_fails<T>(outcome: Result<T>, parts: &[&str]) {
    assert_says(&error_of(outcome), parts);
}

/// It must have passed a limit, which the message names.
#[track_caller]
pub fn assert_refused<T>(outcome: Result<T>, limit: &str) {
    let error = error_of(outcome);
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains(limit), "{error:?}");
}
