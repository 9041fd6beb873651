//! A failure at each step of each change.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use dally::Versioned;
use dally::internal::with_steps;

use super::Place;
use super::changes::{Change, start};
use super::model::Model;

/// Calls `act` before each step with its number, and counts them.
pub fn stepping(
    data_set: Versioned,
    act: impl Fn(usize) -> io::Result<()> + Send + Sync + 'static,
) -> (Versioned, Arc<AtomicUsize>) {
    let steps = Arc::new(AtomicUsize::new(0));
    let counter = steps.clone();
    (with_steps(data_set, move |_| act(counter.fetch_add(1, SeqCst))), steps)
}

/// After a `change` with the token `once` that may have failed: the data set has the old rows or the
/// new, trying again gives the new ones once, and a vacuum removes all that was left behind.
pub fn assert_recovers(place: &Place, change: &Change, old: Model, has_succeeded: bool) {
    let (new, found) = (change.after(old.clone()).unwrap(), place.rows());
    assert!(found == new || found == old && !has_succeeded, "{change:?}");
    let history = place.handle().history().unwrap();
    for version in &history {
        let rows = Model::read(&place.version(version.number()).unwrap().scan()).rows.len();
        assert_eq!(rows as u64, version.num_rows());
    }
    let version = change.make(&place.handle().with_token("once")).unwrap();
    assert!(version == 4 || matches!(change, Change::Vacuum(_)), "{change:?} made {version}");
    assert_eq!(place.rows(), new, "{change:?}");
    place.assert_vacuums_clean();
}

/// With `is_lasting`, all later steps fail too, so that nothing is cleaned up.
fn fail_each_step(is_lasting: bool) {
    for change in Change::all() {
        for failing in 0.. {
            let place = Place::on_disk();
            let (old, before) = (start(&place), place.names());
            let (data_set, steps) = stepping(place.handle().with_token("once"), move |step| {
                let fails = step == failing || is_lasting && step > failing;
                if fails { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
            });
            let made = change.make(&data_set);
            if let Err(error) = &made {
                assert_eq!(error.io_kind(), Some(io::ErrorKind::StorageFull), "{error}");
                if !error.to_string().contains("may or may not")
                    && !matches!(change, Change::Vacuum(_))
                {
                    assert_eq!(place.latest().version(), Some(3));
                    assert!(is_lasting || place.names() == before, "{change:?}: {error}");
                }
            }
            assert_recovers(&place, &change, old, made.is_ok());
            if steps.load(SeqCst) <= failing {
                assert!(made.is_ok() && failing > 5);
                break;
            }
        }
    }
}

#[test]
fn one_failed_step_leaves_the_old_version_or_the_new() {
    fail_each_step(false);
}

#[test]
fn a_disk_that_stops_leaves_the_old_version_or_the_new() {
    fail_each_step(true);
}
