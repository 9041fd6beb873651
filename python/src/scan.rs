//! The description of a scan.

use std::sync::{Arc, OnceLock};

use dally::arrow::datatypes::{Metadata, Schema, SchemaRef};
use dally::internal::parse_columns;
use dally::{CancelToken, Column, IoMode, KeySearch, KeysAs, MapKey, ReadFrom};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};

use crate::added::Added;
use crate::arrow::{Exporter, export_array, export_schema};
use crate::batches::{Batches, LazyBatches, Running};
use crate::callbacks::{Callbacks, Traceback, is_within_callback};
use crate::columns::{Sources, may_list_keys, with_keys_named};
use crate::error::OrRaise;
use crate::expr::Expr;
use crate::guarded::Guarded;
use crate::options::{Options, row_numbers};
use crate::wait::{Signals, cancellable};

/// Taking these from a disk ends too soon to need Ctrl-C.
const FEW_ROWS: usize = 1000;
/// So does reading the footers of these, to number their rows.
const FEW_FILES: usize = 100;

#[pyclass(frozen, module = "dally._native")]
pub struct Scan {
    /// Without the added columns, or the Python functions, which each run adds through its own
    /// [`Callbacks`].
    scan: dally::Scan,
    added: Added,
    /// Where [`Self::select`] gives other columns, or another order, than `scan`: see [`Running::order`].
    order: Option<Arc<[usize]>>,
    predicate: Option<Py<PyAny>>,
    predicate_columns: Arc<[String]>,
    on_damage: Option<Py<PyAny>>,
    stored: SchemaRef,
    /// That of the batches, in place of the stored schema's.
    metadata: Metadata,
    columns: Option<Arc<[String]>>,
    keys_as: KeysAs,
    /// Whether `columns` and `predicate_columns` have had keys listed for them.
    has_listed: bool,
    sources: Arc<OnceLock<Sources>>,
    is_remote: bool,
    has_many_files: bool,
}

