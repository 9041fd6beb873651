//! `describe`, against a plain evaluation of the rows, and what it reads.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Arc;

use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use dally::arrow::array::cast::AsArray;
use dally::arrow::array::types::{Float64Type, Int64Type};
use dally::arrow::array::*;
use dally::arrow::buffer::{NullBuffer, OffsetBuffer};
use dally::arrow::datatypes::{DataType, Field, Fields, Schema};
use dally::internal::variant::{is_variant, variant_field};
use dally::{
    Dataset, DatasetOptions, KeySearch, KeysAs, MapKey, MapLayout, Scan, Strings, WriteOptions,
};

use crate::support::batches::{file_of, table_of};
use crate::support::documents::{Document, documents, variants};
use crate::support::{Random, assert_fails, for_seeds, sql};

#[derive(Clone, Debug, PartialEq, PartialOrd)]
enum Plain {
    Integer(i64),
    Number(f64),
    /// Above all numbers.
    NaN,
    Text(String),
}

fn number(value: f64) -> Plain {
    if value.is_nan() { Plain::NaN } else { Plain::Number(value) }
}

/// `None` for a list.
fn plain(array: &ArrayRef, row: usize) -> Option<Plain> {
    let one = array.slice(row, 1);
    let as_type = |to| cast(&one, &to).unwrap();
    Some(match array.data_type() {
        DataType::List(_) => return None,
        own if own.is_integer() => {
            Plain::Integer(as_type(DataType::Int64).as_primitive::<Int64Type>().value(0))
        }
        own if own.is_numeric() => {
            number(as_type(DataType::Float64).as_primitive::<Float64Type>().value(0))
        }
        _ => Plain::Text(array_value_to_string(&one, 0).unwrap()),
    })
}

/// The rows, the nulls, the minimum and the maximum.
type Counts = (u64, u64, Option<Plain>, Option<Plain>);

/// By column, key and Variant type.
#[derive(Debug, Default, PartialEq)]
struct Model(BTreeMap<[String; 3], Counts>);

impl Model {
    fn add(&mut self, name: [&str; 3], is_null: bool, value: Option<Plain>) {
        let (rows, nulls, min, max) = self.0.entry(name.map(String::from)).or_default();
        (*rows, *nulls) = (*rows + 1, *nulls + u64::from(is_null));
        for (end, beyond) in [(min, Ordering::Less), (max, Ordering::Greater)] {
            if value.is_some() && (end.is_none() || value.partial_cmp(end) == Some(beyond)) {
                end.clone_from(&value);
            }
        }
    }

    fn add_value(&mut self, name: [&str; 3], array: &ArrayRef, row: Option<usize>) {
        let row = row.filter(|row| array.slice(*row, 1).logical_null_count() == 0);
        self.add(name, row.is_none(), row.and_then(|row| plain(array, row)));
    }

    fn add_document(&mut self, column: &str, path: &str, document: &Document) {
        let (kind, value) = match document {
            Document::Null => ("null", None),
            Document::Integer(own) => ("integer", Some(Plain::Integer(*own))),
            Document::Double(own) => ("double", Some(number(*own))),
            Document::Decimal(digits, scale) => {
                ("decimal", Some(number(*digits as f64 / 10_f64.powi((*scale).into()))))
            }
            Document::Text(own) => ("string", Some(Plain::Text(own.clone()))),
            Document::Boolean(own) => ("boolean", Some(Plain::Text(own.to_string()))),
            Document::Object(fields) => {
                for (name, field) in fields {
                    self.add_document(
                        column,
                        format!("{path}.{name}").trim_start_matches('.'),
                        field,
                    );
                }
                if path.is_empty() {
                    return;
                }
                ("object", None)
            }
            _ => ("array", None),
        };
        self.add([column, path, kind], kind == "null", value);
    }

