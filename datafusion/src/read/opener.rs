//! From a file, or a range of its bytes, to batches.

use std::collections::HashMap;
use std::sync::Arc;

use dally::internal::{observed, stripe_ranges};
use dally::{KeysAs, Table};
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, ScalarValue};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpenFuture, FileOpener, FileScanConfig};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExprRef, PhysicalExprSimplifier, conjunction_opt};
use datafusion::physical_expr_adapter::replace_columns_with_literals_keeping_metadata;
use datafusion::physical_expr_adapter::rewrite::rewrite_input_file_name_in_projection;
use datafusion::physical_optimizer::pruning::FilePruner;
use datafusion::physical_plan::metrics::Count;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::access::literal;
use super::filters::{Failure, Filters, current_hints};
use super::folders::{FolderValue, folder_values};
use super::inputs::Inputs;
use super::metrics::Metrics;
use super::schema::{scan_fields, used_fields};
use super::source::DallySource;
use super::storage::Storage;
use super::translate::translate;
use crate::error::external;

/// What a scan's partitions may hold between them as they read ahead, and the least for each.
const MEMORY: usize = 512 << 20;
const LEAST_MEMORY: usize = 64 << 20;

/// Reads for one partition.
#[derive(Clone)]
pub struct Opener {
    source: Arc<DallySource>,
    output: SchemaRef,
    limit: Option<usize>,
    memory: usize,
    storage: Storage,
    metrics: Metrics,
}

impl FileOpener for Opener {
    fn open(&self, file: PartitionedFile) -> Result<FileOpenFuture> {
        let opener = self.clone();
        Ok(Box::pin(async move {
            if opener.rules_out(&file)? {
                opener.metrics.files_pruned.add(usize::from(file.range().0 == 0));
                return Ok(stream::empty().boxed());
            }
            let table = opener.storage.open(&file.object_meta).await?;
            let stored_columns = opener.source.schema.file_schema();
            let folders = folder_values(file.path(), &table.schema(), stored_columns);
            let runs = stream::iter(opener.runs(&table, &file));
            let read =
                move |run| opener.read(&table.stripes(run).map_err(external)?, &file, &folders);
            Ok(runs.map(read).try_flatten().boxed())
        }))
    }
}

impl Opener {
    pub fn new(
        mut source: DallySource,
        config: &FileScanConfig,
        storage: Storage,
        metrics: Metrics,
    ) -> Result<Self> {
        // They come from above the limit, and must not choose the rows that it counts.
        if config.limit.is_some() {
            source.dynamic_filters.clear();
        }
        let (source, output) = (Arc::new(source), config.projected_schema()?);
        let memory = LEAST_MEMORY.max(MEMORY / config.file_groups.len().max(1));
        Ok(Self { source, output, limit: config.limit, memory, storage, metrics })
    }

    /// Puts the file's values in the place of partition columns, and of those that `folders` give.
    fn bind(
        &self,
        expr: PhysicalExprRef,
        file: &PartitionedFile,
        folders: &[FolderValue],
    ) -> Result<PhysicalExprRef> {
        let table = self.source.schema.table_schema();
        let names = self.source.schema.table_partition_cols().iter().map(|field| &**field.name());
        let mut values: HashMap<&str, _> = names.zip(file.partition_values.clone()).collect();
        for (column, text) in folders {
            // A value that does not fit fails only the queries that use it.
            if collect_columns(&expr).iter().any(|used| used.index() == *column) {
                let field = table.field(*column);
                let value = ScalarValue::try_from_string(text.clone(), field.data_type());
                let place = || format!("the folder for {:?} in {}", field.name(), file.path());
                values.insert(field.name(), value.map_err(|error| error.context(place()))?);
            }
        }
        replace_columns_with_literals_keeping_metadata(expr, &values, table)
    }