impl Scan {
    pub fn new(
        files: &dally::Dataset,
        is_remote: bool,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        let (py, options, stored) = (options.py(), Options::new(options)?, files.schema());
        let partition = options.take("partition")?;
        let mut scan = partition.map_or_else(|| files.scan(), |one| files.scan_partition(one));
        let keys_as = options.keys_as()?;
        scan = scan.keys_as(keys_as);
        // All partitions get the same columns.
        let (all_rows, mut has_listed) = (files.scan().keys_as(keys_as), false);
        let mut named = |texts: Option<Vec<String>>| -> PyResult<Option<Arc<[String]>>> {
            if !may_list_keys(texts.as_deref(), keys_as, &stored).or_raise()? {
                return Ok(texts.map(Arc::from));
            }
            has_listed = true;
            let (cancel, stored) = (CancelToken::new(), stored.clone());
            let scan = all_rows.clone().cancel_on(&cancel);
            let list = move || with_keys_named(&scan, texts.as_deref(), keys_as, &stored);
            Ok(Some(cancellable(py, true, &cancel, list)?.into()))
        };
        let columns = named(options.take("columns")?)?;
        if let Some(columns) = &columns {
            scan = scan.columns(columns.iter());
        }
        if let Some(filter) = options.take::<String>("filter")? {
            scan = scan.filter(dally::Expr::parse(&filter).or_raise()?);
        }
        let modes = [("deferred", IoMode::Deferred), ("eager", IoMode::Eager)];
        scan = scan.io(options.choice("io", &modes)?);
        if let Some(form) = options.strings()? {
            scan = scan.strings(form);
        }
        scan = options.apply(scan, "limit", dally::Scan::limit)?;
        scan = options.apply(scan, "reverse", dally::Scan::reverse)?;
        scan = options.apply(scan, "prune", dally::Scan::prune)?;
        let copies = [("columns", ReadFrom::Columns), ("row_copy", ReadFrom::RowCopy)];
        if let Some(copy) = options.given_choice("read_from", &copies)? {
            scan = scan.read_from(copy);
        }
        scan = options.apply(scan, "threads", dally::Scan::threads)?;
        scan = options.apply(scan, "batch_bytes", dally::Scan::batch_bytes)?;
        scan = options.apply(scan, "batch_rows", dally::Scan::batch_rows)?;
        scan = options.apply(scan, "memory", dally::Scan::memory)?;
        scan = options.apply(scan, "prefetch", dally::Scan::prefetch)?;
        let predicate = options.function("predicate")?;
        let predicate_columns =
            match (&predicate, options.take::<Vec<String>>("predicate_columns")?) {
                (Some(_), columns) => named(columns)?.unwrap_or_else(|| {
                    (0..stored.fields().len()).map(|at| Column::at(at).to_string()).collect()
                }),
                (None, Some(_)) => {
                    return Err(PyValueError::new_err("predicate_columns needs a predicate"));
                }
                (None, None) => Arc::default(),
            };
        let (on_damage, metadata) = (options.function("skip_damaged")?, stored.metadata().clone());
        let mut own = Self {
            scan,
            added: Added::new(&options)?,
            order: None,
            predicate,
            predicate_columns,
            on_damage,
            stored,
            metadata,
            columns,
            keys_as,
            has_listed,
            sources: Arc::default(),
            is_remote,
            has_many_files: files.files().count() > FEW_FILES,
        };
        // Before rows are numbered, this reads nothing.
        let checked =
            own.for_one_run(py, own.scan.clone(), Traceback::Keep, &CancelToken::new())?;
        drop(checked.0.batches().or_raise()?);
        own.output_schema()?;
        own.scan = options
            .apply(own.scan, "row_range", |scan, (start, end)| scan.row_range(start..end))?;
        if let Some(rows) = options.take::<Bound<'_, PyAny>>("rows")? {
            own.scan = own.scan.rows(row_numbers::<u64>(&rows)?);
        }
        options.finish().map(|()| own)
    }

    fn changed(&self, py: Python<'_>, change: impl FnOnce(dally::Scan) -> dally::Scan) -> Self {
        let (predicate, on_damage) = self.functions(py);
        Self {
            scan: change(self.scan.clone()),
            added: self.added.clone(),
            order: self.order.clone(),
            predicate,
            predicate_columns: self.predicate_columns.clone(),
            on_damage,
            stored: self.stored.clone(),
            metadata: self.metadata.clone(),
            columns: self.columns.clone(),
            keys_as: self.keys_as,
            has_listed: self.has_listed,
            sources: self.sources.clone(),
            is_remote: self.is_remote,
            has_many_files: self.has_many_files,
        }
    }

    fn functions(&self, py: Python<'_>) -> (Option<Py<PyAny>>, Option<Py<PyAny>>) {
        let share = |function: &Py<PyAny>| function.clone_ref(py);
        (self.predicate.as_ref().map(share), self.on_damage.as_ref().map(share))
    }

    fn for_one_run(
        &self,
        py: Python<'_>,
        scan: dally::Scan,
        traceback: Traceback,
        cancel: &CancelToken,
    ) -> PyResult<(dally::Scan, Option<Py<Callbacks>>)> {
        let scan = if is_within_callback() { scan } else { scan.cancel_on(cancel) };
        let callbacks = match self.functions(py) {
            (None, None) => return Ok((scan, None)),
            (predicate, on_damage) => Callbacks::new(py, predicate, on_damage, traceback)?,
        };
        let scan = Callbacks::add_to(
            callbacks.bind(py),
            scan,
            &self.predicate_columns,
            self.is_remote,
            cancel,
        )?;
        Ok((scan, Some(callbacks)))
    }

    /// With its added columns and its functions, for as long as the callbacks live.
    pub fn whole(
        &self,
        py: Python<'_>,
        cancel: &CancelToken,
    ) -> PyResult<(dally::Scan, Option<Py<Callbacks>>)> {
        self.for_one_run(py, self.with_added(), Traceback::Keep, cancel)
    }

    pub fn metadata(&self) -> Metadata {
        self.metadata.clone()
    }

    fn start<I: Send + 'static>(
        &self,
        py: Python<'_>,
        traceback: Traceback,
        start: fn(dally::Scan) -> dally::Result<I>,
    ) -> PyResult<Running<I>> {
        let (schema, order, cancel) =
            (self.output_schema()?, self.order.clone(), CancelToken::new());
        let (scan, callbacks) = self.for_one_run(py, self.with_added(), traceback, &cancel)?;
        let batches = cancellable(py, self.may_stall(), &cancel, move || start(scan))?;
        Ok(Running { batches, schema, callbacks: callbacks.map(Arc::new), cancel, order })
    }

    /// What `question` makes of one run, without the added columns.
    fn ask<T: Send + 'static>(
        &self,
        py: Python<'_>,
        question: impl FnOnce(dally::Scan) -> dally::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let cancel = CancelToken::new();
        let (scan, callbacks) =
            self.for_one_run(py, self.scan.clone(), Traceback::Keep, &cancel)?;
        let answer = cancellable(py, true, &cancel, move || Ok(question(scan)))?;
        match callbacks {
            Some(callbacks) => answer.map_err(|error| callbacks.get().exception(error)),
            None => answer.or_raise(),
        }
    }

    /// Whether starting a run may take long.
    fn may_stall(&self) -> bool {
        self.is_remote || self.has_many_files
    }

    fn with_added(&self) -> dally::Scan {
        self.added.add_to(self.scan.clone())
    }

    fn output_schema(&self) -> PyResult<SchemaRef> {
        let schema = self.with_own_metadata(&*self.with_added().schema().or_raise()?);
        Ok(Arc::new(match &self.order {
            Some(order) => schema.project(order).or_raise()?,
            None => schema,
        }))
    }

    fn with_own_metadata(&self, schema: &Schema) -> Schema {
        Schema::new_with_metadata(schema.fields().clone(), self.metadata.clone())
    }

    fn sources(&self) -> PyResult<&Sources> {
        if let Some(known) = self.sources.get() {
            return Ok(known);
        }
        let found = Sources::new(&self.scan, self.columns.as_deref(), self.keys_as, &self.stored);
        found.map(|found| self.sources.get_or_init(|| found)).or_raise()
    }
}

