//! The rows of one node, held until their stripe ends.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StructArray};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use dally_format::bits::{Bits, Presence};
use dally_format::error::{Error, Result};
use dally_format::key::KeyType;
use dally_format::values::{Lowerer, Refusal, Values, mismatch, span};
use dally_format::variant::{Shredder, for_each_variant};

use crate::description::Description;
use crate::flatmap::{Change, MapSegment, SEGMENT_ROWS, SortedMap, is_worth_trying};
use crate::options::WriteOptions;

/// About what fits in a core's own cache, so that a map can be sorted there.
pub(crate) const SEGMENT_WEIGHT: usize = 1 << 20;

/// Less than this of a map waits for more rows before it is sorted.
const LEAST_SORTED_WEIGHT: usize = SEGMENT_WEIGHT / 4;

/// To encode a stream takes a joined copy, the output, and a dictionary or a rival encoding.
const WORKING_COPIES: usize = 3;

/// What a node's batches are cut into. Each segment of a map must number its keys anew, which is
/// dear if they are text.
pub(crate) fn segment_weight(description: &Description) -> usize {
    match description.map.as_ref().map(|map| map.key_type) {
        Some(KeyType::String | KeyType::Binary) => 4 * SEGMENT_WEIGHT,
        _ => SEGMENT_WEIGHT,
    }
}

/// Consecutive rows of a node.
pub(crate) enum Segment {
    Plain(Values),
    Sorted(Box<MapSegment>),
}

impl Segment {
    pub fn rows(&self) -> usize {
        match self {
            Self::Plain(values) => values.len(),
            Self::Sorted(map) => map.rows(),
        }
    }

    pub fn weight(&self) -> usize {
        match self {
            Self::Plain(values) => values.weight(),
            Self::Sorted(map) => map.weight(),
        }
    }

    /// For a map: about how many its rows have.
    pub fn entries(&self) -> usize {
        match self {
            Self::Plain(maps) => SortedMap::entries_of(maps),
            Self::Sorted(map) => map.entries(),
        }
    }

    /// Some of its rows, as they were written.
    pub fn slice(&self, rows: Range<usize>, description: &Description) -> Result<Values> {
        self.slice_with(rows, description, &|_, values, _| Ok(values))
    }

    /// As [`Self::slice`], after a `change`, which a map makes only once to what it holds once.
    pub fn slice_with(
        &self,
        rows: Range<usize>,
        description: &Description,
        change: Change,
    ) -> Result<Values> {
        let (map, fields) = match (self, &description.map) {
            (Self::Plain(values), _) => return change(0, values.sliced(rows), &description.shape),
            (Self::Sorted(map), Some(fields)) => (map, fields),
            (Self::Sorted(_), None) => mismatch(),
        };
        let rows = map.slice(rows, fields, change)?;
        Ok(if description.node.has_gaps { rows } else { rows.into_parts().1 })
    }

    /// For a map: the first value of a stored key in each row, in an `Optional`.
    pub fn values_of(&self, key: &[u8]) -> Result<Values> {
        let maps = match self {
            Self::Plain(maps) => maps,
            Self::Sorted(map) => return map.values_of(key),
        };
        let (present, Values::List { offsets, items }) = maps.present() else { mismatch() };
        let Values::Struct(pair) = &**items else { mismatch() };
        let (mut found, mut entries) = (Bits::filled(false, present.rows()), Vec::new());
        for (list, row) in present.into_bits().ones().enumerate() {
            if let Some(entry) = span(offsets, list..list + 1).find(|at| pair[0].item(*at) == key) {
                found.set(row);
                entries.push(entry as u32);
            }
        }
        Ok(pair[1].picked(&entries)?.optional(Presence::Some(found)))
    }

    fn capacity(&self) -> usize {
        match self {
            Self::Plain(values) => values.capacity(),
            Self::Sorted(map) => map.capacity(),
        }
    }

    /// The most that it adds to the memory that encoding its node takes at any one time.
    fn working_bytes(&self) -> usize {
        match self {
            Self::Plain(values) => WORKING_COPIES * values.weight(),
            Self::Sorted(map) => {
                // The pool rounds each copy up, and keeps some that are idle.
                let SortedMap { heaviest_keys, rare_weight, .. } = map.sorted;
                let own =
                    WORKING_COPIES * heaviest_keys.iter().sum::<usize>() + rare_weight / 2 * 3;
                (own as f64 * map.scale) as usize
            }
        }
    }
}

/// Rows of a batch that are to join a node's buffer.
pub(crate) struct Piece {
    pub description: Arc<Description>,
    pub array: ArrayRef,
    /// The rows that no struct around the node hides. For a struct, its own nulls count too.
    pub visible: Option<NullBuffer>,
    pub rows: Range<usize>,
    /// The buffer's own, unless the type is stateless.
    pub lowerer: Option<Lowerer>,
}

