//! Merging by copying.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Weak};
use std::time::Duration;

use dally::arrow::datatypes::DataType::*;
use dally::arrow::datatypes::{Field, Schema};
use dally::internal::stripe_ranges;
use dally::{Bytes, ErrorKind, MapLayout, Merge, SourceProfile, Table, WriteOptions};
use dally_format::metadata::landmarks::MARK_BYTES;

use crate::support::rows::assert_same_schema;
use crate::support::source::LoggingSource;
use crate::support::types::{dictionary_of, list_of, struct_of};
use crate::support::write::{stripes_of, write_batches};
use crate::support::{Dataset, assert_says, error_of, for_seeds, sql};
use crate::tables::*;

fn merged(files: &[Bytes]) -> Table {
    open(Merge::tables(files.iter().cloned().map(open)).write_to(Vec::new()).unwrap())
}

/// The bytes of a file's stripes.
fn body(file: &Bytes) -> Bytes {
    let stripes = stripe_ranges(&open(file.clone())).into_iter();
    stripes.flat_map(|stripe| file.slice(stripe.start as usize..stripe.end as usize)).collect()
}

#[test]
fn random_tables_are_joined_in_order() {
    for_seeds(40, |random| {
        let first = random_table(random);
        let second = Dataset::random(random, Schema::clone(&first.schema), 70);
        let tables = [&first, &second, &first].map(|data| open(data.random_file(random)));
        let merge = Merge::tables(tables).buffer_bytes(random.pick(&[0, 5000, 1 << 30]));
        let (table, mut expected) = (open(merge.write_to(Vec::new()).unwrap()), first.all());
        for data in [&second, &first] {
            expected.count += data.rows;
            expected
                .columns
                .iter_mut()
                .zip(&data.columns)
                .for_each(|(all, more)| all.extend_from_slice(more));
        }
        assert_same_schema(&table.schema(), &first.schema);
        rows_of(&table).assert_is(&expected, "merged");
    });
}

#[test]
fn stripes_are_copied_byte_for_byte_whatever_their_map_keys() {
    let files =
        [0..200, 200..300].map(|ids| numbered(ids).file(stripes_of(70).maps(MapLayout::Flat)));
    let output = Bytes::from(Merge::tables(files.clone().map(open)).write_to(Vec::new()).unwrap());
    assert!(body(&output) == files.each_ref().map(body).concat());
    let table = open(output);
    rows_of(&table).assert_is(&numbered(0..300).all(), "merged");
    assert_eq!(table.scan().filter(sql("tags['key2'] > 0")).count().unwrap(), 100);
}

#[test]
fn a_small_input_takes_one_read_and_a_large_one_a_read_for_each_stripe() {
    let mut random = crate::support::Random::new(1);
    let noise = (0..160_000).map(|_| (random.bits() as i64).into()).collect();
    let file = Dataset::of([("x", Int64, noise)]).file(stripes_of(40_000));
    // The end of a remote file comes with its footer.
    let unknown = file.len() - (256 << 10) - stripe_ranges(&open(file.clone()))[0].start as usize;
    for (profile, bytes) in
        [(SourceProfile::local(), body(&file).len()), (SourceProfile::remote(), unknown)]
    {
        for (buffer_bytes, reads) in [(body(&file).len(), 1), (body(&file).len() - 1, 4)] {
            let (table, source) = LoggingSource::open_with(&file, profile.clone());
            source.take_log();
            let output = Merge::tables([table]).buffer_bytes(buffer_bytes).write_to(Vec::new());
            assert!(output.unwrap() == file);
            let log = source.take_log();
            assert_eq!((log.loads.len(), log.requests()), (reads, reads as u64));
            // One read takes in the marks between the stripes.
            assert_eq!(log.bytes().abs_diff(bytes as u64) % MARK_BYTES as u64, 0);
            assert!(log.bytes().abs_diff(bytes as u64) <= 3 * MARK_BYTES as u64);
        }
    }
}

/// Says when its bytes are read, and lets one see whether they are still held.
struct Announcing(Bytes, std::sync::mpsc::Sender<Weak<[u8]>>);

impl dally::Source for Announcing {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read(&self, ranges: &[std::ops::Range<u64>]) -> io::Result<Vec<Bytes>> {
        let buffer = Arc::<[u8]>::from(&self.0.read(ranges)?[0][..]);
        if ranges[0].start == stripe_ranges(&open(self.0.clone()))[0].start {
            self.1.send(Arc::downgrade(&buffer)).unwrap();
        }
        Ok(vec![Bytes::from_owner(buffer)])
    }
}

/// Does not finish writing an input until the next has been read.
struct Waiting {
    reads: Receiver<Weak<[u8]>>,
    buffers: Vec<Weak<[u8]>>,
    input_start: Vec<u8>,
    inputs_written: usize,
}

