//! Makes the golden files of format version 1. It never replaces one.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use arrow_ipc::CompressionType;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use dally::arrow::datatypes::DataType::*;
use dally::arrow::datatypes::IntervalUnit::*;
use dally::arrow::datatypes::TimeUnit::*;
use dally::arrow::datatypes::{Field, Schema, UnionFields, UnionMode};
use dally::{BlockStream, MapLayout, PartitionedWriter, Partitioning, WriteOptions};
use dally_format::metadata::Footer;

use crate::support::golden::path;
use crate::support::types::{dictionary_of, list_of, map_of, struct_of};
use crate::support::value::{column, map};
use crate::support::write::stripes_of;
use crate::support::{Dataset, Random, Value};

fn noise(row: i64, salt: u64) -> i64 {
    let mix = |x: u64| (x ^ x >> 31).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mix(mix(mix(row as u64 + 1) ^ salt)) >> 1) as i64
}

fn each<T: Into<Value>>(rows: i64, value: impl Fn(i64) -> T) -> Vec<Value> {
    column((0..rows).map(value))
}

fn words(row: i64, count: u64) -> String {
    let all = ["north", "river", "größe", "market", "stone", "bridge", "old", "street", "東", "of"];
    let word = |at| format!("{}{}", all[noise(row, at) as usize % 10], noise(row, at + 99) % 40);
    Vec::from_iter((0..count).map(word)).join(" ")
}

fn integers() -> Dataset {
    let n = 300;
    Dataset::of([
        ("constant", Int64, each(n, |_| -7)),
        ("packed", Int32, each(n, |row| noise(row, 1) % 100 - 50)),
        ("delta", Int64, each(n, |row| 1_700_000_000_000 + 1000 * row + noise(row, 2) % 7)),
        ("runs", Int64, each(n, |row| noise(row / 40, 3) % 500)),
        (
            "patched",
            Int64,
            each(
                n,
                |row| if row % 70 == 9 { noise(row, 4) - (1 << 62) } else { noise(row, 4) % 8 },
            ),
        ),
        ("scaled", Int64, each(n, |row| 5 + 100_000 * (noise(row, 5) % 200))),
        ("raw", UInt8, each(n, |row| noise(row, 6) % 256)),
        ("short", Int16, each(n, |row| (row % 9 != 0).then(|| noise(row, 7) % 30 - 15))),
        (
            "unsigned",
            UInt64,
            each(n, |row| Value::Int(u64::MAX as i128 - (noise(row, 8) % 16) as i128)),
        ),
        ("decimal", Decimal128(30, 2), each(n, |row| noise(row, 9) % 400 - 200)),
        ("dictionary", Int64, each(n, |row| noise(noise(row, 10) % 9, 11))),
    ])
}

fn floats() -> Dataset {
    let odd = [f64::NAN, -0.0, f64::NEG_INFINITY, f64::from_bits(0xFFF8_0000_0000_0123)];
    let hundredths = |row| (noise(row, 1) % 20_000 - 10_000) as f64 / 100.0;
    let n = 160;
    Dataset::of([
        (
            "scaled",
            Float64,
            each(n, |row| if row % 41 == 7 { odd[row as usize / 41] } else { hundredths(row) }),
        ),
        (
            "single",
            Float32,
            each(n, |row| Value::F32(((noise(row, 2) % 900) as f32 / 10.0).to_bits())),
        ),
        ("raw", Float32, each(n, |row| Value::F32(noise(row, 3) as u32))),
        ("dictionary", Float64, each(n, |row| Value::F64(noise(noise(row, 4) % 5, 5) as u64))),
    ])
}

fn booleans() -> Dataset {
    let flags = |flag: fn(i64) -> bool| each(1500, |row| Value::Bool(flag(row)));
    Dataset::of([
        ("none", Boolean, flags(|_| false)),
        ("all", Boolean, flags(|_| true)),
        ("bitmap", Boolean, flags(|row| noise(row, 1) % 2 == 0)),
        ("few_set", Boolean, flags(|row| noise(row, 2) % 90 == 0)),
        ("few_clear", Boolean, flags(|row| noise(row, 3) % 90 != 0)),
        ("flips", Boolean, flags(|row| row / 170 % 2 == 1)),
        (
            "nulls",
            Boolean,
            each(1500, |row| (row % 200 == 3).then_some(Value::Bool(row % 400 == 3))),
        ),
        ("only_nulls", Int32, vec![Value::Null; 1500]),
    ])
}

