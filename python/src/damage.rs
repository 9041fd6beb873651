//! Telling a Python function of the stripes that a scan leaves out.

use pyo3::prelude::*;

use crate::exit;

/// A stripe that a scan left out. It prints as its place and its cause.
#[pyclass(frozen, module = "dally")]
pub struct Damage(dally::Damage);

#[pymethods]
impl Damage {
    /// The file's path or URL.
    #[getter]
    fn file(&self) -> &str {
        self.0.file()
    }

    /// The stripe's number in its file, from 0.
    #[getter]
    fn stripe(&self) -> Option<usize> {
        self.0.stripe()
    }

    /// How many rows the stripe has, before any filter.
    #[getter]
    fn num_rows(&self) -> u64 {
        self.0.num_rows()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

pub fn skip_damaged(scan: dally::Scan, report: Py<PyAny>) -> dally::Scan {
    scan.skip_damaged(move |damage| {
        exit::attach(|py| {
            if let Err(error) = report.call1(py, (Damage(damage),)) {
                error.write_unraisable(py, Some(report.bind(py)));
            }
        });
    })
}
