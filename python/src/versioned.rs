//! Changing a versioned data set.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use dally::arrow::datatypes::SchemaRef;
use dally::internal::{Job, already_done, rows_of, with_steps};
use dally::{Dataset, DatasetOptions, Expr, NewRows, StoreOptions, Version};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrow::{export_schema, import_schema};
use crate::edit::{Data, named};
use crate::error::OrRaise;
use crate::exit::Visit;
use crate::merge::{Named, input_files};
use crate::options::{Options, argument, open_table};
use crate::raised::Raised;

/// The number, time, operation, files, rows and token.
type Entry = (u64, SystemTime, String, u64, u64, Option<String>);

#[pyclass(frozen, module = "dally._native")]
pub struct Versioned {
    data_set: dally::Versioned,
    folder: PathBuf,
    store: StoreOptions,
}

fn parse(filter: Option<&str>) -> PyResult<Option<Expr>> {
    filter.map(Expr::parse).transpose().or_raise()
}

impl Versioned {
    /// Ctrl-C stops the work, but neither a commit that has begun nor the cleaning up.
    fn run<T: Send>(
        &self,
        (py, raised): (Python<'_>, Raised),
        work: impl FnOnce(dally::Versioned) -> dally::Result<T> + Send,
    ) -> PyResult<T> {
        let (_visit, own) = (Visit::or_stop(py), raised.clone());
        let stop =
            move |step: &str| if matches!(step, "open" | "write") { own.check() } else { Ok(()) };
        raised.outcome(py.detach(|| work(with_steps(self.data_set.clone(), stop))))
    }

    fn put(data_set: &dally::Versioned, rows: NewRows, filter: Option<Expr>) -> dally::Result<u64> {
        match filter {
            Some(filter) => data_set.overwrite(rows, filter),
            None => data_set.append(rows),
        }
    }

    fn latest_schema(&self) -> dally::Result<SchemaRef> {
        let options = DatasetOptions::default().store(self.store.clone());
        Ok(Dataset::open_with([&self.folder], options)?.schema())
    }
}

#[pymethods]
impl Versioned {
    #[new]
    fn new(folder: PathBuf, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        type Own = dally::Versioned;
        let options = Options::new(options)?;
        let store = options.store()?;
        let mut own = Own::at(&folder).store(store.clone());
        own = options
            .apply(own, "partition_by", |own, names: Vec<String>| own.partition_by(names))?;
        own = options.apply(own, "index", |own, names: Vec<String>| own.index(names))?;
        own = options.apply(own, "sort_by", |own, names: Vec<String>| own.sort_by(names))?;
        own = options.apply(own, "row_copy", Own::row_copy)?;
        own = options.apply(own, "file_bytes", Own::file_bytes)?;
        own = options.apply(own, "memory", Own::memory)?;
        own = options.apply(own, "abandon_after", |own, age: Duration| own.abandon_after(age))?;
        own = options.apply(own, "token", |own, token: String| own.with_token(token))?;
        own = options.apply(own, "version", |own, version: u64| own.with_version(version))?;
        let data_set = own.tune(options.tuning()?);
        options.finish().map(|()| Self { data_set, folder, store })
    }

    fn version(&self, py: Python<'_>) -> PyResult<Option<u64>> {
        py.detach(|| self.data_set.version()).or_raise()
    }

    /// The version in which this operation was committed with the token, if it was.
    fn already_done(&self, py: Python<'_>, operation: &str) -> PyResult<Option<u64>> {
        py.detach(|| already_done(&self.data_set, operation)).or_raise()
    }

    /// That of the latest version, if there is one.
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let schema = || self.data_set.version()?.map(|_| self.latest_schema()).transpose();
        py.detach(schema).or_raise()?.map(|schema| export_schema(py, &schema)).transpose()
    }

    /// With a `filter` it overwrites.
    fn append(&self, py: Python<'_>, data: Data, filter: Option<&str>) -> PyResult<u64> {
        let (filter, raised) = (parse(filter)?, Raised::new());
        let rows = data.reader(&raised)?;
        self.run((py, raised), |own| Self::put(&own, rows.into(), filter))
    }

    fn append_files(
        &self,
        py: Python<'_>,
        paths: Vec<Named>,
        filter: Option<&str>,
    ) -> PyResult<u64> {
        let (filter, open) = (parse(filter)?, |path: &Path| open_table(path, false, &self.store));
        self.run((py, Raised::new()), |own| {
            Self::put(&own, rows_of(input_files(paths, &self.store)?, open), filter)
        })
    }

    fn add(&self, py: Python<'_>, data: Data, on: Option<&str>) -> PyResult<u64> {
        let raised = Raised::new();
        let data = data.reader(&raised)?;
        self.run((py, raised), |own| own.add(data, on))
    }

    fn drop(&self, py: Python<'_>, names: Vec<String>) -> PyResult<u64> {
        self.run((py, Raised::new()), |own| own.drop(named(&names, &*self.latest_schema()?)?))
    }

    fn delete(&self, py: Python<'_>, filter: &str) -> PyResult<u64> {
        self.run((py, Raised::new()), |own| own.delete(Expr::parse(filter)?))
    }

    fn compact(&self, py: Python<'_>) -> PyResult<u64> {
        self.run((py, Raised::new()), |own| own.compact())
    }

    fn history(&self, py: Python<'_>) -> PyResult<Vec<Entry>> {
        let entry = |own: Version| {
            let (operation, token) = (own.operation().into(), own.token().map(Into::into));
            (own.number(), own.time(), operation, own.num_files(), own.num_rows(), token)
        };
        Ok(self.run((py, Raised::new()), |own| own.history())?.into_iter().map(entry).collect())
    }

    /// The versions, files and bytes removed, and the writers under way.
    fn vacuum(&self, py: Python<'_>, keep: &Bound<'_, PyAny>) -> PyResult<[u64; 4]> {
        let keep = argument("keep", keep)?;
        let done = self.run((py, Raised::new()), |own| own.vacuum(keep))?;
        Ok([done.num_versions(), done.num_files(), done.num_bytes(), done.writers_under_way()])
    }

    fn begin_job(&self, schema: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
        let (py, schema) = (schema.py(), import_schema(schema)?);
        self.run((py, Raised::new()), |own| Job::begin(&own, schema)?.to_bytes())
    }

    fn write_for_job(&self, py: Python<'_>, job: &[u8], data: Data) -> PyResult<Vec<u8>> {
        let raised = Raised::new();
        let rows = data.reader(&raised)?;
        self.run((py, raised), |own| Job::from_bytes(job)?.write(&own, rows))
    }

    fn commit_job(
        &self,
        py: Python<'_>,
        job: &[u8],
        written: Vec<Vec<u8>>,
        filter: Option<&str>,
    ) -> PyResult<u64> {
        let filter = parse(filter)?;
        self.run((py, Raised::new()), |own| Job::from_bytes(job)?.commit(&own, written, filter))
    }

    fn abort_job(&self, py: Python<'_>, job: &[u8]) -> PyResult<()> {
        self.run((py, Raised::new()), |own| Job::from_bytes(job)?.abort(&own))
    }
}
