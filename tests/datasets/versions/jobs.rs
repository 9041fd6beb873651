//! One commit of what several workers write.

use dally::ErrorKind;
use dally::internal::Job;

use super::Place;
use super::changes::start;
use super::model::{Model, batch_of, integers};
use crate::support::{assert_fails, error_of, sql};

fn begin(place: &Place) -> Job {
    let job =
        Job::begin(&place.handle().partition_by(["day"]), Model::of(0..0, 1).batch().schema());
    Job::from_bytes(&job.unwrap().to_bytes().unwrap()).unwrap()
}

fn write(job: &Job, place: &Place, ids: std::ops::Range<i64>) -> Vec<u8> {
    job.write(&place.handle(), Model::of(ids, 2).reader()).unwrap()
}

#[test]
fn what_workers_write_appears_at_once_and_only_once() {
    let place = Place::on_disk();
    let job = begin(&place);
    let (_lost, written) =
        (write(&job, &place, 0..4), [0..4, 4..9].map(|ids| write(&job, &place, ids)));
    assert_fails(dally::Dataset::open([&place.path]), &["no .dally files"]);
    assert_eq!(job.commit(&place.handle(), &written, None).unwrap(), 1);
    assert_eq!(job.commit(&place.handle(), &written, None).unwrap(), 1);
    job.abort(&place.handle()).unwrap();
    assert_eq!((place.rows(), place.latest().files().len()), (Model::of(0..9, 2).by_day(), 4));
    place.assert_vacuums_clean();
}

#[test]
fn a_job_outlasts_other_commits_and_a_vacuum() {
    let place = Place::on_disk();
    start(&place);
    let job = begin(&place);
    let written = write(&job, &place, 50..52);
    place.handle().append(Model::of(20..30, 2).reader()).unwrap();
    place.handle().compact().unwrap();
    assert_eq!(place.handle().vacuum(1).unwrap().writers_under_way(), 1);
    assert_eq!(job.commit(&place.handle(), [written], Some(sql("id > 0"))).unwrap(), 6);
    assert_eq!(place.rows().ids(), [0, 50, 51]);
    assert_eq!(place.handle().vacuum(1).unwrap().writers_under_way(), 0);
}

#[test]
fn an_aborted_job_and_files_of_another_commit_nothing() {
    let place = Place::on_disk();
    let (old, data_set) = (start(&place), place.handle());
    let (job, other) = (begin(&place), begin(&place));
    let written = write(&job, &place, 50..52);
    assert_fails(other.commit(&data_set, [&written], None), &["another job"]);
    assert_fails(job.commit(&data_set, [&written, &written], None), &["given twice"]);
    let strange = batch_of([("strange", integers([1]))]).schema();
    assert_fails(Job::begin(&data_set, strange), &["no field \"strange\""]);

    [&job, &other].iter().for_each(|job| job.abort(&data_set).unwrap());
    assert_eq!(error_of(job.commit(&data_set, [&written], None)).kind(), ErrorKind::Conflict);
    let vacuumed = data_set.vacuum(9).unwrap();
    assert_eq!((vacuumed.num_files(), vacuumed.writers_under_way(), place.rows()), (2, 0, old));
}
