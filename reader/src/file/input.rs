//! The buffered input: ranges are enqueued, and then loaded in one batched read.

use std::ops::Range;
use std::sync::Arc;

use dally_format::extents::Extents;

use super::FileMetadata;
use crate::cost::CostModel;
use crate::io::{Answer, Purpose, Read, Span, Wanted};
use crate::profile::SourceProfile;

/// The loaded bytes of one stripe. A clone shares them, and keeps what it loads to itself.
#[derive(Clone)]
pub(crate) struct BufferedInput {
    profile: SourceProfile,
    offset: u64,
    extents: Arc<Extents>,
    queue: Vec<Wanted>,
    /// Whether the queue's ranges go to a sweep, and are not kept here.
    is_passing: bool,
}

impl BufferedInput {
    /// Starts with whatever the file already holds of the stripe.
    pub fn new(file: &FileMetadata, stripe: usize) -> Self {
        let (offset, extents) = (file.footer.stripes[stripe].offset, Arc::new(file.known(stripe)));
        Self {
            profile: file.profile.clone(),
            offset,
            extents,
            queue: Vec::new(),
            is_passing: false,
        }
    }

    pub fn profile(&self) -> &SourceProfile {
        &self.profile
    }

    /// Plans reads for the connections that are left to one of this many stripes.
    pub fn read_among(&mut self, stripes: usize) {
        self.profile.stripes_at_once = Some(stripes);
    }

    pub fn costs(&self) -> CostModel<'_> {
        CostModel(&self.profile)
    }

    pub fn extents(&self) -> &Arc<Extents> {
        &self.extents
    }

    /// Asks for a range, unless it is loaded.
    pub fn enqueue(&mut self, range: Range<u64>, purpose: Purpose) {
        if !self.extents.contains(&range) {
            self.queue.push((range, purpose));
        }
    }

    /// Asks for a range that will be decoded as it arrives. All in one read must be so, or none.
    pub fn enqueue_passing(&mut self, range: Range<u64>, purpose: Purpose) {
        self.queue.push((range, purpose));
        self.is_passing = true;
    }

    /// Whether anything is enqueued.
    pub fn is_waiting(&self) -> bool {
        !self.queue.is_empty()
    }

    /// The read of all that is enqueued.
    pub fn take_read(&mut self) -> Option<Read> {
        let plan = if std::mem::take(&mut self.is_passing) { Read::passing } else { Read::new };
        self.is_waiting().then(|| plan(std::mem::take(&mut self.queue), self.offset, &self.profile))
    }

    /// `output`, or if there is none yet, the read that was enqueued in its stead.
    pub fn answer<T>(&mut self, output: Option<T>) -> Answer<T> {
        let need = || Answer::Need(self.take_read().expect("unfinished work asks for bytes"));
        output.map_or_else(need, Answer::Ready)
    }

    pub fn receive(&mut self, spans: Vec<Span>) {
        Arc::make_mut(&mut self.extents).extend(spans);
    }

    /// Whether neither has loaded anything since one was cloned from the other.
    pub fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.extents, &other.extents)
    }

    /// Takes in what a clone has loaded.
    pub fn absorb(&mut self, other: &Self) {
        if !self.is_clone_of(other) {
            Arc::make_mut(&mut self.extents).extend(other.extents.parts());
        }
    }
}
