//! Variant columns, against a plain model of them.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use dally::arrow::array::cast::AsArray;
use dally::arrow::array::types::Float64Type;
use dally::arrow::array::{Array, ArrayRef, ListArray, RecordBatch, StructArray};
use dally::arrow::buffer::{NullBuffer, OffsetBuffer};
use dally::arrow::datatypes::{DataType, Field, Schema};
use dally::internal::variant::variant_field;
use dally::{Column, ErrorKind, Expr, KeySearch, MapLayout, ReadFrom, Table, WriteOptions};

use crate::support::batches::{file_of, ids_where, shown, table_of, whole};
use crate::support::documents::Document::{self, *};
use crate::support::documents::{NAMES, documents, numbered, variants, variants_of_bytes};
use crate::support::{Random, assert_fails, error_of, for_seeds};

type Rows = Vec<Option<Document>>;

/// Names of fields, and numbers of items.
#[derive(Clone)]
struct Path(Vec<Result<&'static str, usize>>);

impl Path {
    fn random(random: &mut Random) -> Self {
        let length = random.pick(&[0, 1, 1, 1, 1, 2, 2, 2, 3]);
        let step = |level| match level > 0 && random.chance(0.25) {
            true => Err(random.range(0..2)),
            false if random.chance(0.7) => Ok(random.pick(&NAMES[..4])),
            false => Ok(random.pick(&NAMES)),
        };
        Self((0..length).map(step).collect())
    }

    fn sql(&self) -> String {
        let step = |step: &Result<_, _>| {
            step.map_or_else(|at| format!("[{at}]"), |name| format!("['{name}']"))
        };
        format!("v{}", self.0.iter().map(step).collect::<String>())
    }

    fn follow<'a>(&self, row: &'a Option<Document>) -> Option<&'a Document> {
        self.0.iter().try_fold(row.as_ref()?, |value, step| match (value, step) {
            (Object(fields), Ok(name)) => fields.get(*name),
            (Array(items), Err(index)) => items.get(*index),
            _ => None,
        })
    }
}

fn number(value: &Document) -> Option<f64> {
    match value {
        Integer(number) => Some(*number as f64),
        Decimal(digits, scale) => Some(*digits as f64 / 10_f64.powi((*scale).into())),
        Float(number) => Some((*number).into()),
        Double(number) => Some(*number),
        _ => None,
    }
}

fn order(value: &Document, literal: &Document) -> Option<Ordering> {
    match (value, literal) {
        (Boolean(left), Boolean(right)) => Some(left.cmp(right)),
        (Text(left), Text(right)) => Some(left.cmp(right)),
        _ => number(value)?.partial_cmp(&number(literal)?),
    }
}

fn as_double(value: &Document) -> Option<f64> {
    match value {
        Boolean(value) => Some(u8::from(*value).into()),
        Text(text) => text.trim().parse().ok(),
        other => number(other),
    }
}

fn random_literal(random: &mut Random) -> (String, Document) {
    let (number, text) = (random.pick(&[0.0, 1.0, 2.5, 3.0, 300.0]), random.pick(&["3", "ab", ""]));
    random.pick(&[
        (number.to_string(), Double(number)),
        (number.to_string(), Double(number)),
        (format!("'{text}'"), Text(text.into())),
        ("false".into(), Boolean(false)),
    ])
}

fn either(left: Option<bool>, right: Option<bool>) -> Option<bool> {
    if left == Some(true) || right == Some(true) { Some(true) } else { left.and(right) }
}

