//! Blocks of bits: boolean values, and which rows are present.

use std::ops::Range;

use dally_memory::{Buf, Scratch};

use super::integers;
use super::recipe::{Recipe, bit_length};
use crate::bits::{Bits, count_ones, low_bits};
use crate::cursor::{Cursor, Put};
use crate::error::{Result, corrupt, unsupported};
use crate::kernels::wide;
use crate::pick::Pick;

const NONE: u8 = 0;
const ALL: u8 = 1;
const BITMAP: u8 = 2;
/// The gaps before each bit that is set.
const SET: u8 = 3;
/// The gaps before each bit that is clear.
const CLEAR: u8 = 4;
/// The gaps before each bit that differs from the one before, which at first is clear.
const FLIPS: u8 = 5;
/// With at most one row in this many picked, searching a list of bits beats making their bitmap.
const SEARCHED_SHARE: usize = 256;

/// Appends a block of `range` of `bits`, and returns how many are set.
pub(super) fn encode(bits: &Bits, range: Range<usize>, out: &mut Vec<u8>) -> usize {
    let (count, set) = (range.len(), bits.count_in(range.clone()));
    if set == 0 || set == count {
        out.extend((count > 0).then_some(if set == 0 { NONE } else { ALL }));
        return set;
    }
    let mut own = Bits::default();
    own.extend(bits.words(), range);
    let forms = [(set, SET), (count - set, CLEAR), (own.count_flips(), FLIPS)];
    let (marks, tag) = forms.into_iter().min().unwrap_or(forms[0]);
    // A list of positions is slower to read than a bitmap, so it must be much smaller.
    if marks * (bit_length((count / marks) as u64) + 3) + 32 > count / 2 {
        out.push(BITMAP);
        out.extend_from_slice(&bytemuck::cast_slice(own.words())[..count.div_ceil(8)]);
        return set;
    }
    let marked = match tag {
        SET => own,
        CLEAR => own.inverted(),
        _ => own.flips(),
    };
    let gaps = gaps(marked.words(), marks);
    out.push(tag);
    out.varint(marks as u64);
    Recipe::Packed.encode(&gaps, out);
    set
}

/// How many positions are skipped before each of the `marks` bits that are set.
fn gaps(words: &[u64], marks: usize) -> Vec<i64> {
    const STEP: usize = 3;
    let (mut gaps, mut found) = (vec![0; marks + STEP], 0);
    wide! {
        for (mut word, first) in words.iter().copied().zip((0..).step_by(64)) {
            // Whole steps spare most words a branch. The next word overwrites what is too many.
            let end = found + word.count_ones() as usize;
            loop {
                for position in &mut gaps[found..found + STEP] {
                    *position = first + i64::from(word.trailing_zeros());
                    word &= word.wrapping_sub(1);
                }
                found = end.min(found + STEP);
                if word == 0 {
                    break;
                }
            }
        }
        gaps.truncate(marks);
        (1..marks).rev().for_each(|mark| gaps[mark] -= gaps[mark - 1] + 1);
    }
    gaps
}

/// What a block holds, for the rows that were asked for.
pub(super) enum Block<'a> {
    None,
    All,
    Mixed {
        /// The bits from row `first`, which is a multiple of 64, as far as was asked.
        words: &'a [u64],
        first: usize,
        /// Bits set before `first`, and in the whole block.
        before: usize,
        set: usize,
    },
}

/// Reads a block of `count` bits, of which `span` are wanted.
#[inline(always)]
pub(super) fn decode<'a>(
    from: &mut Cursor,
    count: usize,
    span: Range<usize>,
    words: &'a mut Buf,
    scratch: &mut Scratch,
) -> Result<Block<'a>> {
    match if count == 0 { NONE } else { from.byte()? } {
        NONE => Ok(Block::None),
        ALL => Ok(Block::All),
        BITMAP => {
            let (bytes, whole) = (from.take_padded(count.div_ceil(8))?, count.div_ceil(64));
            let (to, mut set) = (words.grow::<u64>(whole), 0);
            if let Some(bytes) = bytes.get(..8 * whole) {
                for (word, bytes) in to.iter_mut().zip(bytes.as_chunks().0) {
                    *word = u64::from_le_bytes(*bytes);
                    set += word.count_ones() as usize;
                }
            } else {
                bytemuck::cast_slice_mut(to)[..bytes.len()].copy_from_slice(bytes);
                set = count_ones(to, 0..64 * whole);
            }
            let excess = to[whole - 1] & !low_bits(count - 64 * (whole - 1));
            to[whole - 1] ^= excess;
            let set = set - excess.count_ones() as usize;
            Ok(Block::Mixed { words: to, first: 0, before: 0, set })
        }
        tag @ (SET | CLEAR | FLIPS) => wide!(listed(tag, from, count, span, words, scratch)),
        tag => Err(unsupported(format!("boolean encoding {tag}"))),
    }
}

