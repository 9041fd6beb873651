//! From loaded streams to Arrow arrays. Nothing here does I/O.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, StructArray, UInt32Array, UInt64Array};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field, FieldRef};
use arrow_select::take::take;
use dally_format::bits::{Bits, Presence};
use dally_format::error::{Error, Result, corrupt};
use dally_format::extents::Extents;
use dally_format::layout::presence_shape;
use dally_format::pick::{Pick, distinct};
use dally_format::stream::{DecodedRows, LoadedStream, StreamRows, not_loaded};
use dally_format::values::{
    Shape, SharedText, Values, mismatch, null_array, raise, raise_dictionaries, validity,
};
use dally_memory::Scratch;
use foldhash::HashMap;

use super::assembly::{Assembly, KeyStruct, Leaf};
use super::conform::conform;
use super::guide::checked_codes;
use super::loaded_map::LoadedMap;
use super::{ResolvedColumn, in_column};
use crate::cost::is_scanned;
use crate::filter::Step;
use crate::projection::apply;
use crate::selection::Selection;
use crate::take::take_maps;

/// With this many rows for each distinct one, decoding all of those beats finding the ones in use.
const FEW_DISTINCT_ROWS: usize = 8;

/// A column that is in memory, for some of the stripe's rows or for all.
pub(crate) struct LoadedColumn {
    pub resolved: Arc<ResolvedColumn>,
    /// The rows that can be decoded, unless all can.
    rows: Option<Selection>,
    streams: Vec<StreamRows>,
    dictionaries: Vec<ArrayRef>,
    /// For each stream whose strings are decoded as codes, those of its dictionaries.
    texts: HashMap<usize, Arc<SharedText>>,
    maps: Vec<LoadedMap>,
    extents: Arc<Extents>,
}

impl LoadedColumn {
    /// From streams of which `extents` holds all that `rows` need, or all if it `is_whole`.
    pub(super) fn of_bytes(
        resolved: Arc<ResolvedColumn>,
        mut streams: Vec<LoadedStream>,
        (rows, is_whole): (&Selection, bool),
        extents: &Arc<Extents>,
        scratch: &mut Scratch,
    ) -> Result<Self> {
        let ready =
            streams.iter_mut().try_for_each(|one| one.decode_dictionaries(extents, scratch));
        ready.map_err(|error| in_column(&resolved.field, error))?;
        let streams = streams.into_iter().map(StreamRows::Loaded).collect();
        let mut column =
            Self::new(resolved, streams, (!is_whole).then(|| rows.clone()), extents, scratch)?;
        let Self { resolved, streams, maps, .. } = &mut column;
        for (flat, map) in resolved.flats.iter().zip(maps).filter(|_| is_whole) {
            // The distinct rows of a batch lie scattered, and are never decoded as a range.
            let lists = flat.lists.filter(|_| flat.codes.is_none());
            if lists.is_some_and(|lists| {
                is_scanned(rows.len(), resolved.streams.entry(lists).rows as usize)
            }) {
                map.decode_rare_streams((flat, &resolved.streams), (streams, extents), scratch)
                    .map_err(|error| in_column(&resolved.field, error))?;
            }
        }
        Ok(column)
    }

    /// From streams of which `rows` have been decoded.
    pub(super) fn of_values(
        resolved: Arc<ResolvedColumn>,
        streams: Vec<DecodedRows>,
        rows: Selection,
        extents: &Arc<Extents>,
        scratch: &mut Scratch,
    ) -> Result<Self> {
        let streams = streams.into_iter().map(StreamRows::Decoded).collect();
        Self::new(resolved, streams, Some(rows), extents, scratch)
    }

