//! What Dally's benchmark programs share.

pub mod latency;
pub mod markdown;
pub mod network;
pub mod process;
pub mod timing;

use std::path::Path;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use dally::{FileWriter, Scan, WriteOptions};
use tpchgen::generators::LineItemGenerator;
use tpchgen_arrow::LineItemArrow;

/// TPC-H lineitem in batches of 65,536 rows. Scale factor 1 has six million rows.
pub fn lineitem(scale: f64) -> impl Iterator<Item = RecordBatch> {
    let batches = LineItemArrow::new(LineItemGenerator::new(scale, 1, 1)).with_batch_size(65_536);
    batches.map(|batch| batch.expect("the columns follow the schema"))
}

/// Writes a table of at least one batch.
pub fn write(
    path: &Path,
    batches: impl IntoIterator<Item = RecordBatch>,
    options: WriteOptions,
) -> Result<()> {
    let mut batches = batches.into_iter().peekable();
    let schema = batches.peek().context("the table has no rows")?.schema();
    let mut writer = FileWriter::create(path, schema, options)?;
    batches.try_for_each(|batch| writer.write(&batch))?;
    Ok(writer.finish()?)
}

/// Decodes every batch of the scan, drops it, and counts the rows.
pub fn drain(scan: &Scan) -> Result<usize> {
    scan.batches()?.map(|batch| Ok(batch?.num_rows())).sum()
}
