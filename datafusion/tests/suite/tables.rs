//! Tables of several files: folders, differing schemas, and files that are not right.

use std::fs;
use std::sync::Arc;

use dally::ErrorKind;
use dally_datafusion::DallyFormat;
use datafusion::datasource::listing::ListingOptions;
use datafusion::error::DataFusionError;

use crate::support::Session;

async fn copy(session: &Session, query: &str, name: &str) {
    session.run(&format!("COPY ({query}) TO '~/{name}.dally'")).await;
}

#[tokio::test]
async fn folders_are_columns() {
    let session = Session::new();
    copy(&session, "SELECT 1 AS id UNION ALL SELECT 2", "t/day=1/a").await;
    copy(&session, "SELECT 3 AS id", "t/day=2/a").await;
    let place = "STORED AS DALLY LOCATION '~/t/'";
    session.run(&format!("CREATE EXTERNAL TABLE found {place}")).await;
    session
        .run(&format!("CREATE EXTERNAL TABLE t (id BIGINT, day INT) PARTITIONED BY (day) {place}"))
        .await;
    for table in ["t", "found"] {
        let run = async |query: &str| session.run(&query.replace('$', table)).await;
        assert_eq!(run("SELECT day, id FROM $ ORDER BY id").await, "1 1|1 2|2 3");
        assert_eq!(run("SELECT day FROM $ ORDER BY day").await, "1|1|2");
        assert_eq!(run("SELECT id FROM $ WHERE day = '2' OR id = 1 ORDER BY id").await, "1|3");
        assert_eq!(run("SELECT id FROM $ WHERE id - 1 = day::INT ORDER BY id").await, "2|3");
        assert_eq!(run("SELECT count(*) FROM $ WHERE day = '1'").await, "2");
    }
    assert!(
        session
            .run("SELECT input_file_name() FROM t WHERE id = 3")
            .await
            .ends_with("day=2/a.dally")
    );
    let join = "SELECT id FROM (VALUES (2::INT)) v(k) JOIN t ON k = day";
    assert_eq!(session.run(join).await, "3");
    for query in [join, "SELECT id FROM t WHERE id > 2"] {
        assert_eq!(session.measure(query, ["files_pruned"]).await, [1], "{query}");
    }
}

#[tokio::test]
async fn a_folder_s_other_files_are_left_out() {
    let session = Session::new();
    copy(&session, "SELECT 1 AS id", "t/a").await;
    fs::write(session.path("t/_SUCCESS"), "done").unwrap();
    session.run("CREATE EXTERNAL TABLE t STORED AS DALLY LOCATION '~/t/'").await;
    assert_eq!(session.run("SELECT id FROM t").await, "1");
}

#[tokio::test]
async fn schemas_are_united_by_name() {
    let session = Session::new();
    copy(&session, "SELECT 1::INT AS id, {x: 1::INT} AS s, map(['a'], [1::INT]) AS m", "t/a").await;
    copy(&session, "SELECT {y: 'b', x: 5000000000} AS s, 2 AS id, 'new' AS note", "t/b").await;
    copy(&session, "SELECT 3 AS id, map(['a'], [6000000000]) AS m", "t/c").await;
    session.run("CREATE EXTERNAL TABLE t STORED AS DALLY LOCATION '~/t/'").await;
    let parts = session.run("SELECT id, s.x, s.y, m['a'], note FROM t ORDER BY id").await;
    assert_eq!(parts, "1 1 NULL 1 NULL|2 5000000000 b NULL new|3 NULL NULL 6000000000 NULL");
    assert_eq!(session.run("SELECT id FROM t WHERE note IS NULL AND m['a'] < 2").await, "1");
    let totals =
        session.run("SELECT count(note), min(note), min(id), max(id), count(s) FROM t").await;
    assert_eq!(totals, "1 new 1 3 2");

    copy(&session, "SELECT 'four' AS id", "t/d").await;
    let again = "CREATE EXTERNAL TABLE again STORED AS DALLY LOCATION '~/t/'";
    session.assert_fails(again, &["id", "d.dally"]).await;
}

