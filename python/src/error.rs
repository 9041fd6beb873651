//! Dally's errors as Python's exceptions.

use std::io;

use dally::{Error, ErrorKind};
use pyo3::exceptions::{PyNotImplementedError, PyOSError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    dally,
    CorruptFileError,
    PyOSError,
    "The bytes are not a Dally file, or the file is damaged or cut short."
);

pyo3::create_exception!(
    dally,
    ConflictError,
    PyOSError,
    "A change to a versioned data set could not follow another writer's. It can be tried again."
);

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Corrupt => CorruptFileError::new_err(message),
        ErrorKind::Conflict => ConflictError::new_err(message),
        ErrorKind::Unsupported => PyNotImplementedError::new_err(message),
        ErrorKind::Io => {
            io::Error::new(error.io_kind().unwrap_or(io::ErrorKind::Other), message).into()
        }
        _ => PyValueError::new_err(message),
    }
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| exception(error.into()))
    }
}
