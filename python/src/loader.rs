//! Batches for training.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use dally::arrow::buffer::Buffer;
use dally::arrow::datatypes::{Metadata, Schema, SchemaRef};
use dally::internal::load_state_until;
use dally::{CancelToken, Expr, LoaderOptions, Tensor, TensorBatch, TensorOptions};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit, intern};

use crate::arrow::{Exporter, import_schema};
use crate::callbacks::{Callbacks, is_within_callback};
use crate::dataset::{Stats, stats};
use crate::error::OrRaise;
use crate::guarded::Guarded;
use crate::options::{Options, argument};
use crate::scan::Scan;
use crate::wait::cancellable;

/// It never changes: each move gives another.
#[pyclass(frozen, module = "dally._native")]
pub struct Loader {
    loader: dally::Loader,
    /// A state may have the predicate run again, on other files.
    callbacks: Option<Py<Callbacks>>,
    metadata: Metadata,
}

/// Runs `work`, which may call the predicate.
fn finding_rows(
    py: Python<'_>,
    (callbacks, cancel): (&Option<Py<Callbacks>>, &CancelToken),
    work: impl FnOnce() -> dally::Result<dally::Loader> + Send + 'static,
) -> PyResult<dally::Loader> {
    match (cancellable(py, true, cancel, || Ok(work()))?, callbacks) {
        (Err(error), Some(callbacks)) => Err(callbacks.get().exception(error)),
        (done, _) => done.or_raise(),
    }
}

fn tensor_options(options: &Bound<'_, PyDict>) -> PyResult<TensorOptions> {
    let options = Options::new(options)?;
    let mut own = options.apply(TensorOptions::default(), "fill", TensorOptions::fill)?;
    own = options.apply(own, "max_length", TensorOptions::max_length)?;
    own = options.apply(own, "keep_last", TensorOptions::keep_last)?;
    own = options.apply(own, "width", TensorOptions::width)?;
    for (key, fill) in options.take::<Vec<(String, f64)>>("key_fills")?.unwrap_or_default() {
        own = own.fill_key(key, fill);
    }
    if let Some(schema) = options.take::<Bound<'_, PyAny>>("type")? {
        own = own.data_type(import_schema(&schema)?.field(0).data_type().clone());
    }
    options.finish().map(|()| own)
}

impl Loader {
    fn with(&self, py: Python<'_>, loader: dally::Loader) -> Self {
        let callbacks = self.callbacks.as_ref().map(|own| own.clone_ref(py));
        Self { loader, callbacks, metadata: self.metadata.clone() }
    }
}

#[pymethods]
impl Loader {
    #[new]
    fn new(
        scan: &Scan,
        batch_size: &Bound<'_, PyAny>,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        let (py, options, cancel) = (options.py(), Options::new(options)?, CancelToken::new());
        let mut own = LoaderOptions::new(argument("batch_size", batch_size)?);
        own =
            own.rank(options.take("rank")?.unwrap_or(0), options.take("world_size")?.unwrap_or(1));
        own = options.apply(own, "seed", LoaderOptions::seed)?;
        own = options.apply(own, "run_rows", LoaderOptions::run_rows)?;
        own = options.apply(own, "drop_last", LoaderOptions::drop_last)?;
        own = options.apply(own, "strict", LoaderOptions::strict)?;
        own = options.apply(own, "memory", LoaderOptions::memory)?;
        for (condition, rate) in options.take::<Vec<(String, f64)>>("sample")?.unwrap_or_default() {
            own = own.sample(Expr::parse(&condition).or_raise()?, rate);
        }
        options.finish()?;
        let ((rows, callbacks), metadata) = (scan.whole(py, &cancel)?, scan.metadata());
        let loader =
            finding_rows(py, (&callbacks, &cancel), move || dally::Loader::new(&rows, own))?;
        Ok(Self { loader, callbacks, metadata })
    }

    #[getter]
    fn epoch(&self) -> u64 {
        self.loader.epoch()
    }

    #[getter]
    fn num_batches(&self) -> u64 {
        self.loader.num_batches()
    }

    fn at_epoch(&self, epoch: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (py, epoch, mut loader) = (epoch.py(), argument("epoch", epoch)?, self.loader.clone());
        py.detach(|| loader.set_epoch(epoch));
        Ok(self.with(py, loader))
    }

    fn at_state(&self, py: Python<'_>, state: String) -> PyResult<Self> {
        let (mut loader, cancel) = (self.loader.clone(), CancelToken::new());
        let token = (!is_within_callback()).then(|| cancel.clone());
        let load = move || load_state_until(&mut loader, &state, token).map(|()| loader);
        Ok(self.with(py, finding_rows(py, (&self.callbacks, &cancel), load)?))
    }

    fn state(&self, batches_used: &Bound<'_, PyAny>) -> PyResult<String> {
        self.loader.state(argument("batches_used", batches_used)?).or_raise()
    }

    fn batches(
        &self,
        worker: &Bound<'_, PyAny>,
        workers: &Bound<'_, PyAny>,
    ) -> PyResult<LoaderBatches> {
        let batches =
            self.loader.batches(argument("worker", worker)?, argument("num_workers", workers)?);
        Ok(LoaderBatches(Guarded::new(Running::Arrow(
            batches.or_raise()?,
            self.metadata.clone(),
            None,
        ))))
    }