#[tokio::test]
async fn a_declared_schema_never_changes_a_value() {
    let session = Session::new();
    let rows = "SELECT * FROM (VALUES (1, 'a', 300, 'x', 1), (2, 'b', 1, 'y', NULL)) v(id, word, big, odd, gap)";
    session.run(&format!("COPY ({rows}) TO '~/t.dally' OPTIONS (stripe_rows 1)")).await;
    let columns = "word VARCHAR, id INT NOT NULL, big TINYINT, odd INT, gap INT NOT NULL, new DATE";
    session
        .run(&format!("CREATE EXTERNAL TABLE t ({columns}) STORED AS DALLY LOCATION '~/t.dally'"))
        .await;
    let query = "SELECT id, word, new FROM t WHERE word = 'b'";
    assert_eq!(session.run(query).await, "2 b NULL");
    assert_eq!(session.measure(query, ["stripes_pruned"]).await, [1]);
    session.assert_fails("SELECT big FROM t", &["t.dally", "big", "300"]).await;
    session.assert_fails("SELECT odd FROM t", &["t.dally", "\"odd\" is Utf8"]).await;
    session.assert_fails("SELECT gap FROM t", &["gap", "non-nullable"]).await;
}

#[tokio::test]
async fn text_can_be_read_as_views() {
    let session = Session::new();
    copy(&session, "SELECT 'a' AS word, X'00' AS bytes", "t").await;
    for (views, types) in [(true, "Utf8View BinaryView"), (false, "Utf8 Binary")] {
        let options =
            ListingOptions::new(Arc::new(DallyFormat::default().with_string_views(views)));
        let (name, path) =
            (format!("views_{views}"), session.path("t.dally").display().to_string());
        session.context.register_listing_table(&name, path, options, None, None).await.unwrap();
        let query = format!("SELECT arrow_typeof(word), arrow_typeof(bytes), * FROM {name}");
        assert_eq!(session.run(&query).await, format!("{types} a 00"));
    }
}

#[tokio::test]
async fn odd_names_stay_names() {
    let session = Session::new();
    let row = r##"SELECT map(['k'], [1]) AS m, 2 AS "m['k']", 3 AS "#0", 4 AS "a,b", 5 AS "M""##;
    copy(&session, row, "t").await;
    let test = r##"abs(m['k']) = 1 AND abs("m['k']") = 2 AND abs("#0") = 3 AND "a,b" + "M" = 9"##;
    assert_eq!(
        session.run(&format!("SELECT * FROM '~/t.dally' WHERE {test}")).await,
        "{k: 1} 2 3 4 5"
    );
}

#[tokio::test]
async fn damage_is_an_error_that_names_the_file() {
    let session = Session::new();
    copy(&session, "SELECT value * value AS id FROM range(5000)", "t").await;
    let mut bytes = fs::read(session.path("t.dally")).unwrap();
    fs::write(session.path("short.dally"), &bytes[..bytes.len() - 1]).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(session.path("flipped.dally"), bytes).unwrap();
    for name in ["short", "flipped"] {
        let table = format!("CREATE EXTERNAL TABLE {name} (id BIGINT) STORED AS DALLY");
        session.run(&format!("{table} LOCATION '~/{name}.dally'")).await;
        let error = session.batches(&format!("SELECT sum(id) FROM {name}")).await.unwrap_err();
        let DataFusionError::External(cause) = error.find_root() else { panic!("{error}") };
        assert_eq!(cause.downcast_ref::<dally::Error>().unwrap().kind(), ErrorKind::Corrupt);
        assert!(error.to_string().contains(&format!("{name}.dally")), "{error}");
    }
}

#[tokio::test]
async fn a_file_that_is_replaced_after_planning_is_an_error() {
    let session = Session::new();
    copy(&session, "SELECT 1 AS id", "t").await;
    session.run("CREATE EXTERNAL TABLE t STORED AS DALLY LOCATION '~/t.dally'").await;
    let frame = session.context.sql("SELECT id FROM t").await.unwrap();
    let plan = frame.create_physical_plan().await.unwrap();
    copy(&session, "SELECT 2 AS id", "t").await;
    let error =
        datafusion::physical_plan::collect(plan, session.context.task_ctx()).await.unwrap_err();
    assert!(error.to_string().contains("has changed since it was listed"), "{error}");
    assert_eq!(session.run("SELECT id FROM t").await, "2");
}

