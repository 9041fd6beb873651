//! Reading chosen rows out of a chunk.

use std::ops::Range;

use dally_memory::{Buf, Scratch};

use super::booleans::{self, Block};
use super::{Plan, floats, integers, overlaps};
use crate::bits::{Bits, Presence, count_ones, low_bits};
use crate::cursor::Cursor;
use crate::error::{Error, Result, corrupt, over_limit};
use crate::kernels::sums::{ends_of, sum};
use crate::kernels::wide;
use crate::limits::MAX_WEIGHT;
use crate::pick::Pick;
use crate::values::{Values, extend_ends, last_offset, mismatch};

/// Turns codes into values.
pub(crate) trait Dictionaries {
    /// Appends what `codes` stand for in the dictionary of this number.
    fn look_up(
        &mut self,
        number: usize,
        codes: &[u32],
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()>;

    /// Whether it only notes the codes, so that what is decoded is of no use.
    fn is_dry(&self) -> bool {
        false
    }
}

/// Decodes the chunks of one stream.
pub(crate) struct Decoder<'a> {
    pub dictionaries: &'a mut dyn Dictionaries,
    /// The stream's weight: no chunk may claim more items or bytes.
    pub weight: usize,
    /// What is left of that weight for the output.
    pub allowance: usize,
    /// Where the stream's values are structs: whether to pass over each field.
    pub skipped: &'a [bool],
}

/// Where the picked lists or strings lie among the `total` items or bytes of their chunk.
enum Spans<'a> {
    Together(Range<usize>),
    /// The offsets of the chunk's rows, as far as the last that was picked.
    Apart(&'a [u32]),
}

impl Spans<'_> {
    /// Visits the bytes of the strings that `pick` chose.
    #[inline(always)]
    fn each(self, pick: Pick, mut visit: impl FnMut(Range<usize>)) {
        match self {
            Self::Together(span) => visit(span),
            Self::Apart(offsets) => {
                pick.iter().for_each(|row| visit(offsets[row] as usize..offsets[row + 1] as usize));
            }
        }
    }

    /// The items of the lists that `pick` chose.
    #[inline(always)]
    fn items<'a>(self, pick: Pick, positions: &'a mut Buf) -> Pick<'a> {
        let offsets = match self {
            Self::Together(span) => return Pick::Range(span.start, span.end),
            Self::Apart(offsets) => offsets,
        };
        for row in pick.iter() {
            let (start, length) = (offsets[row], (offsets[row + 1] - offsets[row]) as usize);
            // Whole steps spare most lists a branch on their length.
            let steps = positions.grow_padded::<u32>(length).as_chunks_mut::<16>().0;
            for (step, first) in steps[..length / 16 + 1].iter_mut().zip((0..).step_by(16)) {
                *step = std::array::from_fn(|index| start.wrapping_add(first + index as u32));
            }
        }
        Pick::rows(positions.items())
    }
}

#[cold]
fn too_heavy() -> Error {
    corrupt("a stream holds more than its recorded size")
}

impl<'d> Decoder<'d> {
    /// For all fields of a stream of this weight.
    pub fn new(dictionaries: &'d mut dyn Dictionaries, weight: usize) -> Self {
        Self { dictionaries, weight, allowance: weight, skipped: &[] }
    }

    /// Appends the picked rows of a chunk of `count`. An `out` that is `Unit` where the plan is not
    /// leaves the values unread. To be called within [`wide`].
    #[inline(always)]
    pub fn chunk(
        &mut self,
        plan: &Plan,
        from: &mut Cursor,
        rows: (usize, Pick),
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.node::<true>(plan, from, rows, out, scratch)
    }

    /// Appends all values of a chunk of an `Optional`, and nothing for the rows that are missing.
    pub fn present_values(
        &mut self,
        plan: &Plan,
        from: &mut Cursor,
        count: usize,
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (inner, count) = match plan {
            Plan::Optional(_) if from.left() == 0 => return Ok(()),
            Plan::Optional(inner) => (inner, booleans::count_set(from, count, scratch)?),
            Plan::Required(inner) => (inner, count),
            _ => mismatch(),
        };
        self.field(inner, from, (count, Pick::all(count)), out, scratch)
    }

    #[inline(never)]
    fn field(
        &mut self,
        plan: &Plan,
        from: &mut Cursor,
        rows: (usize, Pick),
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        wide!(self.node::<false>(plan, from, rows, out, scratch))
    }

