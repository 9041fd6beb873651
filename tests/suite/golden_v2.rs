//! How the golden files of format version 2 were made, and what each is there for.

use std::fs::File;
use std::io::Write;

use arrow_ipc::CompressionType;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use dally::arrow::datatypes::DataType::{
    Binary, Boolean, Float64, Int8, Int16, Int32, Int64, RunEndEncoded, Struct, Utf8,
};
use dally::arrow::datatypes::Field;
use dally::{
    BlockStream, Bytes, Column, Edit, MapLayout, Merge, PartitionedWriter, Partitioning, Table,
    WriteOptions,
};
use dally_format::extents::Extents;
use dally_format::metadata::{BoundsWriter, Directory};

use crate::edits;
use crate::golden_variants as variants;
use crate::support::arrays::array_of;
use crate::support::dataset::batch_of;
use crate::support::forgery::{Forgery, file_of_variants_as_structs};
use crate::support::golden::{Golden, STREAMS, folder, is_frozen};
use crate::support::layout::Feature::{self, *};
use crate::support::layout::assert_uses;
use crate::support::query::in_order_of;
use crate::support::types::{dictionary_of, list_of, map_of, struct_of};
use crate::support::value::{column, map};
use crate::support::{Dataset, Random, Rows, Value};

/// What each file is there for.
const FILES: [(&str, &[Feature]); 24] = [
    ("digits", &[Digits]),
    ("windows", &[OverlappingLists]),
    ("repeated_lists", &[DictionaryOfLists]),
    ("key_lists", &[ListsAlone, ListsAndBuckets]),
    ("sparse_keys", &[ListsAndSlots, RareStreams]),
    ("any_key_order", &[]),
    ("repeated_rows", &[RepeatedRowsAndLists, RepeatedRowsAndOrder, RepeatedRowsAndKeys]),
    ("row_copy", &[RowCopy, Pool]),
    ("indexes", &[Index]),
    ("two_versions", &[]),
    ("variants", &[FlatVariant]),
    ("variant_buckets", &[VariantBuckets, ListsAndBuckets]),
    ("variant_lists", &[FlatVariant, ListsAndSlots]),
    ("variant_repeats", &[FlatVariant, RepeatedRows]),
    ("variant_lookups", &[FlatVariant, Index, RowCopy]),
    ("field_statistics", &[RepeatedRows]),
    ("edited", &[ListsAlone, ListsAndSlots, RowIndex]),
    ("bands", &[RowCopy]),
    ("reordered_copy", &[RowCopy]),
    ("unusual_indexes", &[Index]),
    ("stripe_bounds", &[]),
    ("sorted", &[]),
    ("partitioned_lookups", &[Index, RowCopy]),
    ("variant_structs", &[]),
];

#[test]
fn each_file_has_the_layouts_that_it_is_for() {
    for (name, wanted) in FILES {
        assert_uses(&Golden::named(&format!("{name}.dally")).bytes, wanted);
    }
}

fn digits(random: &mut Random) -> Dataset {
    let mut texts = |rows: usize, make: fn(u64) -> String| {
        let pool = Vec::from_iter((0..rows).map(|_| Value::Text(make(random.bits()))));
        column((0..45).map(|row| (row != 7).then(|| pool[row % rows].clone())))
    };
    let uuid = |n: u64| format!("{:08x}-{:04x}-4000-8000-{:012x}", n >> 32, n as u16, n >> 16);
    Dataset::of([
        ("hex", Utf8, texts(45, |n| format!("{n:016x}"))),
        ("uuid", Utf8, texts(45, uuid)),
        ("number", Utf8, texts(45, |n| (n as i64 >> (n % 60)).to_string())),
        ("order", Utf8, texts(45, |n| format!("n° {:03}, filed", n % 1000))),
        ("few", Utf8, texts(6, |n| format!("{n:016x}{:016x}", n.wrapping_mul(n)))),
        (
            "bytes",
            Binary,
            column((0..45).map(|row| Value::Bytes(vec![row % 3 * 127; 5 + row as usize % 4]))),
        ),
    ])
}

