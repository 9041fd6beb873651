//! Copying chosen values.

use std::ops::Range;

use bytemuck::Pod;
use dally_memory::Buf;

use super::{Values, mismatch, span};
use crate::bits::{Presence, low_bits};
use crate::error::{Result, over_limit};
use crate::kernels::copy::copy_slices;
use crate::kernels::wide;
use crate::limits::MAX_WEIGHT;

impl Values {
    /// Appends all of `source`, which has the same shape.
    pub fn append(&mut self, source: &Values) {
        self.extend_range(source, 0..source.len());
    }

    /// A copy of `rows`, in the order given.
    pub fn picked(&self, rows: &[u32]) -> Result<Self> {
        let mut picked = self.empty_like();
        picked.extend_rows(self, rows).map(|()| picked)
    }

    /// A copy of a run of rows.
    #[must_use]
    pub fn sliced(&self, rows: Range<usize>) -> Self {
        let mut slice = self.empty_like();
        slice.extend_range(self, rows);
        slice
    }

    /// Starts to bring the beginning of `rows` into cache, for a copy that comes soon.
    pub fn prefetch(&self, rows: Range<usize>) {
        match self {
            Self::Fixed { width, data } => data.prefetch(rows.start * width..rows.end * width),
            Self::Bytes { offsets, data } => data.prefetch(span(offsets, rows)),
            Self::List { offsets, items } => {
                offsets.prefetch(4 * rows.start..4 * rows.end);
                items.prefetch(span(offsets, rows));
            }
            Self::Optional { present, values } if present.bits().is_none() => values.prefetch(rows),
            _ => {}
        }
    }

    /// Appends `rows` of `source`.
    pub fn extend_range(&mut self, source: &Values, rows: Range<usize>) {
        match (self, source) {
            (Self::Unit(len), _) => *len += rows.len(),
            (Self::Bool(to), Self::Bool(from)) => to.extend(from.words(), rows),
            (Self::Fixed { data: to, .. }, Self::Fixed { width, data }) => {
                to.extend(&data.as_ref()[rows.start * width..rows.end * width]);
            }
            (Self::Bytes { offsets: ends, data: to }, Self::Bytes { offsets, data }) => {
                extend_offsets(ends, &offsets.items()[rows.start..=rows.end]);
                to.extend(&data.as_ref()[span(offsets, rows)]);
            }
            (Self::Coded(to), Self::Coded(from)) => {
                to.extend_with(from, |codes, to| to.extend(&codes.items::<u32>()[rows]));
            }
            (Self::Coded(to), _) => to.extend_own(|own| own.extend_range(source, rows)),
            (Self::List { offsets: ends, items: to }, Self::List { offsets, items }) => {
                extend_offsets(ends, &offsets.items()[rows.start..=rows.end]);
                to.extend_range(items, span(offsets, rows));
            }
            (Self::Struct(to), Self::Struct(from)) => {
                to.iter_mut().zip(from).for_each(|(to, from)| to.extend_range(from, rows.clone()));
            }
            (Self::Optional { present: marks, values: to }, Self::Optional { present, values }) => {
                let Some(bits) = present.bits() else {
                    marks.push_present(rows.len());
                    return to.extend_range(values, rows);
                };
                marks.bits_mut().extend(bits.words(), rows.clone());
                let first = bits.count_in(0..rows.start);
                to.extend_range(values, first..first + bits.count_in(rows));
            }
            _ => mismatch(),
        }
    }

    /// Appends `rows` of `source`, in the order given.
    pub fn extend_rows(&mut self, source: &Values, rows: &[u32]) -> Result<()> {
        match (self, source) {
            (Self::Unit(len), _) => *len += rows.len(),
            (Self::Bool(to), Self::Bool(from)) => {
                rows.iter().for_each(|row| to.push(from.get(*row as usize)));
            }
            (Self::Fixed { data: to, .. }, Self::Fixed { width, data }) => match width {
                1 => gather::<u8>(data, rows, to),
                2 => gather::<u16>(data, rows, to),
                4 => gather::<u32>(data, rows, to),
                8 => gather::<u64>(data, rows, to),
                16 => gather::<u128>(data, rows, to),
                _ => {
                    check_fixed(to, rows.len(), *width)?;
                    rows.iter().for_each(|row| to.extend(source.item(*row as usize)));
                }
            },
            (Self::Bytes { offsets: ends, data: to }, Self::Bytes { offsets, data }) => {
                let (spans, data) = (spans_of(offsets, rows), data.padded());
                let bytes = extend_ends(spans.clone(), ends)?;
                copy_slices(spans.map(|span| (data, span)), (rows.len(), bytes), to);
            }
            (Self::Coded(to), Self::Coded(from)) => {
                to.extend_with(from, |codes, to| gather_codes(codes, rows, to));
            }
            (Self::Coded(to), _) => to.extend_own(|own| own.extend_rows(source, rows))?,
            (Self::List { offsets: ends, items: to }, Self::List { offsets, items }) => {
                let spans = spans_of(offsets, rows);
                let count = extend_ends(spans.clone(), ends)?;
                to.extend_spans(items, spans, (rows.len(), count))?;
            }
            (Self::Struct(to), Self::Struct(from)) => {
                to.iter_mut().zip(from).try_for_each(|(to, from)| to.extend_rows(from, rows))?;
            }
            (Self::Optional { present: marks, values: to }, Self::Optional { present, values }) => {
                if present.rows() == values.len() {
                    marks.push_present(rows.len());
                    return to.extend_rows(values, rows);
                }
                to.extend_rows(values, &gather_presence(present, rows, marks))?;
            }
            _ => mismatch(),
        }
        Ok(())
    }

