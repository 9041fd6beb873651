//! Arrow's dictionary types: a stripe stores their keys in place and their values on the side.
//!
//! While its batches share one dictionary, a stripe keeps that dictionary whole and the keys as they
//! are, so a category comes back with its codes and its unused values. From the first batch that
//! has another dictionary, the stripe adds only the values in use, and renumbers their keys.

use arrow_array::Array;
use arrow_schema::Field;

use super::{Interner, Refusal, Shape, Values};
use crate::bits::Bits;
use crate::limits::MAX_WEIGHT;

/// Where an array's first buffers lie, and its length. It keeps nothing alive, so another array can
/// come to have the same address: it is only ever a hint.
#[derive(PartialEq)]
pub(super) struct Address(Vec<usize>);

impl Address {
    pub fn of(array: &dyn Array) -> Self {
        let data = array.to_data();
        let own = data.buffers().iter().take(2);
        let inner = data.child_data().iter().flat_map(|child| child.buffers().first());
        let buffers = own.chain(inner).map(|buffer| buffer.as_ptr().addr());
        Self([data.len(), data.offset()].into_iter().chain(buffers).collect())
    }
}

/// The values of one dictionary, gathered over a stripe's batches.
pub(super) struct StripeDictionary {
    pub values: Values,
    /// Which of the values some key refers to. It may be shorter than they are.
    used: Bits,
    /// The latest dictionary that was adopted whole.
    pub adopted: Option<Address>,
    /// Made when keys are first renumbered, after which no dictionary is adopted.
    index: Option<Index>,
}

#[derive(Default)]
struct Index {
    identities: Interner,
    /// The key of each identity. An adopted dictionary may repeat a value.
    keys: Vec<u32>,
}

impl Index {
    /// The key of `values[row]`, which is `fresh_key` if that value is new.
    fn key(&mut self, values: &Values, row: usize, fresh_key: usize, spare: &mut Vec<u8>) -> usize {
        let number = self.identities.intern(identity(values, row, spare)) as usize;
        if number == self.keys.len() {
            self.keys.push(fresh_key as u32);
        }
        self.keys[number] as usize
    }
}

fn identity<'a>(values: &Values, row: usize, spare: &'a mut Vec<u8>) -> &'a [u8] {
    spare.clear();
    values.identity(row, spare);
    spare
}

impl StripeDictionary {
    pub fn new(field: &Field) -> Self {
        Self {
            values: Values::new(&Shape::of(field)),
            used: Bits::default(),
            adopted: None,
            index: None,
        }
    }

    pub fn capacity(&self) -> usize {
        let index = |index: &Index| index.identities.capacity() + 4 * index.keys.capacity();
        self.values.capacity() + self.index.as_ref().map_or(0, index)
    }

    pub fn mark_used(&mut self, keys: impl Iterator<Item = usize>) {
        self.used.push_many(false, self.values.len() - self.used.len());
        keys.for_each(|key| self.used.set(key));
    }

    /// The keys that are in use, ascending.
    pub fn used_keys(&self) -> Vec<u32> {
        self.used.ones().map(|key| key as u32).collect()
    }

    pub fn is_renumbered(&self) -> bool {
        self.index.is_some()
    }

    /// Whether each of `entries` is the value held for the key beside it.
    pub fn holds(&self, keys: impl IntoIterator<Item = usize>, entries: &Values) -> bool {
        let (mut held, mut given) = (Vec::new(), Vec::new());
        keys.into_iter().enumerate().all(|(row, key)| {
            identity(&self.values, key, &mut held) == identity(entries, row, &mut given)
        })
    }

    /// Takes a whole dictionary, unless it disagrees with the one held as far as both go.
    pub fn adopt(&mut self, entries: &Values) -> bool {
        if self.values == *entries {
            return true;
        }
        let shared = self.values.len().min(entries.len());
        let is_adopted = self.has_room_for(entries) && self.holds(0..shared, entries);
        if is_adopted {
            self.values.extend_range(entries, shared..entries.len());
        }
        is_adopted
    }

    /// The key of each of `entries`, adding those that are new, up to `most` in all.
    pub fn intern(&mut self, entries: &Values, most: usize) -> Result<Vec<u32>, Refusal> {
        let (known, mut spare) = (self.values.len(), Vec::new());
        let index = self.index.get_or_insert_with(|| {
            let mut index = Index::default();
            (0..known).for_each(|key| _ = index.key(&self.values, key, key, &mut spare));
            index
        });
        let (mut keys, mut fresh) = (Vec::with_capacity(entries.len()), Vec::new());
        for row in 0..entries.len() {
            let key = index.key(entries, row, known + fresh.len(), &mut spare);
            if key == known + fresh.len() {
                fresh.push(row as u32);
            }
            keys.push(key as u32);
        }
        if known + fresh.len() > most || !self.has_room_for(entries) {
            return Err(Refusal::Overflow);
        }
        self.values.extend_rows(entries, &fresh)?;
        Ok(keys)
    }

    fn has_room_for(&self, entries: &Values) -> bool {
        self.values.weight() + entries.weight() <= MAX_WEIGHT
    }
}
