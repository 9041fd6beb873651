//! A Python function as a scan's predicate.

use std::sync::{Arc, OnceLock};

use arrow_array::BooleanArray;
use arrow_array::cast::AsArray;
use dally::{Error, ErrorKind};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::arrow::import_array;
use crate::batches::LazyBatch;
use crate::error::exception;
use crate::exit::{self, EXITING};
use crate::options::Options;

const FAILED: &str = "the predicate raised an exception";

/// The first exception of one run's predicate, which a `dally::Error` cannot carry.
#[derive(Clone, Default)]
pub struct Raised(Arc<OnceLock<PyErr>>);

impl Raised {
    /// The exception for an error of that run.
    pub fn exception(&self, error: Error) -> PyErr {
        let raised = self.0.get().filter(|_| error.to_string().contains(FAILED));
        let raised = raised.and_then(|raised| exit::attach(|py| raised.clone_ref(py)));
        raised.unwrap_or_else(|| exception(error))
    }
}

#[derive(Clone)]
pub struct Predicate {
    function: Arc<Py<PyAny>>,
    columns: Option<Vec<String>>,
    is_remote: bool,
}

impl Predicate {
    pub fn take(options: &Options<'_>, is_remote: bool) -> PyResult<Option<Self>> {
        let columns = options.take("predicate_columns")?;
        let function = options.function("predicate")?.map(Arc::new);
        if columns.is_some() && function.is_none() {
            return Err(PyValueError::new_err("predicate_columns needs a predicate"));
        }
        Ok(function.map(|function| Self { function, columns, is_remote }))
    }

    pub fn add_to(
        &self,
        scan: dally::Scan,
        all_columns: impl FnOnce() -> Vec<String>,
        raised: Raised,
    ) -> dally::Scan {
        let predicate = self.clone();
        scan.predicate(self.columns.clone().unwrap_or_else(all_columns), move |batch| {
            let call = |py: Python<'_>| {
                predicate.call(py, batch).map_err(|error| _ = raised.0.set(error)).ok()
            };
            let mask = exit::attach(call).ok_or(EXITING).and_then(|mask| mask.ok_or(FAILED));
            mask.map_err(|cause| Error::new(ErrorKind::InvalidInput, cause))
        })
    }

    fn call(&self, py: Python<'_>, batch: &dally::LazyBatch) -> PyResult<BooleanArray> {
        let mask = self.function.call1(py, (LazyBatch::new(batch.clone(), self.is_remote),))?;
        let mask = import_array(&py.import("pyarrow")?.call_method1("array", (mask,))?)?;
        let wrong = || format!("a predicate must give booleans, not {}", mask.data_type());
        // A copy, since releasing Python's memory later would need the GIL.
        let copy = mask.as_boolean_opt().map(|mask| mask.iter().collect());
        copy.ok_or_else(|| PyTypeError::new_err(wrong()))
    }
}