fn windows(random: &mut Random) -> Dataset {
    let numbers = column((0..110).map(|_| random.range(0..1000)));
    let words =
        column((0..110).map(|at| (at % 9 > 0).then(|| Value::Text(format!("é{}", at % 23)))));
    let pair = |at: usize| {
        Value::Struct(vec![Value::List(numbers[at..at + at % 3].into()), words[at].clone()])
    };
    let pairs = Vec::from_iter((0..100).map(pair));
    let lists = |items: &[Value], span: fn(usize) -> (usize, usize)| {
        let list = |row| Value::List(items[span(row).0..span(row).1].into());
        column((0..90).map(|row| (row % 31 != 5).then(|| list(row))))
    };
    Dataset::of([
        ("on", list_of(Int64), lists(&numbers, |row| (row, row + 12))),
        ("back", list_of(Utf8), lists(&words, |row| (90 - row, 100 - row))),
        ("growing", list_of(Int32), lists(&numbers, |row| (row / 30 * 30, row))),
        (
            "nested",
            list_of(struct_of([("l", list_of(Int32)), ("s", Utf8)])),
            lists(&pairs, |row| (row / 2, row / 2 + 6)),
        ),
    ])
}

fn repeated_lists(random: &mut Random) -> Dataset {
    let mut lists = |item: fn(u64) -> Value| {
        let pool = Vec::from_iter(
            (0..9).map(|length| Value::List(column((0..length).map(|_| item(random.bits()))))),
        );
        column((0..200).map(|row| (row % 50 != 3).then(|| random.pick(&pool))))
    };
    Dataset::of([
        ("numbers", list_of(Int64), lists(|n| (n as i64).into())),
        (
            "words",
            list_of(Utf8),
            lists(|n| (n % 7 > 0).then(|| Value::Text(format!("tag {}", n % 999))).into()),
        ),
    ])
}

/// Some rows are null or empty, and some have their first key again.
fn varied(row: usize, mut entries: Vec<(Value, Value)>) -> Value {
    match row % 20 {
        3 => return Value::Null,
        4 => entries.clear(),
        5 => entries.push((entries[0].0.clone(), Value::Null)),
        _ => {}
    }
    Value::Map(entries)
}

fn key_lists(random: &mut Random) -> Dataset {
    let row = |row: usize| {
        let mut keys = ["a", "b", "c", "", "größe"];
        random.shuffle(&mut keys);
        let value =
            |at: usize| (at != row % 9).then(|| ["GET", "POST", "a longer value"][(at + row) % 3]);
        varied(row, (0..1 + row % 5).map(|at| (keys[at].into(), value(at).into())).collect())
    };
    Dataset::of([("m", map_of(Utf8, Utf8), column((0..80).map(row)))])
}

fn sparse_keys(random: &mut Random) -> Dataset {
    let row = |row: usize| {
        let key = random.range(0..69i64);
        let keys = match row % 50 {
            0 => vec![key + 1, key],
            1..10 => vec![key, key + 1],
            _ => vec![key],
        };
        varied(row, keys.into_iter().map(|key| (key.into(), (row as i64).into())).collect())
    };
    Dataset::of([("m", map_of(Int32, Int64), column((0..400).map(row)))])
}

/// The values are heavy, so that few entries fill several buckets.
fn any_key_order(random: &mut Random) -> Dataset {
    let row = |row: usize| {
        let rare = (0..3).filter(|_| row.is_multiple_of(2)).map(|at| (100 + 2 * row + at) as i64);
        let mut keys = Vec::from_iter(rare.chain([1, 2]));
        random.shuffle(&mut keys);
        let value = |key| Value::Text("x".repeat(if key > 2 { 1800 } else { row % 3 }));
        varied(row, keys.into_iter().map(|key| (key.into(), value(key))).collect())
    };
    Dataset::of([("m", map_of(Int32, Utf8), column((0..260).map(row)))])
}

