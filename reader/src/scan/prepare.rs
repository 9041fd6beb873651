//! Checking a scan against its schema, and listing the files that it must read.

use std::sync::Arc;

use arrow_schema::{DataType, Field};
use dally_format::error::Result;
use dally_runtime::Runtime;

use super::Scan;
use super::builder::Columns;
use crate::catalog::rows_of_each;
use crate::column::{BoundColumn, Goal};
use crate::driver::Run;
use crate::expr::Expr;
use crate::fetch::Scope;
use crate::filter::{Filter, Outcome};
use crate::interrupt::Interrupt;
use crate::io::Counters;
use crate::projection::{KeysAs, Projection};
use crate::query::{BatchColumns, Conditions, Delivery, Query};
use crate::trace::scan_span;

impl Scan {
    /// All that is needed to run it. Only if it [numbers rows](Self::numbers_rows) does this read.
    pub(crate) fn prepare(&self, delivery: Delivery) -> Result<Run> {
        let mut run = self.prepare_without_files(delivery)?;
        run.files = self.files(&run)?;
        Ok(run)
    }

    /// A run of no files, for its checks and its schema.
    pub(super) fn prepare_without_files(&self, delivery: Delivery) -> Result<Run> {
        let query = Arc::new(self.query(delivery)?);
        let (runtime, cancel) = (Runtime::of(&self.context).clone(), self.cancel.clone());
        Ok(Run {
            scope: Scope {
                runtime,
                cancel,
                span: scan_span(),
                ..Scope::counting_in(&query.counters)
            },
            query,
            catalog: self.catalog.clone(),
            files: Vec::new(),
            rows: self.rows.clone(),
            predicates: self.predicates.iter().map(|(_, predicate)| predicate.clone()).collect(),
            on_damage: self.on_damage.clone(),
            failure: Arc::default(),
        })
    }

    /// Whether it needs the number of each file's first row, and so every footer.
    pub(super) fn numbers_rows(&self) -> bool {
        !self.rows.is_all() || self.row_numbers.is_some()
    }

    pub(super) fn output(&self) -> Result<BatchColumns> {
        let added = [
            (&self.row_numbers, DataType::UInt64, Goal::RowNumbers),
            (&self.file_names, DataType::Utf8, Goal::FileNames),
        ];
        let bind = |(name, data_type, goal): (&Option<String>, _, _)| {
            Some(BoundColumn::added(Field::new(name.as_ref()?, data_type, false).into(), goal))
        };
        self.bind(&self.columns, &Vec::from_iter(added.into_iter().filter_map(bind)))
    }

    fn bind(&self, columns: &Columns, added: &[BoundColumn]) -> Result<BatchColumns> {
        let schema = self.catalog.schema();
        let (mut keys_as, mut options) = (self.keys_as, self.options.clone());
        if let Columns::AsStored(_) = columns {
            (keys_as, options.strings) = (KeysAs::Map, None);
        }
        BatchColumns::new(
            Projection::bind(
                columns.named(schema)?.as_deref(),
                (keys_as, &|map| self.all_keys(map)),
                schema,
            )?,
            schema,
            added,
            &options,
        )
    }

    fn query(&self, delivery: Delivery) -> Result<Query> {
        let (schema, output, interrupt) =
            (self.catalog.schema(), self.output()?, Interrupt::new(self.cancel.clone()));
        let (filter, twofold) = match self.filters.iter().cloned().reduce(Expr::and) {
            Some(condition) => Filter::bind(&condition, schema, self.catalog.folder_columns())?,
            None => (Filter::All(Vec::new()), Vec::new()),
        };
        let predicates = self.predicates.iter().map(|(columns, _)| self.bind(columns, &[]));
        Ok(Query {
            schema: schema.clone(),
            output,
            filter: Conditions::new(filter, schema, &interrupt),
            twofold,
            predicates: predicates.collect::<Result<_>>()?,
            options: self.options.clone(),
            delivery,
            interrupt,
            counters: Counters::within(self.catalog.counters()),
            observer: self.observer.clone(),
        })
    }

    /// What the filter gives on each file, as far as that is known without opening it.
    pub(crate) fn file_outcomes(&self) -> Result<Vec<Outcome>> {
        let query = self.query(Delivery::Decoded)?;
        (0..self.catalog.files()).map(|file| self.file_outcome(&query, file)).collect()
    }

    fn file_outcome(&self, query: &Query, file: usize) -> Result<Outcome> {
        query.pruner().file(|column| self.catalog.constant(file, column), self.catalog.bounds(file))
    }

    /// The files that may have rows, in the scan's order, each with the number of its first row.
    fn files(&self, run: &Run) -> Result<Vec<(usize, u64)>> {
        let rows =
            self.numbers_rows().then(|| rows_of_each(&self.catalog, &run.scope)).transpose()?;
        rows.iter().try_for_each(|rows| self.rows.check(rows.iter().sum()))?;
        let (mut files, mut start, mut pruned) = (Vec::new(), 0, 0);
        for file in (0..self.catalog.files()).filter(|_| self.options.limit != Some(0)) {
            let span = rows.as_ref().map(|rows| start..start + rows[file]);
            if self.file_outcome(&run.query, file)? != Outcome::Never
                && span.as_ref().is_none_or(|span| self.rows.count(span) > 0)
            {
                files.push((file, start));
            } else {
                pruned += 1;
            }
            start = span.map_or(0, |span| span.end);
        }
        run.scope.counters.record_pruning(|counts| counts.files += pruned);
        if self.options.is_reversed {
            files.reverse();
        }
        Ok(files)
    }
}
