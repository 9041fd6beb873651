//! The description of a scan.

use std::collections::HashMap;

use dally::arrow::datatypes::SchemaRef;
use dally::internal::parse_columns;
use dally::{Column, IoMode, KeysAs};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use crate::arrow::{export_batch, export_schema};
use crate::batches::{Batches, LazyBatches, Running};
use crate::damage::skip_damaged;
use crate::error::OrRaise;
use crate::expr::Expr;
use crate::guarded::Guarded;
use crate::options::{Options, row_numbers};
use crate::predicate::{Predicate, Raised};
use crate::wait::{Signals, blocking};

/// Taking these from a disk ends too soon to need Ctrl-C.
const FEW_ROWS: usize = 1000;

#[pyclass(frozen, skip_from_py_object, module = "dally._native")]
#[derive(Clone)]
pub struct Scan {
    /// Without the predicate, which each run adds with its own place for exceptions.
    scan: dally::Scan,
    predicate: Option<Predicate>,
    stored: SchemaRef,
    columns: Option<Vec<String>>,
    is_remote: bool,
    skips_damage: bool,
}

impl Scan {
    pub fn new(
        files: &dally::Dataset,
        is_remote: bool,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        let options = Options::new(options)?;
        let partition = options.take("partition")?;
        let mut scan = partition.map_or_else(|| files.scan(), |one| files.scan_partition(one));
        let columns: Option<Vec<String>> = options.take("columns")?;
        if let Some(columns) = &columns {
            scan = scan.columns(columns);
        }
        if let Some(filter) = options.take::<String>("filter")? {
            scan = scan.filter(dally::Expr::parse(&filter).or_raise()?);
        }
        let modes = [("deferred", IoMode::Deferred), ("eager", IoMode::Eager)];
        scan = scan.keys_as(options.keys_as()?).io(options.choice("io", &modes)?);
        scan = options.apply(scan, "limit", dally::Scan::limit)?;
        scan = options.apply(scan, "prune", dally::Scan::prune)?;
        scan = options.apply(scan, "threads", dally::Scan::threads)?;
        scan = options.apply(scan, "batch_bytes", dally::Scan::batch_bytes)?;
        scan = options.apply(scan, "batch_rows", dally::Scan::batch_rows)?;
        scan = options.apply(scan, "memory", dally::Scan::memory)?;
        scan = options.apply(scan, "prefetch", dally::Scan::prefetch)?;
        let report = options.function("skip_damaged")?;
        let skips_damage = report.is_some();
        scan = report.into_iter().fold(scan, skip_damaged);
        let predicate = Predicate::take(&options, is_remote)?;
        let mut own =
            Self { scan, predicate, stored: files.schema(), columns, is_remote, skips_damage };
        // Before rows are chosen by number, this reads nothing.
        drop(own.with_predicate(&Raised::default()).batches().or_raise()?);
        own.scan = options
            .apply(own.scan, "row_range", |scan, (start, end)| scan.row_range(start..end))?;
        if let Some(rows) = options.take::<Bound<'_, PyAny>>("rows")? {
            own.scan = own.scan.rows(row_numbers::<u64>(&rows)?);
        }
        options.finish().map(|()| own)
    }

    fn with_predicate(&self, raised: &Raised) -> dally::Scan {
        let all = || (0..self.stored.fields().len()).map(|at| Column::at(at).to_string()).collect();
        match &self.predicate {
            Some(predicate) => predicate.add_to(self.scan.clone(), all, raised.clone()),
            None => self.scan.clone(),
        }
    }

    fn start<I: Send + 'static>(
        &self,
        py: Python<'_>,
        start: fn(dally::Scan) -> dally::Result<I>,
    ) -> PyResult<Running<I>> {
        let raised = Raised::default();
        let scan = self.with_predicate(&raised);
        Ok(Running::new(blocking(py, self.is_remote, move || start(scan))?, raised))
    }

    /// Each part that is read, under the name of its top-level column.
    fn parts(&self, texts: &[String]) -> dally::Result<HashMap<String, Vec<Column>>> {
        let mut parts = HashMap::<_, Vec<_>>::new();
        for text in texts {
            for part in parse_columns(text, &self.stored)? {
                let alone = self.scan.clone().select([part.clone()]).schema()?;
                parts.entry(alone.field(0).name().clone()).or_default().push(part);
            }
        }
        Ok(parts)
    }
}

#[pymethods]
impl Scan {
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        export_schema(py, &*self.scan.schema().or_raise()?)
    }

    /// The schema with chosen keys as structs, which tells which keys are read.
    #[getter]
    fn keyed_schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        export_schema(py, &*self.scan.clone().keys_as(KeysAs::Struct).schema().or_raise()?)
    }

    /// Only these of its columns, each as narrow as it was.
    fn select(&self, names: Vec<String>) -> PyResult<Self> {
        let parts =
            self.columns.as_deref().map(|texts| self.parts(texts)).transpose().or_raise()?;
        let mut columns = Vec::new();
        for name in names {
            let missing = || PyValueError::new_err(format!("the scan has no column {name:?}"));
            match &parts {
                Some(parts) => columns.extend_from_slice(parts.get(&name).ok_or_else(missing)?),
                None => columns.push(Column::new(name)),
            }
        }
        Ok(Self { scan: self.scan.clone().select(columns), ..self.clone() })
    }

    fn filter(&self, condition: &Expr) -> Self {
        Self { scan: self.scan.clone().filter(condition.0.clone()), ..self.clone() }
    }

    /// Whether `condition` fits the schema and the limits, also beside other filters.
    fn accepts(&self, condition: &Expr) -> bool {
        let scan = self.scan.clone().select([]).filter(condition.0.clone());
        scan.filter(dally::Expr::literal(true)).lazy_stream().is_ok()
    }

    fn limit(&self, rows: u64) -> Self {
        Self { scan: self.scan.clone().limit(rows), ..self.clone() }
    }

    fn batches(&self, py: Python<'_>) -> PyResult<Batches> {
        Batches::new(py, self.start(py, |scan| scan.batches())?)
    }

    fn lazy_batches(&self, py: Python<'_>) -> PyResult<LazyBatches> {
        Ok(LazyBatches::new(self.start(py, |scan| scan.lazy_batches())?, self.is_remote))
    }

    /// As `dally::Scan::count`, in steps.
    fn count(&self, py: Python<'_>) -> PyResult<usize> {
        // Which stripes are skipped depends on the columns.
        let running = if self.skips_damage {
            self.start(py, |scan| scan.lazy_batches())?
        } else {
            self.start(py, |scan| scan.select([]).batch_rows(usize::MAX).lazy_batches())?
        };
        Guarded::new(running).with(py, |running| {
            let (mut rows, mut signals) = (0, Signals::new());
            while let Some(batch) = running.next(Some(&mut signals))? {
                rows += batch.num_rows();
            }
            Ok(rows)
        })
    }

    fn take(&self, rows: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        let (py, rows) = (rows.py(), row_numbers::<u64>(rows)?);
        let scan = self.with_predicate(&Raised::default());
        let may_stall = self.is_remote || rows.len() > FEW_ROWS;
        export_batch(py, blocking(py, may_stall, move || scan.take(&rows))?)
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let calls_python = self.predicate.is_some() || self.skips_damage;
        crate::stream::export(py, self.start(py, |scan| scan.batches())?, calls_python)
    }
}
