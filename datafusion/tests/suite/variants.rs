//! Variant columns, and the functions that read their paths.

use std::sync::Arc;

use dally::internal::variant::encoding::{Uuid, Variant, VariantDecimal8};
use dally::internal::variant::is_variant;
use dally::{MapLayout, Table};
use datafusion::arrow::array::{ArrayRef, MapArray, RecordBatch, StringArray, StructArray};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::arrow::temporal_conversions::{time64us_to_time, timestamp_s_to_datetime};
use datafusion::logical_expr::{Volatility, create_udf};
use datafusion::prelude::SessionContext;

use crate::documents::{documents, scalars};
use crate::support::{Session, stripes_of};

const MIXED: [&str; 9] = [
    r#"{"a":{"b":1},"list":[7,{"x":"y"}],"a.b":"dotted","value":"mine"}"#,
    r#"{"a":{"b":"2"}}"#,
    r#"{"a":{"b":2.6}}"#,
    r#"{"a":{"b":"many"}}"#,
    r#"{"a":{"b":null}}"#,
    r#"{"a":{"b":{"c":true}}}"#,
    r#"{"a":3}"#,
    "null",
    "",
];

/// The same rows as the Dally table `t`, and as the table `memory`.
async fn both_tables(batch: RecordBatch, stripe_rows: usize, layout: MapLayout) -> Session {
    let session = Session::with_partitions(1);
    session.table(&batch, stripes_of(stripe_rows).maps(layout)).await;
    session.context.register_batch("memory", batch).unwrap();
    session
}

async fn mixed() -> Session {
    both_tables(documents(MIXED), 2, MapLayout::Flat).await
}

/// Runs a query on `t`, and checks that `memory` gives the same.
async fn on_both(session: &Session, query: &str) -> String {
    let answer = session.run(query).await;
    assert_eq!(answer, session.run(&query.replace("FROM t", "FROM memory")).await, "{query}");
    answer
}