    /// Goes down through the outer layers without a call. Unless it `IS_LAST` in its chunk, it must
    /// move the cursor past values that are not picked.
    #[inline(always)]
    fn node<'a, const IS_LAST: bool>(
        &mut self,
        mut plan: &Plan,
        from: &mut Cursor,
        (mut count, mut pick): (usize, Pick<'a>),
        mut out: &mut Values,
        mut scratch: &'a mut Scratch,
    ) -> Result<()> {
        loop {
            if count == 0 || IS_LAST && pick.is_empty() {
                return Ok(());
            }
            (plan, out) = match (plan, out) {
                (Plan::Required(inner), Values::Optional { present, values }) => {
                    present.push_present(pick.len());
                    (inner, values)
                }
                (Plan::Optional(inner), Values::Optional { present, values }) => {
                    let positions;
                    (positions, scratch) = scratch.split();
                    let (words, spare) = scratch.split();
                    let picked = if let Pick::Rows(rows, _) = pick { rows.len() } else { count };
                    (count, pick) =
                        match booleans::sparse_positions(from, (count, picked), words, spare)? {
                            Some(set) => (set.len(), find_present(set, pick, present, positions)),
                            None => {
                                let block =
                                    booleans::decode(from, count, pick.span(), words, spare)?;
                                mark_present(block, count, pick, present, positions)
                            }
                        };
                    (inner, values)
                }
                (Plan::List(inner), Values::List { offsets, items }) => {
                    let (positions, spans);
                    (positions, scratch) = scratch.split();
                    let (lengths, spare) = scratch.split();
                    (count, spans) = self.lengths(from, count, pick, offsets, lengths, spare)?;
                    pick = spans.items(pick, positions);
                    (inner, items)
                }
                (plan, out) => return self.leaf(plan, from, (count, pick), out, scratch),
            };
        }
    }

    #[inline(always)]
    fn leaf(
        &mut self,
        plan: &Plan,
        from: &mut Cursor,
        (count, pick): (usize, Pick),
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        match (plan, out) {
            (_, Values::Unit(len)) => *len += pick.len(),
            (Plan::Struct(plans), Values::Struct(fields)) => {
                let skipped = std::mem::take(&mut self.skipped);
                for (position, (plan, field)) in plans.iter().zip(fields).enumerate() {
                    let pick =
                        if skipped.get(position) == Some(&true) { Pick::all(0) } else { pick };
                    self.field(plan, from, (count, pick), field, scratch)?;
                }
                self.skipped = skipped;
            }
            (Plan::Dictionary(number), out) => {
                let (codes, scratch) = scratch.split();
                if let Values::Fixed { width, .. } = out {
                    self.spend(pick.len() * *width)?;
                }
                integers::decode::<u32>(from, count, pick, codes, scratch)?;
                self.dictionaries.look_up(*number, codes.items(), out, scratch)?;
            }
            (Plan::Bool, Values::Bool(bits)) => {
                let (words, scratch) = scratch.split();
                let block = booleans::decode(from, count, pick.span(), words, scratch)?;
                push_bits(&block, pick, bits);
            }
            (_, Values::Fixed { width, data }) => {
                self.spend(pick.len() * *width)?;
                match (plan, *width) {
                    (Plan::Integers, 4) => {
                        integers::decode::<u32>(from, count, pick, data, scratch)
                    }
                    (Plan::Integers, 8) => {
                        integers::decode::<u64>(from, count, pick, data, scratch)
                    }
                    (Plan::Integers, _) => resized(from, count, pick, *width, data, scratch),
                    (Plan::Scaled(ten), 4) => {
                        floats::decode::<f32>(from, count, pick, *ten, data, scratch)
                    }
                    (Plan::Scaled(ten), _) => {
                        floats::decode::<f64>(from, count, pick, *ten, data, scratch)
                    }
                    _ => raw(from, count, pick, *width, data),
                }?;
            }
            (_, out @ Values::Bytes { .. }) => {
                self.text(plan, from, (count, pick), out, scratch)?
            }
            (_, Values::Coded(text)) => {
                text.extend_own(|own| self.text(plan, from, (count, pick), own, scratch))?;
            }
            (Plan::Overlapping(inner), out) => {
                self.overlapping(inner, from, (count, pick), out, scratch)?;
            }
            _ => mismatch(),
        }
        Ok(())
    }

