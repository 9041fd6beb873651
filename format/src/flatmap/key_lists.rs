//! Key lists: for each row, the number of the stream of each of its entries, in written order.

use dally_memory::Scratch;

use super::RareStreams;
use crate::error::{Result, corrupt};
use crate::extents::Extents;
use crate::pick::{Pick, are_below};
use crate::stream::StreamRows;
use crate::values::{Values, mismatch};

/// The position of a stream that is not among the sources.
pub const NOT_READ: u32 = u32::MAX;

/// A map's key lists, and how they refer to the streams that are loaded.
#[derive(Clone, Copy)]
pub struct KeyLists<'a> {
    /// The lists.
    pub stream: &'a StreamRows,
    /// For each number: its position among the keys' streams and then the buckets, or
    /// [`NOT_READ`]. `None` if each number is its own position.
    pub positions: Option<&'a [u32]>,
    /// Whether all rows of all these streams are loaded.
    pub is_whole: bool,
    /// The streams that were decoded at once.
    pub rare: Option<&'a RareStreams>,
}

/// The offsets of some lists, and their items.
pub(super) fn parts_of(lists: &mut Values) -> (&mut [u32], &mut [u32]) {
    let Values::List { offsets, items } = lists else { mismatch() };
    let Values::Fixed { data, .. } = &mut **items else { mismatch() };
    let offsets = offsets.items_mut::<u32>();
    let entries = offsets[offsets.len() - 1] as usize;
    (offsets, &mut data.items_mut()[..entries])
}

fn check(numbers: &[u32], streams: usize) -> Result<()> {
    if are_below(numbers, streams) {
        Ok(())
    } else {
        Err(corrupt("a key list names a stream that its map does not have"))
    }
}

impl KeyLists<'_> {
    /// Replaces `lists` with those of `rows`, as positions among `count` sources. If only some keys
    /// are `chosen`, the entries of other streams are left out.
    pub(super) fn decode(
        &self,
        (extents, rows): (&Extents, Pick),
        (count, is_chosen): (usize, bool),
        lists: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        lists.clear();
        self.stream.decode(extents, rows, lists, scratch)?;
        let (offsets, numbers) = parts_of(lists);
        let Some(positions) = self.positions else { return check(numbers, count) };
        check(numbers, positions.len())?;
        numbers.iter_mut().for_each(|number| *number = positions[*number as usize]);
        if !is_chosen {
            return check(numbers, count);
        }
        // How many are kept before each entry, so that no loop ends with each row.
        let (ranks, mut kept) = (scratch.split().0.grow::<u32>(numbers.len() + 1), 0);
        for (entry, rank) in (0..numbers.len()).zip(&mut *ranks) {
            let position = numbers[entry];
            (*rank, numbers[kept]) = (kept as u32, position);
            kept += usize::from(position != NOT_READ);
        }
        ranks[numbers.len()] = kept as u32;
        offsets.iter_mut().for_each(|offset| *offset = ranks[*offset as usize]);
        Ok(())
    }
}

/// For each stream that some key lists name, the rows that have entries in it.
pub struct Postings {
    /// Where each stream's rows start and end.
    spans: Vec<(u32, u32)>,
    rows: Vec<u32>,
}

impl Postings {
    /// From the `lists` of `rows`, in a map that has this many `streams`.
    pub fn new(lists: &mut Values, rows: Pick, streams: usize) -> Result<Self> {
        let ((offsets, numbers), mut spans) = (parts_of(lists), vec![(0, 0); streams]);
        check(numbers, streams)?;
        numbers.iter().for_each(|number| spans[*number as usize].1 += 1);
        let mut next = 0;
        for span in &mut spans {
            (*span, next) = ((next, next), next + span.1);
        }
        let mut listed = vec![0; numbers.len()];
        for (row, ends) in rows.iter().zip(offsets.windows(2)) {
            for number in &numbers[ends[0] as usize..ends[1] as usize] {
                let (start, end) = &mut spans[*number as usize];
                // A row can have several entries in one bucket.
                if start == end || listed[*end as usize - 1] != row as u32 {
                    listed[*end as usize] = row as u32;
                    *end += 1;
                }
            }
        }
        Ok(Self { spans, rows: listed })
    }

    /// The rows of the stream with this number, ascending.
    pub fn rows(&self, number: usize) -> &[u32] {
        &self.rows[self.spans[number].0 as usize..self.spans[number].1 as usize]
    }

    /// The streams that have any.
    pub fn numbers(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.spans.len()).filter(|number| !self.rows(*number).is_empty())
    }
}
