//! `COPY ... TO` and `INSERT INTO`.

use std::fs;
use std::sync::Arc;

use dally::internal::inspect::Contents;
use dally::{Dataset, MapLayout, Table, WriteOptions};
use dally_datafusion::{DallyFormat, DallyFormatFactory};
use datafusion::arrow::compute::concat_batches;

use crate::differential::{assert_same, both_tables};
use crate::support::{Session, stripes_of};

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_holds_exactly_the_rows() {
    let (session, sample) = both_tables(1).await;
    assert_eq!(session.run("COPY (SELECT * FROM t ORDER BY id) TO '~/copy.dally'").await, "600");
    let copy = Table::open(session.path("copy.dally")).unwrap();
    let batches: Vec<_> = copy.scan().batches().unwrap().map(Result::unwrap).collect();
    assert_eq!(copy.schema(), sample.batch.schema());
    assert_same(concat_batches(&copy.schema(), &batches).unwrap(), sample.batch, "the copy");

    assert_eq!(session.run("COPY (SELECT id FROM t WHERE false) TO '~/none.dally'").await, "0");
    assert_eq!(
        session.run("SELECT count(*), sum(id), min(id) FROM '~/none.dally'").await,
        "0 NULL NULL"
    );
}

#[tokio::test]
async fn options_reach_the_writer() {
    let session = Session::with_partitions(1);
    // Their repeats lie too far apart for any but compact chunks.
    let words = "concat(to_hex(value), repeat(to_hex(value % 301 * 987654321987), 9)) AS words";
    let rows =
        format!("SELECT {words}, MAP {{1: value, 2: -value, 3: 7 * value}} AS m FROM range(4000)");
    let copy = async |options: &str| {
        session.run(&format!("COPY ({rows}) TO '~/t.dally' OPTIONS ({options})")).await;
        (Table::open(session.path("t.dally")).unwrap(), fs::read(session.path("t.dally")).unwrap())
    };
    let flat_keys = |table: &Table| {
        let mut contents = Contents::default();
        contents.add(table).unwrap();
        contents.columns[1].keys.values().filter(|key| key.stored.is_some()).count()
    };
    let (flat, flat_bytes) = copy("maps 'FLAT', threads 1").await;
    assert_eq!((flat.num_stripes(), flat_keys(&flat)), (1, 3));
    assert_eq!(flat_keys(&copy("maps plain").await.0), 0);
    assert_eq!(copy("'format.stripe_rows' 1000").await.0.num_stripes(), 4);
    assert!(copy("memory '256KiB'").await.0.num_stripes() > 1);
    let batches = session.batches(&rows).await.unwrap();
    let batch = concat_batches(&batches[0].schema(), &batches).unwrap();
    let flat = WriteOptions::default().maps(MapLayout::Flat);
    for (text, options) in [
        ("compact true", flat.clone().compact(true)),
        ("row_copy true", flat.clone().row_copy(true)),
        ("index 'words, m[1]'", flat.clone().index(["words", "m[1]"])),
        ("sort_by 'm[1] DESC'", flat.clone().sort_by(["m[1] DESC"])),
        ("key_groups 'm[3, 1]'", flat.key_group("m", [3, 1])),
    ] {
        session.put("t.dally", &batch, options);
        let expected = fs::read(session.path("t.dally")).unwrap();
        assert!(expected != flat_bytes, "{text} changes nothing");
        assert!(copy(&format!("maps flat, {text}")).await.1 == expected, "{text}");
    }

    for (options, words) in [
        ("stripes 5", "Dally's options are"),
        ("'dally.compact' true", "'dally.compact'"),
        ("stripe_rows many", "'stripe_rows' to 'many'"),
        ("stripe_rows 0", "a stripe has 1 to"),
        ("any_key_order perhaps", "'any_key_order' to 'perhaps'"),
        ("memory lots", "a size such as"),
        ("maps wide", "auto, flat or plain"),
        ("key_groups 'words[1]'", "cannot group the keys of \"words\""),
    ] {
        session
            .assert_fails(&format!("COPY ({rows}) TO '~/bad.dally' OPTIONS ({options})"), &[words])
            .await;
    }
    assert_eq!(session.files(), [session.path("t.dally")]);
}