fn text() -> Dataset {
    let n = 40;
    Dataset::of([
        (
            "plain",
            Binary,
            each(n, |row| Value::Bytes(noise(row, 1).to_le_bytes()[..row as usize % 8].into())),
        ),
        ("short", Utf8, each(n, |row| Value::Text(words(row, 1)))),
        (
            "views",
            Utf8View,
            each(n, |row| (row % 5 > 0).then(|| Value::Text(words(row % 3, row as u64 % 3 * 2)))),
        ),
    ])
}

fn fsst() -> Dataset {
    let text = |row| format!("{}{}", words(row, 2), if row % 97 == 0 { "~" } else { "" });
    Dataset::of([("text", Utf8, each(420, |row| Value::Text(text(row))))])
}

fn dictionary() -> Dataset {
    let entry = |row| format!("{:x}", noise(noise(row, 1) % 110, 2));
    Dataset::of([
        ("text", Utf8, each(700, |row| Value::Text(entry(row)))),
        ("views", Utf8View, each(700, |row| Value::Text(words(noise(row, 3) % 4, 3)))),
    ])
}

fn zstd() -> Dataset {
    let line = |row| format!("{} {row}", "all work and no play ".repeat(3));
    Dataset::of([("text", Utf8, each(200, |row| Value::Text(line(row))))])
}

fn lists() -> Dataset {
    let items = |row: i64| (0..noise(row, 1) % 4).map(move |at| 4 * row + at);
    let pair =
        |at| Value::Struct(vec![(at % 3 > 0).then_some(at).into(), Value::Text(words(at % 2, 1))]);
    let nested = |at| (at % 5 > 0).then(|| Value::List(column(items(at))));
    let n = 90;
    Dataset::of([
        (
            "numbers",
            list_of(Int64),
            each(n, |row| (row % 7 > 0).then(|| Value::List(column(items(row))))),
        ),
        (
            "pairs",
            list_of(struct_of([("n", Int32), ("s", Utf8)])),
            each(n, |row| Value::List(column(items(row).map(pair)))),
        ),
        (
            "nested",
            list_of(list_of(Int32)),
            each(n, |row| Value::List(column(items(row).map(nested)))),
        ),
    ])
}

fn zones() -> Dataset {
    Dataset::of([
        ("sorted", Int64, each(7000, |row| row / 3)),
        ("late", Int32, each(7000, |row| (row > 2100).then_some(row))),
        ("gaps", Int64, each(7000, |row| (row < 130).then(|| noise(row, 1)))),
    ])
}

fn flat_maps() -> Dataset {
    let tags = |row: i64| {
        let mut keys = Vec::from_iter(
            ["a", "b", "", "größe"].into_iter().filter(|key| noise(row, key.len() as u64) % 3 > 0),
        );
        keys.extend((row % 7 == 2).then_some("a"));
        if row % 5 == 0 {
            keys.reverse();
        }
        let value =
            |at: usize| (noise(row, at as u64) % 6 > 0).then(|| Value::Text(words(row % 3, 1)));
        (row % 11 != 4).then(|| map(keys.into_iter().enumerate().map(|(at, key)| (key, value(at)))))
    };
    let inner = |row: i64| {
        map([-1, 7]
            .map(|key: i64| (key, Value::List(column(0..row % 3))))
            .into_iter()
            .skip(row as usize % 3))
    };
    let n = 60;
    Dataset::of([
        ("tags", map_of(Utf8, Utf8), each(n, tags)),
        (
            "s",
            struct_of([("m", map_of(Int32, list_of(Int64)))]),
            each(n, |row| (row % 9 > 0).then(|| Value::Struct(vec![inner(row)]))),
        ),
        (
            "coded",
            map_of(Binary, dictionary_of(Int8, Utf8)),
            each(n, |row| {
                map([(Value::Bytes(vec![0xFF, row as u8 % 2]), ["x", "y", "z"][row as usize % 3])])
            }),
        ),
    ])
}

fn rare_keys() -> Dataset {
    let entries = |row: i64| {
        let mut keys = vec![1, 2];
        (0..2).for_each(|at| keys.insert(noise(row, at) as usize % 3, 100 + 2 * row + at as i64));
        map(keys.into_iter().map(|key| (key, if key < 100 { row % 4 } else { 0 })))
    };
    Dataset::of([("m", map_of(Int64, Int64), each(600, entries))])
}

