//! What the planner is told of a file.

use dally::Table;
use dally::internal::inspect::{Summary, summarize};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision::{self, Absent, Exact, Inexact};
use datafusion::common::{ColumnStatistics, Result, ScalarValue, Statistics};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig, FileScanConfigBuilder};
use object_store::path::Path;

use super::folders::folder_values;
use super::schema::scan_fields;
use crate::error::blocking;

/// DataFusion answers `count`, `min` and `max` from these, so they are exact or absent.
pub async fn statistics(file: Table, path: &Path, schema: &SchemaRef) -> Result<Statistics> {
    let mut statistics = Statistics::new_unknown(schema);
    statistics.num_rows = file.num_rows().try_into().map_or(Absent, Exact);
    // A column that does not fit the table's type fails only the queries that use it.
    let Ok(scan) = scan_fields(&file, schema.fields().iter().map(AsRef::as_ref)) else {
        return Ok(statistics);
    };
    let summaries = blocking(move || summarize(&scan)).await?;
    statistics.total_byte_size = Inexact(summaries.iter().map(|one| one.bytes as usize).sum());
    statistics.column_statistics = summaries.iter().map(column).collect::<Result<_>>()?;
    for (column, _) in folder_values(path, &file.schema(), schema) {
        statistics.column_statistics[column] = ColumnStatistics::new_unknown();
    }
    Ok(statistics)
}

/// Takes back what DataFusion wrongly calls exact when it sums up the files of a scan.
pub fn trusted_statistics(mut config: FileScanConfig) -> FileScanConfig {
    // It counts the folders of a file without rows towards their columns' `min` and `max`.
    let mut totals = config.statistics();
    let files = config.file_groups.iter().flat_map(FileGroup::iter);
    if files.filter_map(|file| file.statistics.as_ref()).any(|file| file.num_rows == Exact(0)) {
        let stored = config.file_schema().fields().len();
        for column in totals.column_statistics.iter_mut().skip(stored) {
            *column = column.clone().to_inexact();
        }
    }
    // It keeps a group's statistics even after pushing a filter down.
    for group in &mut config.file_groups {
        *group = FileGroup::new(std::mem::take(group).into_inner());
    }
    FileScanConfigBuilder::from(config).with_statistics(totals).build()
}

fn column(summary: &Summary) -> Result<ColumnStatistics> {
    let bound = |place| -> Result<Precision<ScalarValue>> {
        let Some(bounds) = &summary.bounds else { return Ok(Absent) };
        ScalarValue::try_from_array(bounds, place).map(Exact)
    };
    Ok(ColumnStatistics {
        null_count: summary.nulls.and_then(|nulls| nulls.try_into().ok()).map_or(Absent, Exact),
        min_value: bound(0)?,
        max_value: bound(1)?,
        byte_size: Inexact(summary.bytes as usize),
        ..ColumnStatistics::new_unknown()
    })
}