#[tokio::test]
async fn a_column_may_be_stored_in_one_file_and_be_a_folder_of_another() {
    let session = Session::new();
    copy(&session, "SELECT 1 AS id, 1 AS day", "t/day=1/a").await;
    copy(&session, "SELECT 2 AS id", "t/day=2/a").await;
    session.run("CREATE EXTERNAL TABLE found STORED AS DALLY LOCATION '~/t/'").await;
    assert_eq!(session.run("SELECT * FROM found ORDER BY id").await, "1 1|2 2");

    // With a file outside the folders, the column cannot be a partition column.
    copy(&session, "SELECT 3 AS id, 3 AS day", "t/a").await;
    copy(&session, "SELECT 4 AS id", "t/day=__HIVE_DEFAULT_PARTITION__/a").await;
    let table = "(id BIGINT, day INT) STORED AS DALLY LOCATION";
    session.run(&format!("CREATE EXTERNAL TABLE t {table} '~/t/'")).await;
    assert_eq!(session.run("SELECT * FROM t ORDER BY id").await, "1 1|2 2|3 3|4 NULL");
    assert_eq!(session.run("SELECT id FROM t WHERE day = 2").await, "2");
    assert_eq!(session.run("SELECT id FROM t WHERE day IS NULL").await, "4");
    assert_eq!(session.run("SELECT count(day) FROM t").await, "3");

    copy(&session, "SELECT 5 AS id", "u/day=soon/a").await;
    session.run(&format!("CREATE EXTERNAL TABLE u {table} '~/u/'")).await;
    assert_eq!(session.run("SELECT id FROM u").await, "5");
    session.assert_fails("SELECT day FROM u", &["day=soon/a.dally"]).await;
}

#[tokio::test]
async fn a_text_folder_compares_as_datafusion_compares_text() {
    let session = Session::new();
    copy(&session, "SELECT 1 AS id", "t/month=01/a").await;
    copy(&session, "SELECT 2 AS id", "t/month=1/a").await;
    session.run("CREATE EXTERNAL TABLE t STORED AS DALLY LOCATION '~/t/'").await;
    session.run("CREATE TABLE memory AS SELECT * FROM t").await;
    for test in ["month = 1", "month = '1'", "month = 1 OR id = 7", "month < '1' OR id = 7"] {
        let query = |table| format!("SELECT id FROM {table} WHERE {test} ORDER BY id");
        assert_eq!(session.run(&query("t")).await, session.run(&query("memory")).await, "{test}");
    }
}

#[tokio::test]
async fn the_folder_of_a_file_without_rows_is_no_extreme() {
    let session = Session::new();
    copy(&session, "SELECT 1 AS id", "t/day=5/a").await;
    for day in [1, 9] {
        copy(&session, "SELECT 1 AS id WHERE false", &format!("t/day={day}/a")).await;
    }
    let table = "CREATE EXTERNAL TABLE t (id BIGINT, day INT) PARTITIONED BY (day)";
    session.run(&format!("{table} STORED AS DALLY LOCATION '~/t/'")).await;
    assert_eq!(session.run("SELECT min(day), max(day), count(day) FROM t").await, "5 5 1");
}

#[tokio::test]
async fn files_that_mean_the_same_table_read_as_one() {
    let session = Session::new();
    for (id, text, list, keys, zone) in [
        (1, "Utf8", "List", "Int8", "UTC"),
        (2, "LargeUtf8", "LargeList", "Int32", "+00:00"),
        (3, "Utf8View", "ListView", "UInt16", "Etc/UTC"),
    ] {
        let row = format!(
            "SELECT {id} AS id, arrow_cast('w{id}', '{text}') AS word,
                {{word: arrow_cast('w{id}', '{text}')}} AS s,
                arrow_cast([{id}], '{list}(Int64)') AS items,
                arrow_cast('k{id}', 'Dictionary({keys}, Utf8)') AS kind,
                arrow_cast({id}, 'Timestamp(s, \"{zone}\")') AS moment"
        );
        copy(&session, &row, &format!("t/{id}")).await;
    }
    session.run("CREATE EXTERNAL TABLE t STORED AS DALLY LOCATION '~/t/'").await;
    let columns = "word, s.word AS inner, items, kind, moment::BIGINT";
    let rows = session.run(&format!("SELECT {columns} FROM t ORDER BY id")).await;
    assert_eq!(rows, "w1 w1 [1] k1 1|w2 w2 [2] k2 2|w3 w3 [3] k3 3");
    let tests = "word > 'w1' AND s.word < 'w3' AND kind = 'k2' AND moment > '1970-01-01T00:00:01Z'";
    assert_eq!(session.run(&format!("SELECT id FROM t WHERE {tests}")).await, "2");
    assert_eq!(session.run("SELECT min(word), max(word), count(items) FROM t").await, "w1 w3 3");
}