    /// From streams that can decode `rows`, or any if that is `None`.
    pub(super) fn new(
        resolved: Arc<ResolvedColumn>,
        mut streams: Vec<StreamRows>,
        rows: Option<Selection>,
        extents: &Arc<Extents>,
        scratch: &mut Scratch,
    ) -> Result<Self> {
        let dictionary = |(stream, field): &(usize, Field)| {
            let (entry, shape) = &resolved.streams.all[*stream];
            let (mut values, all) = (Values::new(shape), Pick::all(entry.rows as usize));
            streams[*stream].decode(extents, all, &mut values, scratch)?;
            Ok((values, field.clone()))
        };
        let dictionaries = raise_dictionaries(resolved.streams.dictionaries.iter().map(dictionary));
        let locate = |error| in_column(&resolved.field, error);
        let dictionaries = dictionaries.map_err(locate)?;
        let text = |stream: &usize| Ok((*stream, SharedText::new(streams[*stream].entries_mut())?));
        let texts =
            resolved.streams.coded.iter().map(text).collect::<Result<_>>().map_err(locate)?;
        for flat in resolved.flats.iter().filter(|flat| flat.fields.is_variant) {
            let as_entries = |(stream, rows): (usize, StreamRows)| match resolved
                .streams
                .shape(stream)
            {
                shape if flat.streams.contains(&stream) && *shape != Shape::Bytes.optional() => {
                    StreamRows::Typed((rows, shape.clone()).into())
                }
                _ => rows,
            };
            streams = streams.into_iter().enumerate().map(as_entries).collect();
        }
        let maps = resolved
            .flats
            .iter()
            .map(|flat| LoadedMap::new((flat, &resolved.streams), &mut streams, rows.is_none()));
        let (maps, extents) = (maps.collect::<Result<_>>().map_err(locate)?, extents.clone());
        Ok(Self { resolved, rows, streams, dictionaries, texts, maps, extents })
    }

    /// Whether any rows can be decoded, and not only those that it was loaded for.
    pub fn is_whole(&self) -> bool {
        self.rows.is_none()
    }

    /// Bytes held beside the loaded ones.
    pub fn held_bytes(&self) -> usize {
        let dictionaries = self.dictionaries.iter().map(|array| array.get_buffer_memory_size());
        let (streams, texts) = (self.streams.iter(), self.texts.values());
        let shared =
            texts.map(|text| text.held_bytes()).chain(self.maps.iter().map(LoadedMap::held_bytes));
        streams.map(StreamRows::held_bytes).chain(dictionaries).chain(shared).sum()
    }

    /// The array of `rows`.
    pub fn decode(&self, rows: Pick, scratch: &mut Scratch) -> Result<ArrayRef> {
        self.checked(rows, || self.assemble(&self.resolved.assembly, rows, scratch))
    }

    /// Decodes `rows`, unless some were not loaded. A row index vouches only for those that were.
    fn checked<T>(&self, rows: Pick, decode: impl FnOnce() -> Result<T>) -> Result<T> {
        let missing = self.rows.as_ref().and_then(|loaded| loaded.first_missing(rows));
        missing.map_or_else(decode, |row| Err(not_loaded(row))).map_err(|error| self.locate(error))
    }

    fn locate(&self, error: Error) -> Error {
        in_column(&self.resolved.field, error)
    }

    fn sole_leaf(&self) -> &Leaf {
        let Assembly::Leaf(leaf) = &*self.resolved.assembly else { mismatch() };
        leaf
    }

    /// For a column that has a [sole stream](ResolvedColumn::sole_stream): `rows` as they are stored.
    pub fn stored_values(&self, rows: Pick, scratch: &mut Scratch) -> Result<Values> {
        self.checked(rows, || self.values(self.sole_leaf().stream, rows, scratch))
    }

    /// For such a column: which of `rows` are not null.
    pub fn stored_presence(&self, rows: Pick, scratch: &mut Scratch) -> Result<Presence> {
        let stream = self.sole_leaf().stream;
        let values = Values::new(&self.resolved.streams.shape(stream).around(Shape::Unit));
        Ok(self.checked(rows, || self.extended(values, stream, rows, scratch))?.into_present().0)
    }

    /// For such a column: the distinct values, if all its values are codes into them.
    pub fn entries(&self) -> Option<&Values> {
        self.entries_of(self.sole_leaf().stream)
    }

    pub(super) fn entries_of(&self, stream: usize) -> Option<&Values> {
        self.streams[stream].loaded()?.entries()
    }

    /// For a column that has [entries](Self::entries): the unchecked codes of `rows`.
    pub fn codes(&self, rows: Pick, scratch: &mut Scratch) -> Result<(Presence, Values)> {
        self.checked(rows, || self.codes_of(self.sole_leaf().stream, rows, scratch))
    }

    /// For an operand that is a key in a bucket: which of `rows` have anything in that bucket. To
    /// its steps, all the others look alike.
    pub fn occupied(&self, rows: Pick, scratch: &mut Scratch) -> Result<Option<Bits>> {
        let Assembly::Flat(flat) = *self.resolved.assembly else { return Ok(None) };
        let flat = &self.resolved.flats[flat];
        let are_alike = match self.resolved.steps.first() {
            Some(Step::Key(_)) => true,
            Some(Step::Variant(read)) => !read.path.as_bytes().is_empty(),
            Some(Step::HasKey(_)) => flat.presence.is_none(),
            _ => false,
        };
        if !(are_alike && flat.streams.is_empty() && flat.buckets.len() == 1) {
            return Ok(None);
        }
        let present =
            self.checked(rows, || self.presence(Some(flat.buckets.start), rows, scratch))?;
        Ok(Some(present.into_bits()))
    }

