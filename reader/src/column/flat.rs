//! Finding the streams of a flat map's keys.

use std::collections::BTreeMap;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef};
use dally_format::checksum::key_hash;
use dally_format::error::{Result, corrupt};
use dally_format::key::MapKey;
use dally_format::layout::{MapFields, Node, order_shape};
use dally_format::metadata::FlatMap;
use dally_format::stream::Stream;
use dally_format::values::{Shape, Values, slot_bits, with_nulls};
use foldhash::HashSet;

use super::assembly::{Assembly, Flat, KeyStruct, Leaf};
use super::resolve::{Resolver, array_bytes, nulls};
use crate::cost::repays_row_index;
use crate::filter::Step;
use crate::projection::Narrow;

/// What the directory has for some keys.
#[derive(Default)]
struct Found {
    streams: Vec<(Vec<u8>, Stream)>,
    buckets: BTreeMap<usize, Stream>,
}

/// Where the first entries with a key are.
enum KeyLocation {
    Stream(Stream),
    Bucket,
    Nowhere,
}

fn fields_of(node: &Node) -> Result<MapFields> {
    node.map_fields().ok_or_else(|| corrupt("a map with such keys cannot be flat"))
}

/// `None` for a key that a map of this type cannot have.
fn stored_form(fields: &MapFields, key: &MapKey) -> Option<Vec<u8>> {
    fields.key_type.encode(key).ok().flatten()
}

impl Resolver<'_, '_> {
    fn find_all(&mut self, node: &Node, map: &FlatMap) -> Result<Found> {
        let (mut found, mut is_complete) = (Found::default(), true);
        for number in 0..map.pages() {
            let Some(page) = self.pages.keys(node.number, map, number)? else {
                is_complete = false;
                continue;
            };
            for index in 0..page.keys() {
                found.streams.push((page.key(index)?.to_vec(), page.stream(index)?));
            }
            for bucket in (number..map.buckets).step_by(map.pages()) {
                found.buckets.insert(bucket, page.bucket(bucket)?);
            }
        }
        if is_complete && found.streams.len() != map.keys {
            return Err(corrupt("a map's pages do not list all its keys"));
        }
        Ok(found)
    }

    /// Adds the stream of `key`, and the bucket that may hold its entries or its repeats.
    fn find(&mut self, node: &Node, map: &FlatMap, key: &[u8], found: &mut Found) -> Result<()> {
        let Some(page) = self.pages.keys(node.number, map, map.page_of(key))? else {
            return Ok(());
        };
        let stream = page.find(key)?;
        if map.buckets > 0 && (stream.is_none() || map.has_repeats) {
            let bucket = key_hash(key) as usize % map.buckets;
            found.buckets.insert(bucket, page.bucket(bucket)?);
        }
        found.streams.extend(stream.map(|stream| (key.to_vec(), stream)));
        Ok(())
    }

    fn location(
        &mut self,
        node: &Node,
        map: &FlatMap,
        fields: &MapFields,
        key: &MapKey,
    ) -> Result<KeyLocation> {
        let mut found = Found::default();
        stored_form(fields, key).map_or(Ok(()), |key| self.find(node, map, &key, &mut found))?;
        Ok(match found.streams.pop() {
            Some((_, stream)) if stream.exists() && (stream.slot as usize) < map.keys => {
                KeyLocation::Stream(stream)
            }
            Some(_) => return Err(corrupt("a key's entry is impossible")),
            None if found.buckets.values().any(Stream::exists) => KeyLocation::Bucket,
            None => KeyLocation::Nowhere,
        })
    }

    fn index(&mut self, map: &FlatMap, streams: Range<usize>) {
        let index = map.row_index.clone().filter(|_| repays_row_index(streams.len()));
        self.streams.row_indexes.extend(index.map(|index| (index, streams)));
    }

    /// The map with all its keys, or only `chosen` ones.
    pub(super) fn flat(
        &mut self,
        node: &Node,
        field: FieldRef,
        presence: Stream,
        map: &FlatMap,
        chosen: Option<&[MapKey]>,
    ) -> Result<Assembly> {
        let fields = fields_of(node)?;
        let chosen: Option<HashSet<_>> =
            chosen.map(|keys| keys.iter().filter_map(|key| stored_form(&fields, key)).collect());
        let mut found = if chosen.is_none() { self.find_all(node, map)? } else { Found::default() };
        chosen.iter().flatten().try_for_each(|key| self.find(node, map, key, &mut found))?;
        found.streams.sort_unstable_by_key(|(_, stream)| stream.slot);
        found.buckets.retain(|_, stream| stream.exists());
        let (presence, dictionaries) = (self.presence(node, presence)?, self.dictionaries(node)?);

        let (mut keys, mut slots) = (Values::new(&Shape::of(&fields.key)), Vec::new());
        let (first, shape) = (self.streams.all.len(), Arc::new(fields.key_stream()));
        let mut bytes = 4.0 * self.rows as f64;
        for (key, stream) in found.streams {
            let fits = match keys {
                Values::Fixed { width, .. } => key.len() == width,
                Values::Unit(_) => key.is_empty(),
                _ => true,
            };
            let is_next = slots.last().is_none_or(|last| *last < stream.slot);
            if !(fits && is_next && stream.exists() && (stream.slot as usize) < map.keys) {
                return Err(corrupt("a key's entry is impossible"));
            }
            let key_bytes = key.len() + if matches!(keys, Values::Bytes { .. }) { 4 } else { 0 };
            bytes += entry_bytes(&stream, fields.value.data_type(), key_bytes);
            keys.push_item(&key);
            slots.push(stream.slot);
            self.streams.add(stream, &shape);
        }
        let (streams, shape) = (first..self.streams.all.len(), Arc::new(fields.bucket_stream()));
        for stream in found.buckets.into_values() {
            bytes += bucket_bytes(&stream, chosen.is_none());
            self.streams.add(stream, &shape);
        }
        let buckets = streams.end..self.streams.all.len();
        let may_have_several =
            streams.len() + buckets.len() > 1 || chosen.as_ref().is_none_or(|keys| keys.len() > 1);
        let is_ordered = map.order.exists() && may_have_several;
        let order =
            is_ordered.then(|| self.streams.add(map.order.clone(), &Arc::new(order_shape())));
        self.index(map, streams.clone());
        self.bytes += bytes;
        let row_bytes = bytes / self.rows as f64;
        Ok(Assembly::Flat(Box::new(Flat {
            field,
            fields,
            presence,
            dictionaries,
            keys,
            slots,
            streams,
            buckets,
            order,
            chosen,
            row_bytes,
        })))
    }

