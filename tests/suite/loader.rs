//! Batches for training: each row once, in global batches that no topology changes.

use std::collections::BTreeSet;

use dally::arrow::array::RecordBatch;
use dally::arrow::array::cast::AsArray;
use dally::arrow::array::types::{Int64Type, UInt64Type};
use dally::arrow::datatypes::DataType::Int64;
use dally::{Loader, LoaderOptions, Scan, Table, Tensor, TensorOptions};

use crate::features::{DATA, FILE, RARE_ROWS, ROWS, has_label};
use crate::support::dataset::random_rows;
use crate::support::source::{FAILURE, LoggingSource};
use crate::support::types::Types;
use crate::support::value::{column, values_of};
use crate::support::write::stripes_of;
use crate::support::{Dataset, Random, Rows, assert_fails, for_seeds, sql};

fn features() -> Scan {
    Table::from_bytes(FILE.clone()).unwrap().scan()
}

fn numbers(rows: usize, stripe_rows: usize) -> Scan {
    Dataset::of([("id", Int64, column(0..rows as i64))]).table(stripes_of(stripe_rows)).scan()
}

fn ids(batch: &RecordBatch) -> Vec<i64> {
    batch["id"].as_primitive::<Int64Type>().values().to_vec()
}

/// The ids of a rank's batches, taken from its workers in turn.
fn batches_of(loader: &Loader, workers: usize) -> Vec<Vec<i64>> {
    let mut each = Vec::from_iter((0..workers).map(|at| loader.batches(at, workers).unwrap()));
    let next = |step: u64| ids(&each[step as usize % workers].next().unwrap().unwrap());
    let batches = (0..loader.num_batches()).map(next).collect();
    assert!(each.iter_mut().all(|worker| worker.next().is_none()));
    batches
}

/// All that decides the global batches.
struct Job {
    scan: Scan,
    global_rows: usize,
    tune: Box<dyn Fn(LoaderOptions) -> LoaderOptions>,
}

impl Job {
    fn rank(&self, rank: usize, world_size: usize, memory: usize) -> Loader {
        let options = LoaderOptions::new(self.global_rows / world_size).rank(rank, world_size);
        Loader::new(&self.scan, (self.tune)(options.memory(memory))).unwrap()
    }

    /// Goes on from `state` on a random topology for some steps, and gives the state after them.
    fn run(&self, random: &mut Random, state: &str, done: &mut Vec<Vec<i64>>) -> String {
        let sizes = Vec::from_iter((1..=6).filter(|size| self.global_rows.is_multiple_of(*size)));
        let (world_size, mut ranks) = (random.pick(&sizes), Vec::new());
        for rank in 0..world_size {
            let mut loader = self.rank(rank, world_size, random.pick(&[1 << 14, 1 << 30]));
            loader.load_state(state).unwrap();
            ranks.push((batches_of(&loader, random.range(1..=5)), loader));
        }
        let left = ranks[0].0.len();
        assert!(ranks.iter().all(|(batches, _)| batches.len() == left));
        let steps = if left < 4 || random.chance(0.3) { left } else { random.range(0..=left) };
        done.extend((0..steps).map(|at| ranks.iter().flat_map(|own| own.0[at].clone()).collect()));
        let states =
            BTreeSet::from_iter(ranks.iter().map(|own| own.1.state(steps as u64).unwrap()));
        assert_eq!(states.len(), 1);
        states.into_iter().next().unwrap()
    }
}

#[test]
fn a_job_that_stops_and_goes_on_elsewhere_sees_each_row_once_in_the_same_batches() {
    for_seeds(40, |random| {
        let global_rows = random.pick(&[1, 6, 12, 60, 300, 420, 1200]);
        let rows = random.range(0..global_rows * 40);
        let (every, seed) = (random.pick(&[1, 1, 3]), random.chance(0.8).then(|| random.bits()));
        let (run_rows, drops_last) = (random.pick(&[1, 5, 16, 100, 2048]), random.chance(0.5));
        let is_sampled = seed.is_some() && random.chance(0.3);
        let mut scan = numbers(rows, random.range(1..=rows.max(1)).max(rows / 8));
        if every > 1 {
            scan = scan.filter(sql(&format!("id % {every} = 0")));
        }
        let tune = Box::new(move |options: LoaderOptions| {
            let options = seed.into_iter().fold(options, LoaderOptions::seed);
            let options = options.run_rows(run_rows).drop_last(drops_last);
            if is_sampled { options.sample(sql("id % 2 = 1"), 0.5) } else { options }
        });
        let job = Job { scan, global_rows, tune };
        let mut alone = job.rank(0, 1, 1 << 30);
        alone.set_epoch(random.range(0..3));

        let (expected, mut found) = (batches_of(&alone, 1), Vec::new());
        let mut state = alone.state(0).unwrap();
        while found.len() < expected.len() {
            state = job.run(random, &state, &mut found);
        }
        assert_eq!(found, expected);

        let (used, passing) = (BTreeSet::from_iter(found.concat()), rows.div_ceil(every));
        assert_eq!(used.len(), found.concat().len());
        assert!(used.iter().all(|id| *id % every as i64 == 0));
        if !is_sampled {
            assert_eq!(used.len(), passing - if drops_last { passing % global_rows } else { 0 });
        }
        assert!(seed.is_some() || found.concat().is_sorted());
    });
}

