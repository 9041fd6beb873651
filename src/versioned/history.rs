//! The versions of a data set.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use dally_format::metadata::manifest::{Manifest, VERSIONS, version_named};
use dally_runtime::Runtime;

use super::storage::Storage;
use crate::Result;

const REMOTE_READS_AT_ONCE: usize = 32;

/// One version in a [history](super::Versioned::history).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    number: u64,
    time: SystemTime,
    operation: String,
    token: Option<String>,
    files: u64,
    rows: u64,
}

impl Version {
    fn of(manifest: Manifest) -> Self {
        let since = Duration::from_micros(manifest.time.try_into().unwrap_or(0));
        let own = manifest.tokens.last().filter(|token| token.version == manifest.version);
        Self {
            number: manifest.version,
            time: UNIX_EPOCH.checked_add(since).unwrap_or(UNIX_EPOCH),
            token: own.map(|token| token.text.clone()),
            files: manifest.num_files() as u64,
            rows: manifest.num_rows(),
            operation: manifest.operation,
        }
    }

    /// Its number, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// When it was committed, by its writer's clock.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// The name of the method that made it, such as `append`.
    pub fn operation(&self) -> &str {
        &self.operation
    }

    /// The [token](super::Versioned::with_token) of its commit.
    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    /// How many files the data set then had.
    pub fn num_files(&self) -> u64 {
        self.files
    }

    /// How many rows.
    pub fn num_rows(&self) -> u64 {
        self.rows
    }
}

/// The numbers of all versions, ascending, each with the size of its manifest.
pub(super) fn versions(storage: &Storage) -> Result<Vec<(u64, u64)>> {
    let found = storage.list(VERSIONS)?.into_iter();
    let mut versions =
        Vec::from_iter(found.filter_map(|(name, size)| Some((version_named(&name)?, size))));
    versions.sort_unstable();
    Ok(versions)
}

/// The manifests of those of `versions` that are still there.
pub(super) fn manifests(
    storage: &Storage,
    versions: Vec<u64>,
) -> impl Iterator<Item = Result<Manifest>> + use<> {
    let at_once = if storage.is_remote() { REMOTE_READS_AT_ONCE } else { 1 };
    let (workers, storage) = (Runtime::default().io_workers(at_once), storage.clone());
    let read = move |version| storage.read()?.manifest(version);
    workers.map(versions, read).filter_map(Result::transpose)
}

pub(super) fn history(storage: &Storage) -> Result<Vec<Version>> {
    storage.read()?.expect_latest()?;
    let numbers = versions(storage)?.into_iter().map(|(version, _)| version).collect();
    manifests(storage, numbers).map(|manifest| manifest.map(Version::of)).collect()
}
