//! A growable byte buffer.

use std::fmt;
use std::ops::Range;

use bytemuck::Pod;

use super::pool::Block;
use crate::prefetch;

/// Bytes past a buffer's end that kernels may read and write, so that they need no tail loop.
const PADDING: usize = 128;

/// Like a `Vec<u8>` that can be viewed as any plain type, grows without clearing memory, and
/// becomes an Arrow buffer without a copy.
pub struct Buf {
    block: Block,
    len: usize,
}

impl Buf {
    /// An empty buffer that has not allocated.
    pub fn new() -> Self {
        Self { block: Block::new(0), len: 0 }
    }

    /// A buffer that holds `items`.
    pub fn of<T: Pod>(items: &[T]) -> Self {
        let mut buf = Self::new();
        buf.extend(items);
        buf
    }

    /// The length in bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Bytes allocated.
    pub fn capacity(&self) -> usize {
        self.block.bytes().len()
    }

    /// Shortens it to at most `bytes`.
    #[inline(always)]
    pub fn truncate(&mut self, bytes: usize) {
        self.len = self.len.min(bytes);
    }

    /// Makes room for `bytes` more.
    #[inline(always)]
    pub fn reserve(&mut self, bytes: usize) {
        if self.len + bytes + PADDING > self.block.bytes().len() {
            self.reallocate(self.len + bytes + PADDING);
        }
    }

    #[cold]
    fn reallocate(&mut self, needed: usize) {
        let mut block = Block::new(needed.max(self.capacity() * 2));
        block.bytes_mut()[..self.len].copy_from_slice(self.items());
        self.block = block;
    }

    #[inline(always)]
    fn lengthen(&mut self, bytes: usize) {
        self.reserve(bytes);
        #[cfg(debug_assertions)]
        crate::stale::fill(&mut self.block.bytes_mut()[self.len..self.len + bytes + PADDING]);
        self.len += bytes;
    }

    /// Adds `count` items of arbitrary content, which the caller must overwrite.
    #[inline(always)]
    pub fn grow<T: Pod>(&mut self, count: usize) -> &mut [T] {
        let bytes = count * size_of::<T>();
        self.lengthen(bytes);
        bytemuck::cast_slice_mut(&mut self.block.bytes_mut()[self.len - bytes..self.len])
    }

    /// As [`Self::grow`], with the padding at the end of the slice.
    #[inline(always)]
    pub fn grow_padded<T: Pod>(&mut self, count: usize) -> &mut [T] {
        let (start, bytes) = (self.len, count * size_of::<T>());
        self.lengthen(bytes);
        bytemuck::cast_slice_mut(&mut self.block.bytes_mut()[start..self.len + PADDING])
    }

    /// Appends `items`.
    #[inline(always)]
    pub fn extend<T: Pod>(&mut self, items: &[T]) {
        self.grow(size_of_val(items)).copy_from_slice(bytemuck::cast_slice::<T, u8>(items));
    }

    /// Appends `item`.
    #[inline(always)]
    pub fn push<T: Pod>(&mut self, item: T) {
        self.extend(&[item]);
    }

    /// The content, which must be a whole number of items.
    #[inline(always)]
    pub fn items<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.block.bytes()[..self.len])
    }

    /// As [`Self::items`].
    #[inline(always)]
    pub fn items_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.block.bytes_mut()[..self.len])
    }

    /// The content and its padding.
    #[inline(always)]
    pub fn padded(&self) -> &[u8] {
        self.block.bytes().get(..self.len + PADDING).unwrap_or(&[0; PADDING])
    }

    /// Starts to bring the first of these bytes into cache. The processor follows on by itself.
    #[inline(always)]
    pub fn prefetch(&self, bytes: Range<usize>) {
        let start = self.block.bytes().as_ptr();
        bytes.step_by(64).take(16).for_each(|at| prefetch(start.wrapping_add(at)));
    }

    /// Hands the memory to Arrow.
    pub fn into_arrow(self) -> arrow_buffer::Buffer {
        self.block.into_arrow(self.len)
    }

    /// Hands the memory to a `Bytes`.
    pub fn into_bytes(self) -> bytes::Bytes {
        bytes::Bytes::from_owner(self)
    }
}

impl AsRef<[u8]> for Buf {
    fn as_ref(&self) -> &[u8] {
        self.items()
    }
}

impl Default for Buf {
    fn default() -> Self {
        Self::new()
    }
}

impl Clone for Buf {
    fn clone(&self) -> Self {
        Self::of(self.as_ref())
    }
}

impl PartialEq for Buf {
    fn eq(&self, other: &Self) -> bool {
        self.as_ref() == other.as_ref()
    }
}

impl fmt::Debug for Buf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_ref().fmt(f)
    }
}