    /// Appends `count` spans of `source`, which have `total` values in all.
    pub(crate) fn extend_spans(
        &mut self,
        source: &Values,
        spans: impl Iterator<Item = Range<usize>> + Clone,
        (count, total): (usize, usize),
    ) -> Result<()> {
        let copy = |from: &Buf, width: usize, to: &mut Buf| {
            let from = from.padded();
            let slices = spans.clone().map(|span| (from, span.start * width..span.end * width));
            check_fixed(to, total, width).map(|()| copy_slices(slices, (count, total * width), to))
        };
        match (self, source) {
            (Self::Fixed { data: to, .. }, Self::Fixed { width, data }) => copy(data, *width, to),
            (Self::Coded(to), Self::Coded(from)) => {
                to.extend_with(from, |codes, to| copy(codes, 4, to))
            }
            (Self::Struct(to), Self::Struct(from)) => to
                .iter_mut()
                .zip(from)
                .try_for_each(|(to, from)| to.extend_spans(from, spans.clone(), (count, total))),
            (Self::Optional { present: marks, values: to }, Self::Optional { present, values })
                if present.rows() == values.len() =>
            {
                marks.push_present(total);
                to.extend_spans(values, spans, (count, total))
            }
            (to, _) => {
                let mut rows = Vec::with_capacity(total);
                spans.for_each(|span| rows.extend(span.start as u32..span.end as u32));
                to.extend_rows(source, &rows)
            }
        }
    }
}

/// Repeats could make a small file fill all memory.
fn check_fixed(held: &Buf, count: usize, width: usize) -> Result<()> {
    if count.saturating_mul(width).saturating_add(held.len()) > 4 * MAX_WEIGHT {
        return Err(over_limit("a column of one batch passes 8 GiB"));
    }
    Ok(())
}

/// Appends the lists that `offsets` bound, moved to follow those in `ends`.
#[inline(always)]
pub(crate) fn extend_offsets(ends: &mut Buf, offsets: &[u32]) {
    let shift = last_offset(ends).wrapping_sub(offsets[0]);
    for (to, from) in ends.grow::<u32>(offsets.len() - 1).iter_mut().zip(&offsets[1..]) {
        *to = from.wrapping_add(shift);
    }
}

#[inline(always)]
pub(crate) fn last_offset(offsets: &Buf) -> u32 {
    offsets.items::<u32>().last().copied().unwrap_or(0)
}

fn gather<T: Pod>(from: &Buf, rows: &[u32], to: &mut Buf) {
    let from = from.items::<T>();
    let (out, rest) = to.grow::<T>(rows.len()).as_chunks_mut::<4>();
    let (fours, last) = rows.as_chunks::<4>();
    for (out, rows) in out.iter_mut().zip(fours) {
        for (out, row) in out.iter_mut().zip(rows) {
            *out = from[*row as usize];
        }
    }
    rest.iter_mut().zip(last).for_each(|(out, row)| *out = from[*row as usize]);
}

/// The codes of a dictionary's entries or a map's keys count up, and so need not be looked up.
fn gather_codes(from: &Buf, rows: &[u32], to: &mut Buf) {
    let (codes, first) = (from.items::<u32>(), from.items().first().copied().unwrap_or(0));
    let counts_up = || wide!(codes.iter().zip(first..).fold(true, |all, (a, b)| all & (*a == b)));
    if codes.len() > rows.len() / 2 || !counts_up() {
        return gather::<u32>(from, rows, to);
    }
    let pairs = to.grow::<u32>(rows.len()).iter_mut().zip(rows);
    let most = wide!(pairs.fold(0, move |most, (to, row)| {
        *to = row.wrapping_add(first);
        most.max(*row)
    }));
    assert!((most as usize) < codes.len() || rows.is_empty());
}

/// Appends the bits of `rows` to `marks`, and returns where the present ones' values are.
fn gather_presence(present: &Presence, rows: &[u32], marks: &mut Presence) -> Vec<u32> {
    let Some(bits) = present.bits() else { mismatch() };
    let (words, marks) = (bits.words(), marks.bits_mut());
    wide! {
        let mut before = Vec::with_capacity(words.len());
        let mut count = 0;
        for word in words {
            before.push(count);
            count += word.count_ones();
        }
        let (mut inner, mut found) = (vec![0; rows.len()], 0);
        for rows in rows.chunks(64) {
            let mut marked = 0;
            for (index, &row) in rows.iter().enumerate() {
                let (word, bit) = (row as usize / 64, row as usize % 64);
                inner[found] = before[word] + (words[word] & low_bits(bit)).count_ones();
                found += (words[word] >> bit & 1) as usize;
                marked |= (words[word] >> bit & 1) << index;
            }
            marks.push_word(marked, rows.len());
        }
        inner.truncate(found);
        inner
    }
}

/// The items or bytes of each of `rows`.
#[inline(always)]
fn spans_of<'a>(
    offsets: &'a Buf,
    rows: &'a [u32],
) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    let offsets = offsets.items::<u32>();
    rows.iter().map(|row| offsets[*row as usize] as usize..offsets[*row as usize + 1] as usize)
}

/// Appends the end of a list for each of `spans`, and returns their total length.
#[inline(always)]
pub(crate) fn extend_ends(
    spans: impl ExactSizeIterator<Item = Range<usize>>,
    ends: &mut Buf,
) -> Result<usize> {
    let start = last_offset(ends) as usize;
    let mut end = start;
    for (to, span) in ends.grow::<u32>(spans.len()).iter_mut().zip(spans) {
        end += span.end - span.start;
        *to = end as u32;
    }
    if end > MAX_WEIGHT {
        return Err(over_limit("a column of one batch passes 2 GiB"));
    }
    Ok(end - start)
}
