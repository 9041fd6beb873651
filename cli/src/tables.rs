//! Finding and opening Dally files, wherever they are.

use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};
use clap::Args;
use dally::internal::InputFile;
use dally::{Dataset, DatasetOptions, ErrorKind, StoreOptions, Table};

use crate::format::Format;
use crate::place;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Joining files")]
pub struct JoinOptions {
    /// Let the schemas of Dally, Parquet and Arrow files differ: match fields by name, add nulls and widen types
    #[arg(long)]
    pub union_by_name: bool,
    /// Make no columns of key=value folders
    #[arg(long)]
    pub no_hive: bool,
    /// Read this version of a versioned data set [default: the latest]
    #[arg(long, value_name = "N")]
    pub at_version: Option<u64>,
}

impl JoinOptions {
    /// Files, folders, globs and URLs, as one table.
    pub fn open(&self, paths: &[PathBuf], mmap: bool) -> Result<Dataset> {
        self.open_with(paths, DatasetOptions::default().mmap(mmap))
    }

    pub fn open_with(&self, paths: &[PathBuf], options: DatasetOptions) -> Result<Dataset> {
        let options = options.union_by_name(self.union_by_name).hive_partitioning(!self.no_hive);
        let options = self.at_version.into_iter().fold(options, DatasetOptions::version);
        Dataset::open_with(paths, options).map_err(|error| advise(error, paths))
    }
}

/// Points a file of another format to `convert`.
pub fn advise(error: dally::Error, paths: &[PathBuf]) -> Error {
    let is_foreign = |path: &PathBuf| Format::of_path(path).is_some_and(|own| own != Format::Dally);
    if error.kind() == ErrorKind::Corrupt && paths.iter().any(is_foreign) {
        return anyhow!("{error}; `dally convert` makes a Dally file of it");
    }
    error.into()
}

/// The path or URL of each file that `paths` stand for. Show one only through [`place::name`].
pub fn list(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let files = inputs_of_each(paths)?.into_iter().flatten().filter(InputFile::is_file);
    Ok(files.map(|file| file.path).collect())
}

/// The files of each path. One that is named and cannot be found fails when it is opened.
pub fn inputs_of_each(paths: &[PathBuf]) -> Result<Vec<Vec<InputFile>>> {
    let files = |(path, found): (&PathBuf, dally::Result<_>)| match found {
        Err(_) if place::is_one_file(path) => Ok(vec![InputFile::plain(place::local(path))]),
        found => Ok(found?),
    };
    paths.iter().zip(InputFile::find(paths, &DatasetOptions::default())).map(files).collect()
}

/// As [`place::is_one_file`], but asks a store whether a `.dally` name is that of a folder.
pub fn is_one_file(path: &Path) -> bool {
    let is_in_doubt = place::url(path).is_some() && Format::of_path(path) == Some(Format::Dally);
    let is_itself =
        |files: Vec<PathBuf>| matches!(&files[..], [file] if place::is_same(file, path));
    place::is_one_file(path) && (!is_in_doubt || list(&[path.into()]).is_ok_and(is_itself))
}

pub fn open_file(path: &Path) -> dally::Result<Table> {
    open_file_with(path, &StoreOptions::default())
}

pub fn open_file_with(path: &Path, store: &StoreOptions) -> dally::Result<Table> {
    match place::url(path) {
        Some(url) => Table::open_url(url, store),
        None => Table::open(path),
    }
}
