//! Which rows to decode.

use std::ops::Range;

use arrow_buffer::ArrowNativeType;
use dally_memory::Buf;

use crate::kernels::wide;

/// Ascending rows, without repeats.
#[derive(Clone, Copy, Debug)]
pub enum Pick<'a> {
    /// From the first number up to the second.
    Range(usize, usize),
    /// Each of these, less the second number.
    Rows(&'a [u32], u32),
}

impl<'a> Pick<'a> {
    /// The first `count` rows.
    #[inline(always)]
    pub fn all(count: usize) -> Self {
        Self::Range(0, count)
    }

    /// `rows`, as a range if they have no gap.
    #[inline(always)]
    pub fn rows(rows: &'a [u32]) -> Self {
        Self::rebased(rows, 0)
    }

    #[inline(always)]
    fn rebased(rows: &'a [u32], base: u32) -> Self {
        match *rows {
            [] => Self::Range(0, 0),
            [first, .., last] if (last - first) as usize >= rows.len() => Self::Rows(rows, base),
            [first, ..] => {
                Self::Range((first - base) as usize, (first - base) as usize + rows.len())
            }
        }
    }

    /// How many rows.
    #[inline(always)]
    pub fn len(self) -> usize {
        match self {
            Self::Range(start, end) => end - start,
            Self::Rows(rows, _) => rows.len(),
        }
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The row at `index`.
    #[inline(always)]
    pub fn get(self, index: usize) -> usize {
        match self {
            Self::Range(start, _) => start + index,
            Self::Rows(rows, base) => (rows[index] - base) as usize,
        }
    }

    /// Where `row` is among these.
    pub fn index_of(self, row: usize) -> Option<usize> {
        match self {
            Self::Range(start, end) => (start..end).contains(&row).then(|| row - start),
            Self::Rows(rows, base) => rows.binary_search(&(row as u32 + base)).ok(),
        }
    }

    /// How many of these come before `row`.
    pub fn count_before(self, row: usize) -> usize {
        match self {
            Self::Range(start, end) => row.clamp(start, end) - start,
            Self::Rows(rows, base) => rows.partition_point(|own| ((own - base) as usize) < row),
        }
    }

    /// Each row.
    #[inline(always)]
    pub fn iter(self) -> impl ExactSizeIterator<Item = usize> + Clone {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// From the first row to the last.
    #[inline(always)]
    pub fn span(self) -> Range<usize> {
        if self.is_empty() { 0..0 } else { self.get(0)..self.get(self.len() - 1) + 1 }
    }

    /// The rows at these indices.
    #[inline(always)]
    pub fn slice(self, indices: Range<usize>) -> Self {
        match self {
            Self::Range(start, _) => Self::Range(start + indices.start, start + indices.end),
            Self::Rows(rows, base) => Self::rebased(&rows[indices], base),
        }
    }

    /// The rows at these ascending indices, listed in `buffer`.
    pub fn at<'b>(self, indices: &[u32], buffer: &'b mut Buf) -> Pick<'b> {
        buffer.truncate(0);
        let rows = buffer.grow::<u32>(indices.len());
        rows.iter_mut().zip(indices).for_each(|(row, at)| *row = self.get(*at as usize) as u32);
        Pick::rows(rows)
    }

    /// Splits into blocks of `1 << shift` rows: each block's number, and its own rows.
    #[inline(always)]
    pub fn blocks(mut self, shift: u8) -> impl Iterator<Item = (usize, Pick<'a>)> {
        std::iter::from_fn(
            #[inline(always)]
            move || {
                if self.is_empty() {
                    return None;
                }
                let block = self.get(0) >> shift;
                let (first, next) = (block << shift, (block + 1) << shift);
                let inside;
                (inside, self) = match self {
                    Self::Range(start, end) => {
                        let cut = end.min(next);
                        (Self::Range(start - first, cut - first), Self::Range(cut, end))
                    }
                    Self::Rows(rows, base) => {
                        // Sparse picks have few rows in a block, so look nearby first.
                        let end = base + next as u32;
                        let cut = match rows.first_chunk::<16>() {
                            Some(near) if near[15] >= end => {
                                near.iter().map(|row| u32::from(*row < end)).sum::<u32>() as usize
                            }
                            _ => rows[..rows.len().min(next - first)]
                                .partition_point(|row| *row < end),
                        };
                        let (now, later) = rows.split_at(cut);
                        (Self::rebased(now, base + first as u32), Self::Rows(later, base))
                    }
                };
                Some((block, inside))
            },
        )
    }
}

/// The distinct `positions`, which are below `limit`, and the rank of each position among them.
pub fn distinct<T: ArrowNativeType + Ord>(positions: &[T], limit: usize) -> (Vec<T>, Vec<u32>) {
    if limit > 32 * positions.len() {
        let mut used = positions.to_vec();
        used.sort_unstable();
        used.dedup();
        let ranks =
            positions.iter().map(|position| used.partition_point(|at| at < position) as u32);
        let ranks = ranks.collect();
        return (used, ranks);
    }
    let (mut ranks, mut used) = (vec![0; limit], Vec::new());
    positions.iter().for_each(|position| ranks[position.as_usize()] = 1);
    for (position, rank) in ranks.iter_mut().enumerate().filter(|(_, rank)| **rank == 1) {
        *rank = used.len() as u32;
        used.push(T::usize_as(position));
    }
    (used, positions.iter().map(|position| ranks[position.as_usize()]).collect())
}

/// Whether all `positions` are below `limit`.
#[inline(always)]
pub fn are_below(positions: &[u32], limit: usize) -> bool {
    let most = wide!(positions.iter().fold(0, |most, position| most.max(*position)));
    (most as usize) < limit || positions.is_empty()
}