fn python_key(py: Python<'_>, key: &MapKey) -> PyResult<Py<PyAny>> {
    match key {
        MapKey::Integer(number) => number.into_py_any(py),
        MapKey::String(text) => text.into_py_any(py),
        MapKey::Binary(bytes) => bytes.into_py_any(py),
        other => other.to_string().into_py_any(py),
    }
}

#[pymethods]
impl Scan {
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        export_schema(py, &*self.output_schema()?)
    }

    fn has_metadata(&self, key: &str) -> bool {
        self.metadata.contains_key(key)
    }

    /// With this entry in the metadata of its schema.
    fn with_metadata(&self, py: Python<'_>, key: String, value: String) -> Self {
        let mut scan = self.changed(py, |scan| scan);
        scan.metadata.insert(key, value);
        scan
    }

    /// The options to replace, so that a scan of these files, or of some, lists no keys again.
    fn listed_options<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let options = PyDict::new(py);
        if self.has_listed {
            options.set_item("columns", self.columns.as_deref())?;
            let asked = self.predicate.as_ref().map(|_| &*self.predicate_columns);
            options.set_item("predicate_columns", asked)?;
        }
        Ok(options)
    }

    /// What a filter on one of its columns is about, with a schema of two fields: that value as it is
    /// stored, and as it is read with chosen keys as structs.
    fn operand<'py>(
        &self,
        py: Python<'py>,
        name: &str,
    ) -> PyResult<Option<(Expr, Bound<'py, PyAny>)>> {
        let Some(found) = self.sources()?.operand(&self.scan, name) else { return Ok(None) };
        let fields = export_schema(py, &Schema::new(vec![found.stored, found.read]))?;
        Ok(Some((Expr(found.expr), fields)))
    }

    /// Only these of its columns, each as narrow as it was, for `batches` and `stream`.
    fn select(&self, py: Python<'_>, names: Vec<String>) -> PyResult<Self> {
        let mut columns = Vec::new();
        for name in names.iter().filter(|name| !self.added.contains(name)) {
            let missing = || PyValueError::new_err(format!("the scan has no column {name:?}"));
            columns.extend(self.sources()?.columns_of(name).or_raise()?.ok_or_else(missing)?);
        }
        let mut selected = self.changed(py, |scan| scan.select(columns));
        (selected.added, selected.order) = (self.added.among(&names), None);
        let schema = selected.output_schema()?;
        if !schema.fields().iter().map(|field| field.name()).eq(&names) {
            let places = names.iter().map(|name| schema.index_of(name));
            selected.order = Some(places.collect::<Result<_, _>>().or_raise()?);
        }
        Ok(selected)
    }

    /// Whether it reads only some keys of this map.
    fn chooses_keys_of(&self, map: &str) -> PyResult<bool> {
        let Some(columns) = &self.columns else { return Ok(false) };
        let with = |more: String| {
            let scan = self.scan.clone().keys_as(KeysAs::Struct);
            scan.columns(columns.iter().chain([&more])).schema()
        };
        // Naming none of its keys adds nothing where it is read at all; naming it whole adds the rest.
        let map = parse_columns(map, &self.stored).or_raise()?.remove(0);
        let own = self.scan.clone().keys_as(KeysAs::Struct).schema().or_raise()?;
        let is_read = with(format!("{map}[]")).or_raise()? == own;
        Ok(is_read && with(map.to_string()).or_raise()? != own)
    }

    /// How many rows have each key. For a Variant, a key is a path and a type.
    fn map_keys<'py>(
        &self,
        py: Python<'py>,
        map: String,
        prefix: String,
        metadata_only: bool,
    ) -> PyResult<Bound<'py, PyDict>> {
        let search = KeySearch::new(map).prefix(prefix).metadata_only(metadata_only);
        let counts = PyDict::new(py);
        for found in self.ask(py, move |scan| scan.map_keys(search))? {
            let key = python_key(py, found.key())?;
            match found.variant_type() {
                Some(kind) => counts.set_item((key, kind), found.num_rows())?,
                None => counts.set_item(key, found.num_rows())?,
            }
        }
        Ok(counts)
    }

    /// All rows, and for each summary its column, key, type, rows, nulls, and arrays of its two ends.
    fn describe(&self, py: Python<'_>) -> PyResult<(u64, Vec<Py<PyAny>>)> {
        let description = self.ask(py, |scan| scan.describe())?;
        let each = description.summaries().iter().map(|one| {
            let key = one.key().map(|key| python_key(py, key)).transpose()?;
            let [min, max] =
                [one.min(), one.max()].map(|end| end.map(|end| export_array(py, end)).transpose());
            let kind = match one.variant_type() {
                Some(name) => name.into_bound_py_any(py)?,
                None => export_schema(py, &Schema::new([one.field().clone()]))?,
            };
            (one.column(), key, kind, one.num_rows(), one.null_count(), min?, max?).into_py_any(py)
        });
        Ok((description.num_rows(), each.collect::<PyResult<_>>()?))
    }

    fn filter(&self, py: Python<'_>, condition: &Expr) -> Self {
        self.changed(py, |scan| scan.filter(condition.0.clone()))
    }

    /// Whether `condition` fits the schema and the limits, also beside other filters.
    fn accepts(&self, condition: &Expr) -> bool {
        let scan = self.scan.clone().select([]).filter(condition.0.clone());
        scan.filter(dally::Expr::literal(true)).lazy_stream().is_ok()
    }

    fn limit(&self, py: Python<'_>, rows: u64) -> Self {
        self.changed(py, |scan| scan.limit(rows))
    }

    fn batches(&self, py: Python<'_>) -> PyResult<Batches> {
        Batches::new(py, self.start(py, Traceback::Keep, |scan| scan.batches())?)
    }

    fn lazy_batches(&self, py: Python<'_>) -> PyResult<LazyBatches> {
        Ok(LazyBatches::new(
            self.start(py, Traceback::Keep, |scan| scan.lazy_batches())?,
            self.is_remote,
        ))
    }

    /// As `dally::Scan::count`, in steps.
    fn count(&self, py: Python<'_>) -> PyResult<usize> {
        // Which stripes are skipped depends on the columns.
        let running = if self.on_damage.is_some() {
            self.start(py, Traceback::Keep, |scan| scan.lazy_batches())?
        } else {
            self.start(py, Traceback::Keep, |scan| {
                scan.select([]).batch_rows(usize::MAX).lazy_batches()
            })?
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
        let (may_stall, cancel) = (self.may_stall() || rows.len() > FEW_ROWS, CancelToken::new());
        let (scan, _callbacks) =
            self.for_one_run(py, self.with_added(), Traceback::Keep, &cancel)?;
        let batch = cancellable(py, may_stall, &cancel, move || scan.take(&rows))?;
        // Its dictionaries may have wider keys than the scan's.
        let schema = self.with_own_metadata(batch.schema_ref());
        Exporter::new(py, &schema)?.export(py, batch)
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        crate::stream::export(py, self.start(py, Traceback::Discard, |scan| scan.batches())?)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.predicate)?;
        visit.call(&self.on_damage)
    }
}
