//! Editing and recovering single files.

use std::path::{Path, PathBuf};

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use dally::arrow::datatypes::Schema;
use dally::internal::{parse_columns, recover_for, source_at};
use dally::{AtomicSink, Column, Edit, Expr};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator};

use crate::arrow::{import_batches, import_schema};
use crate::error::OrRaise;
use crate::exit::{self, Visit};
use crate::options::{Options, open_table};
use crate::raised::Raised;

/// A schema, and an iterator of batches that have it.
#[derive(FromPyObject)]
pub struct Data<'py>(Bound<'py, PyAny>, Bound<'py, PyIterator>);

impl Data<'_> {
    /// It takes the GIL for each batch. The caller must be on a [`Visit`] until all are dropped.
    pub fn reader(self, raised: &Raised) -> PyResult<impl RecordBatchReader + Send + use<>> {
        let (schema, batches, raised) = (import_schema(&self.0)?, self.1.unbind(), raised.clone());
        let next = move |py: Python<'_>| -> PyResult<Option<Vec<RecordBatch>>> {
            py.check_signals()?;
            batches.bind(py).clone().next().map(|batch| import_batches(&batch?)).transpose()
        };
        let exiting = || Err(PyValueError::new_err(exit::EXITING));
        let parts =
            std::iter::from_fn(move || exit::attach(&next).unwrap_or_else(exiting).transpose());
        let batches = parts.flat_map(move |part| match part {
            Ok(batches) => batches.into_iter().map(Ok).collect(),
            Err(exception) => vec![Err(raised.keep(exception).into())],
        });
        Ok(RecordBatchIterator::new(batches, schema))
    }
}

/// The columns and keys that `texts` name.
pub fn named(texts: &[String], schema: &Schema) -> dally::Result<Vec<Column>> {
    let lists = texts.iter().map(|text| parse_columns(text, schema));
    Ok(lists.collect::<dally::Result<Vec<_>>>()?.concat())
}

/// `options` has `add` and perhaps `on`, or `drop`, or `delete`.
#[pyfunction]
pub fn edit(path: PathBuf, output: PathBuf, options: &Bound<'_, PyDict>) -> PyResult<()> {
    let (py, options, raised) = (options.py(), Options::new(options)?, Raised::new());
    let (_visit, store) = (Visit::or_stop(py), options.store()?);
    let table = py.detach(|| open_table(&path, false, &store)).or_raise()?;
    let edit = if let Some(data) = options.take::<Data>("add")? {
        Edit::add(data.reader(&raised)?, options.take::<String>("on")?.as_deref())
    } else if let Some(filter) = options.take::<String>("delete")? {
        Edit::delete(Expr::parse(&filter).or_raise()?)
    } else {
        let names: Vec<String> = options.take("drop")?.unwrap_or_default();
        Edit::drop(named(&names, &table.schema()).or_raise()?)
    };
    options.finish()?;
    py.detach(|| {
        raised
            .write(AtomicSink::create(output, &store), |sink| edit.write_to(&table, sink).map(drop))
    })
}

/// The start, the end and the rows.
type Loss = (u64, u64, Option<u64>);

/// The rows, the stripes, whether there was a footer, and the losses.
#[pyfunction]
pub fn recover(
    broken: PathBuf,
    output: PathBuf,
    options: &Bound<'_, PyDict>,
) -> PyResult<(u64, usize, bool, Vec<Loss>)> {
    let store = Options::new(options)?.store()?;
    let done = options.py().detach(|| {
        let open = |path: &Path| source_at(path, &store);
        Raised::new().write(AtomicSink::create(&output, &store), |sink| {
            recover_for((&broken, &output), open, sink)
        })
    })?;
    let loss =
        |loss: &dally::Loss| (loss.byte_range().start, loss.byte_range().end, loss.num_rows());
    let losses = done.losses().iter().map(loss).collect();
    Ok((done.num_rows(), done.num_stripes(), done.had_footer(), losses))
}
