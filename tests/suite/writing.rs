//! The writer's promises about files, sinks and the caller's buffers.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use dally::arrow::array::{
    Array, ArrayRef, DictionaryArray, Int32Array, RecordBatch, RunArray, StringArray,
};
use dally::arrow::buffer::Buffer;
use dally::arrow::datatypes::DataType::Int64;
use dally::arrow::datatypes::{Field, Schema};
use dally::{ErrorKind, FileWriter, Table, WriteOptions, Writer};

use crate::features::{DATA, FILE, STRIPE_ROWS};
use crate::support::rows::assert_scan;
use crate::support::types::Types;
use crate::support::value::column;
use crate::support::write::{stripes_of, write_batches};
use crate::support::{Dataset, Rows, assert_says, error_of, for_seeds};

fn numbers(count: i64) -> Dataset {
    Dataset::of([("n", Int64, column(0..count))])
}

fn unfinished(path: &Path, data: &Dataset) -> FileWriter {
    let mut writer = FileWriter::create(path, data.schema.clone(), stripes_of(10)).unwrap();
    writer.write(&data.batches[0]).unwrap();
    writer.end_stripe().unwrap();
    writer
}

fn rows_in(path: &Path) -> Rows {
    Rows::read(&Table::open(path).unwrap().scan()).unwrap()
}

#[test]
fn a_file_appears_only_when_it_is_finished() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("numbers.dally");
    drop(unfinished(&path, &numbers(100)));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    let writer = unfinished(&path, &numbers(100));
    assert!(!path.exists());
    writer.finish().unwrap();
    assert_eq!(rows_in(&path), numbers(100).all());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn replacing_a_file_leaves_its_readers_the_old_rows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("numbers.dally");
    unfinished(&path, &numbers(100)).finish().unwrap();
    let readers = [Table::open(&path).unwrap(), Table::open_mmap(&path).unwrap()];

    drop(unfinished(&path, &numbers(5)));
    assert_eq!(rows_in(&path), numbers(100).all());
    unfinished(&path, &numbers(5)).finish().unwrap();
    assert_eq!(rows_in(&path), numbers(5).all());
    for table in readers {
        assert_eq!(Rows::read(&table.scan()).unwrap(), numbers(100).all());
    }
}

#[test]
fn a_path_that_cannot_be_written_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("no-folder/numbers.dally");
    let error = error_of(FileWriter::create(path, numbers(1).schema, WriteOptions::default()));
    assert_eq!(error.io_kind(), Some(io::ErrorKind::NotFound));
    assert_says(&error, &["no-folder/numbers.dally"]);
}

/// Takes a few bytes a call, and fails once, when it holds `fails_at` of them.
struct Sink {
    bytes: Vec<u8>,
    fails_at: Option<usize>,
}

impl io::Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush()?;
        let room = self.fails_at.map_or(usize::MAX, |end| end - self.bytes.len());
        self.bytes.write(&bytes[..bytes.len().min(room).min(7)])
    }

    fn flush(&mut self) -> io::Result<()> {
        match self.fails_at.take_if(|end| *end == self.bytes.len()) {
            Some(_) => Err(io::Error::new(io::ErrorKind::StorageFull, "the disk is full")),
            None => Ok(()),
        }
    }
}

#[test]
fn a_writer_whose_sink_failed_never_finishes() {
    let data = numbers(30);
    let file = data.file(stripes_of(10));
    let write = |fails_at| {
        let sink = Sink { bytes: Vec::new(), fails_at };
        let mut writer = Writer::new(sink, data.schema.clone(), stripes_of(10))?;
        // A caller who overlooks these errors must still be told at the end.
        let _ = (writer.write(&data.batches[0]), writer.end_stripe());
        writer.finish()
    };
    assert_eq!(write(None).unwrap().bytes, file);
    for fails_at in 0..=file.len() {
        let error = error_of(write(Some(fails_at)));
        assert_eq!(
            (error.kind(), error.io_kind()),
            (ErrorKind::Io, Some(io::ErrorKind::StorageFull))
        );
        assert_says(&error, &["the disk is full"]);
    }
}

