//! The files that paths stand for, as the inputs of a merge, an append or a check.
//!
//! A file of a versioned data set goes with what its manifest says: the schema, some of which it may
//! lack, and the size and checksum that it must have.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::SchemaRef;
use dally_format::metadata::manifest::DataFile;
use dally_reader::{Located, Log, locate};
use dally_writer::Framer;

use crate::{DatasetOptions, Result, Table};

/// One file, or a versioned data set that has none.
#[derive(Clone)]
pub struct InputFile {
    /// Its path or whole URL, with any secret that it holds.
    pub path: PathBuf,
    /// That of its versioned data set.
    pub schema: Option<SchemaRef>,
    listed: Option<(Arc<Log>, DataFile)>,
}

impl InputFile {
    /// A file that stands by itself.
    pub fn plain(path: PathBuf) -> Self {
        Self { path, schema: None, listed: None }
    }

    /// Those of each of `paths`.
    pub fn find(paths: &[PathBuf], options: &DatasetOptions) -> Vec<Result<Vec<Self>>> {
        let found = paths.iter().zip(locate(paths, options));
        found.map(|(path, found)| Ok(Self::all_at(path, found?))).collect()
    }

    fn all_at(path: &Path, Located { files, version }: Located) -> Vec<Self> {
        let Some((log, snapshot)) = version else {
            return files.into_iter().map(Self::plain).collect();
        };
        let (log, schema) = (Arc::new(log), Some(snapshot.manifest.schema));
        if files.is_empty() {
            return vec![Self { path: path.to_owned(), schema, listed: None }];
        }
        let listed =
            |(path, file)| Self { path, schema: schema.clone(), listed: Some((log.clone(), file)) };
        files.into_iter().zip(snapshot.files).map(listed).collect()
    }

    /// Whether it is more than the schema of an empty data set.
    pub fn is_file(&self) -> bool {
        self.schema.is_none() || self.listed.is_some()
    }

    /// Its size, if a manifest lists it.
    pub fn listed_bytes(&self) -> Option<u64> {
        self.listed.as_ref().map(|(_, file)| file.bytes)
    }

    /// Opens it, with `open_plain` if it stands by itself.
    pub fn open(&self, open_plain: impl FnOnce(&Path) -> Result<Table>) -> Result<Table> {
        match (&self.listed, &self.schema) {
            (Some((log, file)), _) => log.open(file),
            (None, Some(schema)) => {
                Table::from_bytes(Framer::new(Vec::new(), schema.clone())?.finish()?)
            }
            (None, None) => open_plain(&self.path),
        }
    }
}
