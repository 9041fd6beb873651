//! Small tables and files for these tests.

use std::ops::Range;
use std::path::Path;

use dally::arrow::datatypes::DataType::{Int64, Utf8};
use dally::{Bytes, PartitionedWriter, Partitioning, Table, WriteOptions};

use crate::support::dataset::random_rows;
use crate::support::types::{Types, map_of};
use crate::support::value::{column, map};
use crate::support::{Dataset, Random, Rows, Value};

/// Rows with these ids. The keys of `tags` change with each hundred.
pub fn numbered(ids: Range<i64>) -> Dataset {
    let tags = |id: i64| map([(format!("key{}", id / 100).as_str(), id * 7919), ("all", id % 3)]);
    Dataset::of([
        ("id", Int64, column(ids.clone())),
        ("name", Utf8, ids.clone().map(|id| Value::Text(format!("row {id}"))).collect()),
        ("tags", map_of(Utf8, Int64), ids.map(tags).collect()),
    ])
}

pub fn random_table(random: &mut Random) -> Dataset {
    let (columns, rows) = (random.pick(&[0, 1, 2, 2, 3]), random_rows(random).min(1500));
    let schema = Types { random, repeat_names: false }.schema(columns);
    println!("{rows} rows of {schema}");
    Dataset::random(random, schema, rows)
}

/// By the hash of `id`, with a flush after each `flush_rows`.
pub fn partitioned(data: &Dataset, count: usize, flush_rows: usize) -> Bytes {
    let (rule, options) = (Partitioning::by_hash(["id"], count).unwrap(), WriteOptions::default());
    let mut writer =
        PartitionedWriter::new(Vec::new(), data.schema.clone(), rule, options).unwrap();
    for start in (0..data.rows).step_by(flush_rows) {
        writer.write(&data.batches[0].slice(start, flush_rows.min(data.rows - start))).unwrap();
        writer.flush().unwrap();
    }
    writer.finish().unwrap().into()
}

pub fn open(file: impl Into<Bytes>) -> Table {
    Table::from_bytes(file).unwrap()
}

pub fn rows_of(table: &Table) -> Rows {
    Rows::read(&table.scan()).unwrap()
}

/// Each partition must have just the rows that have its id, in their order.
#[track_caller]
pub fn assert_partitions(table: &Table, all: &Rows, ids: &[u32], count: usize) {
    let (partitions, mut own) = (table.partitions().unwrap(), vec![Vec::new(); count]);
    assert_eq!((partitions.count(), table.num_rows()), (count, all.count as u64));
    ids.iter().enumerate().for_each(|(row, id)| own[*id as usize].push(row));
    for (partition, rows) in own.into_iter().enumerate() {
        let found = rows_of(&partitions.table(partition).unwrap());
        found.assert_is(&all.take(rows), &format!("partition {partition}"));
    }
}

#[track_caller]
pub fn assert_hashed(table: &Table, data: &Dataset, count: usize) {
    let rule = Partitioning::by_hash(["id"], count).unwrap();
    assert_eq!(table.partitions().unwrap().partitioning(), Some(&rule));
    assert_partitions(table, &data.all(), &rule.assign(&data.batches[0]).unwrap(), count);
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<std::fs::DirEntry>| {
        entry.unwrap().file_name().into_string().unwrap()
    };
    let mut names: Vec<_> = folder.read_dir().unwrap().map(name).collect();
    names.sort();
    names
}
