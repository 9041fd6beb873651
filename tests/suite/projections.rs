//! Aliases, casts, patterns, keys as columns, and the fields of a map's values.

use std::sync::Arc;

use dally::arrow::array::builder::{Int64Builder, MapBuilder, StringBuilder, StructBuilder};
use dally::arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, StructArray};
use dally::arrow::datatypes::{DataType, Field};
use dally::{
    BlockScan, Column, Expr, KeySearch, KeysAs, MapLayout, ReadFrom, Scan, Strings, WriteOptions,
};

use crate::support::assert_fails;
use crate::support::batches::{ids_where, shown, table_of, whole};

/// A map whose values are `{score, label}`.
fn scores(rows: impl Iterator<Item = Vec<(&'static str, Option<i64>)>>) -> ArrayRef {
    let fields = vec![
        Field::new("score", DataType::Int64, true),
        Field::new("label", DataType::Utf8, false),
    ];
    let mut map =
        MapBuilder::new(None, StringBuilder::new(), StructBuilder::from_fields(fields, 0));
    for row in rows {
        for (key, score) in row {
            map.keys().append_value(key);
            map.values().field_builder::<Int64Builder>(0).unwrap().append_option(score);
            map.values()
                .field_builder::<StringBuilder>(1)
                .unwrap()
                .append_value(key.to_uppercase());
            map.values().append(true);
        }
        map.append(true).unwrap();
    }
    Arc::new(map.finish())
}

fn batch() -> RecordBatch {
    let mut attrs = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
    for row in [
        &[("http.url", "/"), ("ms", "9"), ("http.code", "200")][..],
        &[("http.code", "x"), ("*", "!")],
        &[],
    ] {
        for (key, value) in row {
            attrs.keys().append_value(key);
            attrs.values().append_value(value);
        }
        attrs.append(!row.is_empty()).unwrap();
    }
    let (ids, attrs): (ArrayRef, ArrayRef) =
        (Arc::new(Int64Array::from(vec![0, 1, 2])), Arc::new(attrs.finish()));
    let record =
        StructArray::try_from(vec![("known as", ids.clone()), ("attrs", attrs.clone())]).unwrap();
    let scores =
        scores([vec![("a", Some(1)), ("b", None)], vec![("b", Some(2))], vec![]].into_iter());
    RecordBatch::try_from_iter([
        ("id", ids),
        ("attrs", attrs),
        ("s", Arc::new(record)),
        ("scores", scores),
    ])
    .unwrap()
}

/// The table in each way that it can be stored and read.
fn scans() -> [Scan; 3] {
    let scan = |maps, copy| {
        table_of(&batch(), WriteOptions::default().maps(maps).row_copy(copy))
            .scan()
            .read_from(if copy { ReadFrom::RowCopy } else { ReadFrom::Columns })
    };
    [scan(MapLayout::Flat, false), scan(MapLayout::Plain, false), scan(MapLayout::Flat, true)]
}

fn assert_gives(keys_as: KeysAs, columns: &str, expected: &[&str]) {
    for scan in scans().map(|scan| scan.columns([columns]).keys_as(keys_as)) {
        assert_eq!(shown(&whole(&scan).unwrap()), expected, "{columns}");
        for strings in [Strings::View, Strings::Dictionary] {
            assert_eq!(
                shown(&whole(&scan.clone().strings(strings)).unwrap()),
                expected,
                "{columns}"
            );
        }
    }
}

#[test]
fn an_alias_or_a_cast_makes_a_column_of_its_own() {
    assert_gives(
        KeysAs::Map,
        "id AS \"the id\", id, id::DOUBLE as f",
        &["the id: 0 | 1 | 2", "id: 0 | 1 | 2", "f: 0.0 | 1.0 | 2.0"],
    );
    assert_gives(
        KeysAs::Map,
        "attrs[ms] AS ms, attrs[ms]",
        &["ms: 9 | null | null", "attrs: {ms: 9} | {} | null"],
    );
    assert_gives(
        KeysAs::Map,
        "TRY_CAST(s.attrs['http.code'] AS decimal(5, 1))",
        &["s.attrs.http.code: 200.0 | null | null"],
    );
    assert_gives(KeysAs::Map, "attrs[ms,'*'] AS some", &["some: {ms: 9} | {*: !} | null"]);
    assert_gives(KeysAs::Map, "attrs[none]::INT AS none", &["none: null | null | null"]);
    assert_gives(KeysAs::Map, "s.known as", &["s: {known as: 0} | {known as: 1} | {known as: 2}"]);
    let column = Column::new("attrs")
        .keys(["ms"])
        .try_cast(DataType::Int32)
        .cast(DataType::Utf8)
        .alias("a b");
    assert_eq!(column.to_string(), "CAST(TRY_CAST(attrs['ms'] AS INTEGER) AS VARCHAR) AS \"a b\"");
    assert_gives(KeysAs::Map, &column.to_string(), &["a b: 9 | null | null"]);
}

#[test]
fn keys_are_chosen_by_patterns() {
    assert_gives(
        KeysAs::Map,
        "attrs[LIKE 'http.%']",
        &["attrs: {http.url: /, http.code: 200} | {http.code: x} | null"],
    );
    assert_gives(
        KeysAs::Map,
        "attrs[like '%!.u%' escape '!'], attrs['*'], attrs[LIKE 'm_']",
        &["attrs: {http.url: /, ms: 9} | {*: !} | null"],
    );
    assert_gives(
        KeysAs::Struct,
        "attrs[LIKE 'http.%']",
        &["attrs: {http.code: 200, http.url: /} | {http.code: x, http.url: null} | null"],
    );
    assert_gives(
        KeysAs::Struct,
        "scores[*].score",
        &[
            "scores: {a: {score: 1}, b: {score: null}} | {a: null, b: {score: 2}} | {a: null, b: null}",
        ],
    );
    for scan in scans() {
        assert_eq!(whole(&scan.columns(["attrs[*]"])).unwrap().column(0), batch().column(1));
    }
}

#[test]
fn each_key_can_be_a_column() {
    assert_gives(
        KeysAs::Columns,
        "attrs[ms,none], id, attrs[ms]",
        &["attrs.ms: 9 | null | null", "attrs.none: null | null | null", "id: 0 | 1 | 2"],
    );
    assert_gives(
        KeysAs::Columns,
        "s.attrs[LIKE 'h%'] AS a",
        &["a.http.code: 200 | x | null", "a.http.url: / | null | null"],
    );
    assert_gives(
        KeysAs::Columns,
        "scores[*].score::DOUBLE",
        &["scores.a.score: 1.0 | null | null", "scores.b.score: null | 2.0 | null"],
    );
    assert_gives(
        KeysAs::Columns,
        "attrs[ms] AS x, scores[a].score AS y",
        &["x: 9 | null | null", "y: 1 | null | null"],
    );
    let all = scans()[0].clone().keys_as(KeysAs::Columns).schema().unwrap();
    let names = [
        "id",
        "attrs.*",
        "attrs.http.code",
        "attrs.http.url",
        "attrs.ms",
        "s",
        "scores.a",
        "scores.b",
    ];
    assert_eq!(Vec::from_iter(all.fields().iter().map(|field| field.name())), names);
}

#[test]
fn the_fields_of_a_maps_values_are_projected_and_pruned() {
    assert_gives(
        KeysAs::Map,
        "scores[b].score",
        &["scores: {b: {score: null}} | {b: {score: 2}} | {}"],
    );
    assert_gives(
        KeysAs::Map,
        "scores[a]['label'], scores[b].score",
        &[
            "scores: {a: {label: A, score: 1}, b: {label: B, score: null}} | {b: {label: B, score: 2}} | {}",
        ],
    );
    assert_gives(KeysAs::Map, "scores[b].label AS b", &["b: B | B | null"]);
    let lazy = scans()[0]
        .clone()
        .columns(["scores[*].score"])
        .lazy_batches()
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    assert_eq!(
        lazy.column_key("scores", "b").unwrap().data_type().to_string(),
        "Struct(\"score\": Int64)"
    );

    // With 50 rows alike, each distinct row is stored once.
    for alike in [1, 50] {
        let rows = (0..4000).map(|row| {
            vec![("a", (row < 3000).then_some(row / alike * alike)), ("b", Some(0)), ("c", None)]
        });
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..4000));
        let batch = RecordBatch::try_from_iter([("id", ids), ("m", scores(rows))]).unwrap();
        let scan = table_of(&batch, WriteOptions::default().stripe_rows(1000)).scan();
        for (filter, rows, pruned) in [
            ("m['a'].score >= 2500", 500, 3),
            ("m['a'].score IS NULL", 1000, 3),
            ("m['a'].label = 'B'", 0, 4),
        ] {
            assert_eq!(ids_where(&scan, filter).unwrap().len(), rows, "{filter}");
            let explained = scan.clone().filter(Expr::parse(filter).unwrap()).explain().unwrap();
            assert_eq!(explained.pruned().stripes(), pruned, "{filter}");
        }
    }
}