#[test]
fn rows_of_any_types_stay_whole() {
    for_seeds(30, |random| {
        let (schema, rows) =
            (Types { random, repeat_names: false }.schema(2), random_rows(random).min(600));
        let data = Dataset::random(random, schema, rows);
        let scan = Table::from_bytes(data.random_file(random)).unwrap().scan().row_numbers("row");
        let options = LoaderOptions::new(random.range(20..200)).seed(1).drop_last(false);
        let loader = Loader::new(&scan, options.run_rows(random.range(1..50))).unwrap();
        for batch in loader.batches(0, 1).unwrap() {
            let mut batch = batch.unwrap();
            let numbers = batch.remove_column(batch.num_columns() - 1);
            let numbers = numbers.as_primitive::<UInt64Type>().values();
            let expected = data.all().take(numbers.iter().map(|row| *row as usize));
            let found = Rows {
                columns: batch.columns().iter().map(|one| values_of(one)).collect(),
                ..expected.clone()
            };
            found.assert_is(&expected, "a batch");
        }
    });
}

#[test]
fn the_seed_and_the_epoch_each_give_another_order() {
    let order = |seed, epoch| {
        let options = LoaderOptions::new(100).seed(seed);
        let mut loader = Loader::new(&numbers(1000, 300), options).unwrap();
        loader.set_epoch(epoch);
        batches_of(&loader, 1)
    };
    assert_eq!(BTreeSet::from([order(0, 0), order(0, 1), order(1, 0), order(1, 1)]).len(), 4);
}

#[test]
fn a_sample_keeps_its_share_of_the_rows_that_meet_its_condition_anew_in_each_epoch() {
    let options = LoaderOptions::new(500).seed(3).drop_last(false).sample(sql("id >= 1000"), 0.1);
    let mut loader = Loader::new(&numbers(21_000, 5000), options).unwrap();
    let [first, second] = [0, 1].map(|epoch| {
        loader.set_epoch(epoch);
        BTreeSet::from_iter(batches_of(&loader, 1).concat())
    });
    for kept in [&first, &second] {
        assert_eq!(kept.range(..1000).count(), 1000);
        assert!((1850..2150).contains(&kept.range(1000..).count()));
    }
    assert!((1140..1260).contains(&first.intersection(&second).count()));
}

#[test]
fn a_predicate_chooses_the_rows() {
    let scan = features().columns(["id"]).predicate(["labels"], has_label("rare"));
    let loader = Loader::new(&scan, LoaderOptions::new(1)).unwrap();
    assert_eq!(batches_of(&loader, 2), RARE_ROWS.map(|row| [row as i64]));
}

#[test]
fn ranks_and_resumed_jobs_read_only_their_own_rows() {
    let file = DATA.file(stripes_of(64));
    let bytes = |ranks: usize, used: u64| {
        let options = LoaderOptions::new(4 / ranks).rank(0, ranks).seed(1).run_rows(512);
        let scan = Table::from_bytes(file.clone()).unwrap().scan().columns(["id", "sparse"]);
        let mut loader = Loader::new(&scan, options).unwrap();
        loader.load_state(&loader.state(used).unwrap()).unwrap();
        batches_of(&loader, 1);
        loader.io_stats().column("sparse").bytes_read()
    };
    let (all, steps) = (bytes(1, 0), ROWS as u64 / 4);
    assert!(all > ROWS as u64 * 48);
    assert_eq!(bytes(1, steps), 0);
    assert!(bytes(1, steps / 2) < all * 6 / 10 && bytes(4, 0) < all * 3 / 10);
}