fn repeated_rows(random: &mut Random) -> Dataset {
    let mut maps = |is_shuffled: fn(usize) -> bool, value: fn(i64) -> Value| {
        let kind = |kind: usize| {
            let mut keys = Vec::from_iter((0..6).filter(|key| *key != kind as i64));
            if is_shuffled(kind) {
                random.shuffle(&mut keys);
            }
            varied(
                kind,
                keys.into_iter().map(|key| (key.into(), value(key + kind as i64))).collect(),
            )
        };
        let pool = Vec::from_iter((0..12).map(kind));
        column((0..150).map(|_| random.pick(&pool)))
    };
    let float = |n| if n == 7 { f64::NAN.into() } else { (n as f64 / 4.0).into() };
    let text = |n| Value::Text(format!("value {}", n % 5));
    Dataset::of([
        ("slots", map_of(Int32, Float64), maps(|kind| kind == 8, float)),
        ("lists", map_of(Int32, Utf8), maps(|_| true, text)),
    ])
}

/// Common and rare values at several depths. The notes make each stripe several blocks long.
fn row_copy(random: &mut Random) -> Dataset {
    let mut number = |row: usize| match row % 3 {
        0 => random.bits() as i64,
        _ => (row as i64 % 5) << 40,
    };
    let numbers = Vec::from_iter((0..150).map(&mut number));
    let word = |row: usize| match row % 4 {
        0 => Value::Text(format!("only {row}")),
        1 => Value::Null,
        _ => ["GET", "POST", ""][row % 3].into(),
    };
    let entries = |row: usize| vec![("a".into(), word(row)), ("b".into(), word(row + 1))];
    let record = |row: usize| {
        let list = Value::List(column(numbers[row / 2..row / 2 + row % 3].iter().copied()));
        (!row.is_multiple_of(7)).then(|| Value::Struct(vec![list, word(row / 2)]))
    };
    let note = |row| Value::Text(format!("{row}{}", "é".repeat(600 * usize::from(row % 4 == 0))));
    Dataset::of([
        ("number", Int64, column(numbers.iter().copied())),
        ("m", map_of(Utf8, Utf8), column((0..150).map(|row| varied(row, entries(row))))),
        (
            "record",
            struct_of([("l", list_of(Int64)), ("kind", dictionary_of(Int8, Utf8))]),
            column((0..150).map(record)),
        ),
        ("note", Utf8, column((0..150).map(|row| (row != 9).then(|| note(row))))),
        ("short", Int16, column((0..150).map(|row| row % 3 * 9000))),
        ("long", Int32, column((0..150).map(|row| row % 3 * 900_000))),
    ])
}

/// Enough ids for several pages, and values that lie in one zone, in several, and anywhere.
fn indexes(random: &mut Random) -> Dataset {
    let rows = || 0..1500i64;
    let float = |row: i64| [f64::NAN, 0.0, -0.0, (row / 100) as f64][row.min(3) as usize];
    let entries = |row: i64| match row % 300 {
        0 => map([("user", Some(row / 600)), ("user", Some(9))]),
        1 => map([("user", None), ("rare", Some(1))]),
        2 => Value::Null,
        _ => map([("usual", 0)]),
    };
    let mut ids = column(rows());
    random.shuffle(&mut ids);
    Dataset::of([
        ("id", Int32, ids),
        ("x", Float64, column(rows().map(float))),
        (
            "kind",
            dictionary_of(Int8, Utf8),
            column(rows().map(|row| ["a", "b"][row as usize / 999])),
        ),
        ("m", map_of(Utf8, Int64), column(rows().map(entries))),
    ])
}

