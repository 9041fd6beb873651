//! Removing old versions, and files that nothing needs.
//!
//! The order of the steps is what makes this safe beside writers. Files are listed first, then
//! versions, then leases. So the writer of a listed file either still has its lease, or has ended, and
//! then its commit is among the versions that are read last.

use std::collections::HashSet;

use dally_format::error::invalid;
use dally_format::metadata::manifest::{DATA, Manifest};
use dally_reader::Snapshot;
use dally_runtime::Runtime;

use super::Versioned;
use super::commit::{Contents, Transaction};
use super::history::{manifests, versions};
use super::lease::{WRITERS, WriterName};
use super::storage::Storage;
use crate::Result;

const REMOTE_REMOVALS_AT_ONCE: usize = 32;

/// What a [vacuum](Versioned::vacuum) removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Vacuumed {
    versions: u64,
    files: u64,
    bytes: u64,
    writers: u64,
}

impl Vacuumed {
    /// How many versions.
    pub fn num_versions(&self) -> u64 {
        self.versions
    }

    /// How many Dally files.
    pub fn num_files(&self) -> u64 {
        self.files
    }

    /// The bytes of those files and of the versions' manifests.
    pub fn num_bytes(&self) -> u64 {
        self.bytes
    }

    /// How many writers were under way. Their files stay, and the versions since they began.
    pub fn writers_under_way(&self) -> u64 {
        self.writers
    }
}

fn revoked(writer: WriterName) -> String {
    format!("{WRITERS}/{writer}.revoked")
}

/// Takes a writer's lease. The mark protects its files until a vacuum has made sure that it cannot commit.
pub(super) fn revoke(storage: &Storage, writer: WriterName) -> Result<()> {
    storage.mark(&revoked(writer))?;
    storage.remove(&writer.lease())
}

/// The writers that may yet commit, once it has stopped those that are too old.
fn writers_under_way(data_set: &Versioned, storage: &Storage) -> Result<HashSet<WriterName>> {
    let list = || -> Result<Vec<_>> {
        let names = storage.list(WRITERS)?.into_iter().map(|(name, _)| format!("{WRITERS}/{name}"));
        Ok(names.filter_map(|name| Some((WriterName::of(&name)?, name))).collect())
    };
    let found = list()?;
    let is_dead = |(writer, name): &&(WriterName, String)| {
        *name == revoked(*writer) || writer.age() >= data_set.patience
    };
    let dead: HashSet<_> = found.iter().filter(is_dead).map(|(writer, _)| *writer).collect();
    if !dead.is_empty() {
        dead.iter().try_for_each(|writer| revoke(storage, *writer))?;
        // One that saw its lease just before is about to publish. On a disk it needs its draft for that,
        // and in a store it needs the next number, so a commit of no change takes that.
        let is_draft =
            |(writer, name): &(_, String)| dead.contains(writer) && name.ends_with(".draft");
        list()?.into_iter().filter(is_draft).try_for_each(|(_, name)| storage.remove(&name))?;
        if storage.is_remote() {
            let fence = Transaction::begin(&Versioned { token: None, ..data_set.clone() }, false)?;
            fence.commit("vacuum", |_, head| Ok(head.map(Contents::of)))?;
        }
        dead.iter().try_for_each(|writer| storage.remove(&revoked(*writer)))?;
    }
    Ok(found.into_iter().map(|(writer, _)| writer).filter(|own| !dead.contains(own)).collect())
}

/// The paths of the files and lists that the versions from `first` on have.
fn needed(storage: &Storage, first: u64) -> Result<HashSet<String>> {
    // Another vacuum may remove any of the others meanwhile, but not all that the latest has.
    let Snapshot { manifest: latest, files } =
        storage.read()?.snapshot(None, storage.log.expect_latest()?)?;
    latest.expect_changeable().map_err(|error| error.context(&storage.log))?;
    let mut needed: HashSet<_> = files.into_iter().map(|file| file.path).collect();
    needed.extend(latest.list.map(|list| list.path));
    for manifest in manifests(storage, (first..latest.version).collect()) {
        let Manifest { version, list, mut files, .. } = manifest?;
        if let Some(list) = list.filter(|list| !needed.contains(&list.path))
            && let Some(whole) = storage.read()?.find(version)?
        {
            needed.insert(list.path);
            files = whole.files;
        }
        needed.extend(files.into_iter().map(|file| file.path));
    }
    Ok(needed)
}

pub(super) fn vacuum(data_set: &Versioned, keep: u64) -> Result<Vacuumed> {
    if keep == 0 {
        return Err(invalid("a vacuum must keep at least one version"));
    }
    let storage = data_set.storage()?.for_writing()?;
    let mut files = storage.list(DATA)?;
    let latest = storage.read()?.expect_latest()?;
    // Before any writer is stopped, since those of a later release may work by other rules.
    if let Some(head) = storage.read()?.manifest(latest)? {
        head.expect_changeable().map_err(|error| error.context(&storage.log))?;
    }
    let mut old = versions(&storage)?;
    let writers = writers_under_way(data_set, &storage)?;
    let wanted = (latest + 1).saturating_sub(keep);
    let first = writers.iter().map(|writer| writer.version).fold(wanted, u64::min);
    let needed =
        needed(&storage, first.max(old.first().map_or(latest, |oldest| oldest.0.min(latest))))?;
    old.retain(|(version, _)| *version < first);
    files.retain(|(path, _)| {
        !needed.contains(path) && WriterName::of(path).is_some_and(|own| !writers.contains(&own))
    });
    let vacuumed = Vacuumed {
        versions: old.len() as u64,
        files: files.iter().filter(|(path, _)| path.ends_with(".dally")).count() as u64,
        bytes: old.iter().map(|own| own.1).chain(files.iter().map(|own| own.1)).sum(),
        writers: writers.len() as u64,
    };
    // The oldest first and before any file, so that the versions which are left are always whole.
    let names = Vec::from_iter(old.iter().map(|(version, _)| Manifest::path(*version)));
    names.iter().try_for_each(|name| storage.remove(name))?;
    storage.sync_names(names.iter())?;
    let at_once = if storage.is_remote() { REMOTE_REMOVALS_AT_ONCE } else { 1 };
    let remove = move |(path, _): (String, u64)| storage.remove(&format!("{DATA}/{path}"));
    Runtime::default().io_workers(at_once).map(files, remove).collect::<Result<()>>()?;
    Ok(vacuumed)
}
