//! The settings by which reads are planned.

use dally_format::error::{Result, invalid};

use crate::settings::Settings;

/// A setting's key, and its variable.
type Names = (&'static str, &'static str);

pub(crate) const MAX_GAP: Names = ("max_gap", "DALLY_MAX_GAP");
pub(crate) const CONCURRENCY: Names = ("concurrency", "DALLY_CONCURRENCY");

/// How a store is read, as far as its settings say.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reading {
    /// Ranges at most this far apart become one request.
    pub max_gap: Option<u64>,
    /// The most requests that a scan has in flight.
    pub concurrency: Option<usize>,
}

impl Reading {
    pub(crate) fn of(settings: &Settings) -> Result<Self> {
        Ok(Self {
            max_gap: parsed(settings, MAX_GAP, parse_max_gap)?,
            concurrency: parsed(settings, CONCURRENCY, parse_concurrency)?,
        })
    }
}

fn parsed<T>(
    settings: &Settings,
    (key, variable): Names,
    parse: fn(&str) -> Result<T, &'static str>,
) -> Result<Option<T>> {
    let Some(text) = settings.own(key, variable) else { return Ok(None) };
    parse(text).map(Some).map_err(|expected| {
        invalid(format!("the store setting {key} or {variable} is {text:?}; {expected}"))
    })
}

/// The value of the setting `max_gap`, or what was expected.
pub fn parse_max_gap(text: &str) -> Result<u64, &'static str> {
    let bytes = parse_size::parse_size(text).ok().filter(|bytes| *bytes <= 1 << 30);
    bytes.ok_or("expected a size from 0 to 1GiB, such as 64KiB")
}

/// The value of the setting `concurrency`, or what was expected.
pub fn parse_concurrency(text: &str) -> Result<usize, &'static str> {
    let requests = text.parse().ok().filter(|requests| *requests > 0);
    requests.ok_or("expected a whole number of requests, at least 1")
}