    /// Decodes each item that the picked lists use once, and copies it to all of them.
    #[inline(never)]
    fn overlapping(
        &mut self,
        plan: &Plan,
        from: &mut Cursor,
        (count, pick): (usize, Pick),
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Values::List { offsets, items } = out else { mismatch() };
        let (total, (numbers, scratch)) = (from.count(self.weight)?, scratch.split());
        let (positions, scratch) = scratch.split();
        integers::decode::<u32>(from, count, pick, numbers, scratch)?;
        integers::decode::<u32>(from, count, pick, numbers, scratch)?;
        let (lengths, starts) = numbers.items_mut::<u32>().split_at_mut(pick.len());
        self.spend(4 * pick.len() + sum(lengths))?;
        let used = overlaps::used_items(starts, lengths, total, positions)?;
        // The items were paid for with the lists, however many of those use them.
        let (left, mut shared) =
            (std::mem::replace(&mut self.allowance, self.weight), items.empty_like());
        self.field(plan, from, (total, used), &mut shared, scratch)?;
        self.allowance = left;
        let lists = starts.iter().zip(&*lengths);
        let spans = lists.map(|(start, length)| *start as usize..(start + length) as usize);
        let added = extend_ends(spans.clone(), offsets)?;
        if self.dictionaries.is_dry() {
            return Ok(());
        }
        items.extend_spans(&shared, spans, (pick.len(), added))
    }

    #[inline(never)]
    fn text(
        &mut self,
        plan: &Plan,
        from: &mut Cursor,
        (count, pick): (usize, Pick),
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (Values::Bytes { offsets, data }, (lengths, scratch)) = (out, scratch.split()) else {
            mismatch()
        };
        let (total, spans) = wide!(self.lengths(from, count, pick, offsets, lengths, scratch))?;
        strings(from, total, (spans, pick), plan, data, scratch)
    }

    #[inline(always)]
    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.allowance = self.allowance.checked_sub(bytes).ok_or_else(too_heavy)?;
        Ok(())
    }

    /// Appends the picked rows' offsets. Returns the chunk's total length, and where they lie.
    #[inline(always)]
    fn lengths<'a>(
        &mut self,
        from: &mut Cursor,
        count: usize,
        pick: Pick,
        offsets: &mut Buf,
        lengths: &'a mut Buf,
        scratch: &mut Scratch,
    ) -> Result<(usize, Spans<'a>)> {
        let total = from.count(self.weight)?;
        lengths.push(0u32);
        integers::decode::<u32>(from, count, Pick::all(pick.span().end), lengths, scratch)?;
        let (base, lengths) = (last_offset(offsets), &mut lengths.items_mut::<u32>()[..]);
        let to = offsets.grow::<u32>(pick.len());
        let (added, reach, spans) = match pick {
            Pick::Range(start, end) if start < end => {
                let (skipped, own) = lengths[1..].split_at(start);
                let (start, mut added) = (sum(skipped), 0);
                for (to, length) in to.iter_mut().zip(own) {
                    added += *length as usize;
                    *to = base.wrapping_add(added as u32);
                }
                (added, start + added, Spans::Together(start..start + added))
            }
            _ => {
                let (reach, mut added) = (sum(lengths), 0);
                for (to, row) in to.iter_mut().zip(pick.iter()) {
                    added += lengths[row + 1] as usize;
                    *to = base.wrapping_add(added as u32);
                }
                ends_of(lengths, 0);
                (added, reach, Spans::Apart(lengths))
            }
        };
        if reach > total {
            return Err(corrupt("lengths add up to more than their chunk holds"));
        }
        if base as usize + added > MAX_WEIGHT {
            return Err(over_limit("a column of one batch passes 2 GiB"));
        }
        self.spend(4 * pick.len())?;
        Ok((total, spans))
    }
}

#[inline(always)]
fn push_bits(block: &Block, pick: Pick, bits: &mut Bits) {
    match (block, pick) {
        _ if pick.is_empty() => {}
        (Block::None, _) => bits.push_many(false, pick.len()),
        (Block::All, _) => bits.push_many(true, pick.len()),
        (Block::Mixed { words, first, .. }, Pick::Range(start, end)) => {
            bits.extend(words, start - first..end - first);
        }
        (Block::Mixed { words, first, .. }, _) => {
            pick.iter().for_each(|row| bits.push(words[(row - first) / 64] >> (row % 64) & 1 == 1));
        }
    }
}

/// Appends whether each picked row is among the `set` ones. Returns which of those are picked.
fn find_present<'a>(
    set: &[u32],
    pick: Pick,
    present: &mut Presence,
    ranks: &'a mut Buf,
) -> Pick<'a> {
    let marks = present.bits_mut();
    for rank in pick.iter().map(|row| set.binary_search(&(row as u32)).ok()) {
        marks.push(rank.is_some());
        rank.into_iter().for_each(|rank| ranks.push(rank as u32));
    }
    Pick::rows(ranks.items())
}

