//! A file whose footer has been read.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use dally_format::error::Error;
use dally_format::extents::Extents;
use dally_format::layout::Layout;
use dally_format::metadata::Footer;
use dally_runtime::lock;

use crate::cost::CostModel;
use crate::io::Span;
use crate::profile::SourceProfile;

const MOST_KEPT_DIRECTORY_BYTES: usize = 32 << 20;

/// Tells one content from another: the footer's checksum covers that of every stripe.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Identity {
    pub size: u64,
    pub checksum: u32,
}

/// The bytes that one file, or all those of a data set, may still keep to spare slow requests.
#[derive(Clone)]
pub(crate) struct Allowance(Arc<AtomicUsize>);

impl Allowance {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(bytes.into()))
    }

    fn take(&self, bytes: usize) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok()
    }
}

#[derive(Clone)]
pub(crate) struct FileMetadata {
    /// What errors call the file.
    pub name: String,
    pub profile: SourceProfile,
    pub footer: Arc<Footer>,
    pub layout: Layout,
    pub identity: Identity,
    pub allowance: Allowance,
    /// What came with the footer.
    tail: Span,
    /// The directories of remote stripes, so that the next scan need not wait for them.
    directories: Arc<Mutex<HashMap<usize, Bytes>>>,
}

impl FileMetadata {
    pub fn new(name: String, profile: SourceProfile, footer: Arc<Footer>) -> Self {
        let (identity, tail, directories) = Default::default();
        let (layout, allowance) =
            (Layout::new(&footer.schema), Allowance::new(MOST_KEPT_DIRECTORY_BYTES));
        Self { name, profile, footer, layout, identity, allowance, tail, directories }
    }

    /// The same file, of which `span` needs no read. Its bytes must be Dally's own, and no mapping's.
    pub fn holding(self, span: Span) -> Self {
        Self { tail: span, directories: Arc::default(), ..self }
    }

    /// Without the bytes that came with the footer, unless they are dear and there is room.
    pub fn for_keeping(self) -> Self {
        if self.keeps(self.tail.1.len()) { self } else { Self { tail: Span::default(), ..self } }
    }

    /// Keeps a stripe's whole directory, if that would spare a slow request.
    pub fn keep_directory(&self, stripe: usize, directory: &[u8]) {
        if self.keeps(directory.len()) {
            lock(&self.directories).insert(stripe, Bytes::copy_from_slice(directory));
        }
    }

    fn keeps(&self, bytes: usize) -> bool {
        CostModel(&self.profile).keeps_metadata() && self.allowance.take(bytes)
    }

    /// The bytes of a stripe that need no read.
    pub fn known(&self, stripe: usize) -> Extents {
        let (entry, (start, tail)) = (&self.footer.stripes[stripe], &self.tail);
        let mut extents = Extents::default();
        let (from, to) = (entry.offset.max(*start), entry.offset + entry.length);
        if from < to && to - start <= tail.len() as u64 {
            let bytes = tail.slice((from - start) as usize..(to - start) as usize);
            extents.extend([(from - entry.offset, bytes)]);
        }
        if let Some(directory) = lock(&self.directories).get(&stripe) {
            extents.extend([(entry.length - directory.len() as u64, directory.clone())]);
        }
        extents
    }

    /// Divides `range` into a start that must be read, and an end that came with the footer.
    pub fn unknown_and_known(&self, range: &Range<u64>) -> (Range<u64>, Bytes) {
        let ((start, tail), costs) = (&self.tail, CostModel(&self.profile));
        let (unknown, tail_bytes) = (range.start..range.start.max(*start), tail.len() as u64);
        let ends_in_tail = unknown.end < range.end && range.end - start <= tail_bytes;
        if !(ends_in_tail && costs.joins_tail(&unknown, tail_bytes)) {
            return (range.clone(), Bytes::new());
        }
        let known = tail.slice((unknown.end - start) as usize..(range.end - start) as usize);
        (unknown, known)
    }

    /// Says in which file and stripe an error arose.
    pub fn locate(&self, stripe: usize, error: Error) -> Error {
        error.context(format!("{}: stripe {stripe}", self.name))
    }
}
