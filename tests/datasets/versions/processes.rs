//! Writers that are processes of their own.

#![cfg(target_os = "linux")]

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, thread};

use dally::ErrorKind;

use super::Place;
use super::changes::{Change, start};
use super::failures::{assert_recovers, stepping};
use super::model::Model;
use crate::support::process::{again, given_path};
use crate::support::sql;

const WRITERS: i64 = 8;
const COMMITS: i64 = 10;

/// This test again, which then finds its `part` with [`given_part`].
fn child(path: &Path, part: impl ToString) -> Command {
    let mut command = again(thread::current().name().unwrap(), &[], path);
    command.env("DALLY_TEST_PART", part.to_string()).stdout(Stdio::null());
    command
}

fn given_part() -> Option<(Place, usize)> {
    Some((Place::at(given_path()?), env::var("DALLY_TEST_PART").unwrap().parse().unwrap()))
}

/// Each commit appends two rows, and then one of those is deleted. Some writers also compact and vacuum.
fn write(place: &Place, writer: i64) {
    let data_set = place.handle();
    let insist = |change: &dyn Fn() -> dally::Result<u64>| {
        while let Err(error) = change() {
            assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
        }
    };
    for first in (0..COMMITS).map(|commit| 2 * (writer * COMMITS + commit)) {
        data_set.append(Model::of(first..first + 2, 1).reader()).unwrap();
        insist(&|| data_set.delete(sql(&format!("id = {first} + 1"))));
        match writer {
            0 if first % 6 == 0 => insist(&|| data_set.compact()),
            1 | 2 => _ = data_set.vacuum(1).unwrap(),
            _ => {}
        }
    }
}

fn commit_at_once(place: impl FnOnce() -> Place) {
    if let Some((place, writer)) = given_part() {
        return write(&place, writer as i64);
    }
    let place = place();
    let children = (0..WRITERS).map(|writer| child(&place.path, writer).spawn().unwrap());
    let ends = Vec::from_iter(children).into_iter().map(|mut child| child.wait().unwrap());
    assert!(Vec::from_iter(ends).iter().all(|status| status.success()));
    assert_eq!(place.rows().ids(), Vec::from_iter((0..WRITERS * COMMITS).map(|id| 2 * id)));
    let compactions = place.latest().version().unwrap() as i64 - 2 * WRITERS * COMMITS;
    assert!((0..=4).contains(&compactions), "{compactions}");
    place.assert_vacuums_clean();
}

#[test]
fn eight_processes_lose_and_double_no_commit() {
    commit_at_once(Place::on_disk);
}

fn kill_at_each_step(changes: &[Change], new_place: impl Fn() -> Place) {
    if let Some((place, part)) = given_part() {
        let (data_set, _) = stepping(place.handle().with_token("once"), move |step| {
            if step == part / 100 {
                let kill = format!("kill -KILL {}", std::process::id());
                Command::new("sh").args(["-c", &kill]).status()?;
            }
            Ok(())
        });
        changes[part % 100].make(&data_set).unwrap();
        return;
    }
    for (number, change) in changes.iter().enumerate() {
        for step in 0.. {
            let place = new_place();
            let old = start(&place);
            let status = child(&place.path, 100 * step + number).status().unwrap();
            assert!(status.signal() == Some(9) || status.success() && step > 5, "{status}");
            assert_recovers(&place, change, old, status.success());
            if status.success() {
                break;
            }
        }
    }
}

#[test]
fn a_kill_at_any_step_leaves_the_old_version_or_the_new() {
    let changes = [2, 4, 8, 9].map(|number| Change::all()[number].clone());
    kill_at_each_step(&changes, Place::on_disk);
}

#[cfg(feature = "object-store")]
mod s3 {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    fn place() -> Place {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        Place::at(crate::s3::folder(&format!("versions-{}", COUNT.fetch_add(1, Relaxed))).into())
    }

    #[test]
    #[ignore = "needs the server of .ci/s3"]
    fn eight_processes_lose_and_double_no_commit() {
        commit_at_once(place);
    }

    #[test]
    #[ignore = "needs the server of .ci/s3"]
    fn a_kill_at_any_step_leaves_the_old_version_or_the_new() {
        kill_at_each_step(&Change::all()[2..3], place);
    }

    #[test]
    #[ignore = "needs the server of .ci/s3"]
    fn every_version_of_a_random_history_is_the_models() {
        crate::support::for_seeds(2, |random| super::super::histories::follow(random, &place()));
    }
}