impl Write for Waiting {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.starts_with(&self.input_start) {
            self.inputs_written += 1;
            while self.buffers.len() < (self.inputs_written + 1).min(5) {
                self.buffers.push(self.reads.recv_timeout(Duration::from_secs(60)).unwrap());
            }
            self.buffers.extend(self.reads.try_iter());
            let held = self.buffers.iter().filter(|buffer| buffer.strong_count() > 0).count();
            assert_eq!(held, if self.inputs_written < 5 { 2 } else { 1 });
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn the_next_input_is_read_while_one_is_written_and_only_two_are_held() {
    let mut random = crate::support::Random::new(1);
    let noise = (0..40_000).map(|_| (random.bits() as i64).into()).collect();
    let (file, (sender, reads)) =
        (Dataset::of([("x", Int64, noise)]).file(WriteOptions::default()), channel());
    let sink = Waiting {
        reads,
        buffers: Vec::new(),
        input_start: body(&file)[..64].to_vec(),
        inputs_written: 0,
    };
    let merge =
        Merge::new(0..5, move |_| Table::from_source(Announcing(file.clone(), sender.clone())));
    assert_eq!(merge.write_to(sink).unwrap().inputs_written, 5);
}

#[test]
fn hundreds_of_inputs_are_not_all_open_at_once() {
    let files =
        Vec::from_iter((0..400).map(|id| numbered(id..id + 1).file(WriteOptions::default())));
    for (profile, most) in [(SourceProfile::local(), 66), (SourceProfile::remote(), 273)] {
        let opened = std::sync::Mutex::new(Vec::<Weak<LoggingSource>>::new());
        let merge = Merge::new(files.clone(), move |file| {
            let (source, mut opened) =
                (LoggingSource::new(file, profile.clone()), opened.lock().unwrap());
            opened.retain(|source| source.strong_count() > 0);
            opened.push(Arc::downgrade(&source));
            assert!(opened.len() <= most);
            Table::from_source(source)
        });
        rows_of(&open(merge.write_to(Vec::new()).unwrap()))
            .assert_is(&numbered(0..400).all(), "all");
    }
}

#[test]
fn the_output_may_be_an_input() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["a.dally", "b.dally"].map(|name| folder.path().join(name));
    for merge in [Merge::paths(&paths), Merge::paths(&paths).rewrite(WriteOptions::default())] {
        for (path, ids) in paths.iter().zip([0..100, 100..150]) {
            std::fs::write(path, numbered(ids).file(stripes_of(30))).unwrap();
        }
        merge.buffer_bytes(0).write_file(&paths[1]).unwrap();
        rows_of(&Table::open(&paths[1]).unwrap()).assert_is(&numbered(0..150).all(), "merged");
        assert_eq!(names_in(folder.path()), ["a.dally", "b.dally"]);
    }
}

#[test]
fn files_partitioned_alike_keep_their_partitions() {
    let files = [0..300, 300..300, 300..500].map(|ids| partitioned(&numbered(ids), 6, 120));
    assert_hashed(&merged(&files), &numbered(0..500), 6);

    let one = open(files[0].clone()).partition(4).unwrap();
    let copy = open(Merge::tables([one.clone()]).write_to(Vec::new()).unwrap());
    assert_eq!(rows_of(&copy), rows_of(&one));
    assert_eq!(rows_of(&copy.partition(4).unwrap()), rows_of(&one));
}

#[test]
fn files_partitioned_otherwise_give_an_ordinary_table() {
    let data = numbered(0..100);
    for other in [partitioned(&data, 5, 100), data.file(WriteOptions::default())] {
        let table = merged(&[partitioned(&data, 6, 100), other]);
        assert_eq!(
            (table.partitions().unwrap().partitioning(), rows_of(&table).count),
            (None, 200)
        );
    }
}

#[test]
fn schemas_that_differ_are_refused_by_file_and_field_before_anything_is_written() {
    let field = |name: &str, data_type| Field::new(name, data_type, true);
    let (a, d) = (field("a", Int32), field("d", dictionary_of(Int8, Utf8)));
    let nested = |leaf| field("s", struct_of([("x", list_of(leaf))]));
    let cases = [
        (vec![field("a", Int64), nested(Int8), d.clone()], "\"a\" is Int64, but Int32 in"),
        (vec![a.clone(), nested(Utf8), d.clone()], "\"s.x\" is Utf8"),
        (vec![a.clone(), d.clone()], "\"s\" is missing"),
        (vec![a.clone(), field("z", Int8), nested(Int8), d.clone()], "\"z\" is present"),
        (vec![nested(Int8), a.clone(), d.clone()], "\"a\" is at position 1"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let save = |name: &str, schema: Schema| {
        let (path, file) =
            (folder.path().join(name), write_batches(&schema.into(), [], stripes_of(1)));
        std::fs::write(&path, file).map(|()| path).unwrap()
    };
    let schema = Schema::new(vec![a, nested(Int8), d]);
    let first = save("first.dally", schema.clone().with_metadata([("by", "first")]));
    for (fields, cause) in cases {
        let (odd, mut sink) = (save("odd.dally", Schema::new(fields)), Vec::new());
        let error = error_of(Merge::paths([&first, &first, &odd]).write_to(&mut sink));
        assert_says(&error, &["odd.dally: field", "first.dally", cause]);
        assert_eq!((error.kind(), sink.len()), (ErrorKind::InvalidInput, 0));
    }
    let output = Merge::paths([&first, &save("bare.dally", schema)]).write_to(Vec::new());
    assert_eq!(open(output.unwrap()).schema(), Table::open(&first).unwrap().schema());
}