#[test]
fn tensors_hold_the_rows_of_the_batches() {
    let scan = features().columns(["id", "dense[5, 99, 2]", "sparse[2, 0]"]);
    let loader = Loader::new(&scan, LoaderOptions::new(300).seed(1).rank(1, 2)).unwrap();
    let dense = TensorOptions::default().fill(-1.0);
    let options = [("dense", dense), ("sparse", TensorOptions::default().max_length(1))];
    let found = loader.tensors(1, 2, &options).unwrap().next().unwrap().unwrap();

    let rows = batches_of(&loader, 1).remove(1);
    let plain = scan
        .keys_as(dally::KeysAs::Struct)
        .take(&Vec::from_iter(rows.iter().map(|id| *id as u64)))
        .unwrap();
    let key = |map: &str, at: usize| plain[map].as_struct().column(at).clone();
    let number =
        |array: &dally::arrow::array::ArrayRef, at| array.as_primitive::<Int64Type>().value(at);
    let Some(Tensor::Matrix { values, width: 3, .. }) = found.column("dense") else { panic!() };
    let row = |at| [number(&key("dense", 0), at), -1, number(&key("dense", 2), at)];
    assert_eq!(values_of(values), column((0..300).flat_map(row)));

    let Some(Tensor::KeyedLists { keys, values, lengths, weights: None, .. }) =
        found.column("sparse")
    else {
        panic!()
    };
    let first = |at: usize| number(&key("sparse", at / 300).as_list::<i32>().value(at % 300), 0);
    assert_eq!((keys.join(","), lengths.values().to_vec()), ("2,0".into(), vec![1; 600]));
    assert_eq!(values_of(values), column((0..600).map(first)));
    assert_eq!(found.column("id"), Some(&Tensor::Vector(plain["id"].clone())));
}

#[test]
fn a_state_that_does_not_fit_is_refused_by_what_differs() {
    let (scan, options) = (features().filter(sql("id < 5000")), LoaderOptions::new(10).seed(1));
    let state = Loader::new(&scan, options.clone()).unwrap().state(7).unwrap();
    for (scan, options, cause) in [
        (&scan, options.clone().seed(2), "seed"),
        (&scan, options.clone().rank(0, 2), "global_batch_size was 10, and is 20"),
        (&scan, options.clone().run_rows(1), "run_rows"),
        (&scan, options.clone().drop_last(false), "drop_last"),
        (&scan, options.clone().sample(sql("id > 5"), 0.5), "sample"),
        (&features().filter(sql("id BETWEEN 1 AND 5000")), options.clone(), "filter"),
        (&numbers(5000, 5000), options.clone(), "has changed"),
    ] {
        let mut loader = Loader::new(scan, options).unwrap();
        let before = loader.state(0).unwrap();
        assert_fails(loader.load_state(&state), &["does not fit", cause]);
        assert_eq!(loader.state(0).unwrap(), before);
    }
    let mut loader = Loader::new(&scan, options).unwrap();
    assert_fails(loader.load_state("{}"), &["not the state of a loader"]);
    assert_fails(loader.load_state(&state.replace("\"step\":7", "\"step\":501")), &["step 501"]);
    assert_fails(loader.load_state(&state.replace("\"format\":1", "\"format\":2")), &["format 2"]);
    assert_fails(loader.state(501), &["501 batches"]);
}

#[test]
fn mistakes_are_refused() {
    let (scan, options) = (features(), LoaderOptions::new(10));
    for (scan, options, cause) in [
        (scan.clone(), LoaderOptions::new(0), "batch_size"),
        (scan.clone(), options.clone().rank(2, 2), "no rank 2"),
        (scan.clone(), options.clone().sample(sql("true"), 0.5), "needs a seed"),
        (scan.clone(), options.clone().seed(1).sample(sql("true"), f64::NAN), "rate"),
        (scan.clone().limit(5), options.clone(), "has a limit"),
        (scan.clone().columns(["dense[1, 99]"]), options.clone().strict(true), "of dense: 99"),
    ] {
        assert_fails(Loader::new(&scan, options), &[cause]);
    }
    let loader = Loader::new(&scan.columns(["dense[1]", "labels"]), options.strict(true)).unwrap();
    assert_fails(loader.batches(2, 2), &["no worker 2"]);
    assert_fails(loader.tensors(0, 1, &[]), &["labels", "name the keys"]);
}

#[test]
fn a_failed_read_is_the_last_item() {
    let (table, source) = LoggingSource::open(&FILE);
    let loader = Loader::new(&table.scan(), LoaderOptions::new(100).seed(1)).unwrap();
    source.fail_after(0);
    let mut batches = loader.batches(0, 1).unwrap();
    assert_fails(batches.next().unwrap(), &[FAILURE]);
    assert!(batches.next().is_none());
}
