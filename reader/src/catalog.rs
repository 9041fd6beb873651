//! The files that a scan reads.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::SchemaRef;
use dally_format::error::Result;

use crate::file::OpenFile;
use crate::io::Counters;

/// Files in order, seen through one schema.
pub(crate) trait Catalog: Send + Sync {
    fn schema(&self) -> &SchemaRef;

    /// How many files.
    fn files(&self) -> usize;

    /// What errors call a file.
    fn name(&self, file: usize) -> String;

    /// How many stripes to expect of a file that is not open yet.
    fn stripes_a_file(&self) -> usize {
        1
    }

    /// Whether reads wait long enough to need threads of their own.
    fn is_remote(&self) -> bool;

    /// What all scans have read.
    fn counters(&self) -> &Arc<Counters>;

    /// The columns that `key=value` folders name. Their text may be compared with numbers.
    fn folder_columns(&self) -> &[usize] {
        &[]
    }

    /// The one value that a column has in all of a file, if that is known without opening it.
    fn constant(&self, _file: usize, _column: usize) -> Option<ArrayRef> {
        None
    }

    /// Opens a file, unless it is open.
    fn open(&self, file: usize, counters: &Counters) -> Result<FileView>;

    /// The rows of each file.
    fn rows(&self) -> Result<Vec<u64>>;
}

/// Some stripes of an open file.
#[derive(Clone)]
pub(crate) struct FileView {
    pub file: Arc<OpenFile>,
    pub stripes: Arc<[usize]>,
    /// For each column of the catalog's schema, unless that is the file's own.
    pub origins: Option<Arc<[Origin]>>,
}

/// Where a file's values for a column are.
#[derive(Clone)]
pub(crate) enum Origin {
    /// In the file's column at this place.
    Stored(usize),
    /// In this array of one value.
    Constant(ArrayRef),
}

impl FileView {
    pub fn whole(file: Arc<OpenFile>) -> Self {
        Self { stripes: (0..file.footer.stripes.len()).collect(), file, origins: None }
    }

    pub fn origin(&self, column: usize) -> Origin {
        self.origins.as_ref().map_or(Origin::Stored(column), |origins| origins[column].clone())
    }

    /// The rows of each stripe.
    pub fn stripe_rows(&self) -> impl Iterator<Item = u64> {
        self.stripes.iter().map(|stripe| self.file.footer.stripes[*stripe].rows.into())
    }
}

/// A catalog of one open file.
pub(crate) struct OneFile {
    pub view: FileView,
    pub schema: SchemaRef,
    pub counters: Arc<Counters>,
}

impl Catalog for OneFile {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn files(&self) -> usize {
        1
    }

    fn name(&self, _: usize) -> String {
        self.view.file.source.name()
    }

    fn is_remote(&self) -> bool {
        self.view.file.profile.is_remote
    }

    fn counters(&self) -> &Arc<Counters> {
        &self.counters
    }

    fn open(&self, _: usize, _: &Counters) -> Result<FileView> {
        Ok(self.view.clone())
    }

    fn rows(&self) -> Result<Vec<u64>> {
        Ok(vec![self.view.stripe_rows().sum()])
    }
}
