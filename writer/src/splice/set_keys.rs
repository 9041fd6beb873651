//! Giving some rows of a flat map new entries, by encoding only the streams of their keys.

use std::collections::BTreeMap;

use arrow_array::{Array, MapArray};
use arrow_schema::DataType;
use dally_format::bits::{Bits, Presence};
use dally_format::error::Result;
use dally_format::layout::{bounds_order, presence_shape};
use dally_format::metadata::field_statistics;
use dally_format::stream::{Effort, Stream};
use dally_format::values::{Interner, Lowerer, Values, mismatch, span};
use foldhash::HashMap;

use super::map::{Key, StoredMap};
use crate::flatmap::KEY_CHUNK_BYTES;
use crate::flush::{checked_encode, encode_presence};

/// With more keys than this, the writer had better choose anew which are common.
const MOST_KEYS: usize = 1024;

/// The entries of one key among the new ones.
struct Entries {
    rows: Bits,
    positions: Vec<u32>,
}

fn presence_of(rows: Bits) -> Presence {
    if rows.count() == rows.len() { Presence::All(rows.len()) } else { Presence::Some(rows) }
}

/// Each key of `maps`, which belong to these of a stripe's rows. `None` if there are too many, or a
/// row repeats one.
fn group(maps: &Values, (rows, all_rows): (&[u32], usize)) -> Option<(Interner, Vec<Entries>)> {
    let (present, Values::List { offsets, items }) = maps.present() else { mismatch() };
    let Values::Struct(pair) = &**items else { mismatch() };
    let (mut keys, mut groups) = (Interner::default(), Vec::new());
    for (list, row) in present.into_bits().ones().map(|at| rows[at] as usize).enumerate() {
        for entry in span(offsets, list..list + 1) {
            let number = keys.intern(pair[0].item(entry)) as usize;
            if number == groups.len() {
                groups.push(Entries { rows: Bits::filled(false, all_rows), positions: Vec::new() });
            }
            if groups[number].rows.get(row) || number >= MOST_KEYS {
                return None;
            }
            groups[number].rows.set(row);
            groups[number].positions.push(entry as u32);
        }
    }
    Some((keys, groups))
}

impl StoredMap<'_> {
    /// False if the map must be written anew: its rows would no longer repeat or be sorted, or the
    /// keys are many or lie in buckets.
    pub fn set_keys(&mut self, rows: &[u32], maps: &MapArray) -> Result<bool> {
        let field = self.node.field.as_ref().clone().with_nullable(true);
        if self.old.codes.exists() || matches!(field.data_type(), DataType::Map(_, true)) {
            return Ok(false);
        }
        let lowered = Lowerer::new(field.data_type()).lower(maps, &field, 0..maps.len(), None);
        let Ok(maps) = lowered else { return Ok(false) };
        let Some((keys, groups)) = group(&maps, (rows, self.stripe.rows)) else { return Ok(false) };
        if self.has_in_buckets(&keys)? {
            return Ok(false);
        }
        let (present, Values::List { items, .. }) = maps.present() else { mismatch() };
        let Values::Struct(pair) = &**items else { mismatch() };
        self.fill_nulls(present.into_bits().ones().map(|at| rows[at] as usize))?;
        let old_keys = self.keys.iter().enumerate();
        let old = HashMap::from_iter(
            old_keys.filter_map(|(at, key)| Some((keys.find(&key.stored)?, at))),
        );
        for (number, Entries { rows, positions }) in groups.into_iter().enumerate() {
            let at = old.get(&(number as u32)).copied().unwrap_or_else(|| {
                let old = Stream { slot: self.keys.len() as u32, ..Stream::default() };
                let stored = keys.get(number).to_vec();
                self.keys.push(Key { stored, old, stream: None, gained: None });
                self.keys.len() - 1
            });
            self.set_key(at, rows, pair[1].picked(&positions)?)?;
        }
        Ok(true)
    }

    fn has_in_buckets(&self, keys: &Interner) -> Result<bool> {
        let bucket = |key: usize| self.old.bucket_of(keys.get(key));
        let named = (0..keys.len()).filter_map(bucket).map(|at| (at, &self.buckets[at].old));
        for stream in BTreeMap::from_iter(named).into_values().filter(|stream| stream.exists()) {
            let bucket = self.stripe.decode(stream, &self.fields.bucket_stream())?;
            let (_, Values::List { items, .. }) = bucket.present() else { mismatch() };
            let Values::Struct(fields) = &**items else { mismatch() };
            if (0..items.len()).any(|entry| keys.find(fields[0].item(entry)).is_some()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes these rows maps where they are null.
    fn fill_nulls(&mut self, filled: impl Iterator<Item = usize>) -> Result<()> {
        if self.old_presence.exists() {
            let old = self.stripe.decode(&self.old_presence, &presence_shape())?;
            let mut rows = old.into_parts().0.into_bits();
            filled.for_each(|row| rows.set(row));
            let presence = Values::Unit(rows.count()).optional(presence_of(rows));
            self.presence = encode_presence(&presence, Effort::Fast)?;
        }
        Ok(())
    }

    /// Gives the key at this position `values` in `rows`. The other rows keep theirs.
    fn set_key(&mut self, at: usize, mut rows: Bits, mut values: Values) -> Result<()> {
        let (shape, key) = (self.fields.key_stream(), &mut self.keys[at]);
        let mut gained = rows.clone();
        if key.old.exists() {
            let (had, old) = self.stripe.decode(&key.old, &shape)?.into_parts();
            let (had, mut picks) = (had.into_bits(), Vec::new());
            let (mut next_new, mut next_old) = (0, values.len() as u32);
            gained = (0..rows.len()).map(|row| rows.get(row) && !had.get(row)).collect();
            for row in 0..rows.len() {
                let (is_new, is_old) = (rows.get(row), had.get(row));
                if is_new || is_old {
                    picks.push(if is_new { next_new } else { next_old });
                    rows.set(row);
                }
                (next_new, next_old) = (next_new + u32::from(is_new), next_old + u32::from(is_old));
            }
            values.append(&old);
            values = values.picked(&picks)?;
        }
        let (values, data_type) =
            (values.optional(presence_of(rows)), self.fields.value.data_type());
        let mut encoded = checked_encode(
            &values,
            &shape,
            Effort::Fast,
            KEY_CHUNK_BYTES,
            bounds_order(data_type),
        )?;
        if let DataType::Struct(fields) = data_type {
            encoded.stream.fields = field_statistics(&values, fields, None);
        }
        (key.stream, key.gained) = (Some(encoded), (gained.count() > 0).then_some(gained));
        Ok(())
    }
}
