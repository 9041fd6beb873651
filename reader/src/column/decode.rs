//! From loaded streams to Arrow arrays. Nothing here does I/O.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, StructArray, UInt32Array};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field, FieldRef};
use arrow_select::take::take;
use dally_format::bits::{Bits, Presence};
use dally_format::error::{Error, Result, corrupt};
use dally_format::extents::Extents;
use dally_format::flatmap::Sources;
use dally_format::layout::presence_shape;
use dally_format::memory::Scratch;
use dally_format::pick::Pick;
use dally_format::stream::StreamReader;
use dally_format::values::{
    Shape, Values, look_up_views, mismatch, null_array, raise, raise_dictionaries, validity,
};

use super::Part;
use super::conform::conform;
use super::flat::{Flat, KeyStruct};
use super::part::{Leaf, Tree};
use super::request::in_column;
use crate::filter::Step;
use crate::projection::apply;

/// A part whose bytes are loaded, for some of the stripe's rows or for all.
pub(crate) struct ColumnReader {
    pub part: Arc<Part>,
    /// Whether any rows can be decoded, and not only those that it was loaded for.
    pub is_whole: bool,
    readers: Vec<StreamReader>,
    dictionaries: Vec<ArrayRef>,
    /// For each stream, its entries as an array of views, once that is needed.
    views: Vec<OnceLock<Result<ArrayRef>>>,
    extents: Arc<Extents>,
}

impl ColumnReader {
    /// Gets ready to decode about `rows` rows.
    pub(super) fn new(
        part: &Arc<Part>,
        mut readers: Vec<StreamReader>,
        extents: &Arc<Extents>,
        (rows, is_whole): (usize, bool),
        scratch: &mut Scratch,
    ) -> Result<Self> {
        let needs = &part.needs;
        for (place, reader) in readers.iter_mut().enumerate() {
            let is_dictionary = needs.is_dictionary(place);
            let rows = if is_dictionary { needs.streams[place].0.rows as usize } else { rows };
            reader.prepare(extents, rows, scratch)?;
        }
        let dictionaries = raise_dictionaries(needs.dictionaries.iter().map(|(place, field)| {
            let (stream, shape) = &needs.streams[*place];
            let (mut values, all) = (Values::new(shape), Pick::all(stream.rows as usize));
            readers[*place].decode(extents, all, &mut values, scratch).map(|()| (values, field))
        }))?;
        let (views, extents) = (vec![OnceLock::new(); readers.len()], extents.clone());
        Ok(Self { part: part.clone(), is_whole, readers, dictionaries, views, extents })
    }

    /// Bytes held beside the loaded ones.
    pub fn held_bytes(&self) -> usize {
        let dictionaries = self.dictionaries.iter().map(|array| array.get_buffer_memory_size());
        self.readers.iter().map(StreamReader::held_bytes).chain(dictionaries).sum()
    }

    /// The array of `rows`.
    pub fn decode(&self, rows: Pick, scratch: &mut Scratch) -> Result<ArrayRef> {
        self.tree(&self.part.tree, rows, scratch).map_err(|error| self.locate(error))
    }

    fn locate(&self, error: Error) -> Error {
        in_column(&self.part.field, error)
    }

    fn sole_leaf(&self) -> &Leaf {
        let Tree::Leaf(leaf) = &self.part.tree else { mismatch() };
        leaf
    }

    /// For a part that has a [sole stream](Part::sole_stream): `rows` as they are stored.
    pub fn stored_values(&self, rows: Pick, scratch: &mut Scratch) -> Result<Values> {
        self.values(self.sole_leaf().stream, rows, scratch).map_err(|error| self.locate(error))
    }

    /// For such a part: which of `rows` are not null.
    pub fn stored_presence(&self, rows: Pick, scratch: &mut Scratch) -> Result<Presence> {
        let stream = self.sole_leaf().stream;
        let mut values = Values::new(&self.part.needs.streams[stream].1.around(Shape::Unit));
        let decoded = self.readers[stream].decode(&self.extents, rows, &mut values, scratch);
        decoded.map(|()| values.into_present().0).map_err(|error| self.locate(error))
    }

    /// For such a part: the distinct values, if all its values are codes into them.
    pub fn entries(&self) -> Option<&Values> {
        self.readers[self.sole_leaf().stream].entries()
    }

    /// For a part that has [entries](Self::entries): the unchecked codes of `rows`.
    pub fn codes(&self, rows: Pick, scratch: &mut Scratch) -> Result<(Presence, Values)> {
        self.codes_of(self.sole_leaf().stream, rows, scratch).map_err(|error| self.locate(error))
    }

    /// For an operand that is a key in a bucket: which of `rows` have anything in that bucket. To
    /// its steps, all the others look alike.
    pub fn occupied(&self, rows: Pick, scratch: &mut Scratch) -> Result<Option<Bits>> {
        let Tree::Flat(flat) = &self.part.tree else { return Ok(None) };
        let are_alike = match self.part.steps.first() {
            Some(Step::Key(_)) => true,
            Some(Step::HasKey(_)) => flat.presence.is_none(),
            _ => false,
        };
        if !(are_alike && flat.streams.is_empty() && flat.buckets.len() == 1) {
            return Ok(None);
        }
        let present = self.presence(Some(flat.buckets.start), rows, scratch);
        Ok(Some(present.map_err(|error| self.locate(error))?.into_bits()))
    }