#[test]
fn stripes_end_at_their_row_limit_and_on_request_but_are_never_empty() {
    let data = numbers(25);
    let mut writer = Writer::new(Vec::new(), data.schema.clone(), stripes_of(10)).unwrap();
    writer.end_stripe().unwrap();
    writer.write(&data.batches[0].slice(0, 3)).unwrap();
    (0..2).for_each(|_| writer.end_stripe().unwrap());
    writer.write(&data.batches[0].slice(3, 22)).unwrap();
    writer.write(&RecordBatch::new_empty(data.schema.clone())).unwrap();
    let table = Table::from_bytes(writer.finish().unwrap()).unwrap();
    assert_eq!((table.num_stripes(), table.num_rows()), (4, 25));
    assert_eq!(Rows::read(&table.scan()).unwrap(), data.all());
}

#[test]
fn a_small_budget_cuts_stripes_even_inside_one_batch() {
    let table = DATA.table(WriteOptions::default().memory(1 << 20));
    assert!(table.num_stripes() > 1);
    Rows::read(&table.scan()).unwrap().assert_is(&DATA.all(), "small stripes");
}

#[test]
fn a_large_ordered_dictionary_does_not_end_a_stripe_at_every_batch() {
    let text = |key: i32| format!("{key:0>1000}");
    let values: ArrayRef = Arc::new(StringArray::from_iter_values((0..700).map(text)));
    let array = |key| DictionaryArray::new(Int32Array::from(vec![key]), values.clone());
    let data_type = array(0).data_type().clone();
    let field = Field::new("d", data_type, false).with_dict_is_ordered(true);
    let schema = Arc::new(Schema::new(vec![field]));
    let batch = |key| RecordBatch::try_new(schema.clone(), vec![Arc::new(array(key))]).unwrap();
    let file = write_batches(&schema, (0..20).map(batch), WriteOptions::default().memory(1 << 20));
    let table = Table::from_bytes(file).unwrap();
    assert_eq!(table.num_stripes(), 1);
    let texts = Vec::from_iter((0..20).map(text));
    assert_scan(&table.scan(), &Rows::of([column(texts.iter().map(String::as_str))]));
}

#[test]
fn a_long_run_of_a_large_value_is_cut_into_stripes() {
    // The many short runs after it make the mean value small.
    let large = "x".repeat(10_000);
    let values = StringArray::from_iter_values([&*large].into_iter().chain(["a", "b"].repeat(500)));
    let runs = RunArray::try_new(&Int32Array::from_iter_values(400..=1400), &values).unwrap();
    let batch = RecordBatch::try_from_iter([("r", Arc::new(runs) as ArrayRef)]).unwrap();
    let file = write_batches(&batch.schema(), [batch], WriteOptions::default().memory(1 << 20));
    let table = Table::from_bytes(file).unwrap();
    assert!(table.num_stripes() >= 4, "{} stripes", table.num_stripes());
    let expected = [&*large; 400].into_iter().chain(["a", "b"].repeat(500));
    assert_scan(&table.scan(), &Rows::of([column(expected)]));
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    for threads in [1, 3] {
        assert!(DATA.file(stripes_of(STRIPE_ROWS).threads(threads)) == *FILE);
    }
}

fn buffers_of(data: &arrow_data::ArrayData) -> Vec<Buffer> {
    let own = data.buffers().iter().chain(data.nulls().map(|nulls| nulls.buffer())).cloned();
    own.chain(data.child_data().iter().flat_map(buffers_of)).filter(|b| !b.is_empty()).collect()
}

#[test]
fn the_writer_keeps_none_of_the_callers_buffers() {
    for_seeds(60, |random| {
        let schema = Types { random, repeat_names: false }.schema(3);
        let data = Dataset::random(random, schema, 40);
        let mut writer =
            Writer::new(Vec::new(), data.schema.clone(), WriteOptions::default()).unwrap();
        for batch in &data.batches {
            let buffers =
                Vec::from_iter(batch.columns().iter().flat_map(|c| buffers_of(&c.to_data())));
            let owners = || {
                let arrays = batch.columns().iter().map(Arc::strong_count);
                Vec::from_iter(arrays.chain(buffers.iter().map(Buffer::strong_count)))
            };
            let before = owners();
            writer.write(batch).unwrap();
            assert_eq!(owners(), before, "{}", data.schema);
        }
    });
}
