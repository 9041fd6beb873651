//! The columns that a scan adds to the stored ones.

use pyo3::prelude::*;

use crate::options::Options;

/// Their names. They are kept apart from the scan, since an engine may select only some of them.
#[derive(Clone)]
pub struct Added {
    row_numbers: Option<String>,
    file_names: Option<String>,
}

impl Added {
    pub fn new(options: &Options<'_>) -> PyResult<Self> {
        Ok(Self {
            row_numbers: options.take("row_numbers")?,
            file_names: options.take("file_names")?,
        })
    }

    pub fn contains(&self, name: &str) -> bool {
        [&self.row_numbers, &self.file_names].iter().any(|own| own.as_deref() == Some(name))
    }

    /// Those that are among `names`.
    pub fn among(&self, names: &[String]) -> Self {
        let kept = |name: &Option<String>| name.clone().filter(|name| names.contains(name));
        Self { row_numbers: kept(&self.row_numbers), file_names: kept(&self.file_names) }
    }

    pub fn add_to(&self, scan: dally::Scan) -> dally::Scan {
        let scan = self.row_numbers.iter().fold(scan, dally::Scan::row_numbers);
        self.file_names.iter().fold(scan, dally::Scan::file_names)
    }
}