/// Appends the picked bits. Returns how many values the block has, and which of them are picked.
#[inline(always)]
fn mark_present<'a>(
    block: Block,
    count: usize,
    pick: Pick<'a>,
    present: &mut Presence,
    positions: &'a mut Buf,
) -> (usize, Pick<'a>) {
    if let Block::All = block {
        present.push_present(pick.len());
        return (count, pick);
    }
    let marks = present.bits_mut();
    let Block::Mixed { words, first, before, set } = block else {
        marks.push_many(false, pick.len());
        return (0, Pick::all(0));
    };
    let Pick::Rows(rows, base) = pick else {
        let span = pick.span();
        if span.is_empty() {
            return (set, Pick::all(0));
        }
        let span = span.start - first..span.end - first;
        marks.extend(words, span.clone());
        let start = before + count_ones(words, 0..span.start);
        return (set, Pick::Range(start, start + count_ones(words, span)));
    };
    let (ranks, to) =
        positions.grow_padded::<u32>(words.len() + rows.len()).split_at_mut(words.len());
    let (mut rank, mut found) = (before as u32, 0);
    for (before, word) in ranks.iter_mut().zip(words) {
        *before = rank;
        rank += word.count_ones();
    }
    for rows in rows.chunks(64) {
        let mut marked = 0;
        for (index, row) in rows.iter().enumerate() {
            let row = (row - base) as usize - first;
            let (word, bit) = (words[row / 64], words[row / 64] >> (row % 64) & 1);
            to[found] = ranks[row / 64] + (word & low_bits(row % 64)).count_ones();
            found += bit as usize;
            marked |= bit << index;
        }
        marks.push_word(marked, rows.len());
    }
    (set, Pick::rows(&to[..found]))
}

#[inline(always)]
fn raw(from: &mut Cursor, count: usize, pick: Pick, width: usize, out: &mut Buf) -> Result<()> {
    #[inline(always)]
    fn gather<const WIDTH: usize>(data: &[u8], pick: Pick, to: &mut [u8]) {
        let (data, to) = (data.as_chunks::<WIDTH>().0, to.as_chunks_mut().0);
        to.iter_mut().zip(pick.iter()).for_each(|(to, row)| *to = data[row]);
    }
    let data = from.take(count.saturating_mul(width))?;
    match (pick, width) {
        (Pick::Range(start, end), _) => out.extend(&data[start * width..end * width]),
        (_, 4) => gather::<4>(data, pick, out.grow(4 * pick.len())),
        (_, 8) => gather::<8>(data, pick, out.grow(8 * pick.len())),
        _ => pick.iter().for_each(|row| out.extend(&data[row * width..][..width])),
    }
    Ok(())
}

/// Integers whose width is not that of a lane.
#[inline(always)]
fn resized(
    from: &mut Cursor,
    count: usize,
    pick: Pick,
    width: usize,
    out: &mut Buf,
    scratch: &mut Scratch,
) -> Result<()> {
    let (lanes, scratch) = scratch.split();
    if width < 4 {
        integers::decode::<u32>(from, count, pick, lanes, scratch)?;
    } else {
        integers::decode::<u64>(from, count, pick, lanes, scratch)?;
    }
    #[inline(always)]
    fn convert<A: bytemuck::Pod, B: bytemuck::Pod>(
        from: &Buf,
        to: &mut Buf,
        make: impl Fn(A) -> B,
    ) {
        let from = from.items::<A>();
        to.grow(from.len()).iter_mut().zip(from).for_each(|(to, from)| *to = make(*from));
    }
    match width {
        1 => convert(lanes, out, |lane: u32| lane as u8),
        2 => convert(lanes, out, |lane: u32| lane as u16),
        16 => convert(lanes, out, |lane: i64| [lane, lane >> 63]),
        _ => convert(lanes, out, |lane: i64| [lane, lane >> 63, lane >> 63, lane >> 63]),
    }
    Ok(())
}

fn strings(
    from: &mut Cursor,
    total: usize,
    (spans, pick): (Spans, Pick),
    plan: &Plan,
    out: &mut Buf,
    scratch: &mut Scratch,
) -> Result<()> {
    let text = match plan {
        Plan::Digits(digits) => {
            let packed = digits.take(from, total)?;
            spans.each(pick, |span| digits.decode(packed, span, out, scratch));
            return Ok(());
        }
        Plan::Fsst(symbols) => {
            let (codes, decoded) = (from.bytes()?, scratch.split().0);
            let reach = match &spans {
                Spans::Together(span) => span.end,
                Spans::Apart(offsets) => offsets[offsets.len() - 1] as usize,
            };
            if reach > 8 * codes.len() {
                return Err(corrupt("compressed text ends too soon"));
            }
            if let Spans::Together(Range { start: 0, .. }) = spans {
                return symbols.decode(codes, reach, out);
            }
            symbols.decode(codes, reach, decoded)?;
            decoded.items()
        }
        _ => from.take(total)?,
    };
    spans.each(pick, |span| out.extend(&text[span]));
    Ok(())
}
