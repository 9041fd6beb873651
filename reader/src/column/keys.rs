//! The streams that a flat map's directory has for some of its keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef};
use dally_format::error::{Result, corrupt};
use dally_format::flatmap::{MapSize, NOT_READ};
use dally_format::layout::MapFields;
use dally_format::metadata::{FlatMap, KeyPage};
use dally_format::stream::Stream;
use dally_format::values::{Shape, Values};
use dally_format::variant::{Path, VariantType};

use super::assembly::Flat;
use super::resolve::array_bytes;
use crate::stream_set::StreamSet;

/// Chosen keys are taken to be one in this many of their buckets' entries.
const CHOSEN_SHARE: f64 = 16.0;

/// A key that has a stream.
pub(super) struct FoundKey {
    pub key: Vec<u8>,
    pub stream: Stream,
    /// What key lists call it.
    number: usize,
}

#[derive(Default)]
pub(super) struct Found {
    pub keys: Vec<FoundKey>,
    pub buckets: BTreeMap<usize, Stream>,
    /// A map that is only rebuilt needs no bounds.
    pub keeps_bounds: bool,
}

impl Found {
    /// Adds the key at `index` of a page.
    pub fn add_key(&mut self, page: &KeyPage, index: usize) -> Result<()> {
        let stream =
            if self.keeps_bounds { page.stream(index) } else { page.unbounded_stream(index) };
        self.push(page, index, stream?)
    }

    fn push(&mut self, page: &KeyPage, index: usize, stream: Stream) -> Result<()> {
        let (key, number) = (page.key(index)?.to_vec(), page.first_number() + index);
        self.keys.push(FoundKey { key, stream, number });
        Ok(())
    }

    /// Adds all keys and buckets, as far as `page` can give their pages.
    pub fn add_all<'a>(
        &mut self,
        map: &FlatMap,
        mut page: impl FnMut(usize) -> Result<Option<KeyPage<'a>>>,
    ) -> Result<()> {
        let mut is_complete = true;
        self.keys.reserve(map.keys);
        for number in 0..map.pages() {
            let Some(page) = page(number)? else {
                is_complete = false;
                continue;
            };
            (0..page.keys()).try_for_each(|index| self.add_key(&page, index))?;
            for bucket in (number..map.buckets).step_by(map.pages()) {
                self.buckets.insert(bucket, page.bucket(bucket)?);
            }
        }
        if is_complete && self.keys.len() != map.keys {
            return Err(corrupt("a map's pages do not list all its keys"));
        }
        Ok(())
    }

    /// Adds the stream of `key`, and the bucket that may hold its entries or its repeats.
    pub fn add_named(&mut self, map: &FlatMap, page: &KeyPage, key: &[u8]) -> Result<()> {
        let index = page.find(key)?;
        if let Some(bucket) =
            map.bucket_of(key).filter(|_| index.is_none() || map.has_duplicate_keys)
        {
            self.buckets.insert(bucket, page.bucket(bucket)?);
        }
        index.map_or(Ok(()), |index| self.push(page, index, page.stream(index)?))
    }

    /// Adds the streams of a Variant's path, or if it has none, its bucket.
    pub fn add_path(&mut self, map: &FlatMap, page: &KeyPage, path: &Path) -> Result<()> {
        let streams = page.find_path(path.as_bytes())?;
        if streams.is_empty() {
            return self.add_named(map, page, &path.key(VariantType::Null));
        }
        streams.into_iter().try_for_each(|(_, index)| self.add_key(page, index))
    }

    /// About how many bytes their entries take in Arrow.
    pub fn array_bytes(&self, fields: &MapFields, is_whole: bool) -> f64 {
        let keys = self.keys.iter().map(|one| MapSize::of_key(&one.key, &one.stream));
        let buckets = self.buckets.values().map(MapSize::of_bucket);
        keys.map(|size| entry_bytes(size, fields)).sum::<f64>()
            + entry_bytes(buckets.sum(), fields) / if is_whole { 1.0 } else { CHOSEN_SHARE }
    }

    /// Adds them to `streams` and to `flat`. Gives the number of each, in their order there.
    pub fn add_to(
        mut self,
        flat: &mut Flat,
        map: &FlatMap,
        streams: &mut StreamSet,
    ) -> Result<Vec<usize>> {
        let is_listed = flat.lists.is_some();
        let rank = |one: &FoundKey| if is_listed { one.number } else { one.stream.slot as usize };
        self.keys.sort_by_cached_key(rank);
        streams.all.reserve(self.keys.len() + self.buckets.len());
        let ascends = self.keys.is_sorted_by(|a, b| rank(a) < rank(b));
        let (first, shape, mut numbers) =
            (streams.all.len(), Arc::new(flat.fields.key_stream()), Vec::new());
        for one in self.keys {
            let fits = match flat.keys {
                Values::Fixed { width, .. } => one.key.len() == width,
                Values::Unit(_) => one.key.is_empty(),
                _ => true,
            };
            if !(fits && ascends && one.stream.exists() && rank(&one) < map.keys) {
                return Err(corrupt("a key's entry is impossible"));
            }
            flat.keys.push_item(&one.key);
            flat.slots.push(one.stream.slot);
            numbers.push(one.number);
            let typed =
                flat.fields.type_of_stream(&one.key)?.map(|own| own.shape().optional().into());
            streams.add(one.stream, typed.as_ref().unwrap_or(&shape));
        }
        flat.streams = first..streams.all.len();
        let shape: Arc<Shape> = Arc::new(flat.fields.bucket_stream());
        for (bucket, stream) in self.buckets.into_iter().filter(|(_, stream)| stream.exists()) {
            numbers.push(map.keys + bucket);
            streams.add(stream, &shape);
        }
        flat.buckets = flat.streams.end..streams.all.len();
        streams.repeat(flat.codes.map(|(codes, _)| codes), first..flat.buckets.end);
        if is_listed && numbers.len() < map.keys + map.buckets {
            let mut positions = vec![NOT_READ; map.keys + map.buckets];
            numbers.iter().zip(0..).for_each(|(number, position)| positions[*number] = position);
            flat.positions = Some(positions);
        }
        Ok(numbers)
    }
}

/// About how many bytes some entries of a map take in Arrow.
pub(super) fn entry_bytes(size: MapSize, fields: &MapFields) -> f64 {
    let has_offsets = |field: &FieldRef| Shape::of(field) == Shape::Bytes;
    let offset_bytes = match fields.key.data_type() {
        DataType::Utf8View | DataType::BinaryView => 16.0,
        _ => f64::from(4 * u8::from(has_offsets(&fields.key))),
    };
    let counts = [size.entries, size.nulls, size.weight].map(|count| count as f64);
    array_bytes(counts, fields.value.data_type()) + size.key_bytes as f64 + counts[0] * offset_bytes
}