    pub(super) fn codes_of(
        &self,
        stream: usize,
        rows: Pick,
        scratch: &mut Scratch,
    ) -> Result<(Presence, Values)> {
        let mut codes = Values::new(&self.resolved.streams.shape(stream).around(Shape::INDEX));
        codes.reserve_for(rows.len(), 4.0);
        let Some(loaded) = self.streams[stream].loaded() else { mismatch() };
        let decode = |rows: Pick, out: &mut Values, scratch: &mut Scratch| {
            loaded.decode_codes(&self.extents, rows, out, scratch)
        };
        self.by_row(stream, rows, &mut codes, scratch, decode)?;
        Ok(codes.into_present())
    }

    /// Appends `rows` of a stream. If its map stores distinct rows, `decode` is given those.
    fn by_row(
        &self,
        stream: usize,
        rows: Pick,
        out: &mut Values,
        scratch: &mut Scratch,
        decode: impl FnOnce(Pick, &mut Values, &mut Scratch) -> Result<()>,
    ) -> Result<()> {
        let Some(codes) = self.resolved.streams.codes_of(stream) else {
            return decode(rows, out, scratch);
        };
        let (codes, mut once) = (self.values(codes, rows, scratch)?, out.empty_like());
        let count = self.resolved.streams.entry(stream).stored_rows();
        let codes = checked_codes(&codes, count)?;
        if self.is_whole() && FEW_DISTINCT_ROWS * count <= rows.len() {
            decode(Pick::all(count), &mut once, scratch)?;
            return out.extend_rows(&once, codes);
        }
        let (used, ranks) = distinct(codes, count);
        decode(Pick::rows(&used), &mut once, scratch)?;
        out.extend_rows(&once, &ranks)
    }

    /// `values`, and then `rows` of a stream.
    fn extended(
        &self,
        mut values: Values,
        stream: usize,
        rows: Pick,
        scratch: &mut Scratch,
    ) -> Result<Values> {
        let decode = |rows: Pick, out: &mut Values, scratch: &mut Scratch| {
            self.streams[stream].decode(&self.extents, rows, out, scratch)
        };
        self.by_row(stream, rows, &mut values, scratch, decode).map(|()| values)
    }

    /// For such a column: stored values as an array.
    pub fn raise(&self, values: Values) -> Result<ArrayRef> {
        self.raise_leaf(self.sole_leaf(), values).map_err(|error| self.locate(error))
    }

    fn values(&self, stream: usize, rows: Pick, scratch: &mut Scratch) -> Result<Values> {
        let (entry, shape) = &self.resolved.streams.all[stream];
        let text = self.texts.get(&stream);
        let mut values = text.map_or_else(|| Values::new(shape), |text| Values::coded(shape, text));
        // Nulls take no slot, and the share of them varies a little from batch to batch.
        let share = 1.05 * (1.0 - f64::from(entry.nulls) / f64::from(entry.rows));
        let slots = rows.len().min((share * rows.len() as f64) as usize + 1);
        let weight =
            f64::from(entry.weight) / f64::from(entry.rows.saturating_sub(entry.nulls).max(1));
        values.reserve_for(slots, weight);
        if text.is_some() && !self.streams[stream].has_entries() {
            values.reserve_text(slots, weight);
        }
        self.extended(values, stream, rows, scratch)
    }

    fn presence(
        &self,
        stream: Option<usize>,
        rows: Pick,
        scratch: &mut Scratch,
    ) -> Result<Presence> {
        let Some(stream) = stream else { return Ok(Presence::All(rows.len())) };
        Ok(self.extended(Values::new(&presence_shape()), stream, rows, scratch)?.into_parts().0)
    }

    pub(super) fn raise_leaf(&self, leaf: &Leaf, mut values: Values) -> Result<ArrayRef> {
        // A run-end type keeps the nulls of its own values.
        let own = optional_depth(&Shape::of_type(leaf.field.data_type()));
        let mut present = Presence::All(values.len());
        for _ in own..values.optional_depth() {
            let inner;
            (inner, values) = values.into_parts();
            present = present.within(inner);
        }
        raise(values, &leaf.field, present, self.dictionaries(&leaf.dictionaries))
    }

