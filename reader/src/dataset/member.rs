//! One file of a data set, and what is kept of it between scans.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use arrow_schema::SchemaRef;
use bytes::Bytes;
use dally_format::error::Result;
use dally_threads::lock;

use super::hive::Folders;
use super::place::{Locator, Place, Stamp};
use super::{DatasetOptions, footers};
use crate::file::{Allowance, Identity, OpenFile};
use crate::io::Counters;

/// The ends and directories of remote files that one data set keeps, besides all footers.
const MOST_KEPT_BYTES: usize = 256 << 20;

/// What the files of a data set share.
pub(super) struct Commons {
    options: DatasetOptions,
    allowance: Allowance,
    /// By fingerprint, so that thousands of files need not each hold their own.
    schemas: Mutex<HashMap<u64, SchemaRef>>,
}

impl Commons {
    pub fn new(options: DatasetOptions) -> Self {
        Self { options, allowance: Allowance::new(MOST_KEPT_BYTES), schemas: Mutex::default() }
    }

    fn share_schema(&self, file: &mut OpenFile) {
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
    pub place: Place,
    pub folders: Folders,
    /// Unless all are read.
    pub stripes: Option<Range<usize>>,
    /// Of the content that was seen first.
    pub identity: OnceLock<Identity>,
    /// Only an object keeps its source, which holds no descriptor and knows its version.
    kept: OnceLock<(Arc<OpenFile>, Stamp)>,
}

impl Member {
    pub fn new(place: Place, folders: Folders) -> Self {
        let (stripes, identity, kept) = Default::default();
        Self { name: place.name(), place, folders, stripes, identity, kept }
    }

    /// What its source calls it: a local file goes by its absolute path.
    pub fn source_name(&self) -> String {
        match self.place.locator() {
            Locator::Path(path) => path.display().to_string(),
            _ => self.name.clone(),
        }
    }

    /// The file, for its metadata and not to read from.
    pub fn describe(&self, commons: &Commons, counters: &Counters) -> Result<Arc<OpenFile>> {
        self.kept.get().map_or_else(|| self.open(commons, counters), |(file, _)| Ok(file.clone()))
    }

    pub fn open(&self, commons: &Commons, counters: &Counters) -> Result<Arc<OpenFile>> {
        if let Some((file, _)) = self.kept.get().filter(|_| self.place.is_in_store()) {
            return Ok(file.clone());
        }
        let (source, stamp) = self.place.connect(&commons.options)?;
        if let Some((file, _)) = self.kept.get().filter(|(_, old)| *old == stamp) {
            return Ok(Arc::new(file.with_source(source)));
        }
        // Only a split knows its file's identity before it has read the footer.
        let known =
            self.identity.get().and_then(|&own| Some((own, footers::get(&self.name, own)?)));
        let mut file = OpenFile::open_within(source, counters, &commons.allowance, known)?;
        if *self.identity.get_or_init(|| file.identity) != file.identity {
            let cause = "the file was replaced after its data set was opened; open it again";
            return Err(io::Error::other(format!("{}: {cause}", self.name)).into());
        }
        commons.share_schema(&mut file);
        if self.stripes_of(&file).len() < file.footer.stripes.len() {
            footers::keep(&self.name, file.identity, &file.footer);
        }
        self.kept.get_or_init(|| {
            let is_held = self.place.is_in_store();
            let source = if is_held { file.source.clone() } else { Arc::new(Bytes::new()) };
            (Arc::new(file.with_source(source).for_keeping()), stamp)
        });
        Ok(Arc::new(file))
    }

    /// The stripes of `file` that are read.
    pub fn stripes_of(&self, file: &OpenFile) -> Range<usize> {
        let count = file.footer.stripes.len();
        self.stripes.as_ref().map_or(0..count, |own| own.start.min(count)..own.end.min(count))
    }
}
