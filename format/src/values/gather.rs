//! Copying chosen values.

use std::ops::Range;

use bytemuck::Pod;
use dally_memory::Buf;

use super::{Values, mismatch, span};
use crate::bits::{Presence, low_bits};
use crate::error::{Result, over_limit};
use crate::kernels::{prefetch, wide};
use crate::limits::MAX_WEIGHT;

impl Values {
    /// Appends all of `source`, which has the same shape.
    pub fn append(&mut self, source: &Values) {
        self.extend_range(source, 0..source.len());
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
                _ => rows.iter().for_each(|row| to.extend(source.item(*row as usize))),
            },
            (Self::Bytes { offsets: ends, data: to }, Self::Bytes { offsets, data }) => {
                gather_slices(offsets.items(), data, 1, rows, ends, to)?;
            }
            (Self::List { offsets: ends, items: to }, Self::List { offsets, items }) => {
                gather_lists(offsets, items, rows, ends, to)?;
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

/// Appends the ends of `rows`' lists, and returns their total length.
#[inline(always)]
fn gather_offsets(offsets: &[u32], rows: &[u32], ends: &mut Buf) -> Result<usize> {
    let start = last_offset(ends) as usize;
    let mut end = start;
    for (to, &row) in ends.grow::<u32>(rows.len()).iter_mut().zip(rows) {
        end += (offsets[row as usize + 1] - offsets[row as usize]) as usize;
        *to = end as u32;
    }
    if end > MAX_WEIGHT {
        return Err(over_limit("a column of one batch passes 2 GiB"));
    }
    Ok(end - start)
}

fn gather_lists(
    offsets: &Buf,
    items: &Values,
    rows: &[u32],
    ends: &mut Buf,
    to: &mut Values,
) -> Result<()> {
    match (to, items) {
        (Values::Fixed { data: to, .. }, Values::Fixed { width, data }) => {
            gather_slices(offsets.items(), data, *width, rows, ends, to)
        }
        (Values::Optional { present: marks, values: to }, Values::Optional { present, values })
            if present.rows() == values.len() =>
        {
            let before = last_offset(ends);
            gather_lists(offsets, values, rows, ends, to)?;
            marks.push_present((last_offset(ends) - before) as usize);
            Ok(())
        }
        (to, _) => {
            let mut inner = Vec::with_capacity(gather_offsets(offsets.items(), rows, ends)?);
            for &row in rows {
                inner.extend(span(offsets, row as usize..row as usize + 1).map(|at| at as u32));
            }
            to.extend_rows(items, &inner)
        }
    }
}

fn gather_slices(
    offsets: &[u32],
    data: &Buf,
    width: usize,
    rows: &[u32],
    ends: &mut Buf,
    to: &mut Buf,
) -> Result<()> {
    let bytes = gather_offsets(offsets, rows, ends)? * width;
    let (data, out) = (data.padded(), to.grow_padded(bytes));
    match bytes / rows.len().max(1) {
        ..8 => copy_slices::<16>(offsets, data, width, rows, out),
        8..16 => copy_slices::<32>(offsets, data, width, rows, out),
        16..32 => copy_slices::<64>(offsets, data, width, rows, out),
        _ => copy_slices::<128>(offsets, data, width, rows, out),
    }
    Ok(())
}

/// Copies `STEP` bytes whatever the length, so that most slices need no loop and no branch.
fn copy_slices<const STEP: usize>(
    offsets: &[u32],
    data: &[u8],
    width: usize,
    rows: &[u32],
    out: &mut [u8],
) {
    wide! {
        let mut at = 0;
        for &row in rows {
            let from = offsets[row as usize] as usize * width;
            let length = offsets[row as usize + 1] as usize * width - from;
            prefetch(out.as_ptr().wrapping_add(at + 16 * STEP));
            let mut done = 0;
            loop {
                let step: &[u8; STEP] = data[from + done..].first_chunk().expect("padded");
                *out[at + done..].first_chunk_mut().expect("padded") = *step;
                done += STEP;
                if done >= length {
                    break;
                }
            }
            at += length;
        }
    }
}
