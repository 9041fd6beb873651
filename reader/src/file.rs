//! A file whose footer has been read.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use dally_format::error::{Error, Result};
use dally_format::extents::Extents;
use dally_format::layout::Layout;
use dally_format::metadata::{Footer, MAGIC};
use dally_threads::lock;

use crate::io::{Counters, fetch};
use crate::{Source, SourceProfile};

/// How much of a file's end is read in the hope that it holds the footer.
const LOCAL_TAIL_BYTES: u64 = 4 << 10;
pub(crate) const REMOTE_TAIL_BYTES: u64 = 256 << 10;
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
pub(crate) struct OpenFile {
    pub source: Arc<dyn Source>,
    pub profile: SourceProfile,
    pub footer: Arc<Footer>,
    pub layout: Layout,
    pub identity: Identity,
    /// What came with the footer, and where it starts.
    tail: (u64, Bytes),
    /// The directories of remote stripes, so that the next scan need not wait for them.
    directories: Arc<Mutex<HashMap<usize, Bytes>>>,
    allowance: Allowance,
}

impl OpenFile {
    /// Reads the footer, in one request or two.
    pub fn open(source: Arc<dyn Source>, counters: &Counters) -> Result<Self> {
        Self::read_footer(&source, counters, None).map_err(|error| error.context(source.name()))
    }

    /// As [`Self::open`], for a file that shares its allowance. A `known` footer is not read
    /// again if the file still has that identity.
    pub fn open_within(
        source: Arc<dyn Source>,
        counters: &Counters,
        allowance: &Allowance,
        known: Option<(Identity, Arc<Footer>)>,
    ) -> Result<Self> {
        let file = Self::read_footer(&source, counters, known);
        let file = file.map_err(|error| error.context(source.name()))?;
        Ok(Self { allowance: allowance.clone(), ..file })
    }

    fn read_footer(
        source: &Arc<dyn Source>,
        counters: &Counters,
        known: Option<(Identity, Arc<Footer>)>,
    ) -> Result<Self> {
        let (size, profile) = (source.size()?, source.profile());
        let read = |range: Range<u64>| -> Result<Bytes> {
            if range.is_empty() {
                return Ok(Bytes::new());
            }
            Ok(fetch(&**source, &profile, 0, &mut [(range, None)], counters)?.remove(0).1)
        };
        let guess = if profile.is_remote { REMOTE_TAIL_BYTES } else { LOCAL_TAIL_BYTES };
        let start = size.saturating_sub(guess);
        let tail = read(start..size)?;
        let length = Footer::length(&tail, size)?;
        let checksum = (&tail[tail.len() - MAGIC.len() - size_of::<u32>()..]).get_u32_le();
        let identity = Identity { size, checksum };
        let footer = match (known, tail.len().checked_sub(length)) {
            (Some((known, footer)), _) if known == identity => footer,
            (_, Some(before)) => Footer::read(&tail[before..], size)?.into(),
            (_, None) => {
                let whole = [read(size - length as u64..start)?, tail.clone()].concat();
                Footer::read(&whole, size)?.into()
            }
        };
        Ok(Self { identity, tail: (start, tail), ..Self::new(source.clone(), footer) })
    }

    /// Stripes that are described by other means than a footer after them.
    pub fn new(source: Arc<dyn Source>, footer: impl Into<Arc<Footer>>) -> Self {
        let footer = footer.into();
        let (profile, layout) = (source.profile(), Layout::new(&footer.schema));
        Self {
            source,
            profile,
            footer,
            layout,
            tail: (0, Bytes::new()),
            identity: Identity::default(),
            directories: Arc::default(),
            allowance: Allowance::new(MOST_KEPT_DIRECTORY_BYTES),
        }
    }

    /// The same content, read through another source.
    pub fn with_source(&self, source: Arc<dyn Source>) -> Self {
        Self { source, ..self.clone() }
    }

    /// The same file, of which the `bytes` at `offset` need no read.
    pub fn holding(&self, offset: u64, bytes: Bytes) -> Self {
        Self { tail: (offset, bytes), directories: Arc::default(), ..self.clone() }
    }

    /// Without the bytes that came with the footer, unless they are dear and there is room.
    pub fn for_keeping(self) -> Self {
        let keeps_tail = self.profile.is_remote && self.allowance.take(self.tail.1.len());
        if keeps_tail { self } else { Self { tail: (0, Bytes::new()), ..self } }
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

    /// Divides `range` into a start that must be read, and an end that came with a remote footer.
    pub fn unknown_and_known(&self, range: &Range<u64>) -> (Range<u64>, Bytes) {
        let (start, tail) = &self.tail;
        let from = range.start.max(*start);
        // To join the two takes a copy, which for a long range costs more than it spares.
        let is_worth_it = self.profile.is_remote && from - range.start <= 8 * tail.len() as u64;
        if is_worth_it && from < range.end && range.end - start <= tail.len() as u64 {
            (range.start..from, tail.slice((from - start) as usize..(range.end - start) as usize))
        } else {
            (range.clone(), Bytes::new())
        }
    }

    /// Keeps a stripe's whole directory, if that would spare a slow request.
    pub fn keep_directory(&self, stripe: usize, directory: &[u8]) {
        if self.profile.is_remote && self.allowance.take(directory.len()) {
            lock(&self.directories).insert(stripe, Bytes::copy_from_slice(directory));
        }
    }

    /// Says in which file and stripe an error arose.
    pub fn locate(&self, stripe: usize, error: Error) -> Error {
        error.context(format!("{}: stripe {stripe}", self.source.name()))
    }
}
