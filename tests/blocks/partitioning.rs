//! Partitioned files.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dally::arrow::array::cast::AsArray;
use dally::arrow::array::{DictionaryArray, Int8Array, StringArray};
use dally::arrow::datatypes::DataType::{Binary, Int8, Utf8};
use dally::arrow::datatypes::{Field, Schema};
use dally::{Bytes, ErrorKind, MapLayout, PartitionedFileWriter, PartitionedWriter, Partitioning};
use dally::{Table, WriteOptions};
use dally_format::metadata::landmarks::MARK_BYTES;

use crate::support::dataset::batch_of;
use crate::support::rows::assert_same_schema;
use crate::support::source::LoggingSource;
use crate::support::types::dictionary_of;
use crate::support::value::values_of;
use crate::support::write::LAYOUTS;
use crate::support::{Dataset, Rows, Value, assert_fails, error_of, for_seeds, sql};
use crate::tables::*;

fn budget(bytes: usize) -> WriteOptions {
    WriteOptions::default().memory(bytes)
}

fn by_id<W: Write>(
    sink: W,
    data: &Dataset,
    count: usize,
    options: WriteOptions,
) -> PartitionedWriter<W> {
    PartitionedWriter::new(sink, data.schema.clone(), Partitioning::by_id(count).unwrap(), options)
        .unwrap()
}

fn write_with_ids(data: &Dataset, mut ids: &[u32], count: usize, options: WriteOptions) -> Bytes {
    let mut writer = by_id(Vec::new(), data, count, options);
    for batch in &data.batches {
        writer.write_with_ids(batch, ids.split_off(..batch.num_rows()).unwrap()).unwrap();
    }
    writer.finish().unwrap().into()
}

#[test]
fn each_partition_of_a_random_table_has_its_rows_in_order() {
    for_seeds(120, |random| {
        let (data, count) = (random_table(random), random.pick(&[1, 2, 7, 30]));
        let ids = Vec::from_iter((0..data.rows).map(|_| random.range(0..count as u32)));
        let options = budget(random.pick(&[32 << 10, 256 << 10, 1 << 30]))
            .stripe_rows(random.pick(&[50, 1 << 17, 1 << 17]))
            .maps(random.pick(&LAYOUTS))
            .threads(random.pick(&[1, 2]));
        let table = open(write_with_ids(&data, &ids, count, options));
        assert_same_schema(&table.schema(), &data.schema);
        assert_partitions(&table, &data.all(), &ids, count);
    });
}

#[test]
fn a_partitioned_file_is_also_an_ordinary_table() {
    let data = numbered(0..500);
    let table = open(partitioned(&data, 7, 200));
    assert_hashed(&table, &data, 7);
    let found = rows_of(&table);
    let mut order = Vec::from_iter(0..found.count);
    order.sort_by_key(|row| &found.columns[0][*row]);
    found.take(order).assert_is(&data.all(), "sorted by id");
    assert_eq!(table.scan().filter(sql("tags['key2'] IS NOT NULL")).count().unwrap(), 100);
}

#[test]
fn a_file_with_no_index_is_one_partition() {
    let data = numbered(0..50);
    let table = data.table(WriteOptions::default().stripe_rows(20));
    assert_partitions(&table, &data.all(), &[0; 50], 1);
    assert_eq!(table.partitions().unwrap().partitioning(), None);
    assert_fails(table.partition(1), &["no partition 1", "not partitioned"]);
    assert_fails(open(partitioned(&data, 3, 50)).partition(3), &["0 to 2"]);
}

#[test]
fn thousands_of_partitions_work_and_so_do_empty_ones() {
    let data = numbered(0..3000);
    let table = open(partitioned(&data, 2000, 1500));
    assert_hashed(&table, &data, 2000);
    let partitions = table.partitions().unwrap();
    assert!((0..2000).any(|partition| partitions.segments(partition).unwrap().is_empty()));
    assert_hashed(&open(partitioned(&numbered(0..0), 5, 1)), &numbered(0..0), 5);

    let ids = Vec::from_iter((0..3000).map(|row| row % 30 * 2311));
    let table = open(write_with_ids(&data, &ids, 1 << 20, budget(1 << 30)));
    let rows = (29..3000).step_by(30);
    rows_of(&table.partition(29 * 2311).unwrap()).assert_is(&data.all().take(rows), "a high id");
}

#[test]
fn a_partition_with_most_of_the_rows_is_cut_to_fit_the_budget() {
    let data = numbered(0..20_000);
    let ids = Vec::from_iter((0..20_000).map(|row| if row % 10 == 0 { row / 10 % 20 } else { 3 }));
    let table = open(write_with_ids(&data, &ids, 20, budget(1 << 20)));
    assert_partitions(&table, &data.all(), &ids, 20);
    let stripes = |partition| table.partition(partition).unwrap().num_stripes();
    assert!(stripes(3) >= 4 * stripes(4), "{} and {}", stripes(3), stripes(4));
}

