//! Object stores. Each test's runtime has one thread, so a scan that blocked it would never end.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use datafusion::execution::object_store::ObjectStoreUrl;
use futures::StreamExt;
use object_store::ObjectStore;

use crate::store::TestStore;
use crate::support::Session;

/// Eight bytes a row that do not compress.
const NOISE: &str = "SELECT value AS id, random() AS x FROM range";

const TABLE: &str = "CREATE EXTERNAL TABLE t STORED AS DALLY LOCATION 'test://bucket/t.dally'";

async fn remote() -> (Session, Arc<TestStore>) {
    with_store(TestStore::default()).await
}

async fn with_store(store: TestStore) -> (Session, Arc<TestStore>) {
    let (session, store) = (Session::new(), Arc::new(store));
    let url = ObjectStoreUrl::parse("test://bucket").unwrap();
    session.context.register_object_store(url.as_ref(), store.clone());
    session.run("SET datafusion.execution.objectstore_writer_buffer_size = 100000").await;
    (session, store)
}

async fn remote_table() -> (Session, Arc<TestStore>) {
    let (session, store) = remote().await;
    let place = "'test://bucket/t.dally'";
    session
        .run(&format!("COPY ({NOISE}(200000) ORDER BY 1) TO {place} OPTIONS (stripe_rows 20000)"))
        .await;
    session.run(TABLE).await;
    (session, store)
}

#[tokio::test]
async fn a_table_is_written_and_read_through_the_registry() {
    let (session, store) = remote_table().await;
    assert_eq!(store.open_uploads.load(SeqCst), 0);
    assert_eq!(
        session.run("SELECT sum(id), count(*) FROM t WHERE x < 1").await,
        "19999900000 200000"
    );
    assert_eq!(session.run("SELECT id FROM t WHERE id * 2 = 14 AND x < 1").await, "7");
}

#[tokio::test]
async fn a_small_file_is_fetched_once() {
    let (session, store) = remote().await;
    session.run("COPY (SELECT * FROM range(100)) TO 'test://bucket/t.dally'").await;
    for _ in 0..2 {
        assert_eq!(session.run("SELECT sum(value) FROM 'test://bucket/t.dally'").await, "4950");
    }
    assert_eq!(store.gets.load(SeqCst), 1);
    session.run("COPY (SELECT * FROM range(101)) TO 'test://bucket/t.dally'").await;
    assert_eq!(session.run("SELECT sum(value) FROM 'test://bucket/t.dally'").await, "5050");
}

#[tokio::test]
async fn a_scan_can_be_dropped_half_way() {
    let (session, _) = remote_table().await;
    for _ in 0..10 {
        let frame = session.context.sql("SELECT * FROM t").await.unwrap();
        assert!(
            frame.execute_stream().await.unwrap().next().await.unwrap().unwrap().num_rows() > 0
        );
    }
    assert_eq!(session.run("SELECT count(*) FROM t WHERE x < 1").await, "200000");
}

#[tokio::test]
async fn a_dropped_scan_ends_its_requests() {
    let (session, store) = remote_table().await;
    let frame = session.context.sql("SELECT * FROM t").await.unwrap();
    let mut batches = frame.execute_stream().await.unwrap();
    store.is_stalled.store(true, SeqCst);
    while store.stalled_requests() == 0 {
        _ = futures::poll!(batches.next());
        tokio::task::yield_now().await;
    }
    drop(batches);
    let deadline = Instant::now() + Duration::from_secs(60);
    while store.stalled_requests() > 0 {
        assert!(Instant::now() < deadline, "a request outlived its scan");
        tokio::task::yield_now().await;
    }
}

#[tokio::test]
async fn any_failed_read_fails_the_query() {
    let (_, written) = remote_table().await;
    // A failed query leaves reads under way, which would burn the next one's fuse.
    let fresh = async || {
        let (session, store) = with_store(written.fork()).await;
        session.run(TABLE).await;
        store.gets.store(0, SeqCst);
        (session, store)
    };
    let (session, store) = fresh().await;
    session.run("SELECT sum(x) FROM t").await;
    let requests = store.gets.load(SeqCst) as isize;
    assert!(requests >= 9, "{requests} requests");
    for request in 1..=requests {
        let (session, store) = fresh().await;
        store.fuse.store(request, SeqCst);
        session.assert_fails("SELECT sum(x) FROM t", &["t.dally", "the fuse blew"]).await;
    }
}

#[tokio::test]
async fn a_failed_commit_takes_back_the_other_files() {
    let (session, store) = remote().await;
    store.fuse.store(3, SeqCst);
    let rows = "SELECT value, value % 5 AS part FROM range(100)";
    let copy = format!("COPY ({rows}) TO 'test://bucket/t/' STORED AS DALLY PARTITIONED BY (part)");
    session.assert_fails(&copy, &["the fuse blew"]).await;
    assert_eq!(store.list(None).count().await, 0);
}

#[tokio::test]
async fn a_cancelled_copy_aborts_its_upload() {
    let (session, store) = remote().await;
    let copy = format!(
        "COPY ({NOISE}(1000000000)) TO 'test://bucket/t.dally' OPTIONS (stripe_rows 20000)"
    );
    let uploads_are = async |count| {
        while store.open_uploads.load(SeqCst) != count {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        outcome = session.batches(&copy) => panic!("the copy ended: {outcome:?}"),
        () = uploads_are(1) => {}
    }
    let aborted = tokio::time::timeout(std::time::Duration::from_secs(1800), uploads_are(0));
    aborted.await.expect("the upload was left open");
    assert_eq!(store.list(None).count().await, 0);
}

#[tokio::test]
async fn parts_grow_only_when_a_file_needs_nearly_all_that_a_store_takes() {
    let (session, store) = remote().await;
    session.run("SET datafusion.execution.objectstore_writer_buffer_size = 16").await;
    session.run(&format!("COPY ({NOISE}(50000)) TO 'test://bucket/t.dally'")).await;
    let parts = store.parts.lock().unwrap().clone();
    assert!(parts.iter().sum::<usize>() > 16 * 10_000 && parts.len() <= 10_000);
    assert!(parts[..9_000].iter().all(|bytes| *bytes == 16));
    assert_eq!(
        session.run("SELECT count(*) FROM 'test://bucket/t.dally' WHERE x < 1").await,
        "50000"
    );
}
