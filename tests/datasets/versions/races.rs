//! One change while another is under way, at each of its steps.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use dally::{ErrorKind, Versioned};

use super::Place;
use super::changes::{Change, Filter, start};
use super::failures::stepping;
use super::model::Model;
use crate::support::{assert_says, error_of, sql};

/// Makes `change`, and lets `rival` act before its step with this number. `None` if it has fewer.
fn interrupted<T: Send + Sync + 'static>(
    (place, change): (&Place, &Change),
    at: usize,
    rival: impl Fn(Versioned) -> T + Send + Sync + 'static,
) -> Option<(dally::Result<u64>, T)> {
    let (other, outcome) = (place.handle(), Arc::new(OnceLock::new()));
    let shared = outcome.clone();
    let (data_set, steps) = stepping(place.handle(), move |step| {
        (step == at).then(|| shared.get_or_init(|| rival(other.clone())));
        Ok(())
    });
    let made = change.make(&data_set);
    drop(data_set);
    (steps.load(SeqCst) > at)
        .then(|| (made, Arc::into_inner(outcome).unwrap().into_inner().unwrap()))
}

#[test]
fn any_two_changes_give_what_they_would_in_turn_or_one_is_a_conflict() {
    let mut rivals = Change::all();
    rivals[0] = Change::Append(Model::of(200..206, 2));
    rivals[1] = Change::Delete(Filter::Ids(19, 19));
    rivals[2] = Change::Overwrite(Model::of(220..223, 2), Filter::Day(Some("mon".into())));
    let changes = |all: Vec<_>| all.into_iter().filter(|one| !matches!(one, Change::Vacuum(_)));
    let mut conflicts = Vec::new();
    for (number, change) in changes(Change::all()).enumerate() {
        for (other, rival) in changes(rivals.clone()).enumerate() {
            let place = Place::on_disk();
            let (old, second) = (start(&place), rival.clone());
            // By this step it has read the version that it starts from.
            let (made, first) =
                interrupted((&place, &change), 4, move |own| second.make(&own)).unwrap();
            assert_eq!(first.unwrap(), 4);
            let between = rival.after(old).unwrap();
            match made {
                Ok(_) => {
                    assert_eq!(Some(place.rows()), change.after(between), "{rival:?}, {change:?}")
                }
                Err(error) => {
                    assert_eq!((error.kind(), place.rows()), (ErrorKind::Conflict, between));
                    assert_says(&error, &["conflict in", "another writer", "nothing was changed"]);
                    conflicts.push((number, other));
                }
            }
            place.assert_vacuums_clean();
        }
    }
    // An append fails only if its column is dropped, and an append stops nothing but an addition.
    assert!(conflicts.iter().filter(|(own, _)| *own < 2).eq(&[(0, 6), (1, 6)]));
    assert!(conflicts.iter().filter(|(_, other)| *other == 0).eq(&[(4, 0), (5, 0)]));
    assert!(!conflicts.contains(&(3, 1)) && conflicts.contains(&(3, 3)));
}

/// Two commits and a vacuum before each step of a change. Unless the vacuum is `hasty`, it spares all
/// that the change needs. If it is, the change must not land on a number that has been set free.
pub fn vacuum_at_each_step(new_place: impl Fn() -> Place, is_hasty: bool) {
    let mut outcomes = [0, 0];
    for change in [Change::Append(Model::of(100..104, 2)), Change::Delete(Filter::Ids(2, 5))] {
        for at in 0.. {
            let place = new_place();
            let mut expected = start(&place);
            let rival = move |data_set: Versioned| {
                data_set.append(Model::of(200..202, 1).reader()).unwrap();
                data_set.delete(sql("id = 200")).unwrap();
                let age = Duration::from_secs(if is_hasty { 0 } else { 3600 });
                data_set.abandon_after(age).vacuum(1).unwrap();
            };
            let Some((made, ())) = interrupted((&place, &change), at, rival) else { break };
            expected.rows.extend(Model::of(201..202, 1).rows);
            let (without, with) = (expected.ids(), change.after(expected).unwrap().ids());
            let found = place.rows().ids();
            outcomes[usize::from(made.is_ok())] += 1;
            match made {
                Ok(_) => assert_eq!(found, with, "{change:?} at step {at}"),
                Err(error) if error.to_string().contains("may or may not") => {
                    assert!(is_hasty && (found == with || found == without));
                }
                Err(error) => assert!(is_hasty && found == without, "step {at}: {error}"),
            }
            let history = place.handle().history().unwrap();
            assert!(history.is_sorted_by(|a, b| a.number() + 1 == b.number()), "step {at}");
            history
                .iter()
                .for_each(|own| _ = Model::read(&place.version(own.number()).unwrap().scan()));
            place.assert_vacuums_clean();
        }
    }
    assert!(outcomes[1] > 0 && (outcomes[0] > 0) == is_hasty, "{outcomes:?}");
}

#[test]
fn a_vacuum_spares_a_writer_under_way() {
    vacuum_at_each_step(Place::on_disk, false);
}

#[test]
fn a_writer_that_was_taken_for_dead_cannot_commit() {
    vacuum_at_each_step(Place::on_disk, true);
}

#[test]
fn commits_and_another_vacuum_at_each_step_of_a_vacuum_lose_nothing() {
    for at in 0.. {
        let place = Place::on_disk();
        start(&place);
        let rival = |data_set: Versioned| {
            data_set.append(Model::of(20..24, 2).reader()).unwrap();
            data_set.compact().unwrap();
            data_set.vacuum(2).unwrap();
        };
        let Some((made, ())) = interrupted((&place, &Change::Vacuum(1)), at, rival) else { break };
        made.unwrap();
        assert_eq!(place.rows(), Model::of(0..24, 2).by_day(), "step {at}");
    }
}

#[test]
fn two_writers_may_both_make_the_data_set() {
    let change = Change::Append(Model::of(0..3, 1));
    for at in 0.. {
        let place = Place::on_disk();
        let rival = |data_set: Versioned| data_set.append(Model::of(3..5, 1).reader());
        let Some((made, other)) = interrupted((&place, &change), at, rival) else { break };
        assert_eq!(made.unwrap() + other.unwrap(), 3);
        assert_eq!(place.rows().ids(), [0, 1, 2, 3, 4]);
    }
    let place = Place::on_disk();
    let rival = |own: Versioned| own.partition_by(["day"]).append(Model::of(3..5, 1).reader());
    let error = error_of(interrupted((&place, &change), 4, rival).unwrap().0);
    assert_eq!((error.kind(), place.rows().ids()), (ErrorKind::Conflict, vec![3, 4]));
}

#[test]
fn two_tries_with_one_token_commit_once() {
    let change = Change::Append(Model::of(100..104, 2));
    for at in 0.. {
        let mut place = Place::on_disk();
        let (old, again) = (start(&place), change.clone());
        place.data_set = place.data_set.with_token("once");
        let Some((made, other)) = interrupted((&place, &change), at, move |own| again.make(&own))
        else {
            break;
        };
        assert_eq!((made.unwrap(), other.unwrap()), (4, 4));
        assert_eq!(Some(place.rows()), change.after(old));
    }
}