    fn key_leaf(
        &mut self,
        fields: &MapFields,
        stream: Stream,
        dictionaries: Range<usize>,
    ) -> Assembly {
        self.bytes += array_bytes(&stream, fields.value.data_type());
        let stream = self.streams.add(stream, &Arc::new(fields.key_stream()));
        Assembly::Leaf(Leaf { field: with_nulls(&fields.value).into(), stream, dictionaries })
    }

    /// The struct `field`, which has the first value of each of `keys`.
    pub(super) fn key_struct(
        &mut self,
        node: &Node,
        presence: Stream,
        map: &FlatMap,
        keys: &[MapKey],
        field: FieldRef,
    ) -> Result<Assembly> {
        let (fields, dictionaries) = (fields_of(node)?, self.dictionaries(node)?);
        let (first, mut children, mut rare) = (self.streams.all.len(), Vec::new(), Vec::new());
        let absent_bytes = self.rows * slot_bits(fields.value.data_type()) / 8;
        for key in keys {
            children.push(match self.location(node, map, &fields, key)? {
                KeyLocation::Stream(stream) => {
                    Some(self.key_leaf(&fields, stream, dictionaries.clone()))
                }
                location => {
                    self.bytes += absent_bytes as f64;
                    rare.extend(matches!(location, KeyLocation::Bucket).then(|| key.clone()));
                    matches!(location, KeyLocation::Nowhere)
                        .then(|| nulls(&fields.value))
                        .transpose()?
                }
            });
        }
        self.index(map, first..self.streams.all.len());
        let mut overflow = None;
        if !rare.is_empty() {
            let inner = self.flat(node, node.field.clone(), Stream::default(), map, Some(&rare))?;
            let (to, narrow) =
                (node.field.data_type().clone(), Narrow::Keys { keys: rare, as_struct: true });
            overflow = Some(Assembly::Converted { inner: Box::new(inner), to, narrow });
        }
        let presence = self.presence(node, presence)?;
        Ok(Assembly::KeyStruct(Box::new(KeyStruct { field, presence, children, overflow })))
    }

    /// A filter's operand that starts with a key, unless the map must be rebuilt to find it.
    pub(super) fn one_key(
        &mut self,
        node: &Node,
        presence: Stream,
        map: &FlatMap,
        steps: &[Step],
    ) -> Result<Option<(Assembly, Vec<Step>)>> {
        let [step @ (Step::Key(key) | Step::HasKey(key)), rest @ ..] = steps else {
            return Ok(None);
        };
        let fields = fields_of(node)?;
        let assembly = match (step, self.location(node, map, &fields, key)?) {
            (Step::Key(_), KeyLocation::Stream(stream)) => {
                let dictionaries = self.dictionaries(node)?;
                self.key_leaf(&fields, stream, dictionaries)
            }
            (Step::Key(_), KeyLocation::Nowhere) => nulls(&fields.value)?,
            (_, KeyLocation::Stream(stream)) => {
                let stream = self.streams.add(stream, &Arc::new(fields.key_stream()));
                Assembly::HasKey { presence: self.presence(node, presence)?, stream }
            }
            _ => {
                let assembly =
                    self.flat(node, node.field.clone(), presence, map, Some(slice::from_ref(key)))?;
                return Ok(Some((assembly, steps.to_vec())));
            }
        };
        Ok(Some((assembly, rest.to_vec())))
    }
}

/// About how many bytes a key's entries take in a map.
fn entry_bytes(stream: &Stream, value_type: &DataType, key_bytes: usize) -> f64 {
    let absent = stream.rows - stream.present;
    let bitmap = if absent > 0 { stream.rows.div_ceil(8) } else { 0 };
    let (weight, nulls) =
        (stream.weight.saturating_sub(bitmap), stream.nulls.saturating_sub(absent));
    let values = Stream { rows: stream.present, weight, nulls, ..Stream::default() };
    array_bytes(&values, value_type) + f64::from(stream.present) * key_bytes as f64
}

/// As [`entry_bytes`] for a bucket, of which chosen keys are taken to be a small share.
fn bucket_bytes(stream: &Stream, is_whole: bool) -> f64 {
    let framing =
        8.0 * f64::from(stream.slot) + 4.0 * f64::from(stream.present) + f64::from(stream.rows / 8);
    (f64::from(stream.weight) - framing).max(0.0) / if is_whole { 1.0 } else { 16.0 }
}
