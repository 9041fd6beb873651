//! Some stripes of a file, seen through a scan's schema.

use std::sync::Arc;

use arrow_array::ArrayRef;

use super::FileMetadata;

#[derive(Clone)]
pub(crate) struct FileView {
    pub file: Arc<FileMetadata>,
    /// What users know it as, which in a data set is its path as they gave it.
    pub label: Arc<str>,
    pub stripes: Arc<[usize]>,
    /// For each column of the scan's schema, unless that is the file's own.
    pub origins: Option<Arc<[Origin]>>,
}

/// Where a file's values for a column are.
#[derive(Clone)]
pub(crate) enum Origin {
    /// In the file's column with this index.
    Stored(usize),
    /// In this array of one value.
    Constant(ArrayRef),
}

impl FileView {
    pub fn whole(file: Arc<FileMetadata>) -> Self {
        let (label, stripes) =
            (file.name.as_str().into(), (0..file.footer.stripes.len()).collect());
        Self { file, label, stripes, origins: None }
    }

    pub fn origin(&self, column: usize) -> Origin {
        self.origins.as_ref().map_or(Origin::Stored(column), |origins| origins[column].clone())
    }

    /// The rows of each stripe.
    pub fn stripe_rows(&self) -> impl Iterator<Item = u64> {
        self.stripes.iter().map(|stripe| self.file.footer.stripes[*stripe].rows.into())
    }
}
