//! What the planner has pushed down into a scan.

use std::fmt;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::config::ConfigOptions;
use datafusion::datasource::physical_plan::{FileOpener, FileScanConfig, FileSource};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::execution::cache::cache_manager::FileMetadataCache;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{
    DynamicFilterTracking, PhysicalExprRef, conjunction_opt, split_conjunction,
};
use datafusion::physical_expr_common::physical_expr::{fmt_sql, is_volatile};
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, apply_expression_roots};
use object_store::ObjectStore;

use super::metrics::Metrics;
use super::opener::Opener;
use super::storage::Storage;
use crate::format::EXTENSION;

/// All expressions refer to the table's schema.
#[derive(Clone)]
pub struct DallySource {
    pub(super) schema: TableSchema,
    pub(super) projection: ProjectionExprs,
    pub(super) filters: Vec<PhysicalExprRef>,
    /// Filters that other operators narrow while the query runs.
    pub(super) dynamic_filters: Vec<PhysicalExprRef>,
    pub(super) batch_rows: Option<usize>,
    pub(super) threads: usize,
    cache: Option<Arc<FileMetadataCache>>,
    metrics: ExecutionPlanMetricsSet,
}

impl DallySource {
    pub fn new(schema: TableSchema) -> Self {
        let all: Vec<_> = (0..schema.table_schema().fields().len()).collect();
        let projection = ProjectionExprs::from_indices(&all, schema.table_schema());
        let (filters, dynamic_filters, batch_rows, threads, cache, metrics) = Default::default();
        Self { schema, projection, filters, dynamic_filters, batch_rows, threads, cache, metrics }
    }

    pub fn in_session(&self, session: &dyn Session) -> Self {
        let cache = Some(session.runtime_env().cache_manager.get_file_metadata_cache());
        Self { cache, threads: session.config().target_partitions(), ..self.clone() }
    }

    pub(super) fn has_unfinished_filters(&self) -> bool {
        let mut states = self.dynamic_filters.iter().map(DynamicFilterTracking::classify);
        states.any(|state| matches!(state, DynamicFilterTracking::Watching(_)))
    }

    fn all_filters(&self) -> impl Iterator<Item = &PhysicalExprRef> {
        self.filters.iter().chain(&self.dynamic_filters)
    }
}

impl FileSource for DallySource {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        let metrics = Metrics::new(&self.metrics, partition);
        let storage = Storage::new(store, self.cache.clone()).counted_in(metrics.clone());
        Ok(Arc::new(Opener::new(self.clone(), config, storage, metrics)?))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    fn with_batch_size(&self, rows: usize) -> Arc<dyn FileSource> {
        Arc::new(Self { batch_rows: Some(rows), ..self.clone() })
    }

    fn filter(&self) -> Option<PhysicalExprRef> {
        conjunction_opt(self.all_filters().cloned())
    }

    fn exact_filter(&self) -> Option<PhysicalExprRef> {
        conjunction_opt(self.filters.iter().cloned())
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        EXTENSION
    }

    fn fmt_extra(&self, style: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(filter) = self.filter() else { return Ok(()) };
        match style {
            DisplayFormatType::TreeRender => writeln!(f, "predicate={}", fmt_sql(filter.as_ref())),
            _ => write!(f, ", predicate={filter}"),
        }
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<PhysicalExprRef>,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let (mut source, mut answers) = (self.clone(), Vec::new());
        for filter in filters {
            answers.push(if is_volatile(&filter) {
                PushedDown::No
            } else if DynamicFilterTracking::classify(&filter).contains_dynamic_filter() {
                source.dynamic_filters.push(filter);
                PushedDown::No
            } else {
                source.filters.extend(split_conjunction(&filter).into_iter().cloned());
                PushedDown::Yes
            });
        }
        let is_changed = source.all_filters().count() > self.all_filters().count();
        let updated_node = is_changed.then(|| Arc::new(source) as _);
        Ok(FilterPushdownPropagation { filters: answers, updated_node })
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        let projection = self.projection.try_merge(projection)?;
        Ok(Some(Arc::new(Self { projection, ..self.clone() })))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let projected = self.projection.iter().map(|item| &item.expr);
        apply_expression_roots(self.all_filters().chain(projected), visit)
    }
}
