//! Numbering distinct byte strings.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Gives each distinct byte string a number, in order of first appearance.
#[derive(Default)]
pub struct Interner {
    table: HashTable<Entry>,
    ends: Vec<usize>,
    bytes: Vec<u8>,
    hasher: RandomState,
}

struct Entry {
    /// Equal for equal strings, and enough to tell short ones apart without a look at `bytes`.
    sketch: [u64; 2],
    length: u32,
    number: u32,
}

#[inline(always)]
fn sketch(item: &[u8]) -> [u64; 2] {
    if let (Some(first), Some(last)) = (item.first_chunk(), item.last_chunk()) {
        [u64::from_le_bytes(*first), u64::from_le_bytes(*last)]
    } else if let (Some(first), Some(last)) = (item.first_chunk(), item.last_chunk()) {
        [u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into()]
    } else if let [first, ..] = *item {
        [u64::from(first) | u64::from(item[item.len() / 2]) << 8, item[item.len() - 1].into()]
    } else {
        [0, 0]
    }
}

#[inline(always)]
fn hash(hasher: &RandomState, item: &[u8]) -> u64 {
    let mut state = hasher.build_hasher();
    state.write(item);
    state.finish()
}

#[inline(always)]
fn stored<'a>(bytes: &'a [u8], ends: &[usize], entry: &Entry) -> &'a [u8] {
    let end = ends[entry.number as usize];
    &bytes[end - entry.length as usize..end]
}

impl Interner {
    /// With room for about this many strings, of `bytes` in all.
    pub fn with_capacity(count: usize, bytes: usize) -> Self {
        let (table, ends) = (HashTable::with_capacity(count), Vec::with_capacity(count));
        Self { table, ends, bytes: Vec::with_capacity(bytes), hasher: RandomState::default() }
    }

    /// The number of `item`, which is [`Self::len`] if it is new.
    #[inline]
    pub fn intern(&mut self, item: &[u8]) -> u32 {
        self.find(item).unwrap_or_else(|| self.insert(item))
    }

    /// The number of `item`, if it has one.
    #[inline(always)]
    pub fn find(&self, item: &[u8]) -> Option<u32> {
        let sketch = sketch(item);
        let is_same = |entry: &Entry| {
            entry.sketch == sketch
                && entry.length as usize == item.len()
                && (item.len() <= 16 || stored(&self.bytes, &self.ends, entry) == item)
        };
        self.table.find(hash(&self.hasher, item), is_same).map(|entry| entry.number)
    }

    fn insert(&mut self, item: &[u8]) -> u32 {
        let Self { table, ends, bytes, hasher } = self;
        let number = ends.len() as u32;
        bytes.extend_from_slice(item);
        ends.push(bytes.len());
        let entry = Entry { sketch: sketch(item), length: item.len() as u32, number };
        let rehash = |entry: &Entry| hash(hasher, stored(bytes, ends, entry));
        table.insert_unique(hash(hasher, item), entry, rehash);
        number
    }

    /// The string that has this number.
    pub fn get(&self, number: usize) -> &[u8] {
        &self.bytes[number.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[number]]
    }

    /// How many distinct strings.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Bytes allocated.
    pub fn capacity(&self) -> usize {
        self.table.allocation_size() + self.ends.capacity() * 8 + self.bytes.capacity()
    }
}
