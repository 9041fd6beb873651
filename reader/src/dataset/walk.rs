//! Finding the objects of a store that a folder or a glob takes in, without listing much else.

use dally_format::error::{Error, Result};
use dally_format::metadata::manifest::{VERSIONS, version_named};
use dally_runtime::Runtime;
use dally_store::{Address, Object};

use super::listing::nested;
use super::pattern::{ANY_FILE, Pattern, Progress};

const LISTINGS_AT_ONCE: usize = 20;

type Folder = (Address, Progress);

/// In the order of their keys.
pub(super) fn matching(folder: &Address, pattern: &Pattern) -> Result<Vec<Object>> {
    let (mut level, mut objects) = (vec![(folder.clone(), pattern.start())], Vec::new());
    while !level.is_empty() {
        let pattern = pattern.clone();
        let list = move |(folder, progress): Folder| {
            let failed = |error: Error| error.context(format!("cannot list {folder}"));
            visit(&folder, &pattern, &progress).map_err(failed)
        };
        for found in
            Runtime::default().io_workers(LISTINGS_AT_ONCE).map(std::mem::take(&mut level), list)
        {
            let (files, folders) = found?;
            objects.extend(files);
            level.extend(folders);
        }
    }
    objects.sort_unstable_by(|a, b| a.address().key().cmp(b.address().key()));
    Ok(objects)
}

/// What is taken from one folder, and the folders in it that are still to be visited.
fn visit(
    folder: &Address,
    pattern: &Pattern,
    progress: &Progress,
) -> Result<(Vec<Object>, Vec<Folder>)> {
    let whole = || Ok((at_any_depth(folder, pattern, progress)?, Vec::new()));
    if pattern.has_any_depth(progress) {
        return whole();
    }
    let (objects, folders) = folder.list_level()?;
    let enter = |(name, address): &(String, Address)| {
        let inside = pattern.enter(progress, name);
        (!inside.is_empty()).then(|| (address.clone(), inside))
    };
    let entered: Vec<_> = folders.iter().filter_map(enter).collect();
    // A page names a thousand objects, so where little is ruled out, one listing is far quicker.
    if entered.len() > LISTINGS_AT_ONCE.max(folders.len() / 2)
        && entered.iter().all(|(_, inside)| pattern.is_broad(inside))
    {
        return whole();
    }
    // Some stores keep an empty object for each folder.
    let is_file = |(name, object): &(String, Object)| {
        object.size() > 0 || folders.binary_search_by(|(other, _)| other.cmp(name)).is_err()
    };
    let files = objects.into_iter().filter(|one| pattern.takes(progress, &one.0) && is_file(one));
    Ok((files.map(|(_, object)| object).collect(), entered))
}

fn at_any_depth(folder: &Address, pattern: &Pattern, progress: &Progress) -> Result<Vec<Object>> {
    let mut objects = folder.list()?;
    objects.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    for (path, _) in &objects {
        let manifest = path.rsplit_once('/').filter(|(_, name)| version_named(name).is_some());
        if let Some(own) = manifest.and_then(|(parent, _)| parent.strip_suffix(VERSIONS))
            && pattern.takes_path(progress, &format!("{own}{ANY_FILE}"))
        {
            return Err(nested(format_args!("{folder}/{own}")));
        }
    }
    let is_folder = |path: &str| {
        let inside = format!("{path}/");
        let next = objects.get(objects.partition_point(|(other, _)| *other < inside));
        next.is_some_and(|(other, _)| other.starts_with(&inside))
    };
    let files = objects.iter().filter(|(path, object)| {
        pattern.takes_path(progress, path) && !(object.size() == 0 && is_folder(path))
    });
    Ok(files.map(|(_, object)| object.clone()).collect())
}
