//! One batch to a table, and a scan to one batch.

use dally::arrow::array::RecordBatch;
use dally::arrow::array::cast::AsArray;
use dally::arrow::array::types::Int64Type;
use dally::{Bytes, Expr, Result, Scan, Table, WriteOptions, Writer};

pub fn file_of(batch: &RecordBatch, options: WriteOptions) -> Result<Bytes> {
    let mut writer = Writer::new(Vec::new(), batch.schema(), options)?;
    writer.write(batch)?;
    writer.finish().map(Bytes::from)
}

pub fn table_of(batch: &RecordBatch, options: WriteOptions) -> Table {
    Table::from_bytes(file_of(batch, options).unwrap()).unwrap()
}

pub fn whole(scan: &Scan) -> Result<RecordBatch> {
    let batches = scan.batches()?.collect::<Result<Vec<_>>>()?;
    batches
        .iter()
        .flat_map(RecordBatch::columns)
        .for_each(|own| own.to_data().validate_full().unwrap());
    Ok(arrow_select::concat::concat_batches(&scan.schema()?, &batches)?)
}

/// The column `id` of the rows that meet `filter`.
pub fn ids_where(scan: &Scan, filter: &str) -> Result<Vec<i64>> {
    let batch = whole(&scan.clone().columns(["id"]).filter(Expr::parse(filter)?))?;
    Ok(batch.column(0).as_primitive::<Int64Type>().values().to_vec())
}

/// Each column as `name: row | row | ...`.
pub fn shown(batch: &RecordBatch) -> Vec<String> {
    let options = arrow_cast::display::FormatOptions::new().with_null("null");
    let show = |(field, array): (&std::sync::Arc<dally::arrow::datatypes::Field>, _)| {
        let cells = arrow_cast::display::ArrayFormatter::try_new(array, &options).unwrap();
        let rows = Vec::from_iter((0..batch.num_rows()).map(|row| cells.value(row).to_string()));
        format!("{}: {}", field.name(), rows.join(" | "))
    };
    batch
        .schema()
        .fields()
        .iter()
        .zip(batch.columns().iter().map(AsRef::as_ref))
        .map(show)
        .collect()
}