    /// `row` is `None` under a null struct.
    fn add_row(&mut self, name: &str, (field, array): (&Field, &ArrayRef), row: Option<usize>) {
        let valid = row.filter(|row| array.is_valid(*row));
        if is_variant(field) {
            let own = valid.and_then(|row| documents(&array.slice(row, 1)).remove(0));
            own.iter().for_each(|document| self.add_document(name, "", document));
        } else if let Some(record) = array.as_struct_opt() {
            for (field, child) in record.fields().iter().zip(record.columns()) {
                self.add_row(&format!("{name}.{}", field.name()), (field, child), valid);
            }
        } else if let Some(map) = array.as_map_opt() {
            let (Some(row), mut seen) = (valid, BTreeSet::new()) else { return };
            let entries = map.value(row);
            for entry in 0..entries.len() {
                let key = array_value_to_string(entries.column(0), entry).unwrap();
                if seen.insert(key.clone()) {
                    self.add_value([name, &key, ""], entries.column(1), Some(entry));
                }
            }
        } else {
            self.add_value([name, "", ""], array, row);
        }
    }

    fn of_rows(scan: &Scan) -> (u64, Self) {
        let (mut rows, mut model) = (0, Self::default());
        for batch in scan.batches().unwrap().map(Result::unwrap) {
            rows += batch.num_rows() as u64;
            for (field, array) in batch.schema().fields().iter().zip(batch.columns()) {
                (0..array.len())
                    .for_each(|row| model.add_row(field.name(), (field, array), Some(row)));
            }
        }
        (rows, model)
    }

    fn described(scan: &Scan) -> (u64, Self) {
        let description = scan.describe().unwrap();
        let each = description.summaries().iter().filter(|one| one.num_rows() > 0).map(|one| {
            let key = one.key().map(|key| key.as_str().map_or(key.to_string(), String::from));
            let name = [one.column(), &key.unwrap_or_default(), one.variant_type().unwrap_or("")]
                .map(String::from);
            let [min, max] = [one.min(), one.max()].map(|end| plain(end?, 0));
            (name, (one.num_rows(), one.null_count(), min, max))
        });
        (description.num_rows(), Self(each.collect()))
    }
}

fn float(random: &mut Random) -> f64 {
    match random.chance(0.03) {
        true => random.pick(&[f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0]),
        false => f64::from(random.range(-500..500)) / 4.0,
    }
}

/// Some are longer than a stored bound, which then cuts a character in two.
fn text(random: &mut Random) -> String {
    let start = random.pick(&["a", "m", "m", "m", "z"]);
    format!("{start}{}{}", "é".repeat(random.pick(&[0, 0, 0, 23, 30])), random.range(0..99))
}

/// With nulls.
fn values(random: &mut Random, data_type: &DataType, rows: usize) -> ArrayRef {
    let present = random.flags(rows, 0.8).into_iter();
    let array: ArrayRef = match data_type {
        DataType::Utf8 | DataType::Dictionary(..) => {
            Arc::new(StringArray::from_iter(present.map(|is| is.then(|| text(random)))))
        }
        own if own.is_floating() => {
            Arc::new(Float64Array::from_iter(present.map(|is| is.then(|| float(random)))))
        }
        _ => Arc::new(Int32Array::from_iter(present.map(|is| is.then(|| random.range(-120..120))))),
    };
    cast(&array, data_type).unwrap()
}

/// With common keys, rare ones, and perhaps repeats.
fn maps(random: &mut Random, (keys, items): (&DataType, &DataType), rows: usize) -> ArrayRef {
    let (repeats, present) = (random.pick(&[0.0, 0.1]), random.flags(rows, 0.9));
    let row = |is_present: &bool| {
        let mut own = Vec::from_iter((0..4).filter(|_| random.chance(0.7)));
        own.extend(random.chance(0.2).then(|| random.range(4..60)));
        own.extend(random.chance(repeats).then(|| random.range(0..4)));
        random.shuffle(&mut own);
        if *is_present { own } else { Vec::new() }
    };
    let all: Vec<Vec<i32>> = present.iter().map(row).collect();
    let keys = cast(&Int32Array::from(all.concat()), keys).unwrap();
    let items = values(random, items, keys.len());
    let fields = Fields::from(vec![
        Field::new("key", keys.data_type().clone(), false),
        Field::new("value", items.data_type().clone(), true),
    ]);
    let entries = StructArray::new(fields.clone(), vec![keys, items], None);
    let (field, offsets) = (
        Field::new_struct("entries", fields, false),
        OffsetBuffer::from_lengths(all.iter().map(Vec::len)),
    );
    Arc::new(MapArray::new(field.into(), offsets, entries, Some(present.into()), false))
}