#[tokio::test]
async fn a_path_gives_a_variant_or_the_named_type() {
    let session = mixed().await;
    let select = async |value: &str, condition: &str| {
        on_both(&session, &format!("SELECT {value} FROM t WHERE {condition} ORDER BY id")).await
    };
    assert_eq!(
        select("try_variant_get(v, 'a.b', 'int')", "true").await,
        "1|2|3|NULL|NULL|NULL|NULL|NULL|NULL"
    );
    assert_eq!(
        select("variant_get(v, '$.a.b', 'VARCHAR')", "true").await,
        r#"1|2|2.6|many|NULL|{"c":true}|NULL|NULL|NULL"#
    );
    for (value, expected) in [
        ("variant_get(v, 'list[0]', 'DECIMAL(4, 1)')", "7.0"),
        ("variant_get(v, '$.list[1].x', 'TEXT')", "y"),
        (r#"variant_get(v, '["a.b"]', 'TEXT')"#, "dotted"),
        ("variant_get(v, '$[''a''][''b'']', 'DOUBLE')", "1.0"),
        ("variant_get(variant_get(v, 'a'), 'b', 'BIGINT') + 1", "2"),
        ("variant_get(variant_get(v, 'a'), '$', 'TEXT')", r#"{"b":1}"#),
        ("variant_get(CASE WHEN id < 5 THEN v END, 'a.b', 'INT')", "1"),
        ("variant_get(v, 'A.b', 'INT'), variant_get(v, 'list[2]')", "NULL NULL"),
    ] {
        assert_eq!(select(value, "id = 0").await, expected, "{value}");
    }
    // JSON's null is a value, until it is cast.
    assert_eq!(select("id", "variant_get(v, 'a.b') IS NULL").await, "6|7|8");
    assert_eq!(select("id", "variant_get(v, 'a.b', 'TEXT') IS NULL").await, "4|6|7|8");
    assert_eq!(select("id", "v IS NULL").await, "8");
    assert_eq!(on_both(&session, "SELECT count(v), count(*) FROM t").await, "8 9");
}

#[tokio::test]
async fn a_cast_fails_only_at_a_row_that_reaches_it() {
    let session = mixed().await;
    let number = "variant_get(v, 'a.b', 'INT')";
    for table in ["t", "memory"] {
        for query in [
            format!("SELECT {number} FROM {table}"),
            format!("SELECT id FROM {table} WHERE {number} = 1"),
        ] {
            session.assert_fails(&query, &["cannot cast 'many'", "try_variant_get"]).await;
        }
    }
    for query in [
        format!("SELECT sum({number}) FROM t WHERE id IN (0, 1, 2, 4)"),
        format!("SELECT sum({number}) FROM t WHERE id + random() < 3"),
        format!("SELECT sum(CASE WHEN id < 3 THEN {number} END) FROM t"),
        format!("SELECT sum({number}) FROM t JOIN (VALUES (0), (1), (2), (6)) k(k) ON id = k"),
    ] {
        assert_eq!(on_both(&session, &query).await, "6", "{query}");
    }
    let outer = "FROM t RIGHT JOIN (VALUES (1), (99)) k(k) ON id = k ORDER BY k";
    assert_eq!(on_both(&session, &format!("SELECT {number} {outer}")).await, "2|NULL");
    assert_eq!(on_both(&session, &format!("SELECT id, {number} FROM t WHERE id = 1")).await, "1 2");
    session.run("SET datafusion.optimizer.max_passes = 0").await;
    assert_eq!(session.run(&format!("SELECT {number} FROM t WHERE id = 2")).await, "3");
    session.assert_fails(&format!("SELECT {number} FROM t"), &["cannot cast 'many'"]).await;
}

#[tokio::test]
async fn bad_calls_are_refused() {
    let session = mixed().await;
    for path in ["", "a..b", "a.", "a[", "a[-1]", "a[*]", "a.*", "a[0]b", "a[\"b]", "a.\"b\""] {
        session
            .assert_fails(&format!("SELECT variant_get(v, '{path}') FROM t"), &["not a path"])
            .await;
    }
    for to in ["", "WHOLE", "INT AS x", "INT, v", "INT::TEXT", "INTERVAL", "DECIMAL(0)"] {
        let query = format!("SELECT variant_get(v, 'a', '{to}') FROM t");
        session.assert_fails(&query, &["cannot be cast"]).await;
    }
    for (arguments, message) in [
        ("id, 'a'", "expected a Variant"),
        ("v, CAST(id AS TEXT)", "string literals"),
        ("v, 'a', NULL", "string literals"),
        ("v", "variant_get"),
    ] {
        session.assert_fails(&format!("SELECT variant_get({arguments}) FROM t"), &[message]).await;
    }
}

/// With a stripe for each value, statistics decide every row.
#[tokio::test]
async fn conditions_on_casts_mean_the_same_in_a_scan() {
    let moment = timestamp_s_to_datetime(0).unwrap();
    let mut values: Vec<Variant> = vec![Variant::Null, true.into(), false.into()];
    values.extend([0, 1, 2, -1, 300, (1 << 24) + 1, (1 << 53) + 1, i64::MAX].map(Variant::Int64));
    let doubles = [0.5, 1.5, 2.5, -0.0, 0.1, 1e-60, 1e300, f64::INFINITY, f64::NAN, -f64::NAN];
    values.extend(doubles.map(Variant::Double));
    values.extend([0.1, 1.4, 16_777_216.0].map(Variant::Float));
    values.extend([15, 25, 1].map(|digits| VariantDecimal8::try_new(digits, 1).unwrap().into()));
    values.extend(["2", " 1.6 ", "cafe", "", "true", "[]"].map(Variant::from));
    values.extend([Variant::Binary(b"cafe"), Uuid::nil().into(), moment.date().into()]);
    values.extend([moment.into(), moment.and_utc().into(), time64us_to_time(0).unwrap().into()]);

    let mut conditions = Vec::new();
    for (to, literals) in [
        ("BIGINT", ["2", "1", "9007199254740993"]),
        ("TINYINT", ["0", "2", "300"]),
        ("DOUBLE", ["0.1", "0", "9007199254740992"]),
        ("FLOAT", ["0.1::FLOAT", "0", "16777216"]),
        ("VARCHAR", ["'cafe'", "'2'", "'true'"]),
    ] {
        let (value, list) = (format!("try_variant_get(v, '$', '{to}')"), literals.join(", "));
        for operator in ["=", "<>", "<", "<=", ">", ">="] {
            conditions.extend(literals.map(|literal| format!("{value} {operator} {literal}")));
        }
        conditions.extend(["IN", "NOT IN"].map(|test| format!("{value} {test} ({list})")));
        conditions.push(format!("{value} IN ({list}, NULL) OR {value} IS NULL"));
    }
    let nil = Uuid::nil().to_string();
    for text in ["1970-01-01", "1970-01-01 00:00:00", "1970-01-01 00:00:00+00", "00:00:00", &nil] {
        conditions.push(format!("variant_get(v, '$', 'TEXT') = '{text}'"));
    }
    conditions.push("try_variant_get(v, '$', 'BOOLEAN')".into());
    conditions.push("try_variant_get(v, '$', 'DATE') = DATE '1970-01-01'".into());
    conditions.push("variant_get(v, '$', 'TEXT') LIKE '%a%'".into());

    for (stripe_rows, layout) in [(1, MapLayout::Flat), (8, MapLayout::Plain)] {
        let session = both_tables(scalars(&values), stripe_rows, layout).await;
        let mut matched = 0;
        for condition in &conditions {
            let query = format!("SELECT id FROM t WHERE {condition}");
            matched += usize::from(!on_both(&session, &query).await.is_empty());
        }
        assert!(matched > conditions.len() * 9 / 10, "only {matched} conditions found rows");
    }
    let query = r#"SELECT id FROM t WHERE variant_get(v, 'a.b', 'TEXT') = '{"c":true}'"#;
    assert_eq!(on_both(&mixed().await, query).await, "5");
}

#[tokio::test]
async fn only_the_named_paths_and_the_likely_stripes_are_read() {
    let document = |row: u64| {
        let noise = (1..12).map(|seed| format!("{:x}", (row + seed * 8191).wrapping_pow(23) ^ row));
        let (noise, stripe) = (noise.collect::<String>(), row / 2048);
        format!(r#"{{"a":{{"n":{row},"noise":"{noise}"}},"host":"h{stripe}"}}"#)
    };
    let session = both_tables(documents((0..8192).map(document)), 2048, MapLayout::Flat).await;
    let [whole] = session.measure("SELECT v FROM t", ["bytes_scanned"]).await;
    for query in [
        "SELECT variant_get(v, 'a.n'), variant_get(v, 'host', 'TEXT') FROM t",
        "SELECT variant_get(variant_get(v, 'a'), 'n', 'INT') FROM t",
        "SELECT variant_get(v, 'host', 'TEXT'), sum(variant_get(v, 'a.n', 'INT')) FROM t GROUP BY 1",
        "SELECT id FROM t WHERE variant_get(v, 'a.n', 'INT') % 7 = 0",
        "SELECT id FROM t ORDER BY try_variant_get(v, 'a.n', 'INT') DESC LIMIT 3",
        "SELECT variant_get(a.v, 'host') FROM t a JOIN t b ON a.id = variant_get(b.v, 'a.n', 'INT')",
    ] {
        let [read] = session.measure(query, ["bytes_scanned"]).await;
        assert!(0 < read && read < whole / 10, "{query} read {read} bytes of {whole}");
    }
    for (condition, rows) in [
        ("try_variant_get(v, 'a.n', 'BIGINT') = 5000", "1"),
        ("try_variant_get(v, 'a.n', 'INT') >= 8000", "192"),
        ("try_variant_get(v, 'a.n', 'INT') IN (1, 2, 3, 5, 8)", "5"),
        ("try_variant_get(v, 'a.n', 'DOUBLE') < 9.5", "10"),
        ("variant_get(v, 'host', 'VARCHAR') = 'h2'", "2048"),
    ] {
        let query = format!("SELECT count(*) FROM t WHERE {condition}");
        assert_eq!(on_both(&session, &query).await, rows, "{condition}");
        assert_eq!(session.measure(&query, ["stripes_pruned"]).await, [3], "{condition}");
    }
}

#[tokio::test]
async fn variants_stay_variants_through_select_copy_and_insert() {
    let session = mixed().await;
    let all = session.batches("SELECT * FROM t").await.unwrap();
    assert!(is_variant(all[0].schema().field(1)));

    session.run("COPY (SELECT *, variant_get(v, 'a') AS a FROM t) TO '~/c/' STORED AS DALLY").await;
    session.run("CREATE EXTERNAL TABLE c STORED AS DALLY LOCATION '~/c/'").await;
    session.run("INSERT INTO c SELECT id + 10, v, variant_get(v, 'a') FROM memory").await;
    session.run("INSERT INTO c (id) VALUES (20)").await;
    let files = session.files().into_iter().filter(|path| path.starts_with(session.path("c")));
    let schemas: Vec<_> = files.map(|path| Table::open(path).unwrap().schema()).collect();
    assert!(schemas.len() >= 3);
    assert!(schemas.iter().all(|own| is_variant(own.field(1)) && is_variant(own.field(2))));

    let texts = "variant_get(v, '$', 'TEXT'), variant_get(a, 'b', 'TEXT')";
    let expected = "SELECT variant_get(v, '$', 'TEXT'), variant_get(v, 'a.b', 'TEXT') FROM memory";
    let expected = session.run(expected).await;
    let copied = session.run(&format!("SELECT {texts} FROM c ORDER BY id")).await;
    assert_eq!(copied, format!("{expected}|{expected}|NULL NULL"));
}

#[tokio::test]
async fn a_file_without_the_column_has_null_at_every_path() {
    let session = Session::new();
    session.put("t/a.dally", &documents(&MIXED[..1]), stripes_of(2));
    session.run("COPY (SELECT 1 AS id) TO '~/t/b.dally'").await;
    session.run("CREATE EXTERNAL TABLE t STORED AS DALLY LOCATION '~/t/'").await;
    let query =
        "SELECT variant_get(v, 'a.b', 'INT'), variant_get(v, 'a') IS NULL FROM t ORDER BY id";
    assert_eq!(session.run(query).await, "1 false|NULL true");
    assert_eq!(
        session.run("SELECT id FROM t WHERE try_variant_get(v, 'a.b', 'INT') > 0").await,
        "0"
    );
}

#[tokio::test]
async fn brackets_name_the_fields_of_a_variant_s_struct() {
    let session = mixed().await;
    let whole = session.batches("SELECT v FROM t").await.unwrap();
    let expected = whole[0].column(0).as_any().downcast_ref::<StructArray>().unwrap();
    let declared = "d (id BIGINT, v STRUCT<metadata BYTEA, value BYTEA>)";
    session
        .run(&format!("CREATE EXTERNAL TABLE {declared} STORED AS DALLY LOCATION '~/t.dally'"))
        .await;
    for table in ["t", "d"] {
        let parts = format!("SELECT v['metadata'], v['value'] FROM {table}");
        assert_eq!(session.batches(&parts).await.unwrap()[0].columns(), expected.columns());
        let query =
            format!("SELECT id FROM {table} WHERE v['value'] IS NULL OR v['value'] = X'00'");
        assert_eq!(session.run(&query).await, "7|8", "{table}");
        let query = format!("SELECT variant_get(v, 'value', 'TEXT') FROM {table} WHERE id = 0");
        assert_eq!(session.run(&query).await, "mine", "{table}");
    }
}

/// A map with one entry in each row, whose key is `k`.
fn map_of(field: Field, values: ArrayRef) -> ArrayRef {
    let rows = values.len();
    let keys: ArrayRef = Arc::new(StringArray::from(vec!["k"; rows]));
    let fields = vec![Field::new("key", DataType::Utf8, false), field];
    let entries = Arc::new(Field::new_struct("entries", fields.clone(), false));
    let pairs = StructArray::new(fields.into(), vec![keys, values], None);
    Arc::new(MapArray::new(entries, OffsetBuffer::from_lengths(vec![1; rows]), pairs, None, false))
}

#[tokio::test]
async fn variants_may_lie_in_structs_and_maps() {
    let batch = documents(MIXED);
    let map = map_of(batch.schema().field(1).clone(), batch.column(1).clone());
    let record: ArrayRef = Arc::new(StructArray::from(batch));
    let nested = RecordBatch::try_from_iter([("s", record), ("m", map)]).unwrap();
    let session = both_tables(nested, 4, MapLayout::Flat).await;
    for variant in ["s['v']", "m['k']"] {
        let query = format!(
            "SELECT s['id'], variant_get({variant}, 'a.b', 'TEXT'), {variant}['value'] IS NULL \
             FROM t WHERE try_variant_get({variant}, 'a.b', 'INT') >= 2"
        );
        assert_eq!(on_both(&session, &query).await, "1 2 false|2 2.6 false");
    }
}

#[test]
fn a_session_keeps_its_own_function_of_the_same_name() {
    let context = SessionContext::new();
    let (types, body) =
        (vec![DataType::Int64], Arc::new(|given: &[_]| Ok(Clone::clone(&given[0]))));
    let own = create_udf("variant_get", types, DataType::Int64, Volatility::Immutable, body);
    context.register_udf(own.clone());
    dally_datafusion::register(&context).unwrap();
    assert_eq!(*context.state().scalar_functions()["variant_get"], own);
}
