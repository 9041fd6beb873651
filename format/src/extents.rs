//! The parts of a stripe that are in memory.

use std::ops::Range;

use bytes::Bytes;

use crate::error::{Error, Result, corrupt};
use crate::kernels::prefetch;

const PREFETCHED_LINES: usize = 16;

#[cold]
fn outside(range: &Range<u64>) -> Error {
    corrupt(format!("bytes {range:?} of a stripe lie outside their stream"))
}

/// Loaded byte ranges, found by offset.
#[derive(Clone, Default)]
pub struct Extents {
    /// None contains another, so starts and ends both ascend.
    starts: Vec<u64>,
    parts: Vec<Bytes>,
}

impl Extents {
    /// Adds bytes at their offsets.
    pub fn extend(&mut self, parts: impl IntoIterator<Item = (u64, Bytes)>) {
        let Self { starts, parts: old } = std::mem::take(self);
        let mut all: Vec<_> = starts.into_iter().zip(old).chain(parts).collect();
        all.sort_by_key(|(start, bytes)| (*start, std::cmp::Reverse(bytes.len())));
        self.starts.reserve(all.len());
        self.parts.reserve(all.len());
        let mut reached = 0;
        for (start, bytes) in all {
            let end = start + bytes.len() as u64;
            if end > reached {
                reached = end;
                self.starts.push(start);
                self.parts.push(bytes);
            }
        }
    }

    /// Each part with its offset.
    pub fn parts(&self) -> impl Iterator<Item = (u64, Bytes)> {
        self.starts.iter().copied().zip(self.parts.iter().cloned())
    }

    #[inline]
    fn find(&self, range: &Range<u64>) -> Option<&[u8]> {
        let index = self.starts.partition_point(|start| *start <= range.start).checked_sub(1)?;
        self.within(index, range)
    }

    #[inline]
    fn within(&self, index: usize, range: &Range<u64>) -> Option<&[u8]> {
        let skipped = range.start.checked_sub(*self.starts.get(index)?)?;
        let rest = self.parts[index].get(skipped as usize..)?;
        (rest.len() as u64 >= range.end.checked_sub(range.start)?).then_some(rest)
    }

    /// Whether `range` is loaded in one piece.
    pub fn contains(&self, range: &Range<u64>) -> bool {
        range.is_empty() || self.find(range).is_some()
    }

    /// The bytes of `range`, and whatever is loaded after them.
    #[inline]
    pub fn padded(&self, range: &Range<u64>) -> Result<&[u8]> {
        self.find(range).or(range.is_empty().then_some(&[])).ok_or_else(|| outside(range))
    }

    /// As [`Self::padded`], for ranges that ascend. `near` remembers the part that held the last
    /// one, and the part after that starts to come into cache.
    #[inline]
    pub(crate) fn padded_after(
        &self,
        near: &mut Option<usize>,
        range: &Range<u64>,
    ) -> Result<&[u8]> {
        let is_before = |index: usize| self.starts.get(index).is_some_and(|at| *at <= range.start);
        let index = match *near {
            Some(last) if !is_before(last + 2) => last + usize::from(is_before(last + 1)),
            _ => self.starts.partition_point(|start| *start <= range.start).saturating_sub(1),
        };
        *near = Some(index);
        if let Some(next) = self.parts.get(index + 1) {
            next.chunks(64).take(PREFETCHED_LINES).for_each(|line| prefetch(line.as_ptr()));
        }
        self.within(index, range).ok_or_else(|| outside(range))
    }

    /// As [`Self::padded`], but shared, and `None` if `range` is not loaded in one piece.
    pub fn shared(&self, range: &Range<u64>) -> Option<Bytes> {
        let index = self.starts.partition_point(|start| *start <= range.start).checked_sub(1)?;
        Some(self.parts[index].slice_ref(self.find(range)?))
    }

    /// Bytes loaded.
    pub fn bytes(&self) -> usize {
        self.parts.iter().map(Bytes::len).sum()
    }

    /// The bytes of `range`.
    pub fn get(&self, range: &Range<u64>) -> Result<&[u8]> {
        Ok(&self.padded(range)?[..range.end.saturating_sub(range.start) as usize])
    }
}
