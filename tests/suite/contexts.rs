//! Scans and writers that share threads, memory and requests.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use dally::arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch};
use dally::{CancelToken, Context, SourceProfile, Table, WriteOptions};
use futures_util::{FutureExt, StreamExt, TryStreamExt};

use crate::features::{DATA, FILE, ROWS, STRIPE_ROWS};
use crate::support::batches::{table_of, whole};
use crate::support::delayed::{Delayed, on_this_thread};
use crate::support::rows::drain;
use crate::support::write::stripes_of;
use crate::support::{Random, Rows, assert_fails, sql};

fn in_memory() -> Table {
    Table::from_bytes(FILE.clone()).unwrap()
}

#[test]
fn work_runs_on_the_callers_pool_even_from_within_it() {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(1).thread_name(|_| "theirs".into());
    let (pool, names) = (Arc::new(builder.build().unwrap()), Arc::new(Mutex::new(HashSet::new())));
    let (context, seen) = (Context::default().rayon_pool(pool.clone()), names.clone());
    let scan = in_memory().scan().context(&context).predicate(["id"], move |batch| {
        seen.lock().unwrap().insert(thread::current().name().unwrap().to_owned());
        Ok(BooleanArray::from(vec![true; batch.num_rows()]))
    });
    assert_eq!(on_this_thread(scan.stream().unwrap().count()), ROWS / STRIPE_ROWS);
    assert_eq!(pool.install(|| drain(&scan)), ROWS);
    assert_eq!(*names.lock().unwrap(), HashSet::from(["theirs".to_owned()]));
    assert_eq!(pool.install(|| DATA.file(stripes_of(STRIPE_ROWS).context(&context))), *FILE);
}

#[test]
fn threads_that_share_the_columns_of_one_batch_give_the_same_batch_or_error() {
    let numbers =
        |shift| Arc::new(Int64Array::from_iter_values((0..40_000_i64).map(|n| n << shift)));
    let flags = || Arc::new(BooleanArray::from(vec![true; 40_000]));
    let columns: [(_, ArrayRef); 5] =
        [("a", flags()), ("b", numbers(0)), ("c", numbers(20)), ("d", numbers(30)), ("e", flags())];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let scan = table_of(&batch, WriteOptions::default()).scan();
    let scan = scan.context(&Context::default().threads(4));
    assert_eq!(Vec::from_iter(scan.batches().unwrap().map(Result::unwrap)), [batch]);
    assert_fails(whole(&scan.columns(["b", "c::INT", "d::INT"])), &["row 2048", "cannot cast"]);
}

#[test]
fn requests_in_flight_are_bounded_over_all_scans() {
    let source = Delayed::new(&FILE, SourceProfile::remote().max_request(10_000));
    let (table, context) =
        (Table::from_source(source.clone()).unwrap(), Context::default().requests(40));
    source.delay(Duration::from_millis(2));
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(drain(&table.scan().context(&context)), ROWS));
        }
    });
    assert!((27..=40).contains(&source.peak()), "{} requests", source.peak());
}

#[test]
fn a_slow_source_with_the_default_profile_starves_no_other_scan() {
    let (source, context) =
        (Delayed::new(&FILE, SourceProfile::local()), Context::default().threads(1).requests(3));
    let slow = Table::from_source(source.clone()).unwrap().scan().context(&context);
    source.delay(Duration::from_secs(3600));
    let mut streams = Vec::from_iter((0..20).map(|_| slow.stream().unwrap()));
    streams.iter_mut().for_each(|stream| assert!(stream.next().now_or_never().is_none()));
    while source.in_flight() < 3 {
        thread::yield_now();
    }
    let batches = in_memory().scan().context(&context).stream().unwrap().try_collect::<Vec<_>>();
    assert_eq!(on_this_thread(batches).unwrap().len(), ROWS / STRIPE_ROWS);
    assert_eq!(source.in_flight(), 3);
}

