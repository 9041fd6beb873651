//! Scans from async code, and from other people's threads.

use std::sync::{Arc, mpsc};
use std::thread;

use dally::arrow::array::RecordBatch;
use dally::{Dataset, DatasetOptions, Result, Scan};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use tempfile::{TempDir, tempdir};

use crate::files::{batch, ids, ids_of, put, span, striped};
use crate::gate::{Gate, PATIENCE};
use crate::support::{assert_fails, sql};

/// Runs `work` as a task, so it must be `Send`, on a runtime of one thread with no I/O driver.
pub fn on_one_thread<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    finishing(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(runtime.spawn(work)).unwrap()
    })
}

fn finishing<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    receiver.recv_timeout(PATIENCE).expect("the work should finish")
}

pub async fn streamed(scan: Scan) -> Result<Vec<i64>> {
    let batches: Vec<RecordBatch> = scan.stream()?.try_collect().await?;
    Ok(batches.iter().flat_map(ids_of).collect())
}

fn files() -> impl Iterator<Item = dally::Bytes> {
    (0..10).map(|file| striped(10 * file..10 * file + 10, 4, 64 << 10))
}

/// The same rows on a disk and in remote storage.
fn both() -> (TempDir, [Dataset; 2]) {
    let root = tempdir().unwrap();
    files()
        .enumerate()
        .for_each(|(at, file)| drop(put(root.path(), &format!("{at}.dally"), &file)));
    let local =
        on_one_thread(Dataset::open_async([root.path().to_owned()], DatasetOptions::default()));
    (root, [local.unwrap(), Gate::open(files()).0])
}

#[test]
fn a_stream_gives_what_the_iterator_does() {
    let (_root, datasets) = both();
    for scan in datasets.map(|dataset| dataset.scan()) {
        for (scan, expected) in [
            (scan.clone(), span(0..100)),
            (scan.clone().threads(1).prefetch(0).batch_rows(3), span(0..100)),
            (scan.clone().filter(sql("id > 40")).limit(25), span(41..66)),
            (scan.clone().rows([99, 3]), vec![3, 99]),
            (scan.clone().limit(0), vec![]),
        ] {
            assert_eq!(ids(&scan), expected);
            assert_eq!(on_one_thread(streamed(scan)).unwrap(), expected);
        }
        assert_fails(scan.clone().columns(["nothing"]).stream(), &["nothing"]);
        let mut all: Vec<_> = on_one_thread(scan.rows([100]).stream().unwrap().take(2).collect());
        assert_fails(all.remove(0), &["no row 100"]);
        assert!(all.is_empty());
    }
}

#[test]
fn polling_neither_waits_nor_reads() {
    for scan in [|scan| scan, |scan: Scan| scan.row_range(0..100)] {
        let (dataset, gate) = Gate::open(files());
        gate.hold(0..10);
        let (scan, own) = (scan(dataset.scan()), gate.clone());
        let (rows, poller) = on_one_thread(async move {
            let mut rows = Box::pin(streamed(scan));
            assert!(rows.as_mut().now_or_never().is_none());
            own.wait_until(|state| state.pending > 0);
            own.release();
            (rows.await, thread::current().id())
        });
        assert_eq!(rows.unwrap(), span(0..100));
        assert!(!gate.state().threads.contains(&poller));
    }
}

#[test]
fn lazy_columns_load_without_blocking() {
    let (dataset, gate) = Gate::open(files());
    on_one_thread(async move {
        let mut stream = dataset.scan().lazy_stream().unwrap();
        let lazy: Vec<_> = stream.by_ref().try_collect().await.unwrap();
        assert_eq!(stream.io_stats().column("blob").bytes_read(), 0);

        gate.hold([0]);
        let mut blobs = Box::pin(lazy[0].column_async("blob"));
        assert!(blobs.as_mut().now_or_never().is_none());
        gate.wait_until(|state| state.pending == 1);
        let expected = batch(10..14, 64 << 10);
        assert_eq!(lazy[3].columns_async(["id", "blob"]).await.unwrap(), expected.columns());
        gate.release();
        assert_eq!(&blobs.await.unwrap(), batch(0..4, 64 << 10).column(1));

        assert_eq!(lazy[1].to_record_batch_async().await.unwrap(), batch(4..8, 64 << 10));
        let row = lazy[4].column_rows_async(1, &[2]).await.unwrap();
        assert_eq!(&row, batch(16..17, 64 << 10).column(1));
        assert_fails(lazy[0].column_async("nothing").await, &["nothing"]);
        assert!(!gate.state().threads.contains(&thread::current().id()));
    });
}

#[test]
fn a_stream_fails_in_its_files_turn() {
    let (dataset, gate) = Gate::open(files());
    gate.change(|state| state.broken = [2].into());
    let mut results: Vec<_> = on_one_thread(dataset.scan().stream().unwrap().take(8).collect());
    assert_fails(results.pop().unwrap(), &["2.dally"]);
    assert!(results.into_iter().flat_map(|batch| ids_of(&batch.unwrap())).eq(0..20));
}

#[test]
fn a_stream_that_is_dropped_half_way_lets_go_of_its_files() {
    let (dataset, gate) = Gate::open(files());
    gate.hold(5..10);
    let half: Vec<_> = on_one_thread(dataset.scan().stream().unwrap().take(15).collect());
    assert!(half.into_iter().flat_map(|batch| ids_of(&batch.unwrap())).eq(0..50));
    gate.release();
    gate.wait_until(|state| state.open == 0);
    assert_eq!(dataset.io_stats().column("blob").loads(), 10);
}

#[test]
fn blocking_scans_finish_on_any_thread() {
    let (_root, datasets) = both();
    for dataset in datasets {
        let work = Arc::new(move || {
            assert_eq!(dataset.scan().batches().unwrap().take(7).count(), 7);
            assert_eq!(ids(&dataset.scan()), span(0..100));
        });
        let [in_rayon, in_tokio, in_threads] = [(); 3].map(|()| work.clone());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        finishing(move || pool.install(&*in_rayon));
        on_one_thread(async move { in_tokio() });
        finishing(move || {
            thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(&*in_threads))));
        });
    }
}
