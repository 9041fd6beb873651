//! Finding keys in maps that are in memory.

use std::fmt::Display;
use std::ops::Range;

use arrow_array::{Array, MapArray, UInt32Array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer, i256};
use arrow_schema::{Field, FieldRef};
use dally_format::error::{Result, invalid};
use dally_format::key::MapKey;
use foldhash::HashMap;

use super::domain::{Domain, Kind, Point};
use super::predicate::Rule;
use super::{kernels, rows};
use crate::expr::literal::Literal;
use crate::expr::number::Position;
use crate::types::entry_fields;

/// The key that `literal` names in a map with these `entries`, and the field of the map's values.
///
/// Keys that are neither integers nor bytes, such as dates, become the whole numbers of their
/// [`Domain`]. Maps with such keys are never flat, so only this module reads those numbers.
pub(crate) fn bind_key<'a>(
    entries: &'a Field,
    literal: &Literal,
    map: &dyn Display,
) -> Result<(MapKey, &'a FieldRef)> {
    let Some((keys, values)) = entry_fields(entries) else {
        return Err(invalid(format_args!("{map} is not a map of keys and values")));
    };
    let key = Domain::of(keys.data_type()).and_then(|domain| match (domain.kind, literal) {
        (Kind::Text, Literal::String(text)) => Some(text.into()),
        (Kind::Text, _) | (Kind::Exact { .. }, Literal::Boolean(_)) => None,
        _ => match domain.locate(literal)? {
            Point::Bytes(bytes) => Some(bytes.into()),
            Point::Number(Position { inexact: true, .. }) => None,
            Point::Number(Position { floor, .. }) => floor.to_i128().map(MapKey::Integer),
        },
    });
    let key_type = keys.data_type();
    let wrong =
        || invalid(format_args!("{literal} cannot be a key of {map}, whose keys are {key_type}"));
    Ok((key.ok_or_else(wrong)?, values))
}

/// The entries that a map's rows cover, which are fewer than all if it is a slice.
pub(crate) fn entry_range(map: &MapArray) -> Range<usize> {
    let offsets = map.value_offsets();
    offsets[0] as usize..offsets[map.len()] as usize
}

/// Which of the entries in [`entry_range`] have one of `keys`.
pub(crate) fn entries_with(map: &MapArray, keys: &[MapKey]) -> Result<BooleanBuffer> {
    let range = entry_range(map);
    let rule = Rule::one_of(&key_domain(map)?, keys.iter().map(point));
    if rule.as_constant().is_some() {
        return Ok(BooleanBuffer::new_unset(range.len()));
    }
    kernels::matches(&rule.predicate, &map.keys().slice(range.start, range.len()))
}

/// Calls `found` with the index among `keys`, the row and the entry, for the first entry that each
/// row has with each of `keys`. Rows ascend.
pub(crate) fn for_each_first_entry(
    map: &MapArray,
    keys: &[MapKey],
    mut found: impl FnMut(usize, usize, u32),
) -> Result<()> {
    let (start, offsets) = (entry_range(map).start, map.value_offsets());
    let hits = entries_with(map, keys)?;
    let hits: UInt32Array = hits.set_indices().map(|entry| (start + entry) as u32).collect();
    let slots = if keys.len() > 1 { slots(map, &hits, keys)? } else { vec![0; hits.len()] };
    let (mut row, mut last_rows) = (0, vec![usize::MAX; keys.len()]);
    for (&entry, slot) in hits.values().iter().zip(slots) {
        while offsets[row + 1] as u32 <= entry {
            row += 1;
        }
        if std::mem::replace(&mut last_rows[slot], row) != row && map.is_valid(row) {
            found(slot, row, entry);
        }
    }
    Ok(())
}

/// For each of `keys`, the position of its first entry in each row, or null.
pub(crate) fn first_entries(map: &MapArray, keys: &[MapKey]) -> Result<Vec<UInt32Array>> {
    let absent = |_| {
        let mut found = BooleanBufferBuilder::new(map.len());
        found.append_n(map.len(), false);
        (vec![0; map.len()], found)
    };
    let mut columns: Vec<_> = keys.iter().map(absent).collect();
    for_each_first_entry(map, keys, |slot, row, entry| {
        let (positions, found) = &mut columns[slot];
        positions[row] = entry;
        found.set_bit(row, true);
    })?;
    let finish = |(positions, mut found): (Vec<u32>, BooleanBufferBuilder)| {
        UInt32Array::new(positions.into(), Some(NullBuffer::new(found.finish())))
    };
    Ok(columns.into_iter().map(finish).collect())
}

/// Which of `keys` each of the entries at `hits` has.
fn slots(map: &MapArray, hits: &UInt32Array, keys: &[MapKey]) -> Result<Vec<usize>> {
    let (mut numbers, mut strings) = (HashMap::default(), HashMap::default());
    for (slot, key) in keys.iter().enumerate() {
        match point(key) {
            Point::Number(position) => numbers.insert(position.floor, slot),
            Point::Bytes(bytes) => strings.insert(bytes, slot),
        };
    }
    let found = arrow_select::take::take(map.keys(), hits, None)?;
    let slots: Option<_> = if key_domain(map)?.is_bytes() {
        rows::bytes(&found)?.into_iter().map(|key| strings.get(key).copied()).collect()
    } else {
        rows::integers(&found)?.iter().map(|key: &i256| numbers.get(key).copied()).collect()
    };
    slots.ok_or_else(|| invalid(format_args!("cannot choose keys of type {}", map.key_type())))
}

fn key_domain(map: &MapArray) -> Result<Domain> {
    Domain::of(map.key_type())
        .ok_or_else(|| invalid(format_args!("cannot look up keys of type {}", map.key_type())))
}

fn point(key: &MapKey) -> Point {
    match key {
        MapKey::Integer(number) => Point::Number(Position::at(*number)),
        MapKey::String(text) => Point::Bytes(text.clone().into()),
        MapKey::Binary(bytes) => Point::Bytes(bytes.clone()),
        _ => Point::Number(Position::beyond(false)),
    }
}