#[test]
fn heavy_rows_among_light_ones_are_cut_to_fit_the_budget_too() {
    let blob = |row: usize| {
        Value::Bytes(vec![row as u8; if row.is_multiple_of(100) { 20_000 } else { 0 }])
    };
    let data = Dataset::of([("blob", Binary, (0..3000).map(blob).collect())]);
    let ids = Vec::from_iter((0..3000).map(|row| u32::from(row % 100 == 0)));
    let table = open(write_with_ids(&data, &ids, 2, budget(1 << 20)));
    assert_partitions(&table, &data.all(), &ids, 2);
    assert!(table.partition(1).unwrap().num_stripes() >= 3);
}

/// Counts bytes, and fails once it has taken its limit.
struct Meter(Arc<AtomicUsize>, usize);

impl Write for Meter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_full = self.0.fetch_add(bytes.len(), Relaxed) + bytes.len() > self.1;
        if is_full { Err(io::ErrorKind::StorageFull.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn segments_reach_the_sink_at_the_budget_and_each_byte_is_written_once() {
    let (data, written) = (numbered(0..5000), Arc::new(AtomicUsize::new(0)));
    let ids = Vec::from_iter((0..5000).map(|row| row % 8));
    let mut writer = by_id(Meter(written.clone(), usize::MAX), &data, 8, budget(64 << 10));
    (0..20).for_each(|_| writer.write_with_ids(&data.batches[0], &ids).unwrap());
    let before_finish = written.load(Relaxed);
    writer.finish().unwrap();
    assert!(before_finish > written.load(Relaxed) * 3 / 4);

    let partitions = open(write_with_ids(&data, &ids, 8, budget(64 << 10))).partitions().unwrap();
    let mut segments = Vec::from_iter((0..8).flat_map(|at| partitions.segments(at).unwrap()));
    assert!(segments.len() > 8 * 3);
    segments.sort_by_key(|segment| segment.start);
    assert!(segments.windows(2).all(|pair| pair[0].end + MARK_BYTES as u64 == pair[1].start));
}

#[test]
fn a_partition_reads_only_its_own_segments() {
    let (table, source) = LoggingSource::open(&partitioned(&numbered(0..3000), 5, 500));
    let segments = table.partitions().unwrap().segments(2).unwrap();
    source.take_log();
    rows_of(&table.partition(2).unwrap());
    let log = source.take_log();
    assert!(segments.len() == 6 && log.bytes() > 0);
    assert!(
        log.ranges()
            .all(|read| segments.iter().any(|own| own.start <= read.start && read.end <= own.end))
    );
}

#[test]
fn small_segments_have_plain_maps_and_large_ones_flat() {
    let data = numbered(0..6000);
    let file = |count: u32, maps| {
        let ids = Vec::from_iter((0..6000).map(|row| row % count));
        write_with_ids(&data, &ids, count as usize, WriteOptions::default().maps(maps))
    };
    assert!(file(6, MapLayout::Auto) == file(6, MapLayout::Plain));
    assert!(file(6, MapLayout::Flat) != file(6, MapLayout::Plain));
    assert!(file(1, MapLayout::Auto) != file(1, MapLayout::Plain));
}

#[test]
fn neither_threads_nor_small_batches_change_the_segments() {
    let mut data = numbered(0..2000);
    let ids = Vec::from_iter((0..2000).map(|row| row % 9));
    let file = |data: &Dataset, options| write_with_ids(data, &ids, 9, options);
    assert!(file(&data, budget(64 << 10).threads(1)) == file(&data, budget(64 << 10).threads(2)));
    let whole = file(&data, budget(4 << 20));
    data.batches = (0..2000).map(|row| data.batches[0].slice(row, 1)).collect();
    assert!(file(&data, budget(4 << 20)) == whole);
}

fn dictionaries(is_ordered: bool, entries: impl Fn(usize, usize) -> String) -> Dataset {
    let field = Field::new("d", dictionary_of(Int8, Utf8), true).with_dict_is_ordered(is_ordered);
    let schema = Arc::new(Schema::new(vec![field]));
    let batch = |number| {
        let values = StringArray::from_iter_values((0..100).map(|entry| entries(number, entry)));
        let keys = Int8Array::from_iter((0..100).map(|row| (row != 5).then_some(99 - row)));
        batch_of(&schema, vec![Arc::new(DictionaryArray::new(keys, Arc::new(values)))], 100)
    };
    let batches = Vec::from_iter((0..50).map(batch));
    let values = batches.iter().flat_map(|batch| values_of(batch.column(0))).collect();
    Dataset { schema, rows: 5000, columns: vec![values], batches }
}

#[test]
fn disjoint_dictionaries_do_not_overflow_their_keys_or_multiply_segments() {
    let data = dictionaries(false, |batch, entry| format!("{batch} {entry}"));
    for count in [3, 50] {
        let ids = Vec::from_iter((0..5000).map(|row| row % count));
        let table = open(write_with_ids(&data, &ids, count as usize, budget(1 << 30)));
        assert_partitions(&table, &data.all(), &ids, count as usize);
        assert!(table.num_stripes() <= 60, "{}", table.num_stripes());
    }
}

#[test]
fn an_ordered_dictionary_keeps_its_order_in_every_segment() {
    let data = dictionaries(true, |_, entry| format!("{}", entry * 37 % 100));
    let ids = Vec::from_iter((0..5000).map(|row| row % 10));
    let table = open(write_with_ids(&data, &ids, 10, budget(32 << 10)));
    assert_partitions(&table, &data.all(), &ids, 10);
    let expected = data.batches[0].column(0).as_any_dictionary().values();
    for batch in table.scan().batches().unwrap() {
        assert_eq!(batch.unwrap().column(0).as_any_dictionary().values(), expected);
    }
}

#[test]
fn the_writer_keeps_no_reference_to_a_batch() {
    let data = dictionaries(false, |_, entry| entry.to_string());
    let entries =
        data.batches[0].column(0).as_any_dictionary().values().as_string::<i32>().values().clone();
    let mut writer = by_id(Vec::new(), &data, 2, budget(1 << 30));
    writer.write_with_ids(&data.batches[0], &[1; 100]).unwrap();
    drop(data);
    assert_eq!(entries.strong_count(), 1);
    assert_eq!(open(writer.finish().unwrap()).num_rows(), 100);
}

#[test]
fn a_refused_batch_leaves_the_writer_usable() {
    let (data, other) = (numbered(0..2), dictionaries(false, |_, entry| entry.to_string()));
    let (batch, mut writer) = (&data.batches[0], by_id(Vec::new(), &data, 3, budget(1)));
    assert_fails(writer.write_with_ids(batch, &[0, 3]), &["row 1", "id 3", "0 to 2"]);
    assert_fails(writer.write_with_ids(batch, &[0]), &["1 ids for 2 rows"]);
    assert_fails(writer.write(batch), &["an id for each row"]);
    assert_fails(writer.write_with_ids(&other.batches[0], &[0; 100]), &["columns"]);
    writer.write_with_ids(batch, &[2, 0]).unwrap();
    assert_partitions(&open(writer.finish().unwrap()), &data.all(), &[2, 0], 3);

    let by_hash = |key| {
        let rule = Partitioning::by_hash([key], 3).unwrap();
        PartitionedWriter::new(Vec::new(), data.schema.clone(), rule, budget(1))
    };
    assert_fails(by_hash("id").unwrap().write_with_ids(batch, &[0, 0]), &["by hash"]);
    assert_fails(by_hash("tags"), &["tags", "cannot be of type Map"]);
}

#[test]
fn after_the_sink_fails_the_file_never_gets_a_footer() {
    let data = numbered(0..100);
    let mut writer = by_id(Meter(Arc::default(), 100), &data, 2, budget(1 << 20));
    writer.write_with_ids(&data.batches[0], &[1; 100]).unwrap();
    assert_eq!(error_of(writer.flush()).kind(), ErrorKind::Io);
    assert_fails(writer.finish(), &["an earlier write failed"]);
}

#[test]
fn a_path_gets_the_whole_file_or_nothing_and_no_spill_files() {
    let (data, folder) = (numbered(0..3000), tempfile::tempdir().unwrap());
    let path = folder.path().join("out.dally");
    let start = || {
        let (schema, rule) = (data.schema.clone(), Partitioning::by_hash(["id"], 4).unwrap());
        let mut writer =
            PartitionedFileWriter::create(&path, schema, rule, budget(32 << 10)).unwrap();
        writer.write(&data.batches[0]).unwrap();
        assert_eq!(names_in(folder.path()).len(), 1);
        writer
    };
    drop(start());
    assert!(names_in(folder.path()).is_empty());
    start().finish().unwrap();
    assert_eq!(names_in(folder.path()), ["out.dally"]);
    assert_hashed(&Table::open(&path).unwrap(), &data, 4);
    assert_eq!(Rows::read(&Table::open_mmap(&path).unwrap().scan()).unwrap().count, 3000);
}
