//! The files that a loader reads, which a state keeps the same whatever lands beside them.

use std::sync::Arc;

use dally_format::checksum::crc32c;
use dally_format::error::{Result, invalid};
use foldhash::HashMap;
use serde_json::{Value, json};

use crate::catalog::{Catalog, OpenFile, Subset, metadata_workers, rows_of_each};
use crate::fetch::Scope;
use crate::io::IoStats;
use crate::scan::Scan;

/// Some files of a catalog, whose rows are known.
#[derive(Clone)]
pub(super) struct Pinned {
    all: Arc<dyn Catalog>,
    files: Vec<usize>,
    rows: Vec<u64>,
    /// What a state says of them.
    pub pin: Value,
}

fn last_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Without the folders that all are in, since another machine may have them elsewhere.
fn short_names(names: &[String]) -> impl Iterator<Item = &str> {
    let mut folder = names.first().map_or("", |first| first);
    for name in names {
        while !name.starts_with(folder) || !folder.is_empty() && !folder.ends_with(['/', '\\']) {
            folder = &folder[..folder.floor_char_boundary(folder.len() - 1)];
        }
    }
    // A folder such as `day=1` is part of the data.
    while let own = last_name(folder.trim_end_matches(['/', '\\']))
        && own.contains('=')
    {
        folder = &folder[..folder.len() - own.len() - 1];
    }
    names.iter().map(move |name| &name[folder.len()..])
}

impl Pinned {
    pub fn all_of(scan: &Scan) -> Result<Self> {
        Self::new(scan.catalog.clone(), (0..scan.catalog.files()).collect(), &scan.scope())
    }

    /// Those that `pin` names, if the scan still has them.
    pub fn by(scan: &Scan, pin: &Value) -> Result<Self> {
        let all = match (pin["version"].as_u64(), scan.catalog.version()) {
            (Some(version), Some(_)) => scan.catalog.at_version(version)?,
            (None, None) if pin["files"].is_array() => scan.catalog.clone(),
            (None, None) => return Err(invalid("it lists no files")),
            _ => return Err(invalid("only one of the two is of a versioned data set")),
        };
        let files = match pin["files"].as_array() {
            Some(listed) => find(&*all, listed)?,
            None => (0..all.files()).collect(),
        };
        let own = Self::new(all, files, &scan.scope())?;
        let listed = |pin: &Value| pin["files"].as_array().cloned().unwrap_or_default();
        if let Some((file, _)) =
            listed(pin).iter().zip(listed(&own.pin)).find(|(a, b)| a[1] != b[1])
        {
            return Err(invalid(format!("the file {} has changed", file[0])));
        }
        if own.pin["checksum"] != pin["checksum"] {
            return Err(invalid(format!("version {} is of another data set", pin["version"])));
        }
        Ok(own)
    }

    fn new(all: Arc<dyn Catalog>, files: Vec<usize>, scope: &Scope) -> Result<Self> {
        let mut own = Self { all, files, rows: Vec::new(), pin: Value::Null };
        let catalog: Arc<dyn Catalog> = Arc::new(own.clone());
        own.rows = rows_of_each(&catalog, scope)?;
        let names = Vec::from_iter((0..own.files()).map(|file| own.name(file)));
        own.pin = match own.all.version() {
            Some(version) => {
                let names: String = names.iter().map(|name| last_name(name)).collect();
                json!({ "version": version, "checksum": crc32c(names.as_bytes()) })
            }
            None => {
                let (workers, scope) = (metadata_workers(scope, own.is_remote()), scope.clone());
                let checksum = move |file| {
                    let open = || catalog.open(file, &scope).map(|file| file.view);
                    Ok(catalog.known(file).map_or_else(open, Ok)?.file.identity.checksum)
                };
                let checksums =
                    workers.map(0..own.files(), checksum).collect::<Result<Vec<_>>>()?;
                json!({ "files": Vec::from_iter(short_names(&names).zip(checksums)) })
            }
        };
        Ok(own)
    }

    pub fn num_rows(&self) -> u64 {
        self.rows.iter().sum()
    }

    pub fn io_stats(&self) -> IoStats {
        self.counters().stats(self.schema())
    }
}

/// The number in `all` of each file that a pin has `listed`.
fn find(all: &dyn Catalog, listed: &[Value]) -> Result<Vec<usize>> {
    let wanted = Vec::from_iter(listed.iter().map(|file| file[0].as_str().unwrap_or_default()));
    let mut found: HashMap<&str, Vec<usize>> =
        wanted.iter().map(|name| (*name, Vec::new())).collect();
    for file in (0..all.files()).rev() {
        let name = all.name(file);
        for start in name.match_indices(['/', '\\']).map(|(at, _)| at + 1).chain([0]) {
            found.get_mut(&name[start..]).into_iter().for_each(|files| files.push(file));
        }
    }
    // Names that were alone in their folder may now have namesakes, which only their content tells.
    let is_it = |file: usize, checksum: &Value| {
        let opened = all.open(file, &Scope::counting_in(all.counters()));
        opened.is_ok_and(|own| *checksum == own.view.file.identity.checksum)
    };
    let number = |(name, file): (&&str, &Value)| {
        let namesakes = found.get(name).map_or(&[][..], Vec::as_slice);
        let same = namesakes.iter().rev().find(|own| namesakes.len() > 1 && is_it(**own, &file[1]));
        same.or(namesakes.last())
            .copied()
            .ok_or_else(|| invalid(format!("the file {name:?} is missing")))
    };
    wanted.iter().zip(listed).map(number).collect()
}

impl Subset for Pinned {
    fn all(&self) -> &dyn Catalog {
        &*self.all
    }

    fn num_files(&self) -> usize {
        self.files.len()
    }

    fn number(&self, file: usize) -> usize {
        self.files[file]
    }

    fn narrow(&self, _: usize, whole: OpenFile) -> Result<OpenFile> {
        Ok(whole)
    }

    fn has_whole_files(&self) -> bool {
        true
    }

    fn counted_rows(&self) -> Option<&[u64]> {
        (self.rows.len() == self.files.len()).then_some(&self.rows)
    }
}