fn document(random: &mut Random, depth: usize) -> Document {
    match if depth == 0 && random.chance(0.9) { 8 } else { random.range(0..9 - depth / 2) } {
        0 => Document::Null,
        1 => Document::Integer(random.range(-999..999)),
        2 => Document::Double(float(random)),
        3 => Document::Text(text(random)),
        4 => Document::Boolean(random.chance(0.5)),
        5 => Document::Decimal(random.range(-999..999), random.range(0..3)),
        6 => Document::Array(vec![Document::Integer(1)]),
        7 => Document::Array(vec![Document::Null]),
        _ => {
            let names = ["a", "b", &format!("rare{}", random.range(0..40))].map(String::from);
            Document::Object(
                names.into_iter().map(|name| (name, document(random, depth + 1))).collect(),
            )
        }
    }
}

/// An `older` file has narrower types, and lacks a column and a field.
fn batch(random: &mut Random, ids: std::ops::Range<i64>, older: bool) -> RecordBatch {
    use DataType::*;
    let (rows, dictionary) = (ids.clone().count(), Dictionary(Int32.into(), Utf8.into()));
    let (integer, real) = if older { (Int8, Float32) } else { (Int64, Float64) };
    let field = |(name, array): (&str, ArrayRef)| {
        (Arc::new(Field::new(name, array.data_type().clone(), true)), array)
    };
    let mut record =
        vec![("x", values(random, &real, rows)), ("m", maps(random, (&Utf8, &integer), rows))];
    record.extend((!older).then(|| ("y", values(random, &Date32, rows))));
    let (fields, children): (Vec<_>, _) = record.into_iter().map(field).unzip();
    let record =
        StructArray::new(fields.into(), children, Some(NullBuffer::from(random.flags(rows, 0.9))));
    let mut columns: Vec<(_, ArrayRef)> = vec![
        ("id", Arc::new(Int64Array::from_iter_values(ids))),
        ("n", values(random, &integer, rows)),
        ("t", values(random, &Utf8, rows)),
        ("d", values(random, &dictionary, rows)),
        ("b", values(random, &Boolean, rows)),
        ("l", values(random, &DataType::new_list(Int32, true), rows)),
        ("s", Arc::new(record)),
        ("f", maps(random, (&Int32, &Float32), rows)),
        ("tags", maps(random, (&Utf8, &Utf8), rows)),
        ("codes", maps(random, (&Utf8, &dictionary), rows)),
    ];
    columns.extend((!older).then(|| ("late", values(random, &Decimal128(9, 2), rows))));
    let (mut fields, mut columns): (Vec<_>, Vec<_>) = columns.into_iter().map(field).unzip();
    fields.push(variant_field("v").into());
    columns.push(variants(&Vec::from_iter(
        (0..rows).map(|_| random.chance(0.9).then(|| document(random, 0))),
    )));
    RecordBatch::try_new(Schema::new(fields).into(), columns).unwrap()
}

#[test]
fn descriptions_agree_with_the_rows() {
    for_seeds(12, |random| {
        let folder = tempfile::tempdir().unwrap();
        for day in 0..2 {
            let older = day == 0 && random.chance(0.6);
            let mut own = batch(random, day * 200..day * 200 + 200, older);
            if random.chance(0.3) {
                // Maps then store each distinct row once.
                let repeated = UInt32Array::from_iter_values((0..200).map(|row| row / 10 * 10));
                own = arrow_select::take::take_record_batch(&own, &repeated).unwrap();
            }
            let layout =
                random.pick(&[MapLayout::Auto, MapLayout::Flat, MapLayout::Flat, MapLayout::Plain]);
            let options =
                WriteOptions::default().stripe_rows(random.pick(&[30, 100, 200])).maps(layout);
            let path = folder.path().join(format!("day={day}"));
            fs::create_dir(&path).unwrap();
            fs::write(
                path.join("a.dally"),
                file_of(&own, options.any_key_order(random.chance(0.3))).unwrap(),
            )
            .unwrap();
        }
        let files =
            Dataset::open_with([folder.path()], DatasetOptions::default().union_by_name(true))
                .unwrap();
        let columns = [
            "",
            "",
            "f[0,2,7,99], tags[LIKE '1%'], s.m['1','30'], s.x",
            "v.a AS a, n::DOUBLE AS r, tags['2'] AS two, s AS z",
        ];
        for columns in columns {
            let mut scan =
                if columns.is_empty() { files.scan() } else { files.scan().columns([columns]) };
            let id = random.range(0..400);
            let filters = [
                "true",
                &format!("id >= {id}"),
                &format!("id < {id} OR f[1] > 9"),
                "day = 1",
                "n > 0",
                "id < 0",
            ]
            .map(sql);
            scan = scan.filter(random.pick(&filters)).reverse(random.chance(0.3));
            scan = match random.range(0..8) {
                0 => scan.limit(id),
                1 => scan.row_range(id..id + 150),
                _ => scan,
            };
            let expected = Model::of_rows(&scan);
            if random.chance(0.5) {
                scan = scan.keys_as(KeysAs::Struct).strings(Strings::Dictionary).row_numbers("row");
            }
            let (rows, found) = Model::described(&scan);
            assert_eq!(rows, expected.0, "{scan:?}");
            for name in found.0.keys().chain(expected.1.0.keys()) {
                assert_eq!(found.0.get(name), expected.1.0.get(name), "{name:?} of {scan:?}");
            }
        }
    });
}