    fn filters(&self, file: &PartitionedFile, folders: &[FolderValue]) -> Result<Filters> {
        let simplifier = PhysicalExprSimplifier::new(self.source.schema.table_schema());
        let bind = |filter: &PhysicalExprRef| match self.bind(filter.clone(), file, folders)? {
            same if Arc::ptr_eq(&same, filter) => Ok(same),
            bound => simplifier.simplify(bound),
        };
        let bind_all = |all: &[PhysicalExprRef]| all.iter().map(bind).collect::<Result<_>>();
        let hints = bind_all(&current_hints(&self.source.dynamic_filters)?)?;
        Ok(Filters { required: bind_all(&self.source.filters)?, hints })
    }

    /// Whether its folders or its statistics spare the opening of a file.
    fn rules_out(&self, file: &PartitionedFile) -> Result<bool> {
        let filters = self.filters(file, &[])?;
        if filters.all().any(|one| literal(one) == Some(&ScalarValue::Boolean(Some(false)))) {
            return Ok(true);
        }
        let schema = self.source.schema.file_schema();
        // DataFusion would prune through casts that do not keep order, as from a number to a boolean.
        let is_plain = |condition: &&PhysicalExprRef| {
            translate(condition, schema).is_some_and(|translation| translation.is_exact)
        };
        let pruner = conjunction_opt(filters.all().filter(is_plain).cloned())
            .and_then(|all| FilePruner::try_new(all, schema, file, Count::new()));
        pruner.map_or(Ok(false), |mut pruner| pruner.should_prune())
    }

    /// The stripes whose middles lie in the file's range. Dynamic filters are looked at anew for
    /// each run, so then the runs start short.
    fn runs(&self, table: &Table, file: &PartitionedFile) -> Vec<Vec<usize>> {
        let (start, end) = file.range();
        let stripes = stripe_ranges(table).into_iter().enumerate();
        let own =
            stripes.filter(|(_, bytes)| (start..end).contains(&bytes.start.midpoint(bytes.end)));
        let own: Vec<_> = own.map(|(stripe, _)| stripe).collect();
        let (mut runs, mut rest) = (Vec::new(), &own[..]);
        let mut length = if self.source.has_unfinished_filters() { 1 } else { own.len() };
        while !rest.is_empty() {
            let run;
            (run, rest) = rest.split_at(length.min(rest.len()));
            runs.push(run.to_vec());
            length *= 2;
        }
        runs
    }

    fn read(
        &self,
        stripes: &Table,
        file: &PartitionedFile,
        folders: &[FolderValue],
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let (table, filters) = (self.source.schema.table_schema(), self.filters(file, folders)?);
        let (projection, name) = (self.source.projection.clone(), file.path().as_ref());
        let projection = rewrite_input_file_name_in_projection(projection, name)?;
        let exprs = projection.expr_iter().map(|expr| self.bind(expr, file, folders));
        let exprs = exprs.collect::<Result<Vec<_>>>()?;

        let fields = used_fields(exprs.iter().chain(filters.all()), table)?;
        let scan = scan_fields(stripes, fields.iter()).map_err(external)?;
        let Inputs { columns, exprs } = Inputs::of(&exprs, table, &scan)?;

        let (failure, metrics) = (Failure::default(), self.metrics.clone());
        let mut types = self.output.fields().iter().map(|field| field.data_type());
        let wide_rows = types.any(|data_type| data_type.primitive_width().is_none());
        let mut scan = filters.apply(scan, table, wide_rows, &failure)?;
        scan = scan.select(columns).keys_as(KeysAs::Struct);
        scan = scan.threads(self.source.threads).memory(self.memory);
        if let Some(rows) = self.source.batch_rows {
            scan = scan.batch_rows(rows);
        }
        if let Some(rows) = self.limit {
            scan = scan.limit(rows as u64);
        }
        let batches = observed(scan, move |event| metrics.record(event)).stream();
        let batches = batches.map_err(external)?.map_err(move |error| failure.cause_of(error));
        let output = self.output.clone();
        Ok(batches.map(move |batch| project(&exprs, &batch?, &output)).boxed())
    }
}

fn project(exprs: &[PhysicalExprRef], batch: &RecordBatch, to: &SchemaRef) -> Result<RecordBatch> {
    let columns = exprs.iter().map(|expr| expr.evaluate(batch)?.into_array(batch.num_rows()));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(to.clone(), columns.collect::<Result<_>>()?, &options)?)
}