/// Structs as the values of maps, one of which repeats its rows.
fn field_statistics(random: &mut Random) -> Dataset {
    let record = |n: usize| {
        let fields = [
            (!n.is_multiple_of(5)).then_some(n as i64 - 9).into(),
            [f64::NAN, -0.0, n as f64][(n % 50).min(2)].into(),
            Value::Text("z".repeat(n % 4 * 20)),
            Value::Bool(n > 30),
            Value::Null,
            Value::List(column([n as i64 % 2])),
            ["p", "q"][n % 2].into(),
            (!n.is_multiple_of(3)).then(|| Value::Struct(vec![1.into()])).into(),
        ];
        (n % 7 != 6).then(|| Value::Struct(fields.into()))
    };
    let row = |row: usize| {
        let keys = [("a", row), ("b", row + 40)].into_iter().take(1 + row % 2);
        varied(row, keys.map(|(key, n)| (key.into(), record(n).into())).collect())
    };
    let values = struct_of([
        ("n", Int32),
        ("x", Float64),
        ("text", Utf8),
        ("flag", Boolean),
        ("never", Int16),
        ("list", list_of(Int8)),
        ("kind", dictionary_of(Int8, Utf8)),
        ("inner", struct_of([("n", Int8)])),
    ]);
    Dataset::of([
        ("m", map_of(Utf8, values.clone()), column((0..100).map(row))),
        ("repeated", map_of(Utf8, values), column((0..100).map(|_| row(random.range(0..10))))),
    ])
}

/// A stripe of the first version, and one of this.
fn two_versions() -> (Dataset, Bytes) {
    let Golden { bytes, schema, rows, .. } = Golden::named("lists.dally");
    let old = Table::from_bytes(bytes).unwrap();
    let batches = vec![old.scan().take(&[2, 1, 0]).unwrap()];
    let rows = rows.take((0..rows.count).chain([2, 1, 0]));
    let data = Dataset { schema, rows: rows.count, columns: rows.columns, batches };
    let file = Merge::tables([old, data.table(WriteOptions::default())]).write_to(Vec::new());
    (data, file.unwrap().into())
}

/// Maps in several layouts that have lost keys and gained others.
fn edited(random: &mut Random) -> (Dataset, Bytes) {
    let stripe = |_| {
        let data = Dataset::of([("m", map_of(Int32, Int64), edits::maps(random, 40, false))]);
        data.table(WriteOptions::default().maps(MapLayout::Flat))
    };
    let file = Merge::tables((0..8).map(stripe)).write_to(Vec::new()).unwrap().into();
    let file = edits::edited(&file, Edit::drop([Column::new("m").keys([2, 6, 7, 9])])).unwrap();
    let maps =
        column((0..8 * 40).map(|row| map([(0, row), (900, 1)].into_iter().skip(row as usize % 3))));
    let new = Dataset::of([("m", map_of(Int32, Int64), maps)]);
    let file = edits::edited(&file, edits::adding(&new, None)).unwrap();
    as_read(new, file)
}

/// Nothing is wide enough for a pool, and nothing is nullable.
fn bands() -> Dataset {
    let entries = |row: i64| map((0..12).map(|key| (key, key * (row / 400))));
    let record = |row: i64| Value::Struct(vec![(row / 100).into()]);
    Dataset::of_fields([
        (Field::new("m", map_of(Int16, Int16), false), column((0..800).map(entries))),
        (Field::new("s", struct_of([("n", Int8)]), false), column((0..800).map(record))),
    ])
}

/// Run ends, the empty key, a key whose values are a dictionary's, and a field that its struct hides.
fn unusual_indexes() -> Dataset {
    let rows = || 0..60i64;
    let [ends, values] = [Field::new("run_ends", Int16, false), Field::new("values", Utf8, true)];
    let run = |row: i64| [Some("first"), None, Some("")][row as usize / 20];
    let entries = |row: i64| {
        map([("k", "z"), ("", ["x", "y"][row as usize / 30])].into_iter().take(row as usize % 3))
    };
    let record = |row: i64| (row % 4 > 0).then(|| Value::Struct(vec![(row % 9).into()]));
    Dataset::of([
        ("runs", RunEndEncoded(ends.into(), values.into()), column(rows().map(run))),
        ("m", map_of(Utf8, dictionary_of(Int8, Utf8)), column(rows().map(entries))),
        ("s", Struct(vec![Field::new("n", Int8, false)].into()), column(rows().map(record))),
    ])
}

