//! Against a store that counts its requests, and misbehaves on request.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use dally::{Dataset, DatasetOptions, StoreOptions, Versioned};

use super::changes::{Change, start};
use super::failures::assert_recovers;
use super::model::Model;
use super::{Place, races};
use crate::server::{Fault, Server};
use crate::support::{assert_fails, sql};

fn in_store(url: &str, store: StoreOptions) -> Place {
    let place = Place::at(url.into());
    let data_set = place.handle().store(store.clone());
    Place { data_set, options: DatasetOptions::default().store(store), ..place }
}

fn new_place(server: &Server) -> Place {
    server.state().objects.clear();
    in_store("s3://bucket/set", server.options().set("max_retries", "0"))
}

#[test]
fn opening_and_reading_one_of_many_files_takes_four_requests() {
    let server = Server::start();
    let place = new_place(&server);
    let data_set = place.handle().file_bytes(1).tune(|options| options.stripe_rows(1).threads(1));
    data_set.append(Model::of(0..100, 1).reader()).unwrap();
    for id in 100..130 {
        server.take_methods();
        data_set.append(Model::of(id..id + 1, 1).reader()).unwrap();
        assert!(server.state().log.iter().all(|request| !request.path.ends_with(".list")));
    }
    for (url, id) in [("s3://bucket/set", 17), ("s3://bucket/set/", 120)] {
        (server.state().listed, _) = (Vec::new(), server.take_methods());
        let dataset = Dataset::open_with([url], place.options.clone()).unwrap();
        assert_eq!(Model::read(&dataset.scan().filter(sql(&format!("id = {id}")))).ids(), [id]);
        assert_eq!((dataset.files().len(), dataset.num_rows().unwrap()), (130, 130));
        assert_eq!((server.take_methods().len(), server.state().listed.len()), (4, 16));
    }
}

#[test]
fn opening_and_reading_one_of_ten_thousand_files_takes_four_requests() {
    use dally::internal::manifest::{DataFile, FileList, Manifest};
    let server = Server::start();
    let place = new_place(&server);
    (0..2).for_each(|id| _ = place.handle().append(Model::of(id..id + 1, 1).reader()).unwrap());
    // All files but one are only listed, with the bounds of the first, so to open one would fail.
    let path = server.state().objects.keys().find(|name| name.ends_with(".v2")).unwrap().clone();
    let mut manifest = Manifest::read(&server.state().objects[&path]).unwrap();
    let listed = |at| DataFile { path: format!("{at}.dally"), ..manifest.files[0].clone() };
    let mut files = Vec::from_iter((0..10_000).map(listed));
    files[6789] = std::mem::take(&mut manifest.files).remove(1);
    let (list, bytes) = FileList::write("all.list".into(), &files).unwrap();
    manifest.list = Some(list);
    let list_path = path.replace(&Manifest::path(2), &manifest.list_path().unwrap());
    server.state().objects.insert(list_path, bytes.into());
    server.state().objects.insert(path, manifest.write().unwrap().into());

    server.take_methods();
    let dataset = place.latest();
    let opening = server.take_methods().len();
    assert_eq!(Model::read(&dataset.scan().filter(sql("id = 1"))).ids(), [1]);
    assert_eq!((dataset.files().len(), opening, server.take_methods().len()), (10_000, 3, 1));
}

#[test]
fn no_upload_replaces_a_file() {
    let server = Server::start();
    let place = new_place(&server);
    place.handle().append(Model::of(0..1, 1).reader()).unwrap();
    let sink = dally::AtomicSink::create(place.latest().files().next().unwrap(), &server.options());
    assert_fails(sink, &["belongs to a versioned data set"]);
}

#[test]
fn a_folder_named_like_a_file_is_found_and_one_within_another_is_not_passed_over() {
    let server = Server::start();
    let place = in_store("s3://bucket/lake/set.dally", server.options());
    assert_eq!(start(&place), place.rows());
    let lake = Dataset::open_with(["s3://bucket/lake/"], place.options.clone());
    assert_fails(lake, &["lake/set.dally/ is a versioned data set"]);
}

#[test]
fn a_store_without_conditional_puts_is_refused_by_name() {
    let server = Server::start();
    let refuse = |data_set: Versioned, store: &str| {
        let refusal = format!("the store {store} has no conditional puts");
        assert_fails(data_set.append(Model::of(0..3, 1).reader()), &[&refusal]);
        assert!(server.state().objects.is_empty());
    };
    let at = |store| Versioned::at("s3://bucket/set").store(store);
    refuse(at(server.options().set("conditional_put", "disabled")), "s3://bucket");
    for fault in [Fault::IgnoreConditions, Fault::Status(501)] {
        server.misbehave(move |request| request.headers.get("if-none-match").map(|_| fault));
        refuse(at(server.options()), "s3://bucket");
    }
    refuse(Versioned::at(format!("{}/set/", server.url)).store(server.options()), &server.url);
}

#[test]
fn a_put_that_succeeds_and_is_sent_again_commits_once() {
    let server = Server::start();
    let place = in_store("s3://bucket/set", server.options());
    let (old, change, mut last) = (start(&place), &Change::all()[0], String::new());
    server.misbehave(move |request| {
        let is_repeat = std::mem::replace(&mut last, request.path.clone()) == request.path;
        let is_commit = request.method == "PUT" && request.path.contains("_versions");
        (is_commit && !is_repeat).then_some(Fault::LoseAnswer)
    });
    assert_eq!(change.make(&place.handle()).unwrap(), 4);
    let puts = server
        .state()
        .log
        .iter()
        .filter(|one| one.method == "PUT" && one.path.ends_with(".v4"))
        .count();
    assert_eq!((puts, Some(place.rows())), (2, change.after(old)));
}

#[test]
fn a_refused_or_unanswered_request_leaves_the_old_version_or_the_new() {
    let server = Server::start();
    for fault in [Fault::Status(503), Fault::LoseAnswer] {
        for change in [2, 9].map(|number| Change::all()[number].clone()) {
            for failing in 0.. {
                let (place, requests) = (new_place(&server), Arc::new(AtomicUsize::new(0)));
                let (old, counter) = (start(&place), requests.clone());
                server
                    .misbehave(move |_| (counter.fetch_add(1, SeqCst) == failing).then_some(fault));
                let made = change.make(&place.handle().with_token("once"));
                server.misbehave(|_| None);
                assert_recovers(&place, &change, old, made.is_ok());
                let names = Vec::from_iter(server.state().objects.keys().cloned());
                let files = names.iter().filter(|name| !name.contains("_versions"));
                assert_eq!(files.count(), place.latest().files().len(), "{names:?}");
                if requests.load(SeqCst) <= failing {
                    break;
                }
            }
        }
    }
}

#[test]
fn a_vacuum_spares_a_writer_under_way_or_stops_it() {
    let server = Server::start();
    [false, true]
        .into_iter()
        .for_each(|hasty| races::vacuum_at_each_step(|| new_place(&server), hasty));
}
