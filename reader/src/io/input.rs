//! The buffered input: ranges are enqueued, and then loaded in one batched read.

use std::ops::Range;
use std::sync::Arc;

use dally_format::error::Result;
use dally_format::extents::Extents;

use super::requests::{Wanted, fetch_each};
use super::{Counters, fetch};
use crate::SourceProfile;
use crate::file::OpenFile;

/// The loaded bytes of one stripe. A clone shares them, and keeps what it loads to itself.
#[derive(Clone)]
pub(crate) struct BufferedInput {
    file: Arc<OpenFile>,
    offset: u64,
    counters: Arc<Counters>,
    extents: Arc<Extents>,
    queue: Vec<Wanted>,
}

impl BufferedInput {
    /// Starts with whatever the file already holds of the stripe.
    pub fn new(file: Arc<OpenFile>, stripe: usize, counters: Arc<Counters>) -> Self {
        let (offset, extents) = (file.footer.stripes[stripe].offset, Arc::new(file.known(stripe)));
        Self { file, offset, counters, extents, queue: Vec::new() }
    }

    pub fn profile(&self) -> &SourceProfile {
        &self.file.profile
    }

    pub fn extents(&self) -> &Arc<Extents> {
        &self.extents
    }

    /// Asks for a range of `column`'s streams, or of metadata, unless it is loaded.
    pub fn enqueue(&mut self, range: Range<u64>, column: Option<usize>) {
        if !self.extents.contains(&range) {
            self.queue.push((range, column));
        }
    }

    /// Reads all that is enqueued, in one call to the source.
    pub fn load(&mut self) -> Result<()> {
        let (mut queue, file) = (std::mem::take(&mut self.queue), &self.file);
        if !queue.is_empty() {
            let parts =
                fetch(&*file.source, &file.profile, self.offset, &mut queue, &self.counters)?;
            Arc::make_mut(&mut self.extents).extend(parts);
        }
        Ok(())
    }

    /// Reads ranges of these columns in one call to the source, and keeps nothing. `visit` is given
    /// each one's place in the list, and its bytes.
    pub fn visit(
        &self,
        ranges: Vec<(Range<u64>, usize)>,
        mut visit: impl FnMut(usize, &Extents) -> Result<()>,
    ) -> Result<()> {
        let (loaded, mut places): (Vec<_>, Vec<_>) =
            (0..ranges.len()).partition(|place| self.extents.contains(&ranges[*place].0));
        loaded.into_iter().try_for_each(|place| visit(place, &self.extents))?;
        places.sort_by_key(|place| ranges[*place].0.start);
        let wanted = places.iter().map(|place| (ranges[*place].0.clone(), Some(ranges[*place].1)));
        let (wanted, mut places) = (Vec::from_iter(wanted), places.into_iter().peekable());
        let (source, profile) = (&*self.file.source, &self.file.profile);
        fetch_each(source, profile, self.offset, &wanted, &self.counters, &mut |span| {
            let mut extents = Extents::default();
            extents.extend([span]);
            while let Some(place) = places.next_if(|place| extents.contains(&ranges[*place].0)) {
                visit(place, &extents)?;
            }
            Ok(())
        })
    }

    /// Takes in what a clone has loaded.
    pub fn absorb(&mut self, other: &Self) {
        if !Arc::ptr_eq(&self.extents, &other.extents) {
            Arc::make_mut(&mut self.extents).extend(other.extents.parts());
        }
    }
}
