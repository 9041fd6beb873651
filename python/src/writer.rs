//! Plain and partitioned writers, to a path or a URL.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use dally::{AtomicSink, PartitionedWriter, Partitioning};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrow::{import_array, import_batches, import_schema};
use crate::error::OrRaise;
use crate::exit::Visit;
use crate::guarded::Guarded;
use crate::options::Options;

enum Open {
    Plain(Box<dally::Writer<AtomicSink>>),
    Partitioned(Box<PartitionedWriter<AtomicSink>>),
}

impl Open {
    fn write(&mut self, batch: &RecordBatch, ids: Option<&[u32]>) -> dally::Result<()> {
        match (self, ids) {
            (Self::Plain(writer), None) => writer.write(batch),
            (Self::Partitioned(writer), None) => writer.write(batch),
            (Self::Partitioned(writer), Some(ids)) => writer.write_with_ids(batch, ids),
            (Self::Plain(_), Some(_)) => Err(dally::Error::new(
                dally::ErrorKind::InvalidInput,
                "partition_ids need a writer with partitions",
            )),
        }
    }
}

#[pyclass(frozen, module = "dally._native")]
pub struct Writer(Guarded<Option<Open>>);

impl Writer {
    /// Any step may release arrays that the writer had kept, such as dictionaries.
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        step: impl FnOnce(&mut Option<Open>) -> PyResult<T> + Send,
    ) -> PyResult<T> {
        let _visit = Visit::or_stop(py);
        self.0.with(py, step)
    }
}

fn closed() -> PyErr {
    PyValueError::new_err("the writer is closed")
}

fn partitioning(options: &Options<'_>) -> PyResult<Option<Partitioning>> {
    match (options.take::<Vec<String>>("partition_by")?, options.take("partitions")?) {
        (None, None) => Ok(None),
        (None, Some(count)) => Partitioning::by_id(count).map(Some).or_raise(),
        (Some(keys), Some(count)) => Partitioning::by_hash(keys, count).map(Some).or_raise(),
        (Some(_), None) => Err(PyValueError::new_err(
            "partition_by needs a number of partitions, since it hashes the rows of one file; for a \
             folder for each value, pass it to the append of dally.versioned",
        )),
    }
}

#[pymethods]
impl Writer {
    #[new]
    fn new(
        path: PathBuf,
        schema: &Bound<'_, PyAny>,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        let (py, schema) = (schema.py(), import_schema(schema)?);
        let options = Options::new(options)?;
        let (store, writing, rule) =
            (options.store()?, options.writing()?, partitioning(&options)?);
        let writing = options.apply(writing, "sync_stripes", dally::WriteOptions::sync_stripes)?;
        options.finish()?;
        let open = py.detach(|| -> dally::Result<Open> {
            let output = AtomicSink::for_writer(path, &store, &writing)?;
            Ok(match rule {
                None => Open::Plain(dally::Writer::new(output, schema, writing)?.into()),
                Some(rule) => {
                    Open::Partitioned(PartitionedWriter::new(output, schema, rule, writing)?.into())
                }
            })
        });
        Ok(Self(Guarded::new(Some(open.or_raise()?))))
    }

    /// `ids` is an array of `uint32` without nulls.
    fn write(&self, batch: &Bound<'_, PyAny>, ids: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        let (batches, ids) = (import_batches(batch)?, ids.map(import_array).transpose()?);
        let ids = ids.as_ref().map(|ids| &ids.as_primitive::<UInt32Type>().values()[..]);
        self.with(batch.py(), |open| {
            let open = open.as_mut().ok_or_else(closed)?;
            batches.iter().try_for_each(|batch| open.write(batch, ids)).or_raise()
        })
    }

    fn end_stripe(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |open| match open.as_mut().ok_or_else(closed)? {
            Open::Plain(writer) => writer.end_stripe().or_raise(),
            Open::Partitioned(writer) => writer.flush().or_raise(),
        })
    }

    #[getter]
    fn bytes_written(&self, py: Python<'_>) -> PyResult<u64> {
        self.with(py, |open| match open.as_ref().ok_or_else(closed)? {
            Open::Plain(writer) => Ok(writer.bytes_written()),
            Open::Partitioned(writer) => Ok(writer.bytes_written()),
        })
    }

    fn insert_metadata(&self, py: Python<'_>, key: String, value: String) -> PyResult<()> {
        self.with(py, |open| {
            match open.as_mut().ok_or_else(closed)? {
                Open::Plain(writer) => writer.insert_metadata(key, value),
                Open::Partitioned(writer) => writer.insert_metadata(key, value),
            }
            Ok(())
        })
    }

    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |open| {
            let output = match open.take().ok_or_else(closed)? {
                Open::Plain(writer) => writer.finish(),
                Open::Partitioned(writer) => writer.finish(),
            };
            output.and_then(AtomicSink::commit).or_raise()
        })
    }

    fn abort(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |open| {
            *open = None;
            Ok(())
        })
    }
}
