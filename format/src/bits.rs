//! Bitmaps.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, Buffer};

use crate::kernels::accelerated;
use crate::kernels::deposit::deposit;

/// A growable bitmap, least significant bit first. Bits past its length are clear.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bits {
    words: Vec<u64>,
    len: usize,
}

/// The lowest `count` bits, of at most 64.
#[inline(always)]
pub(crate) fn low_bits(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// The 64 bits from position `start`, with zeros past the end.
#[inline(always)]
pub(crate) fn word_at(words: &[u64], start: usize) -> u64 {
    let word = |index: usize| u128::from(words.get(index).copied().unwrap_or(0));
    ((word(start / 64) | word(start / 64 + 1) << 64) >> (start % 64)) as u64
}

/// How many bits of `range` are set.
#[inline(always)]
pub(crate) fn count_ones(words: &[u64], range: Range<usize>) -> usize {
    let part = |at: usize| words.get(at / 64).map_or(0, |w| (w & low_bits(at % 64)).count_ones());
    let mut count = part(range.end) as usize;
    for word in &words[range.start / 64..range.end / 64] {
        count += word.count_ones() as usize;
    }
    count - part(range.start) as usize
}

/// The positions of a word's set bits.
#[inline(always)]
pub fn ones_of(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (word != 0).then_some(word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        position
    })
}

impl Bits {
    /// `len` equal bits.
    pub fn filled(value: bool, len: usize) -> Self {
        let mut bits = Self::default();
        bits.push_many(value, len);
        bits
    }

    /// A copy of Arrow's bitmap.
    pub fn from_arrow(buffer: &BooleanBuffer) -> Self {
        let mut bits = Self::default();
        bits.extend_arrow(buffer, 0..buffer.len());
        bits
    }

    /// How many bits.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bits, 64 to a word.
    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The bit at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> bool {
        self.words[index / 64] >> (index % 64) & 1 == 1
    }

    /// Sets the bit at `index`, which is below the length.
    #[inline(always)]
    pub fn set(&mut self, index: usize) {
        self.words[index / 64] |= 1 << (index % 64);
    }

    /// Sets the bit at `base` plus each of `positions`, which ascend. None after them is set yet.
    pub fn set_ascending(&mut self, base: usize, positions: &[u16]) {
        let Some(first) = positions.first() else { return };
        // The word stays in a register, where `set` would wait for each store to land.
        let mut last = (base + usize::from(*first)) / 64;
        let mut word = self.words[last];
        for position in positions.iter().map(|position| base + usize::from(*position)) {
            word = word & u64::from(position / 64 == last).wrapping_neg() | 1 << (position % 64);
            last = position / 64;
            self.words[last] = word;
        }
    }

    /// How many bits are set.
    pub fn count(&self) -> usize {
        self.count_in(0..self.len)
    }

    /// How many bits of `range` are set.
    pub fn count_in(&self, range: Range<usize>) -> usize {
        accelerated(
            #[inline(always)]
            || count_ones(&self.words, range),
        )
    }

    /// The positions of the set bits.
    #[inline(always)]
    pub fn ones(&self) -> impl Iterator<Item = usize> {
        let words = self.words.iter().enumerate();
        words.flat_map(|(index, word)| ones_of(*word).map(move |bit| index * 64 + bit))
    }

    /// Appends one bit.
    #[inline(always)]
    pub fn push(&mut self, value: bool) {
        self.push_word(u64::from(value), 1);
    }

    /// Appends the lowest `count` bits of `word`, at least one.
    #[inline(always)]
    pub fn push_word(&mut self, word: u64, count: usize) {
        let (word, used) = (word & low_bits(count), self.len % 64);
        match self.words.last_mut() {
            Some(last) if used > 0 => {
                *last |= word << used;
                if used + count > 64 {
                    self.words.push(word >> (64 - used));
                }
            }
            _ => self.words.push(word),
        }
        self.len += count;
    }

    /// Appends `count` equal bits.
    #[inline]
    pub fn push_many(&mut self, value: bool, count: usize) {
        let (word, end) = (if value { u64::MAX } else { 0 }, self.len + count);
        if let (Some(last), used @ 1..) = (self.words.last_mut(), self.len % 64) {
            *last |= word << used;
        }
        self.words.resize(end.div_ceil(64), word);
        self.len = end;
        self.clear_tail();
    }

    /// Appends clear bits up to a whole word.
    #[inline(always)]
    pub fn pad(&mut self) {
        self.len = self.words.len() * 64;
    }

