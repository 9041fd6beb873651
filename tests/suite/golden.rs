//! What each format version wrote keeps opening, and what a later one may add is handled.

use dally::arrow::datatypes::DataType::Int64;
use dally::{BlockScan, ErrorKind, Merge, Table, WriteOptions};
use dally_format::stream::Stream;

use crate::support::forgery::{Forgery, file_of_structure};
use crate::support::golden::Golden;
use crate::support::query::assert_queries_of;
use crate::support::rows::{assert_same_schema, assert_scan};
use crate::support::strings::{FORMS, with_strings};
use crate::support::write::write_batches;
use crate::support::{Dataset, Rows, Value, assert_says, error_of, for_seeds};

#[test]
fn every_golden_file_is_sound_and_gives_its_rows() {
    for Golden { name, bytes, schema, rows } in Golden::all() {
        println!("{name}");
        let table = Table::from_bytes(bytes).unwrap();
        assert_same_schema(&table.schema(), &schema);
        assert_scan(&table.scan(), &rows);
        let some = || (0..rows.count).step_by(37);
        assert_scan(&table.scan().rows(some().map(|row| row as u64)), &rows.take(some()));
        for form in FORMS {
            Rows::read(&with_strings(&table.scan(), form)).unwrap().assert_is(&rows, &name);
        }
        assert!(table.verify().unwrap().is_empty());
    }
}

/// The writer no longer keeps the order of shuffled rows as these files do.
#[test]
fn golden_maps_answer_random_queries() {
    let names = ["flat_maps", "rare_keys", "buckets", "reordered", "row_index", "typed_maps"];
    for_seeds(2, |random| {
        for name in names.into_iter().chain(["key_lists", "sparse_keys", "repeated_rows"]) {
            let Golden { bytes, schema, rows, .. } = Golden::named(&format!("{name}.dally"));
            let Rows { count: rows, columns } = rows;
            let data = Dataset { schema, rows, columns, batches: Vec::new() };
            assert_queries_of(random, &data, &bytes, 4);
        }
    });
}

#[test]
fn files_of_the_first_version_merge_with_new_ones() {
    for Golden { name, bytes, schema, rows } in Golden::of_version(1) {
        let old = Table::from_bytes(bytes).unwrap();
        let batches = old.scan().batches().unwrap().map(Result::unwrap);
        let new = write_batches(&schema, batches, WriteOptions::default());
        let tables = [old, Table::from_bytes(new).unwrap()];
        let merged = Merge::tables(tables).write_to(Vec::new());
        let merged = Table::from_bytes(merged.unwrap()).unwrap();
        let twice = rows.take((0..rows.count).chain(0..rows.count));
        Rows::read(&merged.scan()).unwrap().assert_is(&twice, &name);
        assert!(merged.verify().unwrap().is_empty(), "{name}");
    }
}

#[test]
fn the_golden_block_stream_gives_its_rows() {
    let Golden { bytes, schema, rows, .. } = Golden::named("stream.blocks");
    let batches = BlockScan::new().read(&bytes[..]).unwrap();
    Rows::collect(&schema, batches).unwrap().assert_is(&rows, "the stream");
}

#[test]
fn keys_still_hash_to_their_golden_partitions() {
    let Golden { bytes, rows, .. } = Golden::named("partitioned.dally");
    let (partitions, mut count) = (Table::from_bytes(bytes).unwrap().partitions().unwrap(), 0);
    for partition in 0..partitions.count() {
        for batch in partitions.table(partition).unwrap().scan().batches().unwrap() {
            let owners = partitions.partitioning().unwrap().assign(&batch.unwrap()).unwrap();
            assert!(owners.iter().all(|owner| *owner as usize == partition));
            count += owners.len();
        }
    }
    assert_eq!((partitions.count(), count), (3, rows.count));
}

#[test]
fn an_unknown_type_codec_or_encoding_needs_a_later_version() {
    let data = Dataset::of([("x", Int64, vec![Value::Int(1), Value::Null, Value::Int(1 << 40)])]);
    let file = data.file(WriteOptions::default());
    let Stream { head, body, .. } = Forgery::of(&file).stream(0);
    // A head has a salt, a shift, a codec, the plans Optional and of the values, and the sizes.
    let places = [
        (head.start + 5, "compression 99"),
        (head.start + 6, "encoding 99"),
        (head.start + 8, "integer encoding 99"),
        (body.start, "boolean encoding 99"),
    ];
    let outcomes = places.map(|(place, name)| {
        let mut later = Forgery::of(&file);
        later.put(place, &[99]);
        (error_of(later.read(|scan| scan)), name)
    });
    let later_type = error_of(Table::from_bytes(file_of_structure(&[1, 1, b'x', 0, 99])));
    for (error, name) in outcomes.into_iter().chain([(later_type, "type 99")]) {
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
        assert_says(&error, &[name, "a later version"]);
    }
}

#[test]
fn an_unknown_section_is_skipped() {
    let Golden { bytes, rows, .. } = Golden::named("text.dally");
    let mut later = Forgery::of(&bytes);
    later.footer.sections.push(("bloom filters".into(), vec![1, 2, 3]));
    let table = Table::from_bytes(later.file().unwrap()).unwrap();
    assert_scan(&table.scan(), &rows);
    assert!(table.verify().unwrap().is_empty());
}