/// Moves past a block of `count` bits, and says how many are set.
pub(super) fn count_set(from: &mut Cursor, count: usize, scratch: &mut Scratch) -> Result<usize> {
    let (words, scratch) = scratch.split();
    if from.clone().byte()? == SET {
        let marks = from.byte().and_then(|_| from.count(count))?;
        return integers::decode::<u32>(from, marks, Pick::all(0), words, scratch).map(|()| marks);
    }
    Ok(match decode(from, count, 0..0, words, scratch)? {
        Block::None => 0,
        Block::All => count,
        Block::Mixed { set, .. } => set,
    })
}

/// If the next block lists its set bits and `rows` are far fewer, reads it and gives those bits.
#[inline(always)]
pub(super) fn sparse_positions<'a>(
    from: &mut Cursor,
    (count, rows): (usize, usize),
    positions: &'a mut Buf,
    scratch: &mut Scratch,
) -> Result<Option<&'a [u32]>> {
    let mut block = from.clone();
    if rows * SEARCHED_SHARE > count || block.byte()? != SET {
        return Ok(None);
    }
    *from = block;
    wide!(marks_of(from, count, positions, scratch)).map(Some)
}

/// The positions of a block's marks.
#[inline(always)]
fn marks_of<'a>(
    from: &mut Cursor,
    count: usize,
    gaps: &'a mut Buf,
    scratch: &mut Scratch,
) -> Result<&'a [u32]> {
    let marks = from.count(count)?;
    integers::decode::<u32>(from, marks, Pick::all(marks), gaps, scratch)?;
    let (positions, mut next) = (gaps.items_mut::<u32>(), 0);
    for position in positions.iter_mut() {
        next += *position as usize + 1;
        *position = (next - 1) as u32;
    }
    if next > count {
        return Err(corrupt("a bit lies outside its block"));
    }
    Ok(positions)
}

#[inline(always)]
fn listed<'a>(
    tag: u8,
    from: &mut Cursor,
    count: usize,
    span: Range<usize>,
    words: &'a mut Buf,
    scratch: &mut Scratch,
) -> Result<Block<'a>> {
    let (gaps, scratch) = scratch.split();
    let positions = marks_of(from, count, gaps, scratch)?;
    let marks = positions.len();
    let (first, end) = (span.start / 64 * 64, span.end.next_multiple_of(64).min(count));
    let below = |row: usize| positions.partition_point(|position| (*position as usize) < row);
    let (earlier, to) = (below(first), words.grow::<u64>((end - first).div_ceil(64)));
    to.fill(0);
    // The word stays in a register, as reading it back would wait for each store.
    let (mut last, mut word) = (0, 0);
    for position in &positions[earlier..below(end)] {
        let at = (*position as usize - first) / 64;
        word = std::hint::select_unpredictable(at == last, word, 0) | 1 << (position % 64);
        (to[at], last) = (word, at);
    }
    let (before, set) = match tag {
        SET => (earlier, marks),
        CLEAR => {
            to.iter_mut().for_each(|word| *word = !*word);
            (first - earlier, count - marks)
        }
        _ => {
            let mut fill = if earlier % 2 == 1 { u64::MAX } else { 0 };
            for word in to.iter_mut() {
                // Each bit becomes the parity of the flips up to it.
                *word =
                    fill ^ [1, 2, 4, 8, 16, 32].iter().fold(*word, |word, by| word ^ word << by);
                fill = (*word as i64 >> 63) as u64;
            }
            let set_below = |row: usize| {
                let clip =
                    |position: Option<&u32>| position.map_or(row, |at| row.min(*at as usize));
                positions.chunks(2).map(|run| clip(run.get(1)) - clip(run.first())).sum()
            };
            (set_below(first), set_below(count))
        }
    };
    Ok(Block::Mixed { words: to, first, before, set })
}
