//! Numbering distinct 64-bit words.

use std::hash::BuildHasher;

use dally_memory::Buf;
use foldhash::fast::RandomState;

/// Slots for each word. With so few collisions, numbering hardly ever branches.
const SPARSENESS: usize = 4;

/// Gives each distinct word a code, in order of first appearance.
#[derive(Default)]
pub(super) struct WordTable {
    /// Each `u32` is zero, or one more than a code.
    slots: Buf,
    /// The word of each value that a slot can have.
    words: Buf,
    hasher: RandomState,
}

#[inline(always)]
fn probe(slots: &[u32], words: &[i64], hasher: &RandomState, word: i64) -> usize {
    let mask = slots.len() - 1;
    let mut at = hasher.hash_one(word) as usize & mask;
    // One test for both a free slot and a match, as which of the two it is cannot be foreseen.
    while u64::from(slots[at]).min((words[slots[at] as usize] ^ word) as u64) != 0 {
        at = (at + 1) & mask;
    }
    at
}

impl WordTable {
    /// A table that holds about this many words before it grows.
    pub fn with_capacity(words: usize) -> Self {
        let mut table = Self::default();
        table.words.push(0i64);
        table.resize(words);
        table
    }

    /// The distinct words, by code.
    pub fn words(&self) -> &[i64] {
        &self.words.items()[1..]
    }

    /// The code of a word that has one.
    pub fn code(&self, word: i64) -> u32 {
        let slots = self.slots.items::<u32>();
        slots[probe(slots, self.words.items(), &self.hasher, word)] - 1
    }

    /// Writes the code of each of `items`.
    pub fn number<T: Copy + Into<i64>>(&mut self, items: &[T], codes: &mut [u32]) {
        let mut known = self.words().len();
        let slots = self.slots.items::<u32>().len();
        if known * SPARSENESS > slots || known + items.len() > slots / 2 {
            self.resize(2 * known + items.len());
        }
        self.words.grow::<i64>(items.len());
        let (slots, words) = (self.slots.items_mut::<u32>(), self.words.items_mut::<i64>());
        let hasher = self.hasher.clone();
        for (item, code) in items.iter().zip(codes) {
            let word = (*item).into();
            let at = probe(slots, words, &hasher, word);
            let is_new = slots[at] == 0;
            words[known + 1] = word;
            known += usize::from(is_new);
            let slot = std::hint::select_unpredictable(is_new, known as u32, slots[at]);
            (slots[at], *code) = (slot, slot - 1);
        }
        self.words.truncate((known + 1) * size_of::<i64>());
    }

    fn resize(&mut self, capacity: usize) {
        self.slots.truncate(0);
        let slots = self.slots.grow::<u32>((capacity * SPARSENESS).next_power_of_two());
        slots.fill(0);
        let words = self.words.items::<i64>();
        for (slot, word) in words.iter().enumerate().skip(1) {
            slots[probe(slots, words, &self.hasher, *word)] = slot as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_follow_first_appearances_while_the_table_grows() {
        let word = |code: u32| -i64::from(code) << 40;
        let expected: Vec<u32> = (0..5000).flat_map(|code| [code, code / 3, 0]).collect();
        let items: Vec<i64> = expected.iter().copied().map(word).collect();
        let (mut table, mut codes) = (WordTable::with_capacity(0), vec![0; items.len()]);
        for (items, codes) in items.chunks(700).zip(codes.chunks_mut(700)) {
            table.number(items, codes);
        }
        assert_eq!(codes, expected);
        assert!(table.words().iter().copied().eq((0..5000).map(word)));
        assert_eq!(table.code(word(4321)), 4321);
    }
}
