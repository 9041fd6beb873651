//! One file of a data set, and what is kept of it between scans.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use arrow_schema::SchemaRef;
use dally_format::error::{Result, corrupt};
use dally_format::metadata::Footer;
use dally_runtime::lock;

use super::hive::Folders;
use super::location::{Location, Locator, Stamp};
use super::version::Listed;
use super::{DatasetOptions, footers};
use crate::catalog::OpenFile;
use crate::fetch::{Scope, read_footer};
use crate::file::{Allowance, FileMetadata, FileView, Identity};
use crate::source::{AnySource, Source};
use crate::table::Table;

/// The ends and directories of remote files that one data set keeps, besides all footers.
const MOST_KEPT_BYTES: usize = 256 << 20;

/// What the files of a data set share.
pub(super) struct Shared {
    pub options: DatasetOptions,
    allowance: Allowance,
    /// By fingerprint, so that thousands of files need not each hold their own.
    schemas: Mutex<HashMap<u64, SchemaRef>>,
}

impl Shared {
    pub fn new(options: DatasetOptions) -> Self {
        Self { options, allowance: Allowance::new(MOST_KEPT_BYTES), schemas: Mutex::default() }
    }

    /// Has the files that were written with `schema` share this very one.
    pub fn expecting(self, schema: &SchemaRef) -> Result<Self> {
        lock(&self.schemas).insert(Footer::new(schema.clone())?.fingerprint, schema.clone());
        Ok(self)
    }

    fn share_schema(&self, file: &mut FileMetadata) {
        let own = &file.footer.schema;
        let mut schemas = lock(&self.schemas);
        let known = schemas.entry(file.footer.fingerprint).or_insert_with(|| own.clone()).clone();
        drop(schemas);
        if !Arc::ptr_eq(&known, own) && known == *own {
            Arc::make_mut(&mut file.footer).schema = known;
        }
    }
}

pub(super) struct Member {
    pub name: String,
    pub location: Location,
    pub folders: Folders,
    /// Unless all are read.
    pub stripes: Option<Range<usize>>,
    /// Of the content that was seen first.
    pub identity: OnceLock<Identity>,
    /// In a versioned data set.
    pub listed: Option<Listed>,
    kept: OnceLock<Kept>,
}

/// What is left of a file between scans.
struct Kept {
    file: Arc<FileMetadata>,
    stamp: Stamp,
    /// Only an object keeps its source, which holds no descriptor and knows its version.
    source: Option<Arc<dyn Source>>,
}

impl Member {
    pub fn new(location: Location, folders: Folders) -> Self {
        let (stripes, identity, listed, kept) = Default::default();
        Self { name: location.name(), location, folders, stripes, identity, listed, kept }
    }

    /// The file alone, with its own schema.
    pub fn table(&self) -> Result<Table> {
        let shared = Shared::new(DatasetOptions::default());
        let (file, source) = self.open(&shared, &Scope::counting_in(&Arc::default()))?;
        Ok(Table::of(OpenFile { view: FileView::whole(file), source: AnySource::Blocking(source) }))
    }

    /// What its source calls it: a local file goes by its absolute path.
    pub fn source_name(&self) -> String {
        match self.location.locator() {
            Locator::Path(path) => path.display().to_string(),
            _ => self.name.clone(),
        }
    }

    /// The file's metadata, if it has been read.
    pub fn known(&self) -> Option<Arc<FileMetadata>> {
        self.kept.get().map(|kept| kept.file.clone())
    }

    /// The file's metadata, which is read only once.
    pub fn describe(&self, shared: &Shared, scope: &Scope) -> Result<Arc<FileMetadata>> {
        self.known().map_or_else(|| self.open(shared, scope).map(|(file, _)| file), Ok)
    }

    pub fn open(
        &self,
        shared: &Shared,
        scope: &Scope,
    ) -> Result<(Arc<FileMetadata>, Arc<dyn Source>)> {
        if let Some(Kept { file, source: Some(source), .. }) = self.kept.get() {
            return Ok((file.clone(), source.clone()));
        }
        let (source, stamp) = self.location.connect(&shared.options)?;
        if let Some(kept) = self.kept.get().filter(|kept| kept.stamp == stamp) {
            return Ok((kept.file.clone(), source));
        }
        // Only a split or a manifest knows a file's identity before it has read the footer.
        let known =
            self.identity.get().and_then(|&own| Some((own, footers::get(&self.name, own)?)));
        let mut file = read_footer(&source, scope, |reader| reader.knowing(known))?;
        let is_another = *self.identity.get_or_init(|| file.identity) != file.identity;
        let rows = || file.footer.stripes.iter().map(|stripe| u64::from(stripe.rows)).sum::<u64>();
        if self.listed.as_ref().is_some_and(|listed| is_another || listed.rows != rows()) {
            return Err(corrupt("it is not the file that the manifest names").context(&self.name));
        }
        if is_another {
            let cause = "the file was replaced after its data set was opened; open it again";
            return Err(io::Error::other(format!("{}: {cause}", self.name)).into());
        }
        file.allowance = shared.allowance.clone();
        shared.share_schema(&mut file);
        if self.stripes_of(&file).len() < file.footer.stripes.len() {
            footers::keep(&self.name, file.identity, &file.footer);
        }
        self.kept.get_or_init(|| {
            let source = self.location.is_in_store().then(|| source.clone());
            Kept { file: Arc::new(file.clone().for_keeping()), stamp, source }
        });
        Ok((Arc::new(file), source))
    }

    /// The stripes of `file` that are read.
    pub fn stripes_of(&self, file: &FileMetadata) -> Range<usize> {
        let count = file.footer.stripes.len();
        self.stripes.as_ref().map_or(0..count, |own| own.start.min(count)..own.end.min(count))
    }
}