    /// Appends `range` of another bitmap's words.
    #[inline(always)]
    pub fn extend(&mut self, words: &[u64], range: Range<usize>) {
        if (self.len | range.start).is_multiple_of(64) {
            self.words.extend_from_slice(&words[range.start / 64..range.end.div_ceil(64)]);
            self.len += range.len();
            return self.clear_tail();
        }
        for start in range.clone().step_by(64) {
            self.push_word(word_at(words, start), (range.end - start).min(64));
        }
    }

    /// Appends `range` of Arrow's bitmap.
    pub fn extend_arrow(&mut self, buffer: &BooleanBuffer, range: Range<usize>) {
        let chunks = buffer.inner().bit_chunks(buffer.offset() + range.start, range.len());
        chunks.iter().for_each(|word| self.push_word(word, 64));
        if chunks.remainder_len() > 0 {
            self.push_word(chunks.remainder_bits(), chunks.remainder_len());
        }
    }

    /// Shortens it to at most `len` bits.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
        self.words.truncate(self.len.div_ceil(64));
        self.clear_tail();
    }

    #[inline(always)]
    fn clear_tail(&mut self) {
        if let (Some(last), used @ 1..) = (self.words.last_mut(), self.len % 64) {
            *last &= low_bits(used);
        }
    }

    /// Every bit flipped.
    #[must_use]
    pub fn inverted(mut self) -> Self {
        self.words.iter_mut().for_each(|word| *word = !*word);
        self.clear_tail();
        self
    }

    /// Which bits differ from the one before, where that of the first is clear.
    #[must_use]
    pub fn flips(&self) -> Self {
        let mut flips = self.clone();
        flips.words.iter_mut().for_each(|word| *word ^= *word << 1);
        let later = flips.words.iter_mut().skip(1);
        later.zip(&self.words).for_each(|(word, before)| *word ^= before >> 63);
        flips.clear_tail();
        flips
    }

    /// How many [flips](Self::flips) there are.
    pub fn count_flips(&self) -> usize {
        let Some(first) = self.words.first() else { return 0 };
        let flips = |word: u64, before: u64| (word ^ (word << 1 | before >> 63)).count_ones();
        let later = accelerated(
            #[inline(always)]
            || self.words.windows(2).map(|pair| flips(pair[1], pair[0]) as usize).sum::<usize>(),
        );
        // The clear bits that pad the last word are no flip.
        let is_cut = !self.len.is_multiple_of(64) && self.get(self.len - 1);
        flips(*first, 0) as usize + later - usize::from(is_cut)
    }

    /// This bitmap with its set bits replaced, in order, by those of `inner`.
    #[must_use]
    pub fn spread(&self, inner: &Bits) -> Self {
        Self { words: deposit(&inner.words, &self.words), len: self.len }
    }

    /// Hands the bits to Arrow.
    pub fn into_arrow(self) -> BooleanBuffer {
        BooleanBuffer::new(Buffer::from_vec(self.words), 0, self.len)
    }
}

impl FromIterator<bool> for Bits {
    fn from_iter<I: IntoIterator<Item = bool>>(values: I) -> Self {
        let mut bits = Self::default();
        values.into_iter().for_each(|value| bits.push(value));
        bits
    }
}

/// Which rows hold a value. Most columns have no nulls, and then keep no bitmap.
#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
    /// This many rows, all present.
    All(usize),
    /// The rows whose bit is set.
    Some(Bits),
}

impl Presence {
    /// How many rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        match self {
            Self::All(rows) => *rows,
            Self::Some(bits) => bits.len(),
        }
    }

    /// The bitmap, if there is one.
    #[inline(always)]
    pub fn bits(&self) -> Option<&Bits> {
        if let Self::Some(bits) = self { Some(bits) } else { None }
    }

    /// The bitmap, made if need be.
    #[inline(always)]
    pub fn bits_mut(&mut self) -> &mut Bits {
        if let Self::All(rows) = *self {
            *self = Self::Some(Bits::filled(true, rows));
        }
        let Self::Some(bits) = self else { unreachable!("just replaced") };
        bits
    }

    /// The bitmap, made if need be.
    pub fn into_bits(mut self) -> Bits {
        std::mem::take(self.bits_mut())
    }

    /// Appends `count` rows that are present.
    #[inline(always)]
    pub fn push_present(&mut self, count: usize) {
        match self {
            Self::All(rows) => *rows += count,
            Self::Some(bits) => bits.push_many(true, count),
        }
    }

    /// The rows that remain when `inner`, which has one row for each present row, also applies.
    #[must_use]
    pub fn within(&self, inner: Presence) -> Self {
        match (self, inner) {
            (Self::All(_), inner) => inner,
            (outer, Self::All(_)) => outer.clone(),
            (Self::Some(outer), Self::Some(inner)) => Self::Some(outer.spread(&inner)),
        }
    }
}
