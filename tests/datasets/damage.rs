//! Files whose footers are damaged.

use std::sync::{Arc, Mutex};

use dally::{Bytes, DatasetOptions, ErrorKind, Scan};

use crate::files::{ids, in_memory, name_of, small, span, striped, try_ids};
use crate::gate::Gate;
use crate::support::{assert_fails, error_of};

/// The file and the stripe of each report.
type Skipped = Arc<Mutex<Vec<(String, Option<usize>)>>>;

fn skipping(scan: Scan) -> (Scan, Skipped) {
    let skipped = Skipped::default();
    let log = skipped.clone();
    let report = move |damage: dally::Damage| {
        log.lock().unwrap().push((damage.file().into(), damage.stripe()));
    };
    (scan.skip_damaged(report), skipped)
}

#[test]
fn a_bad_footer_is_skipped_and_named_wherever_it_is() {
    for (bad, unites) in (0..3).flat_map(|bad| [(bad, false), (bad, true)]) {
        let mut files = [0, 1, 2].map(|id| small(id..id + 1));
        files[bad].truncate(100);
        let dataset = in_memory(&files, DatasetOptions::default().union_by_name(unites)).unwrap();
        assert_fails(try_ids(&dataset.scan()), &[&name_of(bad), "cut short"]);
        assert_fails(dataset.scan().count(), &[&name_of(bad)]);
        for scan in [dataset.scan(), dataset.scan_partition(0)] {
            let (scan, skipped) = skipping(scan);
            assert_eq!(ids(&scan), Vec::from_iter((0..3).filter(|id| *id != bad as i64)));
            assert_eq!((scan.count().unwrap(), scan.explain().unwrap().num_rows()), (2, 2));
            assert_eq!(*skipped.lock().unwrap(), vec![(name_of(bad), None); 3]);
            assert_fails(try_ids(&scan.rows([1])), &[&name_of(bad)]);
        }
    }
}

#[test]
fn without_a_sound_footer_there_is_no_table() {
    let error = error_of(in_memory(&[Bytes::new(), Bytes::new()], DatasetOptions::default()));
    assert!(error.kind() == ErrorKind::Corrupt && error.to_string().starts_with("0.dally"));
}

#[test]
fn a_footer_that_cannot_be_fetched_is_not_damage() {
    let (dataset, gate) = Gate::open([small(0..1), small(1..2)]);
    gate.change(|state| _ = state.broken.insert(1));
    assert_fails(try_ids(&skipping(dataset.scan()).0), &["1.dally", "no answer"]);
}

#[test]
fn an_explanation_skips_a_damaged_directory() {
    let file = striped(0..4, 2, 8);
    let table = dally::Table::from_bytes(file.clone()).unwrap();
    let mut flipped = file.to_vec();
    flipped[dally::internal::stripe_ranges(&table)[0].end as usize - 1] ^= 1;
    let scan = in_memory(&[flipped.into()], DatasetOptions::default()).unwrap().scan();
    assert_fails(scan.explain(), &["stripe 0"]);
    let (scan, skipped) = skipping(scan);
    let explanation = scan.explain().unwrap();
    assert_eq!((explanation.num_stripes(), explanation.num_rows()), (1, 2));
    assert_eq!(*skipped.lock().unwrap(), [(name_of(0), Some(0))]);
    assert_eq!(ids(&scan), span(2..4));
}