/// A condition, and its value in each row.
fn random_filter(random: &mut Random, rows: &Rows, depth: usize) -> (String, Vec<Option<bool>>) {
    if depth < 2 && random.chance(0.4) {
        let ((left, first), (right, second)) =
            (random_filter(random, rows, depth + 1), random_filter(random, rows, depth + 1));
        let (both, not) = (first.into_iter().zip(second), |own: Option<bool>| own.map(|own| !own));
        return match random.range(0..3) {
            0 => (format!("({left} OR {right})"), both.map(|(a, b)| either(a, b)).collect()),
            1 => (
                format!("({left} AND {right})"),
                both.map(|(a, b)| not(either(not(a), not(b)))).collect(),
            ),
            _ => (format!("(NOT {left})"), both.map(|(a, _)| not(a)).collect()),
        };
    }
    let (path, (first, literal), (second, other)) =
        (Path::random(random), random_literal(random), random_literal(random));
    let equals = |value: &Document, literal| order(value, literal).map(Ordering::is_eq);
    let text = |value: &Document| if let Text(text) = value { Some(text.clone()) } else { None };
    type Truth<'a> = &'a dyn Fn(Option<&Document>) -> Option<bool>;
    let tests: [(String, Truth); 10] = [
        (format!("@ = {first}"), &|value| equals(value?, &literal)),
        (format!("@ >= {first}"), &|value| order(value?, &literal).map(Ordering::is_ge)),
        (format!("{first} > @"), &|value| order(value?, &literal).map(Ordering::is_lt)),
        (format!("@ IN ({first}, {second})"), &|value| {
            either(equals(value?, &literal), equals(value?, &other))
        }),
        ("@ IS NULL".into(), &|value| Some(value.is_none())),
        ("variant_type(@) IN ('null', 'object')".into(), &|value| {
            Some(matches!(value?, Null | Object(_)))
        }),
        ("starts_with(lower(@), 'a')".into(), &|value| {
            Some(text(value?)?.to_lowercase().starts_with('a'))
        }),
        ("@ LIKE '%b'".into(), &|value| Some(text(value?)?.ends_with('b'))),
        ("TRY_CAST(@ AS DOUBLE) * 2 > 3".into(), &|value| Some(as_double(value?)? > 1.5)),
        (format!("list_contains(@, {first})"), &|value| {
            let Array(items) = value? else { return None };
            Some(items.iter().any(|item| equals(item, &literal) == Some(true)))
        }),
    ];
    let (sql, truth) = random.pick(&tests);
    (sql.replace('@', &path.sql()), rows.iter().map(|row| truth(path.follow(row))).collect())
}

fn random_rows(random: &mut Random) -> Rows {
    let habits = (random.bits(), random.pick(&[0.0, 0.01, 0.3]));
    let (count, repeats) = (random.pick(&[3, 300, 1200]), random.pick(&[1, 1, 12]));
    let mut rows = Rows::new();
    for row in 0..count {
        let mut document = (!random.chance(0.03)).then(|| Document::random(random, habits, 0));
        if let Some(Object(fields)) = document.as_mut().filter(|_| habits.0.is_multiple_of(2)) {
            fields.insert(format!("rare {}", random.range(0..150)), Integer(row));
        }
        rows.push(if row % repeats == 0 { document } else { rows[rows.len() - 1].clone() });
    }
    rows
}

fn random_options(random: &mut Random) -> WriteOptions {
    let index = ["v.a", "v.b.a", "v['a.b']", "v"].into_iter().filter(|_| random.chance(0.3));
    WriteOptions::default()
        .index(Vec::from_iter(index))
        .stripe_rows(random.pick(&[100, 700, 5000]))
        .maps(random.pick(&[MapLayout::Auto, MapLayout::Auto, MapLayout::Flat, MapLayout::Plain]))
        .row_copy(random.chance(0.3))
        .any_key_order(random.chance(0.3))
}

#[test]
fn documents_paths_and_filters_agree_with_the_model() {
    for_seeds(40, |random| {
        let rows = random_rows(random);
        let batch = numbered(variants(&rows));
        let table = table_of(&batch, random_options(random));
        let all = whole(&table.scan()).unwrap();
        assert_eq!((all.schema(), documents(all.column(1))), (batch.schema(), rows.clone()));
        assert!(table.verify().unwrap().is_empty());
        for _ in 0..12 {
            let ((filter, truths), path) = (random_filter(random, &rows, 0), Path::random(random));
            let passing = Vec::from_iter((0..rows.len()).filter(|row| truths[*row] == Some(true)));
            for prunes in [true, false] {
                let ids = ids_where(&table.scan().prune(prunes), &filter).unwrap();
                assert!(ids.iter().map(|id| *id as usize).eq(passing.clone()), "{filter}");
            }
            let columns = format!("{0} AS whole, TRY_CAST({0} AS DOUBLE) AS number, v", path.sql());
            let scan = table.scan().columns([&columns]).filter(Expr::parse(&filter).unwrap());
            let copy = if random.chance(0.5) { ReadFrom::RowCopy } else { ReadFrom::Columns };
            let found = whole(&scan.read_from(copy)).unwrap();
            let values =
                Vec::from_iter(passing.iter().map(|row| path.follow(&rows[*row]).cloned()));
            assert_eq!(documents(found.column(0)), values, "{columns} where {filter}");
            let numbers = values.iter().map(|value| as_double(value.as_ref()?));
            assert!(found.column(1).as_primitive::<Float64Type>().iter().eq(numbers), "{columns}");
            assert!(documents(found.column(2)).iter().eq(passing.iter().map(|row| &rows[*row])));
        }
    });
}