fn row_index() -> Dataset {
    let entries = |row| (0..70).filter(move |key| noise(row, *key as u64) % 5 < 2);
    Dataset::of([(
        "m",
        map_of(Int32, Int64),
        each(40, |row| map(entries(row).map(|key| (key, noise(row, 99 + key as u64) >> 20)))),
    )])
}

fn types() -> Dataset {
    let item = || Arc::new(Field::new("item", Int16, true));
    let variants = || {
        UnionFields::try_new([3, 0], [Field::new("n", Int32, true), Field::new("s", Utf8, true)])
            .unwrap()
    };
    let mut types = vec![
        Null,
        Boolean,
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        Utf8,
        LargeUtf8,
        Utf8View,
        Binary,
        LargeBinary,
        BinaryView,
        Date32,
        Date64,
        Time32(Second),
        Time32(Millisecond),
        Time64(Microsecond),
        Time64(Nanosecond),
        Interval(YearMonth),
        Interval(DayTime),
        Interval(MonthDayNano),
        Timestamp(Second, None),
        Timestamp(Nanosecond, Some("+05:30".into())),
        Decimal32(9, 2),
        Decimal64(18, 0),
        Decimal128(38, 10),
        Decimal256(76, -3),
        FixedSizeBinary(3),
        FixedSizeBinary(0),
        List(item()),
        LargeList(item()),
        ListView(item()),
        LargeListView(item()),
        FixedSizeList(item(), 2),
        struct_of([("x", Int8), ("s", struct_of([("y", Boolean)]))]),
        struct_of([]),
        map_of(Utf8, Int8),
        map_of(Float32, Int8),
        list_of(map_of(Int8, Int8)),
        Union(variants(), UnionMode::Sparse),
        Union(variants(), UnionMode::Dense),
        dictionary_of(Int8, Utf8),
        list_of(dictionary_of(UInt16, Int64)),
        RunEndEncoded(
            Field::new("run_ends", Int32, false).into(),
            Field::new("values", Utf8, true).into(),
        ),
    ];
    types.extend([Second, Millisecond, Microsecond, Nanosecond].map(Duration));
    let mut fields = Vec::from_iter(
        types.into_iter().enumerate().map(|(at, of)| Field::new(format!("c{at}"), of, true)),
    );
    fields.push(
        Field::new("c0", Int32, false).with_metadata([("ARROW:extension:name", "example.tag")]),
    );
    fields.push(Field::new("ordered", dictionary_of(Int8, Utf8), false).with_dict_is_ordered(true));
    let schema = Schema::new(fields).with_metadata([("origin", "größe")]);
    let mut data = Dataset::random(&mut Random::new(5), schema, 9);
    data.batches = vec![data.single_batch(&mut Random::new(0), 0.0)];
    data
}

fn chunks() -> Dataset {
    let entries = |row| map([(1, noise(row, 1) % (1 << 20)), (2, noise(noise(row, 2) % 150, 3))]);
    let line = |row| {
        if row == 256 { "x".into() } else { format!("{} {row}", "all work and no play ".repeat(3)) }
    };
    let n = 900;
    Dataset::of([
        ("m", map_of(Int32, Int64), each(n, entries)),
        ("text", Utf8, each(n, |row| (row <= 256).then(|| Value::Text(line(row))))),
    ])
}

fn escapes() -> Dataset {
    let odd = |row: i64| if row % 2 == 0 { vec![(row / 2) as u8] } else { Vec::new() };
    Dataset::of([(
        "bytes",
        Binary,
        each(500, |row| Value::Bytes([words(row, 2).into_bytes(), odd(row)].concat())),
    )])
}

fn buckets() -> Dataset {
    let with =
        |repeats: usize| move |_| map((0..70).chain(vec![3; repeats]).map(|key: i64| (key, 1)));
    Dataset::of([
        ("once", map_of(Int8, Int8), each(40, with(1))),
        ("often", map_of(Int8, Int8), each(40, with(120))),
    ])
}

fn only_rare_keys() -> Dataset {
    Dataset::of([(
        "m",
        map_of(Int32, Int8),
        each(4096, |row| (row % 500 < 9).then(|| map([(row, 1)]))),
    )])
}