#[test]
fn scans_take_turns_at_a_budget_that_holds_one_stripe() {
    let source = Delayed::new(&FILE, SourceProfile::local().max_gap(1 << 20));
    let table = Table::from_source(source.clone()).unwrap();
    let scan = table.scan().columns(["dense"]).context(&Context::default().memory(400_000));
    source.delay(Duration::from_millis(10));
    thread::scope(|scope| {
        (0..6).for_each(|_| drop(scope.spawn(|| assert_eq!(drain(&scan), ROWS))))
    });
    assert!(source.peak_bytes() < 400_000, "{} bytes", source.peak_bytes());

    let (mut first, second) = (scan.batches().unwrap(), scan.batches().unwrap());
    assert_eq!(
        second.zip(&mut first).count(),
        ROWS / STRIPE_ROWS,
        "one thread never waits for itself"
    );
}

#[test]
fn a_scan_within_a_predicate_waits_for_no_thread_that_predicates_hold() {
    let table = Table::from_source(Delayed::new(&FILE, SourceProfile::remote())).unwrap();
    let context = Context::default().threads(1).requests(2).memory(4 << 20);
    let inner = table.scan().limit(1).context(&context).cancel_on(&CancelToken::new());
    let scan = table.scan().context(&context).predicate(["id"], move |batch| {
        thread::sleep(Duration::from_millis(20));
        Ok(BooleanArray::from(vec![drain(&inner) == 1; batch.num_rows()]))
    });
    assert_eq!(scan.count().unwrap(), ROWS as u64);
}

#[test]
fn writers_end_their_stripes_early_when_memory_is_short() {
    let context = Context::default().memory(4 << 20);
    let writer = |_| {
        dally::Writer::new(
            Vec::new(),
            DATA.schema.clone(),
            WriteOptions::default().context(&context),
        )
    };
    let stripes = |count: usize| {
        let mut writers = Vec::from_iter((0..count).map(writer).map(Result::unwrap));
        for start in (0..ROWS).step_by(256) {
            writers
                .iter_mut()
                .for_each(|one| one.write(&DATA.batches[0].slice(start, 256)).unwrap());
        }
        let table = Table::from_bytes(writers.remove(0).finish().unwrap()).unwrap();
        Rows::read(&table.scan()).unwrap().assert_is(&DATA.all(), "rows");
        table.num_stripes()
    };
    assert!(stripes(4) > stripes(1));
}

/// The window, the budget and the limit together, where threads outnumber cores.
#[test]
fn any_interleaving_of_many_threads_gives_the_same_rows() {
    let file = DATA.file(stripes_of(300));
    let expected =
        Vec::from_iter((0..ROWS).filter(|row| DATA.columns[1][*row].get(&"half".into()).is_some()));
    let threads = Context::default().threads(16);
    let contexts = [(1, 1), (200_000, 7), (1 << 30, 20)]
        .map(|(bytes, requests)| threads.clone().memory(bytes).requests(requests));
    thread::scope(|scope| {
        for seed in 0..24 {
            let (file, expected, context) = (&file, &expected, &contexts[seed as usize % 3]);
            scope.spawn(move || {
                let random = &mut Random::new(seed);
                let source = Delayed::new(
                    file,
                    random.pick(&[SourceProfile::local(), SourceProfile::remote().max_gap(0)]),
                );
                source.delay(Duration::from_micros(random.range(0..300)));
                let table = [Table::from_source(source), Table::from_bytes(file.clone())];
                let (limit, is_reversed) = (random.pick(&[1, 700, 3000, ROWS]), random.chance(0.3));
                let scan = random.pick(&table).unwrap().scan().columns(["id"]).context(context);
                let scan = scan
                    .filter(sql("labels['half'] IS NOT NULL"))
                    .limit(limit as u64)
                    .reverse(is_reversed);
                let scan =
                    scan.prefetch(random.range(0..30)).memory(random.pick(&[0, 50_000, 1 << 30]));
                let mut rows = expected.clone();
                if is_reversed {
                    rows.reverse();
                }
                let ids = Rows::of([rows
                    .into_iter()
                    .take(limit)
                    .map(|row| (row as i64).into())
                    .collect()]);
                let scan = scan.batch_rows(random.range(20..200));
                Rows::read(&scan).unwrap().assert_is(&ids, &format!("seed {seed}"));
                Rows::read_lazily(&scan).unwrap().assert_is(&ids, &format!("seed {seed}, lazy"));
            });
        }
    });
}
