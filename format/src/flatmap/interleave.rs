//! From a bitmap for each key to the entries of each row.

use crate::bits::{Bits, low_bits, ones_of};
use crate::kernels::transpose::transpose;
use crate::kernels::wide;
use crate::memory::Buf;

/// Entries in row order, as numbers into a pool of keys and a pool of values.
#[derive(Default)]
pub(super) struct Places {
    /// Where each row's entries end.
    pub ends: Buf,
    pub keys: Buf,
    pub values: Buf,
}

impl Places {
    pub fn clear(&mut self) {
        [&mut self.ends, &mut self.keys, &mut self.values].into_iter().for_each(|b| b.truncate(0));
    }

    /// Lists the entries of the `wanted` rows. `present` holds a bitmap for each key in turn, as
    /// long as `wanted`, and the values are pooled in that order, each key's from its `first`.
    pub fn interleave(
        &mut self,
        present: &[u64],
        firsts: &mut [u32],
        entries: usize,
        wanted: &Bits,
    ) {
        self.clear();
        if entries * 16 < firsts.len() * wanted.len() {
            self.by_key(present, firsts, wanted);
        } else {
            self.by_row(present, firsts, entries, wanted);
        }
    }

    /// For full maps: transposes 64 keys of 64 rows at a time, and then writes in order.
    fn by_row(&mut self, present: &[u64], firsts: &mut [u32], entries: usize, wanted: &Bits) {
        let (stride, groups) = (wanted.words().len(), firsts.len().div_ceil(64));
        let (keys, values) = (self.keys.grow::<u32>(entries), self.values.grow::<u32>(entries));
        let mut ends = self.ends.grow::<u32>(wanted.count()).iter_mut();
        let (mut rows, mut columns) = (vec![[0; 64]; groups], vec![[0; 64]; groups]);
        let mut starts = vec![[0; 64]; groups];
        let mut at = 0;
        wide!(for (word, &wanted) in wanted.words().iter().enumerate() {
            for (key, first) in firsts.iter_mut().enumerate() {
                let column = present[key * stride + word];
                (columns[key / 64][key % 64], starts[key / 64][key % 64]) = (column, *first);
                *first += column.count_ones();
            }
            rows.copy_from_slice(&columns);
            for square in &mut rows {
                transpose(square);
            }
            for row in ones_of(wanted) {
                let before = low_bits(row);
                for (group, ((rows, columns), starts)) in
                    rows.iter().zip(&columns).zip(&starts).enumerate()
                {
                    let (mut bits, count) = (rows[row], rows[row].count_ones() as usize);
                    for (key, value) in
                        keys[at..at + count].iter_mut().zip(&mut values[at..at + count])
                    {
                        let bit = bits.trailing_zeros() as usize % 64;
                        bits &= bits.wrapping_sub(1);
                        *key = (64 * group + bit) as u32;
                        *value = starts[bit] + (columns[bit] & before).count_ones();
                    }
                    at += count;
                }
                if let Some(end) = ends.next() {
                    *end = at as u32;
                }
            }
        });
        self.keys.truncate(4 * at);
        self.values.truncate(4 * at);
    }

    /// For maps whose rows have few of the keys: counts, and then scatters.
    fn by_key(&mut self, present: &[u64], firsts: &[u32], wanted: &Bits) {
        let (stride, mut next) = (wanted.words().len(), vec![0u32; wanted.len()]);
        wide! {
            for column in present.chunks_exact(stride) {
                for (word, (bits, wanted)) in column.iter().zip(wanted.words()).enumerate() {
                    ones_of(bits & wanted).for_each(|bit| next[64 * word + bit] += 1);
                }
            }
            let mut total = 0;
            for (end, row) in self.ends.grow::<u32>(wanted.count()).iter_mut().zip(wanted.ones()) {
                total += std::mem::replace(&mut next[row], total);
                *end = total;
            }
            let total = total as usize;
            let (keys, values) = (self.keys.grow::<u32>(total), self.values.grow::<u32>(total));
            for (key, (column, &first)) in present.chunks_exact(stride).zip(firsts).enumerate() {
                let mut first = first;
                for (word, (bits, wanted)) in column.iter().zip(wanted.words()).enumerate() {
                    for bit in ones_of(bits & wanted) {
                        let at = &mut next[64 * word + bit];
                        keys[*at as usize] = key as u32;
                        values[*at as usize] = first + (bits & low_bits(bit)).count_ones();
                        *at += 1;
                    }
                    first += bits.count_ones();
                }
            }
        }
    }
}