#[tokio::test]
async fn pushed_filters_use_indexes() {
    let session = Session::with_partitions(1);
    let id = "to_hex(value * 7919 % 60013 * 987654321987)";
    let rows = format!("SELECT {id} AS id, MAP {{'k': {id}}} AS m, value FROM range(60000)");
    session.run(&format!("COPY ({rows}) TO '~/plain.dally'")).await;
    session.run(&format!("COPY ({rows}) TO '~/t.dally' OPTIONS (index 'id, m[''k'']')")).await;
    let wanted = format!("'{:x}'", 5 * 7919 * 987654321987i64);
    for test in [format!("id = {wanted}"), format!("m['k'] IN ({wanted}, 'a', 'b', 'c')")] {
        let query = |file: &str| format!("SELECT value FROM '~/{file}.dally' WHERE {test}");
        assert_eq!(session.run(&query("t")).await, "5");
        let [indexed] = session.measure(&query("t"), ["bytes_scanned"]).await;
        let [plain] = session.measure(&query("plain"), ["bytes_scanned"]).await;
        assert!(5 * indexed < plain, "{test}: {indexed} and {plain}");
    }
}

#[tokio::test]
async fn the_order_of_keys_is_kept_unless_any_will_do() {
    let session = Session::with_partitions(1);
    let map = "CASE WHEN value % 2 = 0 THEN MAP {'a': 1, 'b': 2} ELSE MAP {'b': 2, 'a': 1} END";
    for (any, orders) in [(false, "2"), (true, "1")] {
        let options = format!("OPTIONS (maps flat, any_key_order {any})");
        let file = format!("'~/{any}.dally'");
        session.run(&format!("COPY (SELECT {map} AS m FROM range(600)) TO {file} {options}")).await;
        let query = "SELECT count(DISTINCT map_keys(m)[1]), sum(m['a']), sum(m['b'])";
        let found = session.run(&format!("{query} FROM {file}")).await;
        assert_eq!(found, format!("{orders} 600 1200"));
    }
}

#[tokio::test]
async fn a_session_can_have_other_defaults() {
    let session = Session::with_partitions(1);
    let factory =
        DallyFormatFactory::from(DallyFormat::default().with_write_options(stripes_of(2)));
    session.context.state_ref().write().register_file_format(Arc::new(factory), true).unwrap();
    for (options, stripes) in [("", 3), ("OPTIONS (stripe_rows 3)", 2)] {
        session.run(&format!("COPY (SELECT * FROM range(6)) TO '~/t.dally' {options}")).await;
        assert_eq!(Table::open(session.path("t.dally")).unwrap().num_stripes(), stripes);
    }
}

#[tokio::test]
async fn inserts_add_files_that_dally_reads_as_one_data_set() {
    let session = Session::new();
    let table =
        "CREATE EXTERNAL TABLE t (id INT NOT NULL, tags VARCHAR[], day VARCHAR) STORED AS DALLY";
    session
        .run(&format!("{table} PARTITIONED BY (day) LOCATION '~/t/' OPTIONS (stripe_rows 1)"))
        .await;
    assert_eq!(session.run("SELECT count(*) FROM t").await, "0");
    assert_eq!(session.run("INSERT INTO t VALUES (1, ['a'], 'mon'), (2, NULL, 'mon')").await, "2");
    assert_eq!(Table::open(&session.files()[0]).unwrap().num_stripes(), 2);
    assert_eq!(session.run("INSERT INTO t SELECT id + 2, tags, 'a/b' FROM t").await, "2");
    let rows = session.run("SELECT * FROM t ORDER BY id").await;
    assert_eq!(rows, "1 [a] mon|2 NULL mon|3 [a] a/b|4 NULL a/b");
    assert_eq!(
        Dataset::open([session.path("t")]).unwrap().scan().columns(["id"]).count().unwrap(),
        4
    );

    session.assert_fails("INSERT INTO t VALUES (NULL, NULL, 'tue')", &["non-null"]).await;
    session.assert_fails("INSERT OVERWRITE t VALUES (5, NULL, 'tue')", &["only grows"]).await;
    assert_eq!(session.files().len(), 2);
}