    fn tensors(
        &self,
        worker: &Bound<'_, PyAny>,
        workers: &Bound<'_, PyAny>,
        options: Vec<(String, Bound<'_, PyDict>)>,
    ) -> PyResult<LoaderBatches> {
        let options = options.iter().map(|(name, own)| Ok((name.as_str(), tensor_options(own)?)));
        let (worker, workers) = (argument("worker", worker)?, argument("num_workers", workers)?);
        let batches = self.loader.tensors(worker, workers, &options.collect::<PyResult<Vec<_>>>()?);
        Ok(LoaderBatches(Guarded::new(Running::Tensors(batches.or_raise()?))))
    }

    fn io_stats(&self) -> Stats {
        stats(&self.loader.io_stats())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.callbacks)
    }
}

enum Running {
    /// With the metadata for its schema, and the exporter of the last schema.
    Arrow(dally::LoaderBatches<RecordBatch>, Metadata, Option<(SchemaRef, Arc<Exporter>)>),
    Tensors(dally::LoaderBatches<TensorBatch>),
}

enum Next {
    Arrow(RecordBatch, Arc<Exporter>),
    Tensors(TensorBatch),
}

impl Running {
    fn next(&mut self) -> PyResult<Option<Next>> {
        let (batches, metadata, last) = match self {
            Self::Tensors(batches) => {
                return Ok(batches.next().transpose().or_raise()?.map(Next::Tensors));
            }
            Self::Arrow(batches, metadata, last) => (batches, metadata, last),
        };
        let Some(batch) = batches.next().transpose().or_raise()? else { return Ok(None) };
        let (_, exporter) = match last.take().filter(|(schema, _)| schema == batch.schema_ref()) {
            Some(same) => last.insert(same),
            None => {
                let schema =
                    Schema::new_with_metadata(batch.schema().fields().clone(), metadata.clone());
                let Some(exporter) = crate::exit::attach(|py| Exporter::new(py, &schema)) else {
                    return Ok(None);
                };
                last.insert((batch.schema(), exporter?.into()))
            }
        };
        Ok(Some(Next::Arrow(batch, exporter.clone())))
    }
}

/// Numbers that NumPy takes without a copy, and keeps alive. Nothing else refers to their memory, so it
/// may write to them.
#[pyclass(frozen, module = "dally._native")]
pub struct Numbers {
    bytes: Buffer,
    /// As NumPy spells it.
    type_name: String,
    shape: Vec<usize>,
}

impl Numbers {
    fn new(array: &dyn Array, shape: Vec<usize>) -> Self {
        let own = array.data_type();
        let kind = if own.is_floating() {
            'f'
        } else if own.is_signed_integer() {
            'i'
        } else {
            'u'
        };
        let type_name = format!("<{kind}{}", own.primitive_width().unwrap_or(1));
        Self { bytes: array.to_data().buffers()[0].clone(), type_name, shape }
    }

    fn vector(array: &dyn Array) -> Self {
        Self::new(array, vec![array.len()])
    }
}

#[pymethods]
impl Numbers {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (interface, is_read_only) = (PyDict::new(py), false);
        interface.set_item(intern!(py, "version"), 3)?;
        interface.set_item(intern!(py, "shape"), PyTuple::new(py, &self.shape)?)?;
        interface.set_item(intern!(py, "typestr"), &self.type_name)?;
        interface.set_item(intern!(py, "data"), (self.bytes.as_ptr() as usize, is_read_only))?;
        Ok(interface)
    }
}

/// The name, the values, and the keys, lengths and weights of lists.
fn export_tensor(
    py: Python<'_>,
    rows: usize,
    (name, tensor): (&str, &Tensor),
) -> PyResult<Py<PyAny>> {
    let (values, lists) = match tensor {
        Tensor::Vector(values) => (Numbers::vector(values), None),
        Tensor::Matrix { values, width, .. } => (Numbers::new(values, vec![rows, *width]), None),
        Tensor::KeyedLists { keys, values, lengths, weights, .. } => {
            let weights = weights.as_ref().map(|weights| Numbers::vector(weights));
            (Numbers::vector(values), Some((&keys[..], Numbers::vector(lengths), weights)))
        }
        other => {
            return Err(pyo3::exceptions::PyNotImplementedError::new_err(format!("{other:?}")));
        }
    };
    (name, values, lists).into_py_any(py)
}

#[pyclass(frozen, module = "dally._native")]
pub struct LoaderBatches(Guarded<Running>);

#[pymethods]
impl LoaderBatches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        py.check_signals()?;
        let export = |next| match next {
            Next::Arrow(batch, exporter) => exporter.export(py, batch),
            Next::Tensors(batch) => {
                let columns =
                    batch.columns().map(|column| export_tensor(py, batch.num_rows(), column));
                columns.collect::<PyResult<Vec<_>>>()?.into_py_any(py)
            }
        };
        self.0.with(py, Running::next)?.map(export).transpose()
    }
}
