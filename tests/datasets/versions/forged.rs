//! Manifests and lists of files that are damaged, or wrong behind right checksums.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use dally::{Dataset, ErrorKind, Result};
use dally_format::checksum::crc32c;
use dally_format::metadata::manifest::Manifest;

use super::Place;
use super::golden::{change_manifest, copy_of};
use super::model::Model;
use crate::support::{Rows, assert_says, error_of, sql};

fn list_of(place: &Place) -> String {
    place.names().into_iter().find(|name| name.ends_with(".list")).unwrap()
}

/// Changes a byte and mends the checksum, which it gives too.
fn forged(sound: &[u8], at: usize) -> (Vec<u8>, u32) {
    let mut bytes = sound[..sound.len() - 4].to_vec();
    bytes[at] ^= [1 << (at % 7), 1, 0xFF][at % 3];
    let checksum = crc32c(&bytes);
    ([&bytes[..], &checksum.to_le_bytes()].concat(), checksum)
}

/// Uses the counts of rows, the bounds, the partitions and the files. [`Rows`] checks the arrays.
fn query(place: &Place, filter: &str) -> Result<()> {
    place.handle().history()?;
    let data_set = Dataset::open([&place.path])?;
    let scan = data_set.scan().threads(1);
    Rows::read(&scan.clone().filter(sql(filter)))?;
    Rows::taken(&scan, [data_set.num_rows()?.saturating_sub(1) as usize]).map(drop)
}

/// `attempt` may fail at any of the `places`, but not panic. It must succeed at some.
fn assert_survived(places: impl Iterator<Item = usize>, attempt: impl Fn(usize) -> Result<()>) {
    let attempt =
        |at| catch_unwind(AssertUnwindSafe(|| attempt(at))).unwrap_or_else(|_| panic!("byte {at}"));
    let outcomes = Vec::from_iter(places.map(attempt));
    assert!(outcomes.iter().any(Result::is_ok) && outcomes.iter().any(Result::is_err));
}

#[test]
fn each_cut_and_each_flip_of_a_manifest_or_its_list_is_an_error_that_names_it() {
    let place = copy_of("log1");
    for name in [Manifest::path(3), list_of(&place)] {
        let (path, sound) = (place.path.join(&name), fs::read(place.path.join(&name)).unwrap());
        for at in 0..sound.len() {
            let mut flipped = sound.clone();
            flipped[at] ^= 1 << (at % 8);
            for damaged in [&flipped, &sound[..at]] {
                fs::write(&path, damaged).unwrap();
                let error = error_of(Dataset::open([&place.path]));
                assert_eq!(error.kind(), ErrorKind::Corrupt, "byte {at}: {error}");
                assert_says(&error, &[&name]);
            }
        }
        fs::write(path, sound).unwrap();
    }
}

#[test]
fn each_forged_byte_of_a_manifest_gives_an_error_or_valid_arrays() {
    let typed =
        "(id = 2 OR kind = 'b' OR label > 1) AND n < 0 AND flag AND price < 0 AND day IS NOT NULL";
    for (name, latest, filter) in [("log1", 3, "id = 13 AND day = 'mon'"), ("log1_edits", 5, typed)]
    {
        let place = copy_of(name);
        let path = place.path.join(Manifest::path(latest));
        let sound = fs::read(&path).unwrap();
        query(&place, filter).unwrap();
        assert_survived(0..sound.len() - 4, |at| {
            fs::write(&path, forged(&sound, at).0).unwrap();
            query(&place, filter)
        });
    }
}

#[test]
fn each_forged_byte_of_a_list_gives_an_error_or_valid_arrays() {
    let place = copy_of("log1");
    let path = place.path.join(list_of(&place));
    let sound = fs::read(&path).unwrap();
    assert_survived(0..sound.len() - 4, |at| {
        let (bytes, checksum) = forged(&sound, at);
        fs::write(&path, bytes).unwrap();
        change_manifest(&place, 3, |own| own.list.as_mut().unwrap().checksum = checksum);
        query(&place, "id = 7 OR day IS NULL AND score > 2")
    });
}

#[test]
fn changes_on_top_of_a_forged_manifest_succeed_or_give_an_error() {
    let name = Manifest::path(3);
    let sound = fs::read(copy_of("log1").path.join(&name)).unwrap();
    assert_survived((0..sound.len() - 4).step_by(7), |at| {
        let place = copy_of("log1");
        fs::write(place.path.join(&name), forged(&sound, at).0).unwrap();
        let set = place.handle();
        let changes = [set.delete(sql("id = 13")), set.append(Model::of(20..21, 1).reader())];
        set.vacuum(1)?;
        changes.into_iter().try_for_each(|change| change.map(drop))
    });
}
