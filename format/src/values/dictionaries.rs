//! Arrow's dictionary types: a stripe stores their keys in place and their values on the side.

use std::ops::Range;

use arrow_schema::Field;

use super::{Interner, Refusal, Shape, Values};
use crate::limits::MAX_WEIGHT;

/// The values of one dictionary, gathered over a stripe's batches.
pub(super) struct StripeDictionary {
    pub values: Values,
    identities: Interner,
    /// For an ordered dictionary, which may repeat a value: the identity at each place.
    places: Vec<u32>,
}

impl StripeDictionary {
    pub fn new(field: &Field) -> Self {
        let values = Values::new(&Shape::of(field));
        Self { values, identities: Interner::default(), places: Vec::new() }
    }

    pub fn capacity(&self) -> usize {
        self.values.capacity() + self.identities.capacity() + 4 * self.places.capacity()
    }

    /// The key of each of `entries`, adding those that are new, up to `most` in all.
    pub fn intern(&mut self, entries: &Values, most: usize) -> Result<Vec<u32>, Refusal> {
        let (mut keys, mut fresh) = (Vec::with_capacity(entries.len()), Vec::new());
        let known = self.values.len();
        for (row, key) in self.identify(entries).into_iter().enumerate() {
            if key as usize == known + fresh.len() {
                fresh.push(row as u32);
            }
            keys.push(key);
        }
        self.check_room(known + fresh.len() <= most, entries)?;
        self.values.extend_rows(entries, &fresh)?;
        Ok(keys)
    }

    /// Takes a whole ordered dictionary, which must agree with the one held as far as both go.
    pub fn adopt(&mut self, entries: &Values) -> Result<(), Refusal> {
        if self.values == *entries {
            return Ok(());
        }
        let places = self.identify(entries);
        let added: Range<usize> = self.places.len()..places.len();
        self.check_room(places.iter().zip(&self.places).all(|(new, old)| new == old), entries)?;
        if !added.is_empty() {
            self.values.extend_range(entries, added);
            self.places = places;
        }
        Ok(())
    }

    fn check_room(&self, fits: bool, entries: &Values) -> Result<(), Refusal> {
        let fits = fits && self.values.weight() + entries.weight() <= MAX_WEIGHT;
        if fits { Ok(()) } else { Err(Refusal::Overflow) }
    }

    fn identify(&mut self, entries: &Values) -> Vec<u32> {
        let mut identity = Vec::new();
        let number = |row| {
            identity.clear();
            entries.identity(row, &mut identity);
            self.identities.intern(&identity)
        };
        (0..entries.len()).map(number).collect()
    }
}
