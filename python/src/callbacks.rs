//! The Python functions that a scan calls: its predicate, and the one that is told of damage.
//!
//! Python's collector cannot see into a `dally::Scan`. If that owned a function or an exception,
//! any way back from them, such as a traceback with the batch in it, would keep the files open for
//! ever. So a [`Callbacks`] owns them where the collector can see, and the scan has a weak reference.

use std::cell::Cell;

use arrow_array::BooleanArray;
use arrow_array::cast::AsArray;
use dally::{CancelToken, Error, ErrorKind};
use pyo3::exceptions::{PyBaseException, PyKeyboardInterrupt, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyWeakrefReference};
use pyo3::{PyTraverseError, PyVisit};

use crate::arrow::import_array;
use crate::damage::Damage;
use crate::error::exception;
use crate::exit::{self, EXITING};
use crate::lazy::LazyBatch;

const FAILED: &str = "the predicate raised an exception";

thread_local! {
    static IS_CALLING: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is within a function that a scan has called.
///
/// A scan that is run there must do its own work, as all of Dally's threads may be in that function
/// too. So it gets no deadline and no token, which would make it leave slow jobs to those threads.
pub fn is_within_callback() -> bool {
    IS_CALLING.get()
}

/// What becomes of the traceback of a predicate's exception.
#[derive(Clone, Copy, PartialEq)]
pub enum Traceback {
    Keep,
    /// For a run whose owner the collector cannot see into either.
    Discard,
}

/// One run's functions. Whatever holds it must show it to the collector.
#[pyclass(frozen, weakref, module = "dally._native")]
pub struct Callbacks {
    predicate: Option<Py<PyAny>>,
    on_damage: Option<Py<PyAny>>,
    /// The predicate's exceptions, which a `dally::Error` cannot carry, until one is raised again.
    raised: Py<PyList>,
    traceback: Traceback,
}

#[pymethods]
impl Callbacks {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.predicate)?;
        visit.call(&self.on_damage)?;
        visit.call(&self.raised)
    }
}

impl Callbacks {
    pub fn new(
        py: Python<'_>,
        predicate: Option<Py<PyAny>>,
        on_damage: Option<Py<PyAny>>,
        traceback: Traceback,
    ) -> PyResult<Py<Self>> {
        Py::new(py, Self { predicate, on_damage, raised: PyList::empty(py).unbind(), traceback })
    }

    /// Makes `scan` call the functions for as long as `this` lives.
    pub fn add_to(
        this: &Bound<'_, Self>,
        mut scan: dally::Scan,
        predicate_columns: &[String],
        is_remote: bool,
        cancel: &CancelToken,
    ) -> PyResult<dally::Scan> {
        if this.get().predicate.is_some() {
            let weak = PyWeakrefReference::new(this)?.unbind();
            let cancel = cancel.clone();
            scan = scan.predicate(predicate_columns, move |batch| {
                let lazy =
                    || LazyBatch::new(batch.clone(), batch.schema(), is_remote, cancel.clone());
                let mask = if_alive(&weak, |py, callbacks| callbacks.mask(py, lazy(), &cancel));
                let mask = mask.ok_or(EXITING).and_then(|mask| mask.ok_or(FAILED));
                mask.map_err(|cause| Error::new(ErrorKind::InvalidInput, cause))
            });
        }
        if this.get().on_damage.is_some() {
            let weak = PyWeakrefReference::new(this)?.unbind();
            scan = scan.skip_damaged(move |damage| {
                if_alive(&weak, |py, callbacks| callbacks.report(py, Damage(damage)));
            });
        }
        Ok(scan)
    }

    /// The exception for an error of this run.
    pub fn exception(&self, error: Error) -> PyErr {
        let take_first = |py: Python<'_>| {
            let raised = self.raised.bind(py);
            let first = raised.get_item(0).ok()?;
            raised.del_slice(0, raised.len()).ok()?;
            Some(PyErr::from_value(first))
        };
        let is_the_predicates =
            error.kind() == ErrorKind::Cancelled || error.to_string().contains(FAILED);
        let raised = is_the_predicates.then(|| exit::attach(take_first)).flatten().flatten();
        raised.unwrap_or_else(|| exception(error))
    }

    /// `None` if the predicate failed.
    fn mask(&self, py: Python<'_>, batch: LazyBatch, cancel: &CancelToken) -> Option<BooleanArray> {
        let mask = call_predicate(self.predicate.as_ref()?.bind(py), batch);
        let raised = match mask {
            Ok(mask) => return Some(mask),
            Err(error) => error.into_value(py).into_bound(py),
        };
        let is_ctrl_c = raised.is_instance_of::<PyKeyboardInterrupt>();
        _ = self.keep(raised);
        if is_ctrl_c {
            // It does not wait its turn behind the stripes that other threads are on.
            cancel.cancel();
        }
        None
    }

    fn keep(&self, raised: Bound<'_, PyBaseException>) -> PyResult<()> {
        let py = raised.py();
        if self.traceback == Traceback::Discard {
            for link in ["__traceback__", "__context__", "__cause__"] {
                raised.setattr(link, py.None())?;
            }
        }
        self.raised.bind(py).append(raised)
    }

    fn report(&self, py: Python<'_>, damage: Damage) {
        if let Some(report) = &self.on_damage
            && let Err(error) = report.call1(py, (damage,))
        {
            error.write_unraisable(py, Some(report.bind(py)));
        }
    }
}

/// `None` if the run has been dropped, or Python is exiting.
fn if_alive<T>(
    weak: &Py<PyWeakrefReference>,
    work: impl FnOnce(Python<'_>, &Callbacks) -> T,
) -> Option<T> {
    exit::attach(|py| {
        let callbacks = weak.bind(py).upgrade_as::<Callbacks>().ok()??;
        let was_calling = IS_CALLING.replace(true);
        let result = work(py, callbacks.get());
        IS_CALLING.set(was_calling);
        Some(result)
    })?
}

fn call_predicate(predicate: &Bound<'_, PyAny>, batch: LazyBatch) -> PyResult<BooleanArray> {
    let mask = predicate.call1((batch,))?;
    let mask = import_array(&predicate.py().import("pyarrow")?.call_method1("array", (mask,))?)?;
    let wrong = || format!("a predicate must give booleans, not {}", mask.data_type());
    // A copy, since releasing Python's memory later would need the GIL.
    let copy = mask.as_boolean_opt().map(|mask| mask.iter().collect());
    copy.ok_or_else(|| PyTypeError::new_err(wrong()))
}