fn required() -> Dataset {
    let runs = |of| {
        RunEndEncoded(
            Field::new("run_ends", Int16, false).into(),
            Field::new("values", of, true).into(),
        )
    };
    let types = [
        Interval(DayTime),
        Interval(MonthDayNano),
        Duration(Microsecond),
        FixedSizeBinary(3),
        runs(Float64),
        runs(Utf8),
        dictionary_of(Int8, Int32),
    ];
    let fields =
        types.into_iter().enumerate().map(|(at, of)| Field::new(format!("c{at}"), of, false));
    let mut data = Dataset::random(&mut Random::new(1), Schema::new(Vec::from_iter(fields)), 12);
    data.batches = vec![data.single_batch(&mut Random::new(0), 0.0)];
    data
}

fn save(name: &str, data: &Dataset, extension: &str, bytes: &[u8]) {
    let create = |extension| File::create_new(path(&format!("{name}.{extension}"))).unwrap();
    create(extension).write_all(bytes).unwrap();
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD));
    let mut writer =
        StreamWriter::try_new_with_options(create("arrows"), &data.schema, options.unwrap())
            .unwrap();
    data.batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.finish().unwrap();
}

#[test]
#[ignore = "run once"]
fn make() {
    let (default, flat) = (WriteOptions::default, || stripes_of(40).maps(MapLayout::Flat));
    let no_rows = Dataset { batches: Vec::new(), ..text() };
    let tables = [
        ("integers", integers(), default()),
        ("floats", floats(), default()),
        ("booleans", booleans(), default()),
        ("text", text(), stripes_of(25)),
        ("fsst", fsst(), default()),
        ("dictionary", dictionary(), default()),
        ("zstd", zstd(), default()),
        ("compact", fsst(), default().compact(true)),
        ("lists", lists(), default()),
        ("zones", zones(), default()),
        ("flat_maps", flat_maps(), flat().key_group("tags", ["größe", "a"])),
        ("plain_maps", flat_maps(), default().maps(MapLayout::Plain)),
        ("rare_keys", rare_keys(), default()),
        ("row_index", row_index(), flat()),
        ("types", types(), default()),
        ("chunks", chunks(), default().maps(MapLayout::Flat)),
        ("escapes", escapes(), default()),
        ("buckets", buckets(), flat()),
        ("only_rare_keys", only_rare_keys(), default().maps(MapLayout::Flat)),
        ("required", required(), default()),
        ("no_rows", no_rows, default()),
    ];
    for (name, data, options) in tables {
        save(name, &data, "dally", &data.file(options));
    }
    let blocks = BlockStream::new(&flat_maps().table(flat())).unwrap().blocks();
    save("stream", &flat_maps(), "blocks", &Vec::from_iter(blocks.map(Result::unwrap)).concat());

    let by_hash = Partitioning::by_hash(["name", "id"], 3).unwrap();
    let rows = |ids: &[i64]| {
        let names = ids.iter().map(|id| (id % 6 > 0).then(|| Value::Text(words(id % 4, 1))));
        Dataset::of([("id", Int64, column(ids.iter().copied())), ("name", Utf8, column(names))])
    };
    let mut ids = Vec::from_iter(0..60);
    let all = rows(&ids);
    let mut writer =
        PartitionedWriter::new(Vec::new(), all.schema.clone(), by_hash.clone(), default()).unwrap();
    for start in [0, 30] {
        writer.write(&all.batches[0].slice(start, 30)).unwrap();
        writer.flush().unwrap();
    }
    let owners = by_hash.assign(&all.batches[0]).unwrap();
    ids.sort_by_key(|id| (id / 30, owners[*id as usize]));
    save("partitioned", &rows(&ids), "dally", &writer.finish().unwrap());

    let (all, by_id) = (rows(&[1, 2, 3]), Partitioning::by_id(4).unwrap());
    let mut writer =
        PartitionedWriter::new(Vec::new(), all.schema.clone(), by_id, default()).unwrap();
    writer.write_with_ids(&all.batches[0], &[3, 0, 3]).unwrap();
    save("partitioned_by_id", &rows(&[2, 1, 3]), "dally", &writer.finish().unwrap());

    let file = all.file(stripes_of(2));
    let size = file.len() as u64;
    let (stripes, end) = file.split_at(file.len() - Footer::length(&file, size).unwrap());
    let mut footer = Footer::read(end, size).unwrap();
    footer.stripes.reverse();
    save("reordered", &rows(&[3, 1, 2]), "dally", &[stripes, &footer.write().unwrap()].concat());
}
