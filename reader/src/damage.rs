//! A fault in a file, and where it is.

use std::fmt;

use dally_format::error::{Error, ErrorKind};
use dally_format::key::MapKey;

use crate::file::FileMetadata;

/// A fault that [`Table::verify`](crate::Table::verify) found, or that made a scan
/// [skip a stripe or a file](crate::Scan::skip_damaged). It prints as its location and its cause.
#[derive(Clone, Debug)]
pub struct Damage {
    pub(crate) stripe: Option<(usize, u32)>,
    pub(crate) column: Option<String>,
    pub(crate) fields: Vec<String>,
    pub(crate) key: Option<MapKey>,
    pub(crate) file: String,
    pub(crate) error: Error,
}

impl Damage {
    /// `error` already says where it arose. It is given back unless the file's bytes caused it.
    pub(crate) fn new(
        file: &FileMetadata,
        stripe: Option<usize>,
        error: Error,
    ) -> Result<Self, Error> {
        let stripe = stripe.map(|number| (number, file.footer.stripes[number].rows));
        Ok(Self { stripe, ..Self::of_file(file.name.clone(), error)? })
    }

    /// As [`Self::new`], for a file that could not be opened.
    pub(crate) fn of_file(file: String, error: Error) -> Result<Self, Error> {
        if error.kind() != ErrorKind::Corrupt {
            return Err(error);
        }
        Ok(Self { stripe: None, column: None, fields: Vec::new(), key: None, file, error })
    }

    /// The file's path or URL.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The stripe's number in its file, from 0, unless the fault lies outside the stripes.
    pub fn stripe(&self) -> Option<usize> {
        self.stripe.map(|(number, _)| number)
    }

    /// How many rows that stripe has, before any filter. It is 0 for a fault outside the stripes.
    pub fn num_rows(&self) -> u64 {
        self.stripe.map_or(0, |(_, rows)| rows.into())
    }

    /// The top-level column, where `verify` could tell.
    pub fn column(&self) -> Option<&str> {
        self.column.as_deref()
    }

    /// The struct fields that lead down from that column, outermost first, where `verify` found the
    /// fault in one stream.
    pub fn fields(&self) -> &[String] {
        &self.fields
    }

    /// The map key, where `verify` found the fault in that key's own stream.
    pub fn key(&self) -> Option<&MapKey> {
        self.key.as_ref()
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}