    fn codes_of(
        &self,
        stream: usize,
        rows: Pick,
        scratch: &mut Scratch,
    ) -> Result<(Presence, Values)> {
        let mut codes = Values::new(&self.part.needs.streams[stream].1.around(Shape::INDEX));
        codes.reserve_for(rows.len(), 4.0);
        self.readers[stream].decode_codes(&self.extents, rows, &mut codes, scratch)?;
        Ok(codes.into_present())
    }

    /// For such a part: stored values as an array.
    pub fn raise(&self, values: Values) -> Result<ArrayRef> {
        self.raise_leaf(self.sole_leaf(), values).map_err(|error| self.locate(error))
    }

    fn values(&self, stream: usize, rows: Pick, scratch: &mut Scratch) -> Result<Values> {
        let (entry, shape) = &self.part.needs.streams[stream];
        let mut values = Values::new(shape);
        values.reserve_for(rows.len(), f64::from(entry.weight) / f64::from(entry.rows));
        self.readers[stream].decode(&self.extents, rows, &mut values, scratch)?;
        Ok(values)
    }

    fn presence(
        &self,
        stream: Option<usize>,
        rows: Pick,
        scratch: &mut Scratch,
    ) -> Result<Presence> {
        let Some(stream) = stream else { return Ok(Presence::All(rows.len())) };
        let mut values = Values::new(&presence_shape());
        self.readers[stream].decode(&self.extents, rows, &mut values, scratch)?;
        Ok(values.into_parts().0)
    }

    fn raise_leaf(&self, leaf: &Leaf, mut values: Values) -> Result<ArrayRef> {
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

    fn dictionaries(&self, places: &Range<usize>) -> &[ArrayRef] {
        &self.dictionaries[places.clone()]
    }

    fn tree(&self, tree: &Tree, rows: Pick, scratch: &mut Scratch) -> Result<ArrayRef> {
        match tree {
            Tree::Constant(value) => repeat(value, rows.len()),
            Tree::Leaf(leaf) => self.leaf(leaf, rows, scratch),
            Tree::Struct { field, presence, children } => {
                let children = children.iter().map(|child| self.tree(child, rows, scratch));
                let children = children.collect::<Result<_>>()?;
                record(field, children, &self.presence(*presence, rows, scratch)?)
            }
            Tree::Flat(flat) => self.flat(flat, rows, scratch),
            Tree::KeyStruct(keys) => self.key_struct(keys, rows, scratch),
            Tree::HasKey { presence, stream } => {
                let has_key = self.presence(Some(*stream), rows, scratch)?.into_bits().into_arrow();
                let maps = self.presence(*presence, rows, scratch)?.into_bits().into_arrow();
                Ok(Arc::new(BooleanArray::new(has_key, Some(NullBuffer::new(maps)))))
            }
            Tree::Converted { inner, to, narrow } => {
                apply(&conform(self.tree(inner, rows, scratch)?, to)?, narrow)
            }
        }
    }

    fn leaf(&self, leaf: &Leaf, rows: Pick, scratch: &mut Scratch) -> Result<ArrayRef> {
        let is_view = matches!(leaf.field.data_type(), DataType::Utf8View | DataType::BinaryView);
        let Some(entries) = self.readers[leaf.stream].entries().filter(|_| is_view) else {
            return self.raise_leaf(leaf, self.values(leaf.stream, rows, scratch)?);
        };
        // Views can point into the dictionary, so that no text is copied or checked twice.
        let entries =
            self.views[leaf.stream].get_or_init(|| self.raise_leaf(leaf, entries.clone()));
        let (present, codes) = self.codes_of(leaf.stream, rows, scratch)?;
        look_up_views(entries.as_ref().map_err(Error::clone)?, &codes, &leaf.field, &present)
    }

    fn flat(&self, flat: &Flat, rows: Pick, scratch: &mut Scratch) -> Result<ArrayRef> {
        let sources = Sources {
            fields: &flat.fields,
            keys: &flat.keys,
            slots: &flat.slots,
            streams: &self.readers[flat.streams.clone()],
            buckets: &self.readers[flat.buckets.clone()],
            chosen: flat.chosen.as_ref(),
            order: flat.order.map(|order| &self.readers[order]),
            extents: &self.extents,
            row_bytes: flat.row_bytes,
        };
        let present = self.presence(flat.presence, rows, scratch)?;
        let lists = sources.rebuild(rows, scratch)?.into_lists(&present)?;
        raise(lists, &flat.field, present, self.dictionaries(&flat.dictionaries))
    }

    fn key_struct(&self, keys: &KeyStruct, rows: Pick, scratch: &mut Scratch) -> Result<ArrayRef> {
        let overflow =
            keys.overflow.as_ref().map(|tree| self.tree(tree, rows, scratch)).transpose()?;
        let mut rare = overflow.iter().flat_map(|array| array.as_struct().columns());
        let child = |child: &Option<Tree>| match child {
            Some(tree) => self.tree(tree, rows, scratch),
            None => Ok(rare.next().cloned().unwrap_or_else(|| mismatch())),
        };
        let children = keys.children.iter().map(child).collect::<Result<_>>()?;
        record(&keys.field, children, &self.presence(keys.presence, rows, scratch)?)
    }
}

fn optional_depth(shape: &Shape) -> usize {
    if let Shape::Optional(inner) = shape { 1 + optional_depth(inner) } else { 0 }
}

fn repeat(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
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
