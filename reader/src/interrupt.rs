//! Noticing, in the middle of long work, that nobody wants its result.

use dally_format::error::{Error, ErrorKind, Result};
use dally_runtime::CancelToken;

/// Raised when one run of a scan is cancelled by its caller, fails or is dropped.
#[derive(Clone, Debug, Default)]
pub(crate) struct Interrupt {
    own: CancelToken,
    callers: Option<CancelToken>,
}

impl Interrupt {
    pub fn new(callers: Option<CancelToken>) -> Self {
        Self { own: CancelToken::new(), callers }
    }

    pub fn raise(&self) {
        self.own.cancel();
    }

    #[inline]
    pub fn is_raised(&self) -> bool {
        self.own.is_cancelled() || self.callers.as_ref().is_some_and(CancelToken::is_cancelled)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_raised() { Err(cancelled()) } else { Ok(()) }
    }
}

pub(crate) fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "the scan was cancelled")
}
