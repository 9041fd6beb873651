//! Open files.

use std::path::{Path, PathBuf};

use dally::{DatasetOptions, IoCounts, IoStats, Split};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrow::export_schema;
use crate::error::OrRaise;
use crate::options::{Options, argument, remote_url};
use crate::scan::Scan;
use crate::wait::blocking;

/// Bytes, requests and loads.
type Counts = (u64, u64, u64);
/// Those of all, the row copy and the indexes, and those of each column.
pub type Stats = ([Counts; 3], Vec<(String, Counts)>);

#[pyclass(frozen, module = "dally._native")]
pub struct Dataset {
    files: dally::Dataset,
    is_remote: bool,
}

fn dataset_options(options: &Bound<'_, PyDict>) -> PyResult<DatasetOptions> {
    let options = Options::new(options)?;
    let mut opening = DatasetOptions::default().store(options.store()?);
    opening = options.apply(opening, "union_by_name", DatasetOptions::union_by_name)?;
    opening = options.apply(opening, "hive_partitioning", DatasetOptions::hive_partitioning)?;
    opening = options.apply(opening, "mmap", DatasetOptions::mmap)?;
    opening = options.apply(opening, "version", DatasetOptions::version)?;
    options.finish().map(|()| opening)
}

#[pymethods]
impl Dataset {
    #[new]
    fn new(py: Python<'_>, paths: Vec<PathBuf>, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let options = dataset_options(options)?;
        let is_remote = paths.iter().any(|path| remote_url(path).is_some());
        let files = blocking(py, is_remote, || dally::Dataset::open_with(paths, options))?;
        Ok(Self { files, is_remote })
    }

    #[staticmethod]
    fn of_split(split: &[u8], options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let split = Split::from_bytes(split).or_raise()?;
        let is_remote = remote_url(Path::new(split.file())).is_some();
        Ok(Self { files: split.open(dataset_options(options)?).or_raise()?, is_remote })
    }

    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        export_schema(py, &self.files.schema())
    }

    #[getter]
    fn files(&self) -> Vec<&str> {
        self.files.files().collect()
    }

    #[getter]
    fn version(&self) -> Option<u64> {
        self.files.version()
    }

    fn scan(&self, options: &Bound<'_, PyDict>) -> PyResult<Scan> {
        Scan::new(&self.files, self.is_remote, options)
    }

    /// Each with its number of rows.
    fn splits(&self, size: &Bound<'_, PyAny>) -> PyResult<Vec<(Vec<u8>, u64)>> {
        let (files, bytes) = (self.files.clone(), argument("size", size)?);
        let splits = blocking(size.py(), true, move || files.splits(bytes))?;
        Ok(splits.iter().map(|split| (split.to_bytes(), split.num_rows())).collect())
    }

    fn io_stats(&self) -> Stats {
        stats(&self.files.io_stats())
    }
}

pub fn stats(stats: &IoStats) -> Stats {
    let counts = |counts: IoCounts| (counts.bytes_read(), counts.requests(), counts.loads());
    let columns = stats.columns().map(|(name, column)| (name.to_owned(), counts(column)));
    ([stats.total(), stats.row_copy(), stats.indexes()].map(counts), columns.collect())
}