#[test]
fn keys_are_listed_by_prefix_and_filter() {
    for scan in scans() {
        let list = |scan: &Scan, search| {
            Vec::from_iter(
                scan.map_keys(search)
                    .unwrap()
                    .iter()
                    .map(|key| format!("{} {}", key.key(), key.num_rows())),
            )
        };
        let http = KeySearch::new("s.attrs").prefix("http.");
        assert_eq!(list(&scan, http.clone()), ["'http.code' 2", "'http.url' 1"]);
        let has_ms = |batch: &dally::LazyBatch| {
            Ok(batch.column("attrs.ms")?.nulls().unwrap().inner().clone().into())
        };
        let some = scan
            .clone()
            .keys_as(KeysAs::Columns)
            .strings(Strings::Dictionary)
            .predicate(["attrs[ms]"], has_ms);
        assert_eq!(list(&some, http.clone()), ["'http.code' 1", "'http.url' 1"]);
        assert_eq!(list(&scan.filter(Expr::column("id").gt(0)), http), ["'http.code' 1"]);
    }
}

#[test]
fn a_stream_of_blocks_lists_no_keys() {
    let mut stream = Vec::new();
    dally::BlockStream::new(&table_of(&batch(), WriteOptions::default()))
        .unwrap()
        .write_to(&mut stream)
        .unwrap();
    let read = |columns| {
        BlockScan::new()
            .columns([columns])
            .keys_as(KeysAs::Columns)
            .read(&stream[..])?
            .collect::<dally::Result<Vec<_>>>()
    };
    assert_eq!(shown(&read("attrs[ms]").unwrap()[0]), ["attrs.ms: 9 | null | null"]);
    assert_fails(read("attrs[*]"), &["cannot tell its keys in advance"]);
}

#[test]
fn wrong_projections_are_refused() {
    let [scan, ..] = scans();
    for (columns, cause) in [
        ("id, attrs[ms] AS id", "two columns would be named id"),
        ("attrs[ms,url]::INT", "only a column, one field or one key can be cast"),
        ("attrs::INT", "cannot cast attrs"),
        ("id::NUMBER", "expected a scalar type"),
        ("CAST(id AS INT", "expected `)`"),
        ("id[*]", "id is Int64, not a map"),
        ("attrs[LIKE 'a' ESCAPE 'ab']", "one character"),
        ("scores[a].points::INT", "no field points"),
        (&format!("{}id AS INT)", "CAST(".repeat(100_000)), "bad columns"),
    ] {
        assert_fails(scan.clone().columns([columns]).schema(), &[cause]);
    }
}
