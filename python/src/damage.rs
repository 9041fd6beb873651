//! The stripes and files that a scan leaves out.

use pyo3::prelude::*;

/// A stripe, or a file whose footer is damaged, that a scan left out. It prints as its place and its cause.
#[pyclass(frozen, module = "dally")]
pub struct Damage(pub dally::Damage);

#[pymethods]
impl Damage {
    /// The file's path or URL.
    #[getter]
    fn file(&self) -> &str {
        self.0.file()
    }

    /// The stripe's number in its file, from 0, or None for a whole file.
    #[getter]
    fn stripe(&self) -> Option<usize> {
        self.0.stripe()
    }

    /// How many rows the stripe has, before any filter. For a whole file it is 0.
    #[getter]
    fn num_rows(&self) -> u64 {
        self.0.num_rows()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}