#[test]
fn paths_are_listed_with_their_types() {
    fn count(value: &Document, path: &str, all: &mut BTreeMap<(String, bool), u64>) {
        let Object(fields) = value else {
            return *all.entry((path.into(), false)).or_default() += 1;
        };
        *all.entry((path.into(), true)).or_default() += 1;
        for (name, field) in fields {
            count(field, format!("{path}.{}", Column::new(name)).trim_start_matches('.'), all);
        }
    }
    for_seeds(8, |random| {
        let rows = random_rows(random);
        let table = table_of(&numbered(variants(&rows)), random_options(random));
        for (filter, count_of_rows) in [(None, rows.len()), (Some(Expr::column("id").lt(2)), 2)] {
            let (mut expected, mut found) = (BTreeMap::new(), BTreeMap::new());
            rows[..count_of_rows].iter().flatten().for_each(|row| count(row, "", &mut expected));
            expected.remove(&(String::new(), true));
            for key in
                filter.into_iter().fold(table.scan(), dally::Scan::filter).map_keys("v").unwrap()
            {
                let own =
                    (key.key().as_str().unwrap().into(), key.variant_type() == Some("object"));
                *found.entry(own).or_default() += key.num_rows();
            }
            assert_eq!(found, expected);
        }
    });
}

/// 8,000 rows with a rising `status`, which is text in one of them, and a rare field each.
fn spans() -> RecordBatch {
    let span = |row: i64| {
        let status = if row == 7 { Text("none".into()) } else { Integer(row / 20) };
        let user = Document::object([("id", Text(format!("u{}", row * 7919 % 8000)))]);
        let (rare, body) =
            (format!("rare.{}", row % 3000), Text(format!("{:064x}", row * 0x9E37_79B9)));
        Some(Document::object([
            ("status", status),
            ("user", user),
            ("body", body),
            (&rare, Integer(row)),
        ]))
    };
    numbered(variants(&Vec::from_iter((0..8000).map(span))))
}

#[test]
fn a_path_reads_only_its_own_bytes_and_is_pruned() {
    let file =
        file_of(&spans(), WriteOptions::default().stripe_rows(2000).index(["v.user.id"])).unwrap();
    let read = |filter: &str, column: &str| {
        let table = Table::from_bytes(file.clone()).unwrap();
        let rows =
            whole(&table.scan().columns([column]).filter(Expr::parse(filter).unwrap())).unwrap();
        let stats = table.io_stats();
        (rows.num_rows(), stats.pruned().stripes(), stats.column("v").bytes_read())
    };
    let (_, _, all) = read("true", "v");
    for (filter, column, rows, pruned) in [
        ("v.status >= 300", "v.status::INT", 2000, 3),
        ("v.status = 'none'", "v.status", 1, 3),
        ("v.missing = 1.5 AND v.status > 2.5", "id", 0, 4),
        ("v.user.id = 'u0'", "id", 1, 3),
    ] {
        let found = read(filter, column);
        assert!(
            (found.0, found.1) == (rows, pruned) && found.2 < all / 8,
            "{filter}: {found:?} of {all}"
        );
    }
}

#[test]
fn common_paths_are_listed_from_metadata_alone() {
    let table = table_of(&spans(), WriteOptions::default());
    let list =
        |search: KeySearch| {
            let keys = table.scan().map_keys(search).unwrap().into_iter();
            Vec::from_iter(keys.map(|key| {
                format!("{} {} {}", key.key(), key.variant_type().unwrap(), key.num_rows())
            }))
        };
    let common = list(KeySearch::new("v").metadata_only(true));
    let expected = [
        "'body' string 8000",
        "'user' object 8000",
        "'user.id' string 8000",
        "'status' integer 7999",
        "'status' string 1",
    ];
    assert_eq!(
        (common, table.io_stats().column("v").bytes_read()),
        (expected.map(String::from).into(), 0)
    );
    assert_eq!(list(KeySearch::new("v").prefix("rare.2999")), ["'\"rare.2999\"' integer 2"]);
    let some = table.scan().limit(1).map_keys(KeySearch::new("v").metadata_only(true));
    assert_fails(some, &["metadata cannot tell"]);
}

