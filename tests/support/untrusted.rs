//! Reading bytes whose checksums all pass, whatever they hold. Any error will do, but no panic and
//! no invalid array. The fuzzers compile this file too.

use dally::arrow::array::RecordBatch;
use dally::arrow::datatypes::{DataType, Field};
use dally::{BlockScan, Bytes, Column, Expr, IoMode, KeysAs, MapKey, Result, Scan, Table};
use dally_format::checksum::IS_IGNORED;

/// A few bytes can soundly stand for millions of rows, which would only be slow.
const MOST_ROWS: u64 = 20_000;
const MOST_BATCH_BYTES: usize = 4 << 20;
const MOST_QUERIED_COLUMNS: usize = 12;

fn unchecked<T>(read: impl FnOnce() -> T) -> T {
    IS_IGNORED.set(true);
    let outcome = read();
    IS_IGNORED.set(false);
    outcome
}

fn validate(batch: &RecordBatch) {
    for array in batch.columns() {
        assert_eq!(array.len(), batch.num_rows());
        array.to_data().validate_full().unwrap();
    }
}

fn drain(scan: Scan) -> Result<()> {
    for batch in scan.threads(1).lazy_batches()? {
        let batch = batch?;
        if batch.estimated_bytes() <= MOST_BATCH_BYTES {
            validate(&batch.to_record_batch()?);
        }
    }
    Ok(())
}

/// Scans that take the other ways through a column: filters, zones and single keys.
fn queries(table: &Table, place: usize, field: &Field) -> Vec<Scan> {
    let (column, only) = (Expr::column(field.name()), table.scan().select([Column::at(place)]));
    let mut filters = vec![column.clone().is_null()];
    let mut scans = Vec::new();
    match field.data_type() {
        DataType::Map(entries, _) => {
            let is_text = matches!(entries.data_type(), DataType::Struct(pair) if !pair[0].data_type().is_integer());
            let keys: Vec<MapKey> = match is_text {
                true => ["a", "b", "z"].map(Into::into).into(),
                false => [1, 2, 3, 7, 101].map(Into::into).into(),
            };
            filters.extend([0, 2].map(|at| column.clone().key(keys[at].clone()).is_not_null()));
            let chosen = table.scan().select([Column::at(place).keys(keys)]);
            scans.extend([KeysAs::Map, KeysAs::Struct].map(|form| chosen.clone().keys_as(form)));
        }
        other if other.is_numeric() => filters.push(column.gt(40)),
        other if other.is_string() => filters.push(column.gt("m")),
        _ => {}
    }
    scans.extend(filters.into_iter().map(|filter| only.clone().filter(filter)));
    scans
}

/// Whether the whole table could be read.
pub fn read_file(bytes: impl Into<Bytes>) -> bool {
    unchecked(|| {
        let Ok(table) = Table::from_source(Piecemeal(bytes.into())) else { return false };
        if table.num_rows() > MOST_ROWS {
            return false;
        }
        let _ = table.partition(0);
        let last = table.num_rows().saturating_sub(1);
        let mut scans =
            vec![table.scan().rows([last / 2]), table.scan().rows((0..last).step_by(7))];
        for (place, field) in table.schema().fields().iter().enumerate().take(MOST_QUERIED_COLUMNS)
        {
            scans.extend(queries(&table, place, field));
        }
        scans.into_iter().for_each(|scan| drop(drain(scan)));
        drain(table.scan().io(IoMode::Eager).batch_rows(1000)).is_ok()
    })
}

/// Whether the whole stream could be read.
pub fn read_stream(bytes: &[u8]) -> bool {
    let read = || -> Result<()> {
        let batches = BlockScan::new().threads(1).batch_rows(1000).read(bytes)?;
        batches.take(20).try_for_each(|batch| batch.map(|batch| validate(&batch)))
    };
    unchecked(read).is_ok()
}

/// Gives each range memory of its own, so that a sanitizer sees reads past it, and makes requests
/// free, so that even small streams are read chunk by chunk.
struct Piecemeal(Bytes);

impl dally::Source for Piecemeal {
    fn size(&self) -> std::io::Result<u64> {
        self.0.size()
    }

    fn read(&self, ranges: &[std::ops::Range<u64>]) -> std::io::Result<Vec<Bytes>> {
        Ok(self.0.read(ranges)?.iter().map(|part| Bytes::copy_from_slice(part)).collect())
    }

    fn profile(&self) -> dally::SourceProfile {
        dally::SourceProfile::local().max_gap(0)
    }
}
