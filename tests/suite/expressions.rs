//! Casts, arithmetic and functions in filters.

use std::sync::Arc;

use dally::arrow::array::builder::{MapBuilder, StringBuilder};
use dally::arrow::array::types::Int32Type;
use dally::arrow::array::{
    ArrayRef, DictionaryArray, Float64Array, Int8Array, Int64Array, RecordBatch, StringArray,
};
use dally::{Expr, MapLayout, Scan, WriteOptions};

use crate::support::batches::{ids_where, shown, table_of, whole};
use crate::support::{Random, assert_fails, for_seeds};

#[derive(Clone)]
struct Row {
    small: Option<i8>,
    text: Option<&'static str>,
    float: Option<f64>,
}

const TEXTS: [&str; 8] = ["7", "-12", " 40 ", "2.5", "n/a", "", "Ab_9", "ÉB"];

/// `text` is also the dictionary `category`, and the key `k` of the map `m`.
fn batch_of(rows: &[Row]) -> RecordBatch {
    let mut map = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
    for row in rows {
        if let Some(text) = row.text {
            map.keys().append_value("k");
            map.values().append_value(text);
        }
        map.append(true).unwrap();
    }
    let texts = || rows.iter().map(|row| row.text);
    let columns: [(_, ArrayRef); 6] = [
        ("id", Arc::new(Int64Array::from_iter_values(0..rows.len() as i64))),
        ("small", Arc::new(Int8Array::from_iter(rows.iter().map(|row| row.small)))),
        ("float", Arc::new(Float64Array::from_iter(rows.iter().map(|row| row.float)))),
        ("text", Arc::new(StringArray::from_iter(texts()))),
        ("category", Arc::new(DictionaryArray::<Int32Type>::from_iter(texts()))),
        ("m", Arc::new(map.finish())),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn scan_of(texts: &[&'static str]) -> Scan {
    let row = |text: &&'static str| Row { small: Some(0), text: Some(text), float: None };
    table_of(
        &batch_of(&Vec::from_iter(texts.iter().map(row))),
        WriteOptions::default().stripe_rows(300),
    )
    .scan()
}

/// A whole number, and its value in each row.
fn random_number(random: &mut Random, rows: &[Row], depth: usize) -> (String, Vec<Option<i64>>) {
    let each = |value: &dyn Fn(&Row) -> Option<i64>| Vec::from_iter(rows.iter().map(value));
    let literal = random.pick(&[-3, 2, 5, 100]);
    match random.range(0..if depth < 2 { 8 } else { 4 }) {
        0 => (format!("({literal})"), each(&|_| Some(literal))),
        1 => ("small".into(), each(&|row| row.small.map(i64::from))),
        2 => ("CAST(float AS INT)".into(), each(&|row| Some(row.float?.round_ties_even() as i64))),
        3 => {
            let sql =
                format!("TRY_CAST({} AS BIGINT)", random.pick(&["text", "category", "m['k']"]));
            (sql, each(&|row| Some(row.text?.trim().parse::<f64>().ok()?.round() as i64)))
        }
        4 => {
            let (sql, values) = random_number(random, rows, depth + 1);
            (
                format!("(-{sql} % {literal})"),
                values.into_iter().map(|own| Some(-own? % literal)).collect(),
            )
        }
        _ => {
            let ((left, first), (right, second)) =
                (random_number(random, rows, depth + 1), random_number(random, rows, depth + 1));
            type Operator = fn(i64, i64) -> i64;
            let operators: [(_, Operator); 3] =
                [("+", |a, b| a + b), ("-", |a, b| a - b), ("*", |a, b| a * b)];
            let (symbol, apply) = random.pick(&operators);
            let values = first.into_iter().zip(second).map(|(a, b)| Some(apply(a?, b?)));
            (format!("({left} {symbol} {right})"), values.collect())
        }
    }
}

fn random_condition(random: &mut Random, rows: &[Row]) -> (String, Vec<Option<bool>>) {
    let ((left, first), (right, second)) =
        (random_number(random, rows, 0), random_number(random, rows, 1));
    let (pairs, text) =
        (first.into_iter().zip(second), random.pick(&["text", "category", "m['k']"]));
    let of_text = |test: fn(&str) -> bool| rows.iter().map(|row| row.text.map(test)).collect();
    match random.range(0..7) {
        0 => (format!("{left} >= {right}"), pairs.map(|(a, b)| Some(a? >= b?)).collect()),
        1 => (format!("{left} / 4 < {right}"), pairs.map(|(a, b)| Some(a? < 4 * b?)).collect()),
        2 => (
            format!("{left} * 0.5 IN (1, 2.5, -6)"),
            pairs.map(|(a, _)| Some([2, 5, -12].contains(&a?))).collect(),
        ),
        3 => (format!("{left} IS NULL"), pairs.map(|(a, _)| Some(a.is_none())).collect()),
        4 => {
            (format!("lower({text}) IN ('éb', 'ab_9')"), of_text(|text| text.ends_with(['B', '9'])))
        }
        5 => (format!("starts_with({text}, 'Ab_')"), of_text(|text| text == "Ab_9")),
        _ => (
            format!(r"regexp_matches({text}, '^\s*\d+\s*$|a', 'i')"),
            of_text(|text| ["7", " 40 ", "n/a", "Ab_9"].contains(&text)),
        ),
    }
}

#[test]
fn random_expressions_agree_with_a_plain_evaluation() {
    for_seeds(24, |random| {
        let (count, share) = (random.pick(&[5, 700]), random.pick(&[0.0, 0.2, 0.99]));
        let row = |_| Row {
            small: (!random.chance(share)).then(|| random.pick(&[-128, -1, 0, 2, 127])),
            text: (!random.chance(share)).then(|| random.pick(&TEXTS)),
            float: (!random.chance(share)).then(|| random.pick(&[-0.5, 1.5, 2.5, 40.7])),
        };
        let rows = Vec::from_iter((0..count).map(row));
        let options = WriteOptions::default().stripe_rows(400).index(["small,text,m['k']"]);
        let table = table_of(
            &batch_of(&rows),
            options.maps(random.pick(&[MapLayout::Flat, MapLayout::Plain])),
        );
        for _ in 0..20 {
            let ((first, left), (second, right)) =
                (random_condition(random, &rows), random_condition(random, &rows));
            let (filter, is_all) = random.pick(&[
                (format!("{first} AND NOT ({second})"), true),
                (format!("{first} OR NOT ({second})"), false),
            ]);
            let passes = |row: &usize| {
                let (first, second) = (left[*row] == Some(true), right[*row] == Some(false));
                if is_all { first && second } else { first || second }
            };
            let expected = Vec::from_iter((0..count).filter(passes).map(|row| row as i64));
            for prunes in [true, false] {
                assert_eq!(
                    ids_where(&table.scan().prune(prunes), &filter).unwrap(),
                    expected,
                    "{filter}"
                );
            }
            let parsed = Expr::parse(&filter).unwrap();
            assert_eq!(Expr::parse(&parsed.to_string()).unwrap(), parsed);
        }
    });
}

#[test]
fn a_failed_cast_names_its_value_and_its_row() {
    let scan = scan_of(&Vec::from_iter((0..1000).map(|row| if row == 777 { "n/a" } else { "12" })));
    for value in ["text", "category", "m['k']"] {
        let cast = format!("CAST({value} AS INT)");
        let parts = ["row 777", "cannot cast 'n/a' to INTEGER", "TRY_CAST"];
        assert_fails(ids_where(&scan, &format!("{cast} > 1")), &parts);
        assert_fails(whole(&scan.clone().columns([&cast])), &parts);

        // A row that another condition decides is not cast, in whichever order they are written.
        for filter in
            [format!("{cast} = 12 AND id <> 777"), format!("{cast} = 12 OR {value} = 'n/a'")]
        {
            assert!(ids_where(&scan, &filter).unwrap().len() >= 999, "{filter}");
        }
        let others = scan.clone().columns([&cast]).filter(Expr::column("id").not_eq(777));
        assert_eq!(whole(&others).unwrap().num_rows(), 999);
    }
    assert_fails(ids_where(&scan, "id % small = 1"), &["row 0", "Divide by zero"]);
    assert_fails(ids_where(&scan, "id * 9223372036854775807 > 1"), &["row 2", "Overflow"]);
}

#[test]
fn what_can_fail_is_computed_although_no_value_of_its_type_would_pass() {
    let scan = scan_of(&["1", "2", "a"]);
    for (filter, cause) in [
        ("CAST(text AS INT) > 3000000000", "cannot cast 'a'"),
        ("CAST(text AS INT) = 1.5", "cannot cast 'a'"),
        ("CAST(text AS TINYINT) IN (300, 400)", "cannot cast 'a'"),
        ("(CAST(text AS INT) > 3000000000) IS NOT TRUE", "cannot cast 'a'"),
        ("id * 9223372036854775807 > 9223372036854775807", "Overflow"),
    ] {
        assert_fails(ids_where(&scan, filter), &["row 2", cause]);
    }
    assert_eq!(ids_where(&scan, "id + 1 > 1e30").unwrap(), [0; 0]);
}

#[test]
fn a_difference_of_unsigned_numbers_may_be_negative() {
    let scan = scan_of(&["0", "5", "18446744073709551615"]);
    for (filter, ids) in [
        ("text::UBIGINT - 5 < 0", &[0][..]),
        ("text::UBIGINT - 5 < 1", &[0, 1]),
        ("text::UBIGINT - 1 = 18446744073709551614", &[2]),
        ("-(text::UBIGINT) < -5", &[2]),
        ("(text::UBIGINT - 7) % 4 = -2", &[1]),
    ] {
        assert_eq!(ids_where(&scan, filter).unwrap(), ids, "{filter}");
    }
    let rows = scan_of(&["a"; 100]);
    let [moved, plain] = ["hash(id) % 10 - 5 < 0", "hash(id) % 10 < 5"];
    assert_eq!(ids_where(&rows, moved).unwrap(), ids_where(&rows, plain).unwrap());
}

#[test]
fn a_literal_is_cast_as_a_column_is() {
    let uuid = "00000000-0000-0000-0000-000000000007";
    for (text, casts) in [
        ("0x1F", "INT"),
        ("1_0", "INT"),
        ("1_0.5", "DOUBLE"),
        ("2.5", "DOUBLE::HUGEINT"),
        ("true", "BOOLEAN::INT"),
        ("true", "BOOLEAN::VARCHAR"),
        ("2", "INT::BOOLEAN"),
        ("0", "DOUBLE::BOOLEAN"),
        (uuid, "UUID"),
    ] {
        let filter = format!("text::{casts} = '{text}'::{casts}");
        assert_eq!(ids_where(&scan_of(&[text]), &filter).unwrap(), [0], "{filter}");
    }
}

/// The results are those of DuckDB 2.0.
#[test]
fn text_is_cast_as_duckdb_does() {
    for (casts, texts, expected) in [
        (
            "INT",
            &["1.5", " 12 ", "1e3", "0x1F", "1_000", "+5", "", "1__0", "3000000000"][..],
            "2 | 12 | 1000 | 31 | 1000 | 5 | null | null | null",
        ),
        (
            "DOUBLE VARCHAR",
            &["1e20", "1e15", "1e-5", "0.0001", "-inf", "NaN", "1_0.5", "x"],
            "1e+20 | 1000000000000000.0 | 1e-05 | 0.0001 | -inf | nan | 10.5 | null",
        ),
        ("DOUBLE INT", &["2.5", "3.5", "-0.7", "1e10", "nan"], "2 | 4 | -1 | null | null"),
        ("DOUBLE HUGEINT", &["2.5", "3.5"], "2 | 4"),
        (
            "UUID VARCHAR",
            &["hello world 1234", "0000000000000000000000000000000A"],
            "null | 00000000-0000-0000-0000-00000000000a",
        ),
        ("DOUBLE FLOAT", &["1e300", "0.5"], "null | 0.5"),
        ("DECIMAL(4,2) INT", &["2.5", "-2.5", "100"], "3 | -3 | null"),
        ("DECIMAL(4,2)", &["1.255"], "1.26"),
        ("BOOLEAN", &["y", "0", "on"], "true | false | null"),
        ("DATE VARCHAR", &["2020-01-01 10:00", "2020-13-01"], "2020-01-01 | null"),
        ("TIMESTAMP VARCHAR", &["2020-01-01 01:02:03.5+02"], "2020-01-01 01:02:03.5"),
        ("TIMESTAMPTZ VARCHAR", &["2020-01-01T01:02:03+02"], "2019-12-31 23:02:03+00"),
        ("TIMESTAMP DATE VARCHAR", &["1969-12-31 23:00"], "1969-12-31"),
        ("TIMESTAMP TIME VARCHAR", &["1969-12-31 23:00"], "23:00:00"),
    ] {
        let column = casts
            .split(' ')
            .fold("text".to_owned(), |inner, to| format!("TRY_CAST({inner} AS {to})"));
        assert_eq!(
            shown(&whole(&scan_of(texts).columns([&column])).unwrap()),
            [format!("text: {expected}")],
            "{casts}"
        );
    }
}

/// The numbers come from the Python in the manual.
#[test]
fn the_hash_never_changes() {
    let scan = scan_of(&["a"]);
    for (value, hash) in [
        ("id", 16294208416658607535_u64),
        ("small", 16294208416658607535),
        ("text", 6078552334451958234),
        ("category", 6078552334451958234),
        ("'a'", 6078552334451958234),
        ("float", 12983195913334440496),
        ("m['absent']", 12983195913334440496),
    ] {
        assert_eq!(ids_where(&scan, &format!("hash({value}) = {hash}")).unwrap(), [0], "{value}");
    }
    let rows = scan_of(&["a"; 2000]);
    let sides =
        ["<", ">="].map(|sign| ids_where(&rows, &format!("hash(id) % 10 {sign} 8")).unwrap().len());
    assert!(sides[0] + sides[1] == 2000 && (1500..1700).contains(&sides[0]), "{sides:?}");
}

#[test]
fn constants_and_prefixes_are_pruned() {
    let scan = scan_of(&Vec::from_iter((0..900).map(|row| ["a", "b%", "c"][row / 300])));
    for filter in ["id < 2 * 100 + 1", "starts_with(text, 'b%')", "CAST(id AS BIGINT) > 800"] {
        let explained = scan.clone().filter(Expr::parse(filter).unwrap()).explain().unwrap();
        assert_eq!(explained.pruned().stripes(), 2, "{filter}");
    }
}

#[test]
fn wrong_expressions_are_refused_before_any_read() {
    let scan = scan_of(&["a"]);
    for (filter, cause) in [
        ("text + 1 > 2", "+ needs numbers, not text (Utf8)"),
        ("lower(id) = 'a'", "lower needs a string, not id (Int64)"),
        ("regexp_matches(text, '(')", "bad regular expression '(': unclosed group"),
        ("regexp_matches(text, 'a', 'q')", "no q"),
        ("CAST(m AS INT) = 1", "cannot cast m"),
        ("CAST(id AS DATE) IS NULL", "cannot cast id (Int64) to DATE"),
        ("text::DATE::TIME IS NULL", "to TIME"),
        ("hash(m) = 1", "hash needs a scalar"),
        ("variant_type(text) = 'a'", "variant_type needs a Variant"),
        ("(id > 1) + 1 = 2", "from the condition"),
        ("id + 1", "not a condition"),
        (&format!("id{} > 1", " + 1".repeat(100_000)), "more than 64 levels"),
        (&format!("{}id > 1", "- ".repeat(100_000)), "more than 64 levels"),
    ] {
        assert_fails(ids_where(&scan, filter), &[cause]);
    }
    for (column, cause) in [
        ("hash(id)", "only a filter can compute"),
        ("id+1 AS x", "only a filter can compute"),
        (&format!("id{}", "::INT".repeat(5000)), "more than 64 casts"),
    ] {
        assert_fails(whole(&scan.clone().columns([column])), &[cause]);
    }
}
