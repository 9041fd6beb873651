//! Block streams: a file's blocks as they lie, and decoding them from buffers.

use std::path::PathBuf;

use dally::{BlockScan, BlockStream, Bytes};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;

use crate::arrow::{Exporter, export_bytes, export_schema, import_bytes};
use crate::error::OrRaise;
use crate::guarded::Guarded;
use crate::options::{Options, open_table, remote_url};
use crate::wait::blocking;

#[pyclass(frozen, module = "dally._native")]
pub struct Blocks(Guarded<Box<dyn Iterator<Item = dally::Result<Bytes>> + Send>>);

#[pymethods]
impl Blocks {
    #[new]
    fn new(path: PathBuf, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (py, options) = (options.py(), Options::new(options)?);
        let (store, partition) = (options.store()?, options.take("partition")?);
        let mmap = options.take("mmap")? == Some(true);
        options.finish()?;
        let stream = blocking(py, remote_url(&path).is_some(), move || {
            let table = open_table(&path, mmap, &store)?;
            BlockStream::new(&partition.map_or(Ok(table.clone()), |one| table.partition(one))?)
        })?;
        Ok(Self(Guarded::new(Box::new(stream.blocks()))))
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let block = self.0.with(py, |blocks| blocks.next().transpose().or_raise())?;
        block.map(|block| export_bytes(py, block)).transpose()
    }
}

#[pyclass(frozen, module = "dally._native")]
pub struct BlockDecoder {
    decoder: Guarded<dally::BlockDecoder>,
    exporter: PyOnceLock<Exporter>,
}

#[pymethods]
impl BlockDecoder {
    #[new]
    fn new(options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let options = Options::new(options)?;
        let mut scan = BlockScan::new().keys_as(options.keys_as()?);
        scan = options.apply(scan, "columns", |scan, names: Vec<String>| scan.columns(names))?;
        if let Some(filter) = options.take::<String>("filter")? {
            scan = scan.filter(dally::Expr::parse(&filter).or_raise()?);
        }
        if let Some(form) = options.strings()? {
            scan = scan.strings(form);
        }
        scan = options.apply(scan, "threads", BlockScan::threads)?;
        scan = options.apply(scan, "batch_bytes", BlockScan::batch_bytes)?;
        scan = options.apply(scan, "batch_rows", BlockScan::batch_rows)?;
        options.finish()?;
        Ok(Self { decoder: Guarded::new(scan.decoder()), exporter: PyOnceLock::new() })
    }

    /// `array` is of `uint8`, and must not change.
    fn push(&self, array: &Bound<'_, PyAny>) -> PyResult<()> {
        let bytes = import_bytes(array)?;
        self.decoder.with(array.py(), |decoder| decoder.push(bytes).or_raise())
    }

    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let schema = self.decoder.with(py, |decoder| Ok(decoder.schema()))?;
        schema.map(|schema| export_schema(py, &schema)).transpose()
    }

    fn next_batch(&self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        let Some(batch) = self.decoder.with(py, |decoder| decoder.next_batch().or_raise())? else {
            return Ok(None);
        };
        let exporter =
            self.exporter.get_or_try_init(py, || Exporter::new(py, batch.schema_ref()))?;
        exporter.export(py, batch).map(Some)
    }

    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        self.decoder.with(py, |decoder| decoder.finish().or_raise())
    }
}
