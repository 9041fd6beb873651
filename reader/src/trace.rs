//! Spans for the `tracing` crate. Without that feature they are nothing.

use crate::io::Read;

/// The span of one run of a scan, within which the spans of its jobs lie.
#[cfg(feature = "tracing")]
pub(crate) type Span = tracing::Span;

#[cfg(not(feature = "tracing"))]
#[derive(Clone)]
pub(crate) struct Span;

#[cfg(not(feature = "tracing"))]
impl Span {
    pub fn none() -> Self {
        Self
    }
}

/// Puts the making of `read` in a span within `parent`.
#[cfg(feature = "tracing")]
pub(crate) fn read<F: Future>(
    parent: &Span,
    read: &Read,
    work: F,
) -> impl Future<Output = F::Output> + use<F> {
    let (bytes, requests) = (read.bytes(), read.requests.len());
    let span = tracing::debug_span!(target: "dally", parent: parent, "read", bytes, requests);
    tracing::Instrument::instrument(work, span)
}

#[cfg(not(feature = "tracing"))]
pub(crate) fn read<F: Future>(_: &Span, _: &Read, work: F) -> F {
    work
}

/// A span within the caller's current one.
pub(crate) fn scan_span() -> Span {
    #[cfg(feature = "tracing")]
    return tracing::debug_span!(target: "dally", "scan");
    #[cfg(not(feature = "tracing"))]
    Span
}

/// Enters a span within `$parent`, until the value is dropped.
#[cfg(feature = "tracing")]
macro_rules! span {
    ($parent:expr, $($rest:tt)*) => {
        tracing::debug_span!(target: "dally", parent: &$parent, $($rest)*).entered()
    };
}

#[cfg(not(feature = "tracing"))]
macro_rules! span {
    ($parent:expr, $($rest:tt)*) => {
        &$parent
    };
}

pub(crate) use span;