impl Piece {
    /// Copies the rows. Also returns their weight, in whichever layout is the heaviest.
    pub fn lower(&mut self) -> Result<(Segment, usize), Refusal> {
        let Description { node, map, .. } = &*self.description;
        if self.description.is_struct() {
            return Ok((Segment::Plain(self.presence()), 0));
        }
        let (mut stateless, rows) = (Lowerer::new(&DataType::Null), self.rows.clone());
        let lowerer = self.lowerer.as_mut().unwrap_or(&mut stateless);
        let values = match node.is_variant() {
            true => shred(self.array.as_struct(), rows, self.visible.as_ref())?,
            false => {
                lowerer.lower(self.array.as_ref(), &node.field, rows, self.visible.as_ref())?
            }
        };
        let values = if node.has_gaps { values } else { values.into_parts().1 };
        let weight = values.weight();
        let Some(fields) = map else { return Ok((Segment::Plain(values), weight)) };
        let heaviest = weight + 8 * SortedMap::entries_of(&values);
        if weight < LEAST_SORTED_WEIGHT || values.len() > SEGMENT_ROWS {
            return Ok((Segment::Plain(values), heaviest));
        }
        Ok((Segment::Sorted(Box::new(MapSegment::new(values, fields)?)), heaviest))
    }

    fn presence(&self) -> Values {
        let Some(visible) = self.visible.as_ref().filter(|visible| visible.null_count() > 0) else {
            return Values::Unit(self.rows.len()).optional(Presence::All(self.rows.len()));
        };
        let mut bits = Bits::default();
        bits.extend_arrow(visible.inner(), self.rows.clone());
        Values::Unit(bits.count()).optional(Presence::Some(bits))
    }
}

/// Some rows of a Variant as a map of paths, in an `Optional`.
fn shred(
    variants: &StructArray,
    rows: Range<usize>,
    visible: Option<&NullBuffer>,
) -> Result<Values, Refusal> {
    // What a null struct hides need not be a Variant at all.
    let (fields, parts, nulls) = variants.clone().into_parts();
    let variants = StructArray::try_new(fields, parts, NullBuffer::union(nulls.as_ref(), visible));
    let mut shredder = Shredder::default();
    match for_each_variant(&variants.map_err(Error::from)?, rows, |_, row| {
        shredder.push(row.as_ref())
    }) {
        Ok(()) => Ok(shredder.into_values()),
        Err(_) if shredder.is_too_large() => Err(Refusal::Overflow),
        Err(error) => Err(error.into()),
    }
}

/// A node's rows in the open stripe.
pub(crate) struct Buffer {
    pub description: Arc<Description>,
    pub segments: Vec<Segment>,
    pub lowerer: Option<Lowerer>,
    pub weight: usize,
    segment_bytes: usize,
    working_bytes: usize,
}

impl Buffer {
    /// It keeps unordered dictionaries whole up to the weight `whole_bytes`.
    pub fn new(description: Arc<Description>, whole_bytes: usize) -> Self {
        let data_type = description.node.field.data_type();
        let lowerer = (!description.is_stateless)
            .then(|| Lowerer::new(data_type).keeping_dictionaries(whole_bytes));
        let (segments, weight, segment_bytes, working_bytes) = Default::default();
        Self { description, segments, lowerer, weight, segment_bytes, working_bytes }
    }

    /// Hands over the rows, and starts anew.
    pub fn take(&mut self, whole_bytes: usize) -> Self {
        let mut next = Self::new(self.description.clone(), whole_bytes);
        next.lowerer = next.lowerer.zip(self.lowerer.as_ref()).map(|(new, old)| new.following(old));
        std::mem::replace(self, next)
    }

    /// About how many more bytes it takes to encode its heaviest stream, in a stripe of `rows`.
    pub fn working_bytes(&self, rows: usize, options: &WriteOptions) -> usize {
        let is_by_key = is_worth_trying(rows, self.weight, options);
        if is_by_key { self.working_bytes } else { WORKING_COPIES * self.weight }
    }

    /// Bytes held.
    pub fn capacity(&self) -> usize {
        self.segment_bytes + self.dictionary_bytes()
    }

    /// Bytes held for the values of dictionary types.
    pub fn dictionary_bytes(&self) -> usize {
        self.lowerer.as_ref().map_or(0, Lowerer::capacity)
    }

    pub fn push(&mut self, mut segment: Segment, weight: usize) -> Result<()> {
        let map = self.description.map.as_ref();
        self.weight += weight;
        if let Segment::Plain(values) = &segment {
            let is_small = values.weight()
                < if map.is_some() { LEAST_SORTED_WEIGHT } else { SEGMENT_WEIGHT / 32 };
            let has_room = |last: &mut Segment| {
                matches!(last, Segment::Plain(last) if is_small
                    && last.weight() < SEGMENT_WEIGHT / 2
                    && last.len() + values.len() <= SEGMENT_ROWS)
            };
            if let Some(Segment::Plain(mut joined)) = self.segments.pop_if(has_room) {
                self.segment_bytes -= joined.capacity();
                self.working_bytes -= WORKING_COPIES * joined.weight();
                joined.append(values);
                // Only a sorted map knows what its keys will cost.
                segment = match map.filter(|_| joined.weight() >= SEGMENT_WEIGHT / 2) {
                    Some(fields) => Segment::Sorted(Box::new(MapSegment::new(joined, fields)?)),
                    None => Segment::Plain(joined),
                };
            }
        }
        self.segment_bytes += segment.capacity();
        self.working_bytes += segment.working_bytes();
        self.segments.push(segment);
        Ok(())
    }
}