#[test]
fn only_what_metadata_cannot_tell_is_read() {
    let batch = batch(&mut Random::new(1), 0..4000, false);
    let options = WriteOptions::default().stripe_rows(1000).maps(MapLayout::Flat);
    let (file, columns) =
        (file_of(&batch, options).unwrap(), "id, n, b, l, late, s.x, s.m['1'], f[0,1]");
    let read = |columns: &str, filter: &str| {
        let table = dally::Table::from_bytes(file.clone()).unwrap();
        let scan = table.scan().columns([columns]).filter(sql(filter));
        let found = Model::described(&scan);
        let loads: u64 = table.io_stats().columns().map(|(_, own)| own.bytes_read()).sum();
        assert_eq!(found, Model::of_rows(&scan));
        loads
    };
    assert_eq!(read(columns, "true"), 0);
    assert_eq!(read(columns, "id >= 1000 AND id < 3000"), 0);
    // Just the stripe that the filter divides is scanned.
    let divided = read(columns, "id >= 1500 AND id < 2000");
    assert!(divided > 0);
    assert_eq!(read(columns, "id >= 1500"), divided);
    assert!(read("t", "true") > 0, "its bounds are cut");
}

#[test]
fn common_paths_come_from_metadata_and_absent_keys_are_listed() {
    let row = |id| Some(Document::object([("n", Document::Integer(id)), ("none", Document::Null)]));
    let batch = crate::support::documents::numbered(variants(&Vec::from_iter((0..3000).map(row))));
    let table = table_of(&batch, WriteOptions::default().stripe_rows(1000).maps(MapLayout::Flat));
    let (scan, search) = (table.scan().filter(sql("id >= 1000")), KeySearch::new("v").prefix("n"));
    assert_fails(scan.describe_keys(search.clone().metadata_only(true)), &["metadata only"]);
    let found = scan.describe_keys(search).unwrap();
    let [number, none] = found.summaries() else { panic!("{found:?}") };
    assert_eq!(
        [number.min(), number.max()].map(|end| plain(end?, 0)),
        [1000, 2999].map(|end| Some(Plain::Integer(end)))
    );
    assert_eq!((none.num_rows(), none.null_count(), none.min()), (2000, 2000, None));
    assert_eq!(table.io_stats().column("v").bytes_read(), 0);

    let table = table_of(&self::batch(&mut Random::new(1), 0..9, false), WriteOptions::default());
    let found = table.scan().columns(["f[99]"]).describe().unwrap();
    let [absent] = found.summaries() else { panic!("{found:?}") };
    assert_eq!((absent.key(), absent.num_rows()), (Some(&MapKey::Integer(99)), 0));
}

#[test]
fn a_projected_path_is_named_without_quotes() {
    let row = Document::object([("n", Document::Integer(1))]);
    let batch = crate::support::documents::numbered(variants(&[Some(row)]));
    let scan = table_of(&batch, WriteOptions::default()).scan().columns(["id, v.n::INT, v.n AS x"]);
    let (described, explained) = (scan.describe().unwrap(), scan.explain().unwrap());
    let names = ["id", "v.n", "x"];
    assert_eq!(Vec::from_iter(described.summaries().iter().map(|one| one.column())), names);
    assert_eq!(Vec::from_iter(explained.columns().iter().map(|one| one.name())), names);
}