#[tokio::test]
async fn an_insert_keeps_the_types_of_the_files_that_are_there() {
    let session = Session::new();
    session.run("COPY (SELECT 'a' AS word) TO '~/t/first.dally'").await;
    session.run("CREATE EXTERNAL TABLE t STORED AS DALLY LOCATION '~/t/'").await;
    session.run("INSERT INTO t VALUES ('b'::VARCHAR)").await;
    let scan = Dataset::open([session.path("t")]).unwrap().scan();
    assert_eq!(scan.batches().unwrap().map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 2);
}

#[tokio::test]
async fn a_partitioned_copy_can_keep_its_columns() {
    let session = Session::new();
    let copy = "COPY (SELECT 1 AS id, 'x' AS part) TO '~/t/' STORED AS DALLY PARTITIONED BY (part)";
    session.run(&format!("{copy} OPTIONS ('execution.keep_partition_by_columns' true)")).await;
    assert_eq!(Table::open(&session.files()[0]).unwrap().schema().fields().len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_query_leaves_no_file_and_keeps_the_old_one() {
    let session = Session::with_partitions(1);
    session.run("COPY (SELECT 1 AS id) TO '~/old.dally'").await;
    session.run("SET datafusion.execution.objectstore_writer_buffer_size = 1000").await;
    session.run("SET datafusion.execution.soft_max_rows_per_output_file = 10000").await;
    let rows = "SELECT random(), 1 / (value - 200000), value % 3 AS part FROM range(300000)";
    for target in ["'~/old.dally'", "'~/many/'", "'~/parts/' PARTITIONED BY (part)"] {
        let copy = format!("COPY ({rows}) TO {target} STORED AS DALLY OPTIONS (stripe_rows 5000)");
        session.assert_fails(&copy, &["Divide by zero"]).await;
        assert_eq!(session.files(), [session.path("old.dally")]);
    }
    assert_eq!(session.run("SELECT * FROM '~/old.dally'").await, "1");
}

#[tokio::test]
#[ignore = "needs strace"]
async fn a_local_copy_is_synced_before_it_appears_and_its_folder_after() {
    const TRACED: &str = "DALLY_TEST_TRACED";
    let session = Session::with_partitions(1);
    if std::env::var_os(TRACED).is_some() {
        session.run("COPY (SELECT 1 AS id) TO '~/whole.dally'").await;
        session.run("SET datafusion.execution.objectstore_writer_buffer_size = 100").await;
        session.run("COPY (SELECT 1 AS id) TO '~/parts.dally'").await;
        return;
    }
    let log = session.path("log");
    let mut strace = std::process::Command::new("strace");
    strace.args(["-f", "-e", "trace=fsync,/^rename", "-o"]).arg(&log).env(TRACED, "1");
    strace.arg(std::env::current_exe().unwrap()).args(["--ignored", "a_local_copy_is_synced"]);
    assert!(strace.output().unwrap().status.success());
    let log = fs::read_to_string(log).unwrap();
    let call = |line: &str| {
        ["fsync", "rename"].into_iter().find(|name| line.contains(&format!(" {name}")))
    };
    let calls = log.lines().filter(|line| !line.contains("resumed")).filter_map(call);
    assert_eq!(Vec::from_iter(calls), ["fsync", "rename", "fsync"].repeat(2), "{log}");
}
