//! Whole queries, whose operators lean on statistics, limits and dynamic filters.

use std::sync::Arc;

use datafusion::arrow::array::builder::{Int32Builder, MapBuilder, StringBuilder};
use datafusion::arrow::array::{
    ArrayRef, DictionaryArray, FixedSizeBinaryArray, Float64Array, Int32Array, Int64Array,
    NullArray, RecordBatch, RunArray,
};
use datafusion::error::DataFusionError;

use crate::differential::{answer, assert_same, both_tables, seeds};
use crate::support::{Session, stripes_of, text};

/// `$` stands for the table.
async fn assert_as_in_memory(session: &Session, query: &str) {
    let ask = async |table| answer(session.context.sql(&query.replace('$', table)).await).await;
    assert_same(ask("t").await.expect(query), ask("memory").await.expect(query), query);
}

#[tokio::test(flavor = "multi_thread")]
async fn aggregates_sorts_and_joins_give_what_they_give_in_memory() {
    for seed in seeds() {
        let (session, sample) = both_tables(seed).await;
        let fields = sample.batch.schema_ref().fields().iter();
        for field in fields.filter(|field| !field.data_type().is_nested()) {
            let c = field.name();
            // Which of equal zeros, or of NaNs, comes first is not defined.
            let is_float = c.contains('f') && c != "flag";
            let extremes = if is_float { String::new() } else { format!(", min({c}), max({c})") };
            // DataFusion's top-k tells -0 from 0 within a batch, but not against earlier batches.
            let sorted =
                if is_float { format!("({c} <> 0) IS NOT FALSE") } else { "id > 9".into() };
            let order =
                ["DESC NULLS LAST", "NULLS FIRST", "", "DESC"][(seed as usize + c.len()) % 4];
            let keys = format!("SELECT {c} FROM memory WHERE id IN (5, 150, 420)");
            for query in [
                format!("SELECT count(*), count({c}){extremes} FROM $"),
                format!("SELECT count(*), count({c}){extremes} FROM $ WHERE id % 7 > 1"),
                format!("SELECT id, tags FROM $ WHERE {sorted} ORDER BY {c} {order}, id LIMIT 7"),
                format!("SELECT id, tags FROM $ WHERE {c} IN ({keys}) ORDER BY id"),
            ] {
                assert_as_in_memory(&session, &query).await;
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn other_shapes_of_query_give_what_they_give_in_memory() {
    let (session, _) = both_tables(2).await;
    for query in [
        "SELECT * FROM $ ORDER BY id",
        "SELECT count(*) FROM $ WHERE tags['a'] IS NULL",
        "SELECT count(*) FROM (SELECT * FROM $ WHERE i32 > 0 LIMIT 17 OFFSET 3)",
        "SELECT count(*) FROM (SELECT 1 FROM $ LIMIT 350)",
        "SELECT id, dense[7], dense[-1], dense FROM $ WHERE dense[7] > 0.5 ORDER BY id",
        "SELECT id, s.m['a'], s.x FROM $ WHERE records['a']['n'] + 1 > 0 ORDER BY id",
        "SELECT tags['a'] AS a, count(*) FROM $ GROUP BY 1 ORDER BY 1",
        "SELECT id FROM $ ORDER BY dense[7] DESC NULLS LAST, id LIMIT 5",
        "SELECT id FROM $ WHERE array_has(map_keys(tags), '') AND tags[''] <> 'a' ORDER BY id",
        "SELECT id FROM $ WHERE id <> 0 AND 1000 / (id + 1) > 7 ORDER BY id",
        "SELECT id FROM $ WHERE id > (SELECT avg(id) FROM $) AND flag ORDER BY id",
        "SELECT id FROM $ WHERE CASE WHEN flag THEN s.x ELSE i8 END > 0 ORDER BY id",
        "SELECT count(*) FROM $ WHERE random() < 2",
        "SELECT a.id, b.text FROM $ a JOIN $ b ON a.id = b.id AND a.i8 = b.i8 WHERE a.flag ORDER BY 1",
        "SELECT a.id, b.id FROM $ a LEFT JOIN $ b ON a.id = b.i32 AND b.id < 250 ORDER BY 1, 2",
        "SELECT id FROM $ WHERE i32 NOT IN (SELECT i8 FROM $ WHERE i8 > 0) ORDER BY id",
        "SELECT id FROM $ WHERE id NOT IN (SELECT i8 FROM $) ORDER BY id",
        "SELECT a.id FROM $ a JOIN $ b ON a.i8 IS NOT DISTINCT FROM b.i8 WHERE b.id = 7 ORDER BY 1",
    ] {
        assert_as_in_memory(&session, query).await;
    }
    session.run("SET datafusion.sql_parser.dialect = 'databricks'").await;
    let lambda = "array_transform(map_values(s.m), v -> v > i8 AND id > 3)";
    let sums = "SELECT id, [i8, i32, u8, s.x % 9, by_bytes[X'61']] AS l FROM $";
    for query in [
        format!("SELECT id, {lambda} FROM $ WHERE array_has({lambda}, true) ORDER BY id"),
        format!("SELECT id, array_transform(l, v -> v + id) FROM ({sums}) ORDER BY id"),
    ] {
        assert_as_in_memory(&session, &query).await;
    }
}

fn numbered(name: &str, values: ArrayRef) -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..values.len() as i64));
    let has_nulls = values.logical_null_count() > 0;
    RecordBatch::try_from_iter_with_nullable([("id", ids, false), (name, values, has_nulls)])
        .unwrap()
}

#[tokio::test]
async fn floats_compare_as_in_datafusion() {
    let session = Session::with_partitions(1);
    let values = Float64Array::from(vec![0.0, -0.0, 3.0, f64::NAN, -f64::NAN]);
    session.table(&numbered("x", Arc::new(values)), stripes_of(1)).await;
    for (condition, ids) in [
        ("x = 0", "0|1"),
        ("x <> 3", "0|1|3|4"),
        ("x > 1", "2|3"),
        ("x < 1", "0|1|4"),
        ("x = 'NaN'::DOUBLE", "3"),
    ] {
        assert_eq!(session.run(&format!("SELECT id FROM t WHERE {condition}")).await, ids);
    }
    assert_eq!(session.run("SELECT min(x) FROM t WHERE id < 3").await, "-0.0");
}

#[tokio::test]
async fn a_repeated_key_gives_its_first_value() {
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for value in [1, 2] {
        maps.keys().append_value("a");
        maps.values().append_value(value);
    }
    maps.append(true).unwrap();
    let session = Session::new();
    session.table(&numbered("m", Arc::new(maps.finish())), stripes_of(1)).await;
    assert_eq!(session.run("SELECT m['a'] FROM t WHERE m['a'] = 1").await, "1");
    assert_eq!(session.run("SELECT m FROM t").await, "{a: 1, a: 2}");
    session.assert_fails("SELECT m[1] FROM t", &["does not match the map key type"]).await;
}

#[tokio::test]
async fn what_lies_above_a_limit_does_not_choose_its_rows() {
    let session = Session::with_partitions(1);
    session
        .table(&numbered("x", Arc::new(Int64Array::from_iter_values(0..100))), stripes_of(2))
        .await;
    let first = "(SELECT * FROM t LIMIT 10)";
    assert_eq!(session.run(&format!("SELECT count(*) FROM {first} WHERE x >= 7")).await, "3");
    assert_eq!(session.run(&format!("SELECT max(x), count(x) FROM {first}")).await, "9 10");
    assert_eq!(session.run(&format!("SELECT x FROM {first} ORDER BY x DESC LIMIT 1")).await, "9");
    let join = format!("SELECT x FROM (VALUES (3), (50)) v(k) JOIN {first} ON k = x");
    assert_eq!(session.run(&join).await, "3");
}

#[tokio::test]
async fn a_filter_fails_with_its_own_error() {
    let (session, _) = both_tables(0).await;
    let error = session.batches("SELECT id FROM t WHERE 10 / id > 1").await.unwrap_err();
    assert!(matches!(error.find_root(), DataFusionError::ArrowError(..)), "{error:?}");
    assert!(error.to_string().contains("Divide by zero"), "{error}");
    assert_eq!(session.run("SELECT count(*) FROM t WHERE id <> 0 AND 10 / id > 1").await, "5");
}

#[tokio::test]
async fn conditions_deeper_than_dally_allows_still_run() {
    let (session, _) = both_tables(0).await;
    let wrap = |inner, level| format!("(id > {level} AND (id = {} OR {inner}))", 100 + level);
    let condition = (0..40).fold("id = 50".to_owned(), wrap);
    let run = async move {
        session.run("SET datafusion.sql_parser.recursion_limit = 1000").await;
        session.run(&format!("SELECT count(*) FROM t WHERE {condition}")).await
    };
    // DataFusion's planner recurses with large frames.
    let runtime = tokio::runtime::Handle::current();
    let thread = std::thread::Builder::new().stack_size(256 << 20);
    let thread = thread.spawn(move || runtime.block_on(run)).unwrap();
    assert_eq!(tokio::task::spawn_blocking(|| thread.join().unwrap()).await.unwrap(), "41");
}

#[tokio::test]
async fn a_cast_that_does_not_keep_order_rules_out_no_file() {
    let session = Session::new();
    session.table(&numbered("x", Arc::new(Int64Array::from(vec![-1, 0, 1]))), stripes_of(3)).await;
    for condition in ["x::BOOLEAN < true", "x::BOOLEAN IS NOT DISTINCT FROM false"] {
        assert_eq!(session.run(&format!("SELECT id FROM t WHERE {condition}")).await, "1");
    }
}

#[tokio::test]
async fn text_is_never_taken_for_the_digits_of_an_id() {
    let session = Session::new();
    let ids = FixedSizeBinaryArray::try_from_iter([b"ab", &[0xab, 0xcd]].into_iter()).unwrap();
    let batch = numbered("x", Arc::new(ids));
    session.table(&batch, stripes_of(1)).await;
    session.context.register_batch("memory", batch).unwrap();
    for test in ["= 'abcd'", "= 'ab'", "= '6162'", "IN ('abcd', '6162', 'a', 'b')", "= X'abcd'"] {
        let ask = async |table| {
            let rows = session.batches(&format!("SELECT id FROM {table} WHERE x {test}")).await;
            rows.ok().map(|rows| text(&rows))
        };
        assert_eq!(ask("t").await, ask("memory").await, "{test}");
    }
}

#[tokio::test]
async fn nulls_are_counted_in_columns_of_every_shape() {
    let (session, _) = both_tables(0).await;
    let counts =
        "count(tags), count(dense), count(records), count(s), count(s.x), count(tags['a'])";
    assert_as_in_memory(&session, &format!("SELECT {counts} FROM $")).await;

    let values = Arc::new(Int64Array::from(vec![Some(1), None]));
    let coded = DictionaryArray::new(Int32Array::from(vec![0, 1, 1]), values.clone());
    let runs = RunArray::try_new(&Int32Array::from(vec![1, 3]), values.as_ref()).unwrap();
    let columns: [(ArrayRef, _); 3] =
        [(Arc::new(coded), "1"), (Arc::new(runs), "1"), (Arc::new(NullArray::new(3)), "0")];
    for (column, count) in columns {
        let session = Session::new();
        session.table(&numbered("x", column), stripes_of(2)).await;
        assert_eq!(session.run("SELECT count(x) FROM t").await, count);
        assert_eq!(session.run("SELECT count(*) FROM t WHERE x IS NOT NULL").await, count);
    }
}

#[tokio::test]
async fn a_scan_of_no_columns_gives_whole_batches() {
    let session = Session::with_partitions(1);
    session.run("SET datafusion.execution.collect_statistics = false").await;
    let values = Arc::new(Int64Array::from_iter_values(0..50_000));
    session.table(&numbered("x", values), stripes_of(25_000)).await;
    for rest in ["FROM t", "FROM t WHERE x >= 0", "FROM t WHERE abs(x) >= 0"] {
        assert_eq!(session.run(&format!("SELECT count(*) {rest}")).await, "50000");
        let batches = session.batches(&format!("SELECT 1 {rest}")).await.unwrap().len();
        assert!(batches <= 10, "{batches} batches {rest}");
    }
}

#[tokio::test]
async fn a_filter_may_name_the_file() {
    let (session, _) = both_tables(0).await;
    let query = "SELECT count(*) FROM t WHERE input_file_name() LIKE '%b.dally' AND id < 310";
    assert_eq!(session.run(query).await, "10");
}

#[tokio::test]
async fn fields_of_a_map_s_values_can_be_named() {
    let session = Session::with_partitions(1);
    let value = "{'x': value, 'unused': [1], 'm': MAP {'j': 7}}";
    let rows = format!("SELECT map(['k'], [{value}]) AS m FROM range(4096)");
    session.run(&format!("COPY ({rows}) TO '~/t.dally' OPTIONS (maps 'flat')")).await;
    session.run("CREATE EXTERNAL TABLE t STORED AS DALLY LOCATION '~/t.dally'").await;
    let parts = "sum(m['k']['x']), sum(m['k']['m']['j']), count(m['other']['x'])";
    let query = format!("SELECT {parts} FROM t WHERE m['k']['x'] % 2 = 1");
    assert_eq!(session.run(&query).await, "4194304 14336 0");
    // The same parts, of values or maps that are also read whole.
    for more in ["count(m['k']['m'])", "count(m['k'])", "sum(cardinality(m))"] {
        let answer = session.run(&format!("SELECT {parts}, {more} FROM t")).await;
        assert_eq!(answer, "8386560 28672 0 4096");
    }
}
