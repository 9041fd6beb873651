//! What a query does not use is not read.

use std::sync::LazyLock;

use dally::{Bytes, MapLayout, Writer};
use dally_workload::FeatureTable;
use datafusion::common::stats::Precision;
use datafusion::physical_plan::metrics::MetricValue;

use crate::support::{Session, stripes_of};

const ROWS: usize = 8192;
const STRIPES: usize = 4;

static FILE: LazyLock<Bytes> = LazyLock::new(|| {
    let options = stripes_of(ROWS / STRIPES).maps(MapLayout::Flat);
    let mut writer = Writer::new(Vec::new(), dally_workload::schema(), options).unwrap();
    FeatureTable::new(ROWS, 1).for_each(|batch| writer.write(&batch).unwrap());
    writer.finish().unwrap().into()
});

async fn features(partitions: usize) -> Session {
    let session = Session::with_partitions(partitions);
    std::fs::write(session.path("t.dally"), &*FILE).unwrap();
    session.run("CREATE EXTERNAL TABLE t STORED AS DALLY LOCATION '~/t.dally'").await;
    session
}

/// The share of the file that a query reads.
async fn share(session: &Session, query: &str) -> f64 {
    session.measure(query, ["bytes_scanned"]).await[0] as f64 / FILE.len() as f64
}

#[tokio::test]
async fn only_the_named_columns_and_keys_are_read() {
    let session = features(2).await;
    assert!(share(&session, "SELECT sparse_features FROM t").await > 0.5);
    for query in [
        "SELECT id, country FROM t",
        "SELECT dense_features[3], sparse_features[5], sparse_features[6] FROM t",
        "SELECT sum(dense_features[3] * 2) FROM t WHERE cardinality(sparse_features[5]) > 1",
        "SELECT id FROM t WHERE dense_features[3] > 1 ORDER BY dense_features[4]",
        "SELECT a.sparse_features[5] FROM t a JOIN t b ON a.id = b.id WHERE b.dense_features[3] > 1",
    ] {
        let share = share(&session, query).await;
        assert!(0.0 < share && share < 0.05, "{query} read {share} of the file");
    }
}

#[tokio::test]
async fn output_columns_wait_for_any_kind_of_filter() {
    let session = features(2).await;
    for condition in [
        "pipeline_labels['burst'] IS NOT NULL",
        "array_has(map_keys(pipeline_labels), 'burst')",
        "abs(pipeline_labels['burst']) >= 0",
    ] {
        let query = format!("SELECT * FROM t WHERE {condition}");
        let [read, deferred] = session.measure(&query, ["bytes_scanned", "bytes_deferred"]).await;
        assert!(deferred > FILE.len() / 2 / STRIPES && deferred < FILE.len(), "{condition}");
        assert!(2 * read < deferred, "{condition} read {read} bytes and deferred {deferred}");
        assert!(!session.run(&format!("EXPLAIN {query}")).await.contains("FilterExec"));
    }
    assert_eq!(session.measure("SELECT dense_features FROM t", ["bytes_deferred"]).await, [0]);
    let shown = session.run("EXPLAIN ANALYZE SELECT dense_features FROM t WHERE id = 1").await;
    assert!(
        ["bytes_deferred=", "stripes_pruned=3"].iter().all(|word| shown.contains(word)),
        "{shown}"
    );
}

#[tokio::test]
async fn limits_and_dynamic_filters_skip_stripes() {
    let session = features(1).await;
    for query in [
        "SELECT dense_features FROM t LIMIT 3",
        "SELECT dense_features FROM t WHERE id % 2 = 0 LIMIT 3",
        "SELECT dense_features FROM t ORDER BY id LIMIT 3",
        "SELECT dense_features FROM (VALUES (5000), (5001)) v(k) JOIN t ON k = id",
    ] {
        assert_eq!(session.measure(query, ["stripes_opened"]).await, [1], "{query}");
    }
}

#[tokio::test]
async fn counts_and_extremes_come_from_statistics() {
    let session = features(2).await;
    let query = "SELECT count(*), count(user_id), min(id), max(id) FROM t";
    assert_eq!(session.run(query).await, "8192 8192 0 8191");
    assert_eq!(session.measure(query, ["bytes_scanned"]).await, [0]);
    session.run("SET datafusion.execution.collect_statistics = false").await;
    assert_eq!(session.run(query).await, "8192 8192 0 8191");
}

#[tokio::test]
async fn no_statistic_is_exact_under_a_filter() {
    let session = features(1).await;
    let rows = async |query: &str, partition| {
        let plan = session.context.sql(query).await.unwrap().create_physical_plan().await.unwrap();
        let scan = plan.downcast_ref::<datafusion::datasource::source::DataSourceExec>().unwrap();
        scan.data_source().partition_statistics(partition).unwrap().num_rows
    };
    assert_eq!(rows("SELECT id FROM t", None).await, Precision::Exact(ROWS));
    for partition in [None, Some(0)] {
        assert_ne!(rows("SELECT id FROM t WHERE id > 5", partition).await.is_exact(), Some(true));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_partition_reads_its_own_stripes() {
    let session = features(STRIPES).await;
    // DataFusion does not divide what fits in one batch.
    session.run("SET datafusion.execution.batch_size = 1024").await;
    session.run("SET datafusion.execution.enable_file_stream_work_stealing = false").await;
    let frame = session.context.sql("SELECT id FROM t").await.unwrap();
    let plan = frame.create_physical_plan().await.unwrap();
    datafusion::physical_plan::collect(plan.clone(), session.context.task_ctx()).await.unwrap();
    let metrics = plan.metrics().unwrap();
    let rows = metrics.iter().filter(|metric| matches!(metric.value(), MetricValue::OutputRows(_)));
    let rows: Vec<_> = rows.map(|metric| metric.value().as_usize()).collect();
    assert_eq!(rows, [ROWS / STRIPES; STRIPES]);
}
