//! Scans over sources that wait without a thread.

use std::time::Duration;

use dally::{Context, Result, Scan, SourceProfile, Table};
use futures_util::future::join_all;
use futures_util::stream::select_all;
use futures_util::{StreamExt, TryStreamExt};

use crate::features::{DATA, FILE, RARE_ROWS, ROWS, STRIPE_ROWS, has_label, loads_of};
use crate::support::delayed::{Delayed, on_this_thread};
use crate::support::rows::assert_scan;
use crate::support::value::values_of;
use crate::support::{Rows, assert_fails, sql};

async fn open(profile: SourceProfile, delay: Duration) -> Table {
    let source = Delayed::new(&FILE, profile);
    source.delay(delay);
    Table::from_async_source(source).await.unwrap()
}

async fn streamed(scan: &Scan) -> Result<Rows> {
    Rows::collect(&scan.schema()?, scan.stream()?.collect::<Vec<_>>().await)
}

#[test]
fn streams_give_the_rows_of_any_scan() {
    on_this_thread(async {
        for profile in [SourceProfile::remote(), SourceProfile::local()] {
            let (scan, all) = (open(profile, Duration::from_millis(1)).await.scan(), DATA.all());
            let scattered = || (0..ROWS).step_by(97);
            for (scan, expected) in [
                (scan.clone(), all.clone()),
                (scan.clone().filter(sql("labels['rare'] IS NOT NULL")), all.take(RARE_ROWS)),
                (scan.clone().predicate(["labels"], has_label("rare")), all.take(RARE_ROWS)),
                (scan.clone().rows(scattered().map(|row| row as u64)), all.take(scattered())),
                (scan.clone().filter(sql("id >= 3000")).limit(2000), all.take(3000..5000)),
            ] {
                streamed(&scan).await.unwrap().assert_is(&expected, &format!("{scan:?}"));
            }
        }
    });
}

#[test]
fn blocking_calls_work_on_an_async_source() {
    let table = on_this_thread(open(SourceProfile::remote(), Duration::ZERO));
    assert_scan(
        &table.scan().predicate(["labels"], has_label("rare")),
        &DATA.all().take(RARE_ROWS),
    );
    assert!(table.verify().unwrap().is_empty());
    assert_eq!(table.map_keys("dense").unwrap().len(), 8);
}

#[test]
fn lazy_columns_load_once_however_many_tasks_ask() {
    on_this_thread(async {
        let table = open(SourceProfile::local(), Duration::from_millis(1)).await;
        let batch = table.scan().lazy_stream().unwrap().try_next().await.unwrap().unwrap();
        let asked = (0..5).map(|_| batch.column_async("dense"));
        let arrays = futures_util::future::try_join_all(asked).await.unwrap();
        assert!(arrays.iter().all(|array| values_of(array) == DATA.columns[2][..batch.num_rows()]));
        assert_eq!((loads_of(&table, "dense"), loads_of(&table, "sparse")), (1, 0));

        let picked = batch.column_rows_async("sparse", &[9, 2]).await.unwrap();
        assert_eq!(values_of(&picked), [9, 2].map(|row| DATA.columns[3][row].clone()));
        let key = batch.column_key_async("sparse", 1).await.unwrap();
        assert_eq!(Some(&values_of(&key)[7]), DATA.columns[3][7].get(&1.into()));
    });
}

#[test]
fn streams_that_are_set_aside_leave_requests_for_the_one_in_use() {
    on_this_thread(async {
        let table =
            open(SourceProfile::remote().max_request(20_000), Duration::from_millis(1)).await;
        let scan = table.scan().context(&Context::default().requests(4));
        let mut streams = Vec::from_iter((0..10).map(|_| scan.stream().unwrap()));
        let mut rows = 0;
        while rows < 10 * ROWS {
            for stream in &mut streams {
                rows += stream.try_next().await.unwrap().unwrap().num_rows();
            }
        }
    });
}

#[test]
fn streams_that_are_set_aside_in_the_middle_of_a_read_do_not_stop_the_others() {
    on_this_thread(async {
        let table = open(SourceProfile::local(), Duration::from_millis(5)).await;
        let scan = table.scan().context(&Context::default().requests(2));
        let mut all = select_all((0..16).map(|_| scan.lazy_stream().unwrap()));
        let batch = all.try_next().await.unwrap().unwrap();
        assert_eq!(batch.column_async("dense").await.unwrap().len(), batch.num_rows());
    });
}

#[test]
fn a_predicate_runs_on_the_pool_and_finds_its_columns_loaded() {
    on_this_thread(async {
        let table = open(SourceProfile::local(), Duration::from_millis(1)).await;
        let scan = table.scan().predicate(["labels"], |batch| {
            assert_ne!(std::thread::current().name(), Some("dally-io"));
            let rare = batch.column_key("labels", "rare")?;
            Ok((0..rare.len()).map(|row| Some(rare.is_valid(row))).collect())
        });
        streamed(&scan).await.unwrap().assert_is(&DATA.all().take(RARE_ROWS), "rows");
    });
}

#[test]
fn streams_of_one_task_take_turns_at_a_budget_that_holds_one_stripe() {
    on_this_thread(async {
        let source = Delayed::new(&FILE, SourceProfile::local().max_gap(1 << 20));
        let table = Table::from_async_source(source.clone()).await.unwrap();
        source.delay(Duration::from_millis(20));
        let scan = table.scan().columns(["dense"]).row_range(0..STRIPE_ROWS as u64);
        let scan = scan.context(&Context::default().memory(400_000));
        join_all((0..6).map(|_| scan.stream().unwrap().count())).await;
        assert!(source.peak_bytes() < 400_000, "{} bytes", source.peak_bytes());
    });
}

#[test]
fn a_file_that_is_not_dallys_is_refused_by_name() {
    let source = Delayed::new(&"PAR1 and so on PAR1".repeat(9).into(), SourceProfile::remote());
    assert_fails(on_this_thread(Table::from_async_source(source)), &["source", "Parquet"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_thousand_streams_take_no_thread_to_wait_and_starve_no_other_scan() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use crate::support::process::{alone, status_number};

    alone(|_| {
        let (source, in_memory) =
            (Delayed::new(&FILE, SourceProfile::remote()), Table::from_bytes(FILE.clone()));
        let (most_threads, finished) =
            (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        on_this_thread(async {
            let scan =
                Table::from_async_source(source.clone()).await.unwrap().scan().columns(["id"]);
            source.delay(Duration::from_millis(50));
            let run = |_| {
                let (scan, most_threads, finished) =
                    (scan.clone(), most_threads.clone(), finished.clone());
                tokio::spawn(async move {
                    let batches: Vec<_> = scan.stream().unwrap().try_collect().await.unwrap();
                    most_threads.fetch_max(status_number("Threads"), SeqCst);
                    finished.fetch_add(1, SeqCst);
                    batches.iter().map(|batch| batch.num_rows()).sum::<usize>()
                })
            };
            let streams = Vec::from_iter((0..1000).map(run));
            while source.in_flight() < 100 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            // A stream leaves all its work to the pool, which the others would hold if they blocked.
            let beside = in_memory.unwrap().scan().columns(["id"]);
            assert_eq!(streamed(&beside).await.unwrap().columns[0], DATA.columns[0]);
            assert!(finished.load(SeqCst) < 1000);
            for stream in streams {
                assert_eq!(stream.await.unwrap(), ROWS);
            }
        });
        let cores = std::thread::available_parallelism().unwrap().get();
        assert!(most_threads.load(SeqCst) <= cores + 8, "{most_threads:?} threads");
    });
}
