//! A data set works at each of its limits, and is left as it was by a change that would pass one.

use std::fs::{self, File};
use std::sync::Arc;

use dally::arrow::array::{ArrayRef, StringArray};
use dally::{Dataset, Result};
use dally_format::metadata::manifest::{Manifest, Token};

use super::Place;
use super::golden::{change_manifest, copy_of};
use super::model::{Model, batch_of, reader};
use crate::support::process::{CAPPED, alone_under};
use crate::support::{assert_fails, assert_refused};

fn append(place: &Place) -> Result<u64> {
    place.handle().append(Model::of(20..21, 1).reader())
}

/// Once `change` has been made to the latest manifest, there must be room for just one more append.
fn filled(limit: &str, change: impl FnOnce(&mut Manifest)) -> Place {
    let place = copy_of("log1");
    change_manifest(&place, 3, change);
    append(&place).unwrap();
    let names = place.names();
    assert_refused(append(&place), limit);
    assert_eq!(place.names(), names);
    place
}

#[test]
fn versions() {
    const LAST: u64 = 999_999_999_999;
    alone_under(CAPPED, |_| {
        let place = filled("999999999999 versions", |manifest| manifest.version = LAST - 1);
        assert_eq!(place.handle().vacuum(1).unwrap().num_versions(), 3);
        assert_eq!((place.latest().version(), place.rows().rows.len()), (Some(LAST), 14));
    });
}

#[test]
fn rows_in_a_version() {
    alone_under(CAPPED, |_| {
        let place = filled("4611686018427387904 rows", |manifest| {
            manifest.files[0].rows += (1 << 62) - 1 - manifest.num_rows();
        });
        assert_eq!(place.latest().num_rows().unwrap(), 1 << 62);
    });
}

/// An append does not read the list, so it can be shorter than it is said to be.
#[test]
fn files_in_a_version() {
    alone_under(CAPPED, |_| {
        let place = filled("4194304 files", |manifest| {
            manifest.list.as_mut().unwrap().files = (1 << 22) - 1 - manifest.files.len();
        });
        assert_eq!(place.handle().history().unwrap()[3].num_files(), 1 << 22);
    });
}

#[test]
fn the_size_of_a_manifest_or_a_list() {
    alone_under(CAPPED, |_| {
        for ending in [".v3", ".list"] {
            let place = copy_of("log1");
            let name = place.names().into_iter().find(|name| name.ends_with(ending)).unwrap();
            File::create(place.path.join(name)).unwrap().set_len((1 << 30) + 1).unwrap();
            assert_refused(Dataset::open([&place.path]), &format!("{ending}: it passes 1 GiB"));
        }
    });
}

#[test]
fn tokens() {
    alone_under(CAPPED, |_| {
        let (place, text) = (copy_of("log1"), |number: usize| format!("{number:0128}"));
        let token = |number| Token { text: text(number), operation: "append".into(), version: 1 };
        change_manifest(&place, 3, |manifest| manifest.tokens = (0..1000).map(token).collect());
        let append = |text| place.handle().with_token(text).append(Model::of(20..21, 1).reader());
        assert_fails(append(text(0) + "x"), &["1 to 128 bytes"]);
        // A new one makes it forget the oldest.
        assert_eq!([0, 1000, 1, 0].map(|number| append(text(number)).unwrap()), [1, 4, 1, 5]);

        change_manifest(&place, 5, |manifest| manifest.tokens.push(token(1001)));
        assert_refused(Dataset::open([&place.path]), "1000 tokens");
    });
}

#[test]
fn the_name_of_a_partition() {
    alone_under(CAPPED, |_| {
        let place = Place::on_disk();
        let append = |value: String| {
            let values: ArrayRef = Arc::new(StringArray::from(vec![value]));
            place.handle().partition_by(["p"]).append(reader(batch_of([("p", values)])))
        };
        // Each space takes three bytes.
        append(" ".repeat(84) + "x").unwrap();
        assert_refused(append(" ".repeat(84) + "xy"), "255 bytes");
        let folder = fs::read_dir(place.path.join("_data")).unwrap().next().unwrap().unwrap();
        assert_eq!((folder.file_name().len(), place.latest().scan().count().unwrap()), (255, 1));
    });
}
