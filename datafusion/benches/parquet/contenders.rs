//! Sessions that each have the table `t`, in one format and with one choice of settings.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{cast, concat_batches, sort_to_indices, take_record_batch};
use datafusion::arrow::datatypes::DataType;
use datafusion::physical_plan::{ExecutionPlan, collect_partitioned, execute_stream};
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::TryStreamExt;

use crate::files::Table;
use crate::queries::Query;

pub struct Contender {
    pub name: String,
    context: SessionContext,
}

/// What a run gave and read.
pub struct Work {
    pub rows: usize,
    pub bytes: u64,
}

/// Dally with the defaults, and Parquet with each combination of settings that might be its best.
pub async fn for_query(query: &Query) -> Result<(Contender, Vec<Contender>)> {
    let (files, mut candidates) = (query.table.files()?, Vec::new());
    // Whether filters are pushed down, and whether they then skip rows and never mask them.
    let filters: &[_] = match query.table {
        _ if !query.sql.contains("WHERE") => &[(true, false)],
        Table::Features => &[(true, false), (true, true)],
        Table::Lineitem => &[(true, false), (true, true), (false, false)],
    };
    let batch_sizes: &[_] = if query.table == Table::Features { &[256, 8192] } else { &[8192] };
    for (layout, path) in &files.parquet {
        for &(pushes, skips) in filters {
            for &rows in batch_sizes {
                let mut config = SessionConfig::new().with_batch_size(rows);
                let parquet = &mut config.options_mut().execution.parquet;
                (parquet.pushdown_filters, parquet.reorder_filters) = (pushes, pushes);
                parquet.force_filter_selections = skips;
                let pushdown = if pushes { "pushdown" } else { "no pushdown" };
                let selections = if skips { ", forced selections" } else { "" };
                let name = format!("{layout}, {pushdown}{selections}, batches of {rows}");
                candidates.push(Contender::new(name, config, "PARQUET", path).await?);
            }
        }
    }
    let dally = Contender::new("Dally".into(), SessionConfig::new(), "DALLY", &files.dally);
    Ok((dally.await?, candidates))
}

impl Contender {
    async fn new(
        name: String,
        mut config: SessionConfig,
        format: &str,
        path: &Path,
    ) -> Result<Self> {
        // TPC-H's 0.05 is a decimal, not a float to which each row must be cast.
        config.options_mut().sql_parser.parse_float_as_decimal = true;
        let context = SessionContext::new_with_config(config);
        dally_datafusion::register(&context)?;
        // Room for a page index of any size.
        context.sql("SET datafusion.runtime.metadata_cache_limit = '1G'").await?;
        let path = path.display().to_string().replace('\'', "''");
        context
            .sql(&format!("CREATE EXTERNAL TABLE t STORED AS {format} LOCATION '{path}'"))
            .await?;
        Ok(Self { name, context })
    }

    async fn plan(&self, sql: &str) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self.context.sql(sql).await?.create_physical_plan().await?)
    }

    /// Plans and runs the query, and drops each batch as it comes.
    pub async fn drain(&self, sql: &str) -> Result<Work> {
        let plan = self.plan(sql).await?;
        let batches = execute_stream(plan.clone(), self.context.task_ctx())?;
        let rows = batches.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows())).await?;
        Ok(Work { rows, bytes: bytes_scanned(plan.as_ref()) })
    }

    /// All rows, ordered by any `id`, with text as views.
    pub async fn answer(&self, sql: &str) -> Result<RecordBatch> {
        let plan = self.plan(sql).await?;
        let batches = collect_partitioned(plan.clone(), self.context.task_ctx()).await?;
        let mut all = concat_batches(&plan.schema(), batches.iter().flatten())?;
        if let Some(ids) = all.column_by_name("id") {
            all = take_record_batch(&all, &sort_to_indices(ids, None, None)?)?;
        }
        let viewed = all.columns().iter().map(|column| match column.data_type() {
            DataType::Utf8 => Ok(("", cast(column, &DataType::Utf8View)?)),
            _ => Ok(("", column.clone())),
        });
        Ok(RecordBatch::try_from_iter(viewed.collect::<Result<Vec<_>>>()?)?)
    }
}

fn bytes_scanned(plan: &dyn ExecutionPlan) -> u64 {
    let own = plan.metrics().and_then(|metrics| metrics.sum_by_name("bytes_scanned"));
    let below = plan.children().into_iter().map(|child| bytes_scanned(child.as_ref()));
    own.map_or(0, |bytes| bytes.as_usize() as u64) + below.sum::<u64>()
}
