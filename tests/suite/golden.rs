//! What each format version wrote keeps opening, and what a later one may add is handled.

use dally::arrow::datatypes::DataType::Int64;
use dally::internal::stripe_ranges;
use dally::{BlockScan, Bytes, ErrorKind, Merge, ReadFrom, Table, WriteOptions};
use dally_format::stream::Stream;

use crate::support::forgery::{Forgery, file_of_structure};
use crate::support::golden::{Golden, STREAMS};
use crate::support::query::assert_queries_of;
use crate::support::rows::{assert_same_schema, assert_scan};
use crate::support::strings::{FORMS, with_strings};
use crate::support::write::write_batches;
use crate::support::{Dataset, Rows, Value, assert_says, error_of, for_seeds, sql};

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

#[test]
fn every_golden_row_copy_gives_its_rows() {
    for Golden { name, bytes, schema, rows } in Golden::of_version(2) {
        let scan = Table::from_bytes(bytes).unwrap().scan().read_from(ReadFrom::RowCopy);
        let mut both = [Rows::read(&scan).unwrap(), rows];
        if name == "reordered_copy.dally" {
            assert_ne!(both[0], both[1]);
            let maps = both.iter_mut().flat_map(|rows| &mut rows.columns[0]);
            maps.for_each(|map| map.sort_keys(schema.field(0).data_type()));
        }
        both[0].assert_is(&both[1], &name);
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
fn files_of_the_first_version_merge_with_new_ones_in_either_order() {
    for Golden { name, bytes, schema, rows } in Golden::of_version(1) {
        let old = Table::from_bytes(bytes.clone()).unwrap();
        // The new file lacks the first row, so that the order of the two shows.
        let later = 1.min(rows.count)..rows.count;
        let batches = old.scan().rows(later.start as u64..later.end as u64).batches().unwrap();
        let options = WriteOptions::default().row_copy(true);
        let new = write_batches(&schema, batches.map(Result::unwrap), options);
        let parts = [(old.clone(), 0..rows.count), (Table::from_bytes(new).unwrap(), later)];
        for order in [[0, 1], [1, 0]] {
            let file = Merge::tables(order.map(|at| parts[at].0.clone())).write_to(Vec::new());
            let file = Bytes::from(file.unwrap());
            let merged = Table::from_bytes(file.clone()).unwrap();
            let expected = rows.take(order.into_iter().flat_map(|at| parts[at].1.clone()));
            for from in [ReadFrom::Columns, ReadFrom::RowCopy] {
                Rows::read(&merged.scan().read_from(from)).unwrap().assert_is(&expected, &name);
            }
            assert!(merged.verify().unwrap().is_empty(), "{name}");
            let copied = stripes_of(&file);
            assert!(stripes_of(&bytes).iter().all(|stripe| copied.contains(stripe)), "{name}");
        }
    }
}

fn stripes_of(file: &Bytes) -> Vec<Bytes> {
    let ranges = stripe_ranges(&Table::from_bytes(file.clone()).unwrap());
    ranges.iter().map(|range| file.slice(range.start as usize..range.end as usize)).collect()
}

#[test]
fn the_golden_block_streams_give_their_rows() {
    for Golden { name, bytes, schema, rows } in STREAMS.map(Golden::named) {
        let batches = BlockScan::new().read(&bytes[..]).unwrap();
        Rows::collect(&schema, batches).unwrap().assert_is(&rows, &name);
    }
}

#[test]
fn keys_still_hash_to_their_golden_partitions() {
    for (name, expected) in [("partitioned.dally", 3), ("partitioned_lookups.dally", 2)] {
        let Golden { bytes, rows, .. } = Golden::named(name);
        let (partitions, mut count) = (Table::from_bytes(bytes).unwrap().partitions().unwrap(), 0);
        for partition in 0..partitions.count() {
            for batch in partitions.table(partition).unwrap().scan().batches().unwrap() {
                let owners = partitions.partitioning().unwrap().assign(&batch.unwrap()).unwrap();
                assert!(owners.iter().all(|owner| *owner as usize == partition));
                count += owners.len();
            }
        }
        assert_eq!((partitions.count(), count), (expected, rows.count));
    }
}

#[test]
fn golden_bounds_zones_and_indexes_rule_out_only_rows_that_fail() {
    for (name, filter, count) in [
        ("stripe_bounds", "d > '5'", 3),
        ("sorted", "n = -44", 100),
        ("indexes", "id IN (7, 700, 1499, 1500)", 3),
        ("indexes", "x = 0 AND kind = 'a'", 99),
        ("indexes", "m['user'] = 1 OR map_contains(m, 'rare')", 7),
        ("unusual_indexes", "runs = ''", 20),
        ("unusual_indexes", "m[''] = 'y'", 10),
        ("unusual_indexes", "s.n = 0", 5),
        ("variant_lookups", "v.id IN (12, 'u15')", 6),
        ("partitioned_lookups", "id = 33", 1),
    ] {
        let table = Table::from_bytes(Golden::named(&format!("{name}.dally")).bytes).unwrap();
        let scan = table.scan().filter(sql(filter));
        let expected = Rows::read(&scan.clone().prune(false)).unwrap();
        assert_eq!(expected.count, count, "{name}: {filter}");
        assert_scan(&scan, &expected);
    }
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
