//! From a bitmap for each key to the entries of each row.

use dally_memory::Buf;

use crate::bits::{Bits, low_bits, ones_of};
use crate::kernels::listing::{Keys, Listed, SPARE, list};
use crate::kernels::transpose::transpose;
use crate::kernels::wide;

/// Entries in row order, as numbers into a pool of keys and a pool of values.
#[derive(Default)]
pub(super) struct EntryIndices {
    /// Where each row's entries end.
    pub ends: Buf,
    pub keys: Buf,
    pub values: Buf,
}

impl EntryIndices {
    pub fn clear(&mut self) {
        [&mut self.ends, &mut self.keys, &mut self.values].into_iter().for_each(|b| b.truncate(0));
    }

    /// Lists the entries of the `wanted` rows, each key as its label. `present` holds a bitmap for
    /// each key in turn, as long as `wanted`, and the `entries` values are pooled in that order,
    /// each key's from its `first`.
    pub fn interleave(
        &mut self,
        (present, firsts, entries): (&[u64], &[u32], usize),
        labels: &[u32],
        wanted: &Bits,
    ) {
        self.clear();
        if entries == 0 {
            self.ends.grow::<u32>(wanted.count()).fill(0);
        } else if entries * 24 < firsts.len() * wanted.len() {
            self.by_key(present, firsts, labels, wanted);
        } else {
            self.by_row((present, firsts, entries), labels, wanted);
        }
    }

    /// For full maps: transposes 64 keys of 64 rows at a time, and then writes in order.
    fn by_row(
        &mut self,
        (present, firsts, entries): (&[u64], &[u32], usize),
        labels: &[u32],
        wanted: &Bits,
    ) {
        let (stride, count) = (wanted.words().len(), firsts.len());
        let grouped = |numbers: &[u32]| {
            let mut groups = vec![[0; 64]; count.div_ceil(64)];
            groups.as_flattened_mut()[..count].copy_from_slice(numbers);
            groups
        };
        let (labels, mut next) = (grouped(labels), grouped(firsts));
        let mut keys = Keys { labels: &labels, next: &mut next, count };
        let room = entries + SPARE;
        let mut out =
            Listed { labels: self.keys.grow(room), positions: self.values.grow(room), len: 0 };
        let mut ends = self.ends.grow::<u32>(wanted.count()).iter_mut();
        let mut squares = vec![[0; 64]; labels.len()];
        wide!(for (word, &wanted) in wanted.words().iter().enumerate() {
            let (columns, rest) = squares.as_flattened_mut().split_at_mut(count);
            columns
                .iter_mut()
                .zip(present.chunks_exact(stride))
                .for_each(|(to, key)| *to = key[word]);
            rest.fill(0);
            for square in &mut squares {
                transpose(square);
            }
            let end_row = |len| ends.next().into_iter().for_each(|end| *end = len as u32);
            list(&squares, wanted, &mut keys, &mut out, end_row);
        });
        let bytes = 4 * out.len;
        self.keys.truncate(bytes);
        self.values.truncate(bytes);
    }

    /// For maps whose rows have few of the keys: counts, and then scatters.
    fn by_key(&mut self, present: &[u64], firsts: &[u32], labels: &[u32], wanted: &Bits) {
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
                        keys[*at as usize] = labels[key];
                        values[*at as usize] = first + (bits & low_bits(bit)).count_ones();
                        *at += 1;
                    }
                    first += bits.count_ones();
                }
            }
        }
    }
}