/// Several pages of bounds, which end before the last stripe. A writer ends them only after 1 MiB.
fn stripe_bounds(options: WriteOptions) -> (Dataset, Bytes) {
    let text =
        |letter: &str| column((0..8).map(|row| Value::Text(format!("{row}{}", letter.repeat(47)))));
    let data = Dataset::of(["a", "b", "c", "d"].map(|name| (name, Utf8, text(name))));
    let Forgery { mut bytes, mut footer } = Forgery::of(&data.file(options.stripe_rows(2)));
    let (nodes, start) = (data.columns.len(), footer.summary.bounds.unwrap().range().start);
    let mut writer = BoundsWriter::new(nodes);
    for entry in &footer.stripes[..3] {
        let mut extents = Extents::default();
        extents.extend([(0, bytes[entry.offset as usize..].to_vec().into())]);
        let header = Directory::read(entry, &extents, footer.fingerprint, nodes).unwrap();
        writer.add(entry, &header, &extents).unwrap();
    }
    let (pages, bounds) = writer.finish(start).unwrap();
    bytes.splice(start as usize.., pages.items::<u8>().iter().copied());
    footer.summary.bounds = Some(bounds);
    (data, Forgery { bytes, footer }.file().unwrap().into())
}

/// Enough rows for zones, which only sorting makes worth writing.
fn sorted(options: WriteOptions) -> (Dataset, Bytes) {
    let table = |rows: Vec<i64>| {
        let kinds = rows.iter().map(|row| [Some("a"), Some("b"), None][*row as usize / 1500]);
        Dataset::of([
            ("kind", Utf8, column(kinds)),
            ("n", Int32, column(rows.iter().map(|row| -row / 100))),
        ])
    };
    let shuffled = table((0..4500).map(|row| row * 7 % 4500).collect());
    (table((0..4500).collect()), shuffled.file(options.sort_by(["kind, n DESC"])))
}

/// Sorted segments, each with an index and a row copy.
fn partitioned_lookups(options: WriteOptions) -> (Dataset, Bytes) {
    let data = Dataset::of([("id", Int64, column(0..40))]);
    let options = options.index(["id"]).row_copy(true).sort_by(["id DESC"]);
    let rule = Partitioning::by_hash(["id"], 2).unwrap();
    let mut writer =
        PartitionedWriter::new(Vec::new(), data.schema.clone(), rule, options).unwrap();
    for start in [0, 20] {
        writer.write(&data.batches[0].slice(start, 20)).and_then(|()| writer.flush()).unwrap();
    }
    as_read(data, writer.finish().unwrap().into())
}

/// With the rows of `file` in place of its own.
fn as_read(data: Dataset, file: Bytes) -> (Dataset, Bytes) {
    let Rows { count, columns } =
        Rows::read(&Table::from_bytes(file.clone()).unwrap().scan()).unwrap();
    (Dataset { rows: count, columns, ..data }, file)
}

/// What a merge makes of Variants that format 1 stored.
fn variant_structs(options: WriteOptions) -> (Dataset, Bytes) {
    let data = variants::lookups();
    let old = Table::from_bytes(file_of_variants_as_structs(&data.batches[0], options)).unwrap();
    (data, Merge::tables([old]).write_to(Vec::new()).unwrap().into())
}

fn stream_with_lookups(options: WriteOptions) -> (Dataset, Bytes) {
    let data = variants::lookups();
    let table = data.table(options.index(["v"]).row_copy(true).stripe_rows(30));
    let blocks = BlockStream::new(&table).unwrap().blocks().map(Result::unwrap);
    (data, Vec::from_iter(blocks).concat().into())
}