#[test]
fn missing_and_both_nulls_stay_distinct() {
    let rows =
        [None, Some(Null), Some(Document::object([])), Some(Document::object([("a", Null)]))];
    let scan = table_of(&numbered(variants(&rows)), WriteOptions::default()).scan();
    for (filter, ids) in [
        ("v IS NULL", &[0][..]),
        ("variant_type(v) = 'null'", &[1]),
        ("v.a IS NULL", &[0, 1, 2]),
        ("variant_type(v.a) = 'null'", &[3]),
        ("CAST(v.a AS INT) IS NULL", &[0, 1, 2, 3]),
    ] {
        assert_eq!(ids_where(&scan, filter).unwrap(), ids, "{filter}");
    }
    let found = whole(&scan.columns(["v.a"])).unwrap();
    assert_eq!(
        (found.schema().field(0), documents(found.column(0))),
        (&variant_field("v.a"), vec![None, None, None, Some(Null)])
    );
}

#[test]
fn every_type_is_compared_and_cast() {
    let rows = Vec::from_iter(
        Document::others()
            .into_iter()
            .chain([Decimal(-250, 2), Array(vec![Null, Float(1.5)])])
            .map(Some),
    );
    let scan =
        table_of(&numbered(variants(&rows)), WriteOptions::default().maps(MapLayout::Flat)).scan();
    for (filter, ids) in [
        ("v = DATE '1970-09-21'", &[0][..]),
        ("v < TIMESTAMP '1970-01-01 00:00:00.0001'", &[4, 5]),
        ("v > TIME '00:00'", &[3]),
        ("v IN (X'FF61', '00000000-0000-0000-0000-000000000007'::UUID)", &[6, 7]),
        ("v = -2.5", &[8]),
        ("v[1] = 1.5", &[9]),
    ] {
        assert_eq!(ids_where(&scan, filter).unwrap(), ids, "{filter}");
    }
    let texts = "v: 1970-09-21 | 1970-01-01 00:00:00.000263+00 | 1970-01-01 00:00:00.000263 | \
                 00:00:00.000263 | 1970-01-01 00:00:00.000000263+00 | 1970-01-01 00:00:00.000000263 | \
                 \\xFFa | 00000000-0000-0000-0000-000000000007 | -2.50 | [null,1.5]";
    assert_eq!(shown(&whole(&scan.clone().columns(["v::VARCHAR"])).unwrap()), [texts]);
    assert_fails(
        whole(&scan.clone().columns(["v::DATE"])),
        &["row 3", "'00:00:00.000263' to DATE"],
    );
    assert_fails(ids_where(&scan, "v.a + 1 > 2"), &["v.a is a Variant", "CAST"]);
    assert_fails(ids_where(&scan, "v.a = id"), &["v.a is a Variant", "CAST"]);
    assert_fails(ids_where(&scan, "v[-1] = 1"), &["-1 names no field"]);
}

#[test]
fn numbers_that_a_double_cannot_tell_apart_are_compared_exactly() {
    let big = 1_i64 << 53;
    let rows = [
        Integer(big),
        Integer(big + 1),
        Decimal(i128::from(big) * 100 + 1, 2),
        Decimal(10_i128.pow(30) + 1, 0),
        Double(f64::NAN),
    ];
    for layout in [MapLayout::Flat, MapLayout::Plain] {
        let batch = numbered(variants(&rows.clone().map(Some)));
        let scan = table_of(&batch, WriteOptions::default().maps(layout)).scan();
        for (filter, ids) in [
            ("v = 9007199254740993", &[1][..]),
            ("v <= 9007199254740992", &[0]),
            ("v = 9007199254740992.01", &[2]),
            ("v > 1000000000000000000000000000000", &[3, 4]),
        ] {
            assert_eq!(ids_where(&scan, filter).unwrap(), ids, "{filter}");
        }
    }
}

