//! The memory of one column of a load's batches, into which rows go straight from the scan.

use arrow_buffer::Buffer;
use dally_format::scatter;
use dally_memory::Buf;

use super::Place;

/// Small batches share a slab of about this size, so that they get pooled memory in huge pages.
const SLAB_BYTES: usize = 256 << 10;
const LINE: usize = 64;

pub(super) struct Slabs {
    slabs: Vec<Buf>,
    /// A slab has two to this power of batches.
    shift: u32,
    /// From one batch to the next. An odd count of lines keeps them from competing for the cache.
    stride: usize,
    row_bytes: usize,
    /// The number and the rows of each batch that has not been given out.
    left: std::iter::Enumerate<std::vec::IntoIter<usize>>,
    /// The slab of the last that has.
    current: Buffer,
}

impl Slabs {
    /// For batches with these `sizes` in rows, of which the first is the largest.
    pub fn new(sizes: &[usize], row_bytes: usize) -> Self {
        let stride = (sizes[0] * row_bytes).next_multiple_of(LINE) | LINE;
        let shift = (SLAB_BYTES / stride).max(1).ilog2();
        let slab = |batches: &[usize]| {
            let mut bytes = Buf::new();
            bytes.grow::<u8>(batches.len() * stride);
            bytes
        };
        let (slabs, left) = (
            sizes.chunks(1 << shift).map(slab).collect(),
            Vec::from(sizes).into_iter().enumerate(),
        );
        Self { slabs, shift, stride, row_bytes, left, current: Buffer::default() }
    }

    /// `places` may go on beyond the rows.
    pub fn scatter(&mut self, rows: &[u8], places: &[Place]) {
        let Self { shift, stride, row_bytes, .. } = *self;
        scatter(rows, row_bytes, &mut self.slabs, |number| {
            let Place { batch, row } = *places.get(number)?;
            let start = batch as usize % (1 << shift) * stride;
            Some((batch as usize >> shift, start + row as usize * row_bytes))
        });
    }

    pub fn bytes(&self) -> usize {
        self.slabs.iter().map(Buf::capacity).sum()
    }

    /// Gives the next batch out.
    pub fn next(&mut self) -> Buffer {
        let (batch, rows) = self.left.next().expect("there is a batch left");
        let start = batch % (1 << self.shift) * self.stride;
        if start == 0 {
            self.current = std::mem::take(&mut self.slabs[batch >> self.shift]).into_arrow();
        }
        self.current.slice_with_length(start, rows * self.row_bytes)
    }
}
