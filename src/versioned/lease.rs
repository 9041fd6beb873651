//! How a writer tells a vacuum that it is under way.
//!
//! Its name is `VERSION-SECONDS-RANDOM`: the latest version when it began, and the time. While
//! `_writers/NAME.lease` exists, a vacuum spares that version, all later ones, and every file whose
//! name starts with the writer's. So the writer's files stay, and the number that it tries to commit
//! is never one that a vacuum has set free.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fmt, process};

use super::Versioned;
use super::storage::Storage;
use crate::{Error, ErrorKind, Result};

pub(super) const WRITERS: &str = "_writers";

/// It differs from call to call, and between a process and its forks.
pub(super) fn random() -> u64 {
    RandomState::new().hash_one((process::id(), SystemTime::now()))
}

pub(super) fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct WriterName {
    /// 0 if there was none.
    pub version: u64,
    seconds: u64,
    random: u64,
}

impl WriterName {
    /// The writer of the file at this path, unless its name is not of a writer's making.
    pub fn of(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?.split('.').next()?;
        let mut parts = name.split('-');
        let mut number = |radix| u64::from_str_radix(parts.next()?, radix).ok();
        let own = Self { version: number(10)?, seconds: number(10)?, random: number(16)? };
        (own.to_string() == name).then_some(own)
    }

    pub fn age(self) -> Duration {
        now().saturating_sub(Duration::from_secs(self.seconds))
    }

    pub fn lease(self) -> String {
        format!("{WRITERS}/{self}.lease")
    }

    /// Names a new writer, and takes its lease.
    pub fn begin(data_set: &Versioned, storage: &Storage, version: u64) -> Result<Self> {
        let own = Self { version, seconds: now().as_secs(), random: random() };
        storage.mark(&own.lease())?;
        // Some stores take the condition and ignore it, which only trying can show.
        if storage.is_remote() && !data_set.is_trusted.load(Relaxed) {
            expect_refusal(storage, &own.lease()).inspect_err(|_| own.end(storage))?;
            data_set.is_trusted.store(true, Relaxed);
        }
        Ok(own)
    }

    pub fn has_lease(self, storage: &Storage) -> Result<bool> {
        Ok(storage.read()?.read(&self.lease())?.is_some())
    }

    /// If this fails, a vacuum will do it.
    pub fn end(self, storage: &Storage) {
        _ = storage.remove(&self.lease());
    }
}

fn expect_refusal(storage: &Storage, lease: &str) -> Result<()> {
    match (storage.mark(lease)?, &storage.log) {
        #[cfg(feature = "object-store")]
        (true, dally_reader::Log::Store(root)) => Err(root.without_conditions().context(root)),
        _ => Ok(()),
    }
}

pub(super) fn abandoned(storage: &Storage) -> Error {
    let cause = "a vacuum took this writer for dead, or its job has ended";
    Error::new(ErrorKind::Conflict, format!("conflict in {}: {cause}", storage.log))
}

impl fmt::Display for WriterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{:016x}", self.version, self.seconds, self.random)
    }
}