/// The rows three times over, with a stripe for each of `ways`.
fn in_each_way(data: Dataset, ways: [WriteOptions; 3]) -> (Dataset, Bytes) {
    let file = Merge::tables(ways.map(|options| data.table(options))).write_to(Vec::new());
    let rows = data.all().take((0..3).flat_map(|_| 0..data.rows));
    (Dataset { rows: rows.count, columns: rows.columns, ..data }, file.unwrap().into())
}

fn make(name: &str) -> (Dataset, Bytes) {
    let (random, options) = (&mut Random::new(2), WriteOptions::default().threads(1));
    let flat = options.clone().maps(MapLayout::Flat);
    let (data, options) = match name {
        "digits" => (digits(random), options),
        "windows" => (windows(random), options),
        "repeated_lists" => (repeated_lists(random), options),
        "key_lists" => (key_lists(random), flat),
        "sparse_keys" => (sparse_keys(random), flat),
        "repeated_rows" => (repeated_rows(random), flat),
        "row_copy" => {
            let indexed = options.clone().index(["note", "m['a']"]);
            let ways = [flat.row_copy(true), indexed.row_copy(true), options];
            return in_each_way(row_copy(random), ways);
        }
        "indexes" => (indexes(random), options.index(["id, x, kind, m, m['user']"])),
        "any_key_order" => {
            let data = any_key_order(random);
            let file = data.file(options.any_key_order(true));
            return (in_order_of(&file, &data), file);
        }
        "variants" => (variants::typed_streams(), flat),
        "variant_buckets" => (variants::buckets(), options),
        "variant_lists" => (variants::sparse_paths(random), flat),
        "variant_repeats" => (variants::repeated_documents(random), flat),
        "variant_lookups" => {
            let both = |options: WriteOptions| options.index(["v, v.id, v.in.x"]).row_copy(true);
            return in_each_way(variants::lookups(), [both(flat), both(options.clone()), options]);
        }
        "field_statistics" => (field_statistics(random), flat),
        "edited" => return edited(random),
        "two_versions" => return two_versions(),
        // A small budget makes short bands.
        "bands" => (bands(), options.row_copy(true).memory(512 << 10)),
        "reordered_copy" => {
            let data = key_lists(random);
            let file = data.file(flat.any_key_order(true).row_copy(true));
            return (in_order_of(&file, &data), file);
        }
        "unusual_indexes" => (unusual_indexes(), options.index(["runs, m[''], s.n"])),
        "stripe_bounds" => return stripe_bounds(options),
        "sorted" => return sorted(options),
        "partitioned_lookups" => return partitioned_lookups(options),
        "variant_structs" => return variant_structs(options),
        "stream_with_lookups" => return stream_with_lookups(flat),
        _ => unreachable!("{name}"),
    };
    let file = data.file(options);
    (data, file)
}

#[test]
#[ignore = "writes those that are neither in tests/golden/v2 nor frozen"]
fn make_the_files() {
    let names = FILES.iter().map(|(name, _)| format!("{name}.dally")).chain([STREAMS[1].into()]);
    for name in names.filter(|name| !is_frozen("v2", name) && !folder(2).join(name).exists()) {
        let path = folder(2).join(name);
        let (data, file) = make(path.file_stem().unwrap().to_str().unwrap());
        File::create_new(&path).unwrap().write_all(&file).unwrap();
        let columns = data.schema.fields().iter().zip(&data.columns);
        let arrays = columns.map(|(field, values)| array_of(field.data_type(), values));
        let batch = batch_of(&data.schema, arrays.collect(), data.rows);
        let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD));
        let out = File::create_new(path.with_extension("arrows")).unwrap();
        let mut out =
            StreamWriter::try_new_with_options(out, &data.schema, options.unwrap()).unwrap();
        out.write(&batch).and_then(|()| out.finish()).unwrap();
    }
}