#[test]
fn objects_and_arrays_are_cast_to_json_alone() {
    let inner = Document::object([("x", Array(vec![Double(f64::NAN), Float(f32::INFINITY)]))]);
    let batch = numbered(variants(&[Some(Document::object([("o", inner)]))]));
    for layout in [MapLayout::Flat, MapLayout::Plain] {
        let scan = table_of(&batch, WriteOptions::default().maps(layout)).scan();
        let json = shown(&whole(&scan.clone().columns(["v.o::VARCHAR"])).unwrap());
        assert_eq!(json, [r#"v.o: {"x":["NaN","Infinity"]}"#]);
        let parts = ["row 0", "cannot cast an object to INTEGER"];
        assert_fails(whole(&scan.clone().columns(["v.o::INT"])), &parts);
        assert_fails(ids_where(&scan, "v.o::INT = 1"), &parts);
        assert_fails(scan.map_keys("v.o"), &["list the paths of v with a prefix"]);
    }
}

#[test]
fn a_variant_keeps_its_schema_wherever_it_lies() {
    let rows = [Some(Document::object([("a", Integer(1))])), None, Some(Text("x".into()))];
    let views =
        ["value", "metadata"].map(|name| Field::new(name, DataType::BinaryView, name == "value"));
    let views = variant_field("v").with_data_type(DataType::Struct(Vec::from(views).into()));
    let plain = variants(&rows);
    let part = |name| {
        arrow_cast::cast(plain.as_struct().column_by_name(name).unwrap(), &DataType::BinaryView)
            .unwrap()
    };
    let DataType::Struct(parts) = views.data_type().clone() else { unreachable!() };
    let inner: ArrayRef = Arc::new(StructArray::new(
        parts,
        vec![part("value"), part("metadata")],
        plain.nulls().cloned(),
    ));
    let record = StructArray::new(
        vec![views].into(),
        vec![inner],
        Some(NullBuffer::from(vec![true, true, false])),
    );
    let list = ListArray::new(
        variant_field("item").into(),
        OffsetBuffer::from_lengths([2, 0, 1]),
        plain,
        None,
    );
    let columns: Vec<ArrayRef> = vec![Arc::new(record), Arc::new(list)];
    let fields = ["s", "l"]
        .iter()
        .zip(&columns)
        .map(|(name, own)| Field::new(*name, own.data_type().clone(), true));
    let batch = RecordBatch::try_new(Schema::new(Vec::from_iter(fields)).into(), columns).unwrap();
    for layout in [MapLayout::Flat, MapLayout::Plain] {
        let scan = table_of(&batch, WriteOptions::default().maps(layout)).scan();
        let all = whole(&scan).unwrap();
        assert_eq!((all.schema(), all.column(1)), (batch.schema(), batch.column(1)));
        assert_eq!(documents(all.column(0).as_struct().column(0))[..2], rows[..2]);
        assert_eq!(
            shown(&whole(&scan.columns(["s.v.a::INT"])).unwrap()),
            ["s.v.a: 1 | null | null"]
        );
    }
}

#[test]
fn a_stripe_is_sorted_by_a_path() {
    let rows = [3, 1, 2].map(|n| Some(Document::object([("n", Integer(n))])));
    let table = table_of(&numbered(variants(&rows)), WriteOptions::default().sort_by(["v.n DESC"]));
    assert_eq!(ids_where(&table.scan(), "true").unwrap(), [0, 2, 1]);
}

#[test]
fn bad_variants_are_refused_by_name() {
    let write = |row: (Vec<u8>, Vec<u8>)| {
        file_of(&numbered(variants_of_bytes(&[Some(row)])), WriteOptions::default())
    };
    let nested = |depth| (0..depth).fold(Null, |inner, _| Document::object([("a", inner)])).bytes();
    let deepest = Table::from_bytes(write(nested(64)).unwrap()).unwrap();
    assert_eq!(
        documents(whole(&deepest.scan()).unwrap().column(1)),
        documents(&variants_of_bytes(&[Some(nested(64))]))
    );
    let error = error_of(write(nested(65)));
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("64 levels"), "{error}");
    assert_fails(
        write(Document::object([(&*"k".repeat(5000), Null)]).bytes()),
        &["path passes 4096 bytes"],
    );
    assert_fails(write((vec![1, 0, 0], vec![2, 1])), &["column \"v\"", "Variant is malformed"]);
    assert_fails(write((vec![9], vec![0])), &["Variant is malformed"]);

    // Both fields of each object are the next object, so there are 2^30 values in 211 bytes.
    let shared = (0..30).fold(vec![0], |inner: Vec<u8>, _| {
        [&[2, 2, 0, 1, 0, 0, inner.len() as u8], &inner[..]].concat()
    });
    assert_fails(write((vec![1, 2, 0, 1, 2, b'a', b'b'], shared)), &["its parts overlap"]);
}
