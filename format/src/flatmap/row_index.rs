//! A second, row-major copy of which keys each row has, so that a lookup skips the absent ones.

use std::ops::Range;

use crate::bits::ones_of;
use crate::checksum::{Blocks, SEAL_BYTES, Sealed, unseal};
use crate::error::{Result, corrupt};
use crate::extents::Extents;
use crate::pick::Pick;

const PAGE_SHIFT: u8 = 4;

/// Sealed pages of 16 rows, each row a bitmap of slots.
#[derive(Clone, Debug)]
pub struct RowIndex {
    range: Range<u64>,
    salt: u32,
    row_bytes: usize,
}

impl RowIndex {
    /// The bytes that an index takes.
    pub fn length(keys: usize, rows: usize) -> usize {
        rows * keys.div_ceil(8) + rows.div_ceil(1 << PAGE_SHIFT) * SEAL_BYTES
    }

    /// Cuts the rows' bitmaps into pages.
    pub fn write(bitmaps: &[u8], keys: usize) -> Sealed {
        let mut blocks =
            Blocks::with_capacity(Self::length(keys, bitmaps.len() / keys.div_ceil(8)));
        bitmaps.chunks(keys.div_ceil(8) << PAGE_SHIFT).for_each(|page| blocks.push(page));
        blocks.seal()
    }

    pub(crate) fn new(range: Range<u64>, salt: u32, keys: usize, rows: u32) -> Result<Self> {
        if keys == 0 || range.end - range.start != Self::length(keys, rows as usize) as u64 {
            return Err(corrupt("a row index has the wrong length"));
        }
        Ok(Self { range, salt, row_bytes: keys.div_ceil(8) })
    }

    /// The bitmaps of all rows, end to end.
    pub fn bitmaps(&self, extents: &Extents) -> Result<Vec<u8>> {
        let all = extents.get(&self.range)?;
        let mut bitmaps = Vec::with_capacity(all.len());
        for (number, page) in all.chunks((self.row_bytes << PAGE_SHIFT) + SEAL_BYTES).enumerate() {
            bitmaps.extend_from_slice(unseal(page, self.salt, number, "row index page")?);
        }
        Ok(bitmaps)
    }

    /// Where it is.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    fn page(&self, number: usize) -> Range<u64> {
        let size = ((self.row_bytes << PAGE_SHIFT) + SEAL_BYTES) as u64;
        let start = self.range.start + number as u64 * size;
        start..self.range.end.min(start + size)
    }

    /// The pages that hold `rows`.
    pub fn pages(&self, rows: Pick) -> impl Iterator<Item = Range<u64>> {
        rows.blocks(PAGE_SHIFT).map(|(number, _)| self.page(number))
    }

    /// For each of `slots`, the positions among `rows` of those that have its key.
    pub fn look_up(&self, extents: &Extents, rows: Pick, slots: &[u32]) -> Result<Vec<Vec<u32>>> {
        let (mut found, mut positions) =
            (vec![Vec::new(); slots.len()], vec![usize::MAX; 8 * self.row_bytes]);
        let (most, mut position) = (rows.len().min(256), 0);
        slots.iter().enumerate().for_each(|(position, slot)| positions[*slot as usize] = position);
        for (number, rows) in rows.blocks(PAGE_SHIFT) {
            let page =
                unseal(extents.get(&self.page(number))?, self.salt, number, "row index page")?;
            for row in rows.iter() {
                let bitmap = &page[row * self.row_bytes..][..self.row_bytes];
                for (bytes, positions) in bitmap.chunks(8).zip(positions.chunks(64)) {
                    let word =
                        bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
                    for bit in ones_of(word) {
                        if let Some(rows) = found.get_mut(positions[bit]) {
                            if rows.is_empty() {
                                rows.reserve(most);
                            }
                            rows.push(position);
                        }
                    }
                }
                position += 1;
            }
        }
        Ok(found)
    }
}
