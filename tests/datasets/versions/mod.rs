//! Versioned data sets.

mod changes;
mod failures;
mod forged;
mod golden;
mod histories;
mod inputs;
mod jobs;
#[cfg(target_os = "linux")]
mod limits;
mod model;
mod processes;
mod races;
mod reading;
mod refusals;
#[cfg(feature = "object-store")]
mod stores;
mod writing;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use dally::{Dataset, DatasetOptions, Versioned};
use tempfile::TempDir;

use self::model::Model;

/// Where a test keeps a data set.
pub struct Place {
    path: PathBuf,
    options: DatasetOptions,
    data_set: Versioned,
    _folder: Option<TempDir>,
}

impl Place {
    fn on_disk() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let place = Self::at(folder.path().join("set"));
        Self { _folder: Some(folder), ..place }
    }

    fn at(path: PathBuf) -> Self {
        let data_set = Versioned::at(&path).tune(|options| options.threads(1));
        Self { data_set, path, options: DatasetOptions::default(), _folder: None }
    }

    fn handle(&self) -> Versioned {
        self.data_set.clone()
    }

    fn latest(&self) -> Dataset {
        Dataset::open_with([&self.path], self.options.clone()).unwrap()
    }

    fn version(&self, version: u64) -> dally::Result<Dataset> {
        Dataset::open_with([&self.path], self.options.clone().version(version))
    }

    fn rows(&self) -> Model {
        Model::read(&self.latest().scan())
    }

    /// The paths of all files in its folder on a disk, from there.
    fn names(&self) -> BTreeSet<String> {
        let all = files_in(&self.path).into_iter();
        all.map(|path| path.strip_prefix(&self.path).unwrap().display().to_string()).collect()
    }

    /// Checks that a vacuum leaves the rows, and on a disk nothing but what the latest version has.
    fn assert_vacuums_clean(&self) {
        let rows = self.rows();
        self.handle().abandon_after(std::time::Duration::ZERO).vacuum(1).unwrap();
        assert_eq!(self.rows(), rows);
        if self.path.is_dir() {
            let left = self.names().into_iter().filter(|name| !name.ends_with(".list"));
            assert_eq!(left.count(), self.latest().files().len() + 1, "{:?}", self.names());
        }
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}
