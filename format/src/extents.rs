//! The parts of a stripe that are in memory.

use std::ops::Range;

use bytes::Bytes;

use crate::error::{Result, corrupt};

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
        let rest = self.parts[index].get((range.start - self.starts[index]) as usize..)?;
        (rest.len() as u64 >= range.end.checked_sub(range.start)?).then_some(rest)
    }

    /// Whether `range` is loaded in one piece.
    pub fn contains(&self, range: &Range<u64>) -> bool {
        range.is_empty() || self.find(range).is_some()
    }

    /// The bytes of `range`, and whatever is loaded after them.
    #[inline]
    pub fn padded(&self, range: &Range<u64>) -> Result<&[u8]> {
        self.find(range)
            .or(range.is_empty().then_some(&[]))
            .ok_or_else(|| corrupt(format!("bytes {range:?} of a stripe lie outside their stream")))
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
