//! The one error type.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::{fmt, io};

use arrow_schema::ArrowError;

/// The result of a Dally operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The caller's mistake: an unknown column, a bad filter, a batch of the wrong schema.
    InvalidInput,
    /// The bytes are not a Dally file, or the file is damaged or cut short.
    Corrupt,
    /// The file needs a later version of Dally.
    Unsupported,
    /// The data passes a documented limit.
    Limit,
    /// The source or the sink failed; see [`Error::io_error`].
    Io,
    /// The caller cancelled the work.
    Cancelled,
    /// Another writer changed a versioned data set first. Nothing was committed, so try again.
    Conflict,
}

/// An error whose message names its cause and where it happened.
///
/// The message includes that of its [`io_error`](Self::io_error), so
/// [`source`](std::error::Error::source) gives only what lies behind that.
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Arc<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    /// Nothing changes it, so no panic can leave it half changed.
    io: Option<Arc<AssertUnwindSafe<io::Error>>>,
    /// A caller's own error.
    cause: Option<Arc<AssertUnwindSafe<Cause>>>,
    message: String,
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Details {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.cause {
            Some(cause) => Some(&*cause.0),
            None => self.io.as_ref()?.0.source(),
        }
    }
}

impl Error {
    /// Makes an error, for example to return from a scan's predicate.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Arc::new(Details { kind, io: None, cause: None, message: message.to_string() }))
    }

    /// Wraps an error of your own, for example to return from a scan's predicate. It is of the kind
    /// `InvalidInput`, has the same message, and gives yours as its
    /// [`source`](std::error::Error::source).
    #[cold]
    pub fn external(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let (kind, error) = (ErrorKind::InvalidInput, error.into());
        let (message, cause) = (error.to_string(), Some(Arc::new(AssertUnwindSafe(error))));
        Self(Arc::new(Details { kind, io: None, cause, message }))
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What the operating system, the source or the sink reported, for an [`ErrorKind::Io`]. An
    /// error that your own source or sink wrapped is in its [`get_ref`](io::Error::get_ref).
    pub fn io_error(&self) -> Option<&io::Error> {
        self.0.io.as_ref().map(|error| &error.0)
    }

    /// The kind of the [`io_error`](Self::io_error).
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_error().map(io::Error::kind)
    }

    /// Puts `location` in front of the message.
    #[cold]
    #[must_use]
    pub fn context(mut self, location: impl fmt::Display) -> Self {
        let details = Arc::make_mut(&mut self.0);
        details.message = format!("{location}: {}", details.message);
        self
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(|error| {
            let (message, io) = (error.to_string(), Some(Arc::new(AssertUnwindSafe(error))));
            Self(Arc::new(Details { kind: ErrorKind::Io, io, cause: None, message }))
        })
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, cause) => cause.into(),
            ArrowError::ExternalError(cause) => {
                cause.downcast::<Self>().map_or_else(Self::external, |own| *own)
            }
            other => invalid(other),
        }
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}

/// For `Read` and `Write`. It keeps the I/O kind, and converting it back gives `error` again.
pub fn to_io(error: Error) -> io::Error {
    io::Error::new(error.io_kind().unwrap_or(io::ErrorKind::Other), error)
}

/// An [`ErrorKind::InvalidInput`].
#[cold]
pub fn invalid(message: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

/// An [`ErrorKind::Corrupt`].
#[cold]
pub fn corrupt(message: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Corrupt, format_args!("damaged file: {message}"))
}

/// An [`ErrorKind::Unsupported`].
#[cold]
pub fn unsupported(what: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Unsupported, format_args!("{what} needs a later version of Dally"))
}

/// An [`ErrorKind::Limit`].
#[cold]
pub fn over_limit(message: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Limit, message)
}

/// A URL as a message may show it, even if it does not parse: without its password and query.
pub fn without_secrets(url: &str) -> String {
    let url = url.split('?').next().unwrap_or(url);
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    match rest.rsplit_once('@') {
        Some((user, location)) if user.contains(':') => format!("{scheme}://{location}"),
        _ => url.to_owned(),
    }
}