    fn dictionaries(&self, indices: &Range<usize>) -> &[ArrayRef] {
        &self.dictionaries[indices.clone()]
    }

    pub(super) fn assemble(
        &self,
        assembly: &Assembly,
        rows: Pick,
        scratch: &mut Scratch,
    ) -> Result<ArrayRef> {
        match assembly {
            Assembly::Constant(value) => repeat(value, rows.len()),
            Assembly::RowNumbers(first) => Ok(Arc::new(UInt64Array::from_iter_values(
                rows.iter().map(|row| first + row as u64),
            ))),
            Assembly::Leaf(leaf) => self.raise_leaf(leaf, self.values(leaf.stream, rows, scratch)?),
            Assembly::Struct { field, presence, children } => {
                let children = children.iter().map(|child| self.assemble(child, rows, scratch));
                let children = children.collect::<Result<_>>()?;
                record(field, children, &self.presence(*presence, rows, scratch)?)
            }
            Assembly::Flat(flat) => self.flat(*flat, rows, scratch),
            Assembly::KeyStruct(keys) => self.key_struct(keys, rows, scratch),
            Assembly::Extracted(extracted) => self.extracted(extracted, rows, scratch),
            Assembly::HasKey { presence, stream } => {
                let has_key = self.presence(Some(*stream), rows, scratch)?.into_bits().into_arrow();
                let maps = self.presence(*presence, rows, scratch)?.into_bits().into_arrow();
                Ok(Arc::new(BooleanArray::new(has_key, Some(NullBuffer::new(maps)))))
            }
            Assembly::Converted { inner, to, narrow } => {
                apply(&conform(self.assemble(inner, rows, scratch)?, to)?, narrow)
            }
        }
    }

    fn flat(&self, number: usize, rows: Pick, scratch: &mut Scratch) -> Result<ArrayRef> {
        let flat = &self.resolved.flats[number];
        let sources = self.maps[number].sources(flat, &self.streams, &self.extents);
        let present = self.presence(flat.presence, rows, scratch)?;
        let rebuild = |rows: Pick, present: Presence, scratch: &mut Scratch| {
            let lists = sources.rebuild(rows, scratch)?.into_lists(&present)?;
            raise(lists, &flat.field, present, self.dictionaries(&flat.dictionaries))
        };
        let Some((codes, count)) = flat.codes else { return rebuild(rows, present, scratch) };
        let codes = self.values(codes, rows, scratch)?;
        let (used, ranks) = distinct(checked_codes(&codes, count)?, count);
        let once = rebuild(Pick::rows(&used), Presence::All(used.len()), scratch)?;
        take_maps(once.as_map().clone(), &ranks, validity(&flat.field, &present))
    }

    fn key_struct(&self, keys: &KeyStruct, rows: Pick, scratch: &mut Scratch) -> Result<ArrayRef> {
        let overflow = keys
            .overflow
            .as_ref()
            .map(|assembly| self.assemble(assembly, rows, scratch))
            .transpose()?;
        let mut rare = overflow.iter().flat_map(|array| array.as_struct().columns());
        let DataType::Struct(fields) = keys.field.data_type() else { mismatch() };
        let child = |(child, field): (&Option<Assembly>, &FieldRef)| match child {
            Some(assembly) => self.assemble(assembly, rows, scratch),
            None => conform(rare.next().cloned().unwrap_or_else(|| mismatch()), field.data_type()),
        };
        let children = keys.children.iter().zip(fields).map(child).collect::<Result<_>>()?;
        record(&keys.field, children, &self.presence(keys.presence, rows, scratch)?)
    }
}

fn optional_depth(shape: &Shape) -> usize {
    if let Shape::Optional(inner) = shape { 1 + optional_depth(inner) } else { 0 }
}

/// The one value of `value`, for each of `rows`.
pub(crate) fn repeat(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    if value.logical_null_count() > 0 {
        return null_array(value.data_type(), rows);
    }
    Ok(take(value, &UInt32Array::from(vec![0; rows]), None)?)
}

fn record(field: &FieldRef, children: Vec<ArrayRef>, present: &Presence) -> Result<ArrayRef> {
    let (field, rows): (&Field, _) = (field, present.rows());
    let DataType::Struct(fields) = field.data_type() else { mismatch() };
    let array =
        StructArray::try_new_with_length(fields.clone(), children, validity(field, present), rows);
    Ok(Arc::new(array.map_err(corrupt)?))
}
