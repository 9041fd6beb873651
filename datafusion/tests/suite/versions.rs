//! Versioned data sets as tables.

use std::sync::Arc;

use dally::{Column, Expr, Versioned};
use datafusion::arrow::array::{
    ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, StringArray,
};

use crate::support::Session;

pub fn append(data_set: &Versioned, day: &str, ids: std::ops::Range<i64>) {
    let days: ArrayRef = Arc::new(StringArray::from_iter_values(ids.clone().map(|_| day)));
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(ids));
    let batch =
        RecordBatch::try_from_iter([("id", ids.clone()), ("day", days), ("x", ids)]).unwrap();
    data_set.append(RecordBatchIterator::new([Ok(batch.clone())], batch.schema())).unwrap();
}

const CREATE: &str = "CREATE OR REPLACE EXTERNAL TABLE t STORED AS DALLY LOCATION '~/log'";

#[tokio::test]
async fn each_query_reads_the_latest_version_or_the_one_that_is_named() {
    let session = Session::new();
    let log = Versioned::at(session.path("log")).partition_by(["day"]);
    append(&log, "mon", 0..0);
    session.run(CREATE).await;
    assert_eq!(session.run("SELECT count(*), max(id) FROM t").await, "0 NULL");
    append(&log, "mon", 0..3);
    append(&log, "a/b %", 3..5);
    log.delete(Expr::column("id").eq(1)).unwrap();
    assert_eq!(
        session.run("SELECT id, day FROM t ORDER BY id").await,
        "0 mon|2 mon|3 a/b %|4 a/b %"
    );
    assert_eq!(session.run("SELECT count(*) FROM t").await, "4");
    assert_eq!(session.run("SELECT count(*) FROM t WHERE id > 3").await, "1");

    log.drop([Column::new("x")]).unwrap();
    session.assert_fails("SELECT * FROM t", &["lost the column \"x\""]).await;
    session.run(&format!("{CREATE} OPTIONS (version 2)")).await;
    assert_eq!(session.run("SELECT sum(x) FROM t").await, "3");
    session.assert_fails("INSERT INTO t VALUES (1, 'a', 1)", &["not implemented"]).await;
    log.vacuum(1).unwrap();
    session.assert_fails("SELECT * FROM t", &["version 2", "vacuum"]).await;
    session.assert_fails(&format!("{CREATE} OPTIONS (version 9)"), &["no version 9"]).await;
}

#[tokio::test]
async fn files_that_the_manifest_rules_out_are_not_opened() {
    let session = Session::new();
    let log = Versioned::at(session.path("log")).partition_by(["day"]);
    // Enough for the manifest to have a list.
    (0..70).for_each(|id| append(&log, ["mon", "tue"][id as usize % 2], id..id + 1));
    let files = session.files().into_iter();
    files
        .filter(|file| file.to_string_lossy().contains("day=mon"))
        .for_each(|file| std::fs::remove_file(file).unwrap());
    session.run(CREATE).await;
    assert_eq!(session.run("SELECT sum(x) FROM t WHERE day = 'tue'").await, "1225");
    assert_eq!(session.run("SELECT day FROM t WHERE id = 7").await, "tue");
    session.assert_fails("SELECT day FROM t WHERE id = 8", &["not found"]).await;
}

#[tokio::test]
async fn a_listing_never_mixes_the_files_of_several_versions() {
    let session = Session::new();
    let log = Versioned::at(session.path("outer/log"));
    append(&log, "mon", 0..3);
    log.delete(Expr::column("id").eq(1)).unwrap();
    session.run("SET datafusion.execution.listing_table_ignore_subdirectory = false").await;
    session.run("CREATE EXTERNAL TABLE t STORED AS DALLY LOCATION '~/outer/'").await;
    session.assert_fails("SELECT id FROM t", &["versioned data set"]).await;
}
