//! For engines that list files and choose their schema themselves.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::SchemaRef;
use dally_format::error::Result;

use super::DatasetOptions;
use super::fit::Rule;
use super::hive::Folders;
use super::listing::{Found, find_each};
use super::location::Location;
use super::log::{Log, Snapshot};
use super::origins;
use crate::catalog::OneFile;
use crate::file::Origin;
use crate::scan::Scan;
use crate::table::Table;

/// What one path stands for.
pub struct Located {
    /// The path or whole URL of each file, with any secret that it holds.
    pub files: Vec<PathBuf>,
    /// The version that they make, if the path is a versioned data set's.
    pub version: Option<(Log, Snapshot)>,
}

/// What each of `paths` stands for.
pub fn locate(paths: &[PathBuf], options: &DatasetOptions) -> Vec<Result<Located>> {
    let located = |found: Result<Found>| {
        let (locations, version) = found?.locations()?;
        Ok(Located { files: locations.iter().map(Location::path_or_url).collect(), version })
    };
    find_each(paths, options).map(located).collect()
}

/// As [`locate`], of the files alone.
pub fn locate_files(paths: &[PathBuf]) -> Vec<Result<Vec<PathBuf>>> {
    locate(paths, &DatasetOptions::default()).into_iter().map(|found| Ok(found?.files)).collect()
}

/// Whether `folder` has Dally files that no manifest lists, and that a scan of it reads.
pub fn has_plain_files(folder: &Path, options: &DatasetOptions) -> Result<bool> {
    match find_each(&[folder.to_owned()], options).next().transpose() {
        Err(error) if error.io_kind() == Some(io::ErrorKind::NotFound) => Ok(false),
        found => Ok(matches!(found?, Some(Found::Files(_)))),
    }
}

/// A scan of `table` as if it had been written with `schema`, to which its filters and columns
/// then refer.
///
/// Fields are matched by name at any depth: missing ones are null, and extra ones are not read.
/// A type may be another of its family, and a value that it cannot hold exactly is an error.
pub fn scan_as(table: &Table, schema: SchemaRef) -> Result<Scan> {
    let (file, wanted) = (&table.view.file, schema.fields());
    let stored = file.footer.schema.fields();
    Rule::ByName.check(stored, wanted).map_err(|error| error.context(&file.name))?;
    let origins = origins::by_name(stored, wanted, &Folders::default())?;
    Ok(scan_through(table, schema, origins))
}

pub(super) fn scan_through(table: &Table, schema: SchemaRef, origins: Arc<[Origin]>) -> Scan {
    let mut file = table.open_file();
    file.view.origins = Some(origins);
    // The table's own counters number its columns otherwise.
    Scan::new(Arc::new(OneFile { file, schema, counters: Arc::default() }))
}

/// Where in its file each of a table's stripes lies, for engines that divide files by bytes.
pub fn stripe_ranges(table: &Table) -> Vec<Range<u64>> {
    let entries = table.view.stripes.iter().map(|stripe| table.view.file.footer.stripes[*stripe]);
    entries.map(|entry| entry.range()).collect()
}
