//! A bound column in one stripe: its streams, and what the directory says of them.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, FieldRef};
use dally_format::key::MapKey;
use dally_format::statistics::Statistics;
use dally_format::stream::Stream;
use dally_format::values::can_be_null;

use super::assembly::{Assembly, Flat, Leaf};
use crate::file::BufferedInput;
use crate::filter::Step;
use crate::io::Purpose;
use crate::projection::Narrow;
use crate::stream_set::StreamSet;

#[derive(Clone)]
pub(crate) struct ResolvedColumn {
    /// That of the bound column.
    pub index: usize,
    pub field: FieldRef,
    /// The number that the scan gives the stripe's first row.
    pub first_row: u64,
    /// For a filter's operand: the steps that remain to be followed through the decoded array.
    pub steps: Vec<Step>,
    /// About how many bytes a row takes in Arrow.
    pub row_bytes: f64,
    pub streams: StreamSet,
    /// For a count of keys: those that have streams, which are not read, and their entries.
    pub counted_keys: Vec<(Vec<u8>, Stream)>,
    pub(super) assembly: Arc<Assembly>,
    pub(super) flats: Vec<Flat>,
}

impl ResolvedColumn {
    /// A column that is one of its streams, to be decoded just as it is stored.
    pub(super) fn only(&self, stream: usize) -> Self {
        let ((entry, shape), mut streams) = (&self.streams.all[stream], StreamSet::default());
        let rows = entry.stored_rows() as u32;
        let stream = streams.add(Stream { rows, distinct_rows: None, ..entry.clone() }, shape);
        let leaf = Leaf { field: self.field.clone(), stream, dictionaries: 0..0 };
        let (steps, counted_keys, flats) = Default::default();
        let (assembly, field) = (Arc::new(Assembly::Leaf(leaf)), self.field.clone());
        Self { field, steps, streams, counted_keys, assembly, flats, ..*self }
    }

    /// Bytes in the file.
    pub fn stored_bytes(&self) -> u64 {
        self.streams.stored_bytes()
    }

    /// What reads of its streams are counted as.
    pub fn purpose(&self) -> Purpose {
        Purpose::Column(self.index)
    }

    /// Asks for all of its streams.
    pub fn enqueue_whole(&self, input: &mut BufferedInput) {
        for (stream, _) in &self.streams.all {
            input.enqueue(stream.body.clone(), self.purpose());
            input.enqueue(stream.head.start..stream.zones().end, self.purpose());
        }
        for (map, lists) in self.streams.unresolved_maps() {
            input.enqueue(lists.streams.clone(), self.purpose());
            input.enqueue(map.all_pages(), self.purpose());
        }
    }

    pub fn is_loaded(&self, input: &BufferedInput) -> bool {
        let maps = self.streams.unresolved_maps().map(|(_, lists)| &lists.streams);
        let mut ranges = self.streams.all.iter().map(|(stream, _)| &stream.body).chain(maps);
        ranges.all(|range| input.extents().contains(range))
    }

    /// The value of every row, if it is known to be the same.
    pub fn constant(&self) -> Option<&ArrayRef> {
        if let Assembly::Constant(value) = &*self.assembly { Some(value) } else { None }
    }

    /// Whether it is a flat map whose keys were all counted from the directory.
    pub fn has_only_counted_keys(&self) -> bool {
        let Assembly::Flat(flat) = *self.assembly else { return false };
        let Flat { streams, buckets, .. } = &self.flats[flat];
        streams.is_empty() && buckets.is_empty() && self.streams.unresolved.is_empty()
    }

    /// The stream that holds just the wanted values, and their field, if its nulls are theirs.
    pub fn sole_stream(&self) -> Option<(&Stream, &FieldRef)> {
        let Assembly::Leaf(leaf) = &*self.assembly else { return None };
        (self.steps.is_empty() && streams_tell_nulls(leaf.field.data_type()))
            .then(|| (self.streams.entry(leaf.stream), &leaf.field))
    }

    /// If the operand looks a key up in a map that is stored whole: where that map's stream starts,
    /// which tells it from the stripe's other maps, and the key.
    pub fn key_in_plain_map(&self) -> Option<(u64, &MapKey)> {
        let (Step::Key(key) | Step::HasKey(key)) = self.steps.first()? else { return None };
        let (Assembly::Leaf(leaf), data_type) = (match &*self.assembly {
            Assembly::Converted { inner, to, narrow: Narrow::Whole } => (&**inner, to),
            Assembly::Leaf(leaf) => (&*self.assembly, leaf.field.data_type()),
            _ => return None,
        }) else {
            return None;
        };
        let start = self.streams.entry(leaf.stream).head.start;
        matches!(data_type, DataType::Map(..)).then_some((start, key))
    }

    /// What the directory says of the wanted values.
    pub fn statistics(&self) -> Option<Statistics<'_>> {
        let Assembly::HasKey { presence, stream } = *self.assembly else {
            let own = self.sole_stream().map(|(stream, _)| stream.statistics());
            return own
                .or_else(|| self.field_statistics())
                .or_else(|| self.dictionary_statistics());
        };
        let Stream { rows, present, .. } = *self.streams.entry(stream);
        let nulls = presence.map_or(0, |presence| self.streams.entry(presence).nulls);
        Some(Statistics { rows, nulls, present: Some(present), ..Statistics::default() })
    }

    /// For an operand: at most how many rows have its key or a value, if the directory tells.
    pub fn most_present(&self) -> Option<usize> {
        let Assembly::Flat(flat) = *self.assembly else {
            let own = self.statistics()?;
            return Some(own.present.unwrap_or(own.rows.saturating_sub(own.nulls)) as usize);
        };
        let Flat { streams, buckets, .. } = &self.flats[flat];
        let is_in_a_bucket = !self.steps.is_empty() && streams.is_empty() && buckets.len() == 1;
        is_in_a_bucket.then(|| self.streams.entry(buckets.start).present as usize)
    }

    /// For a field of a key whose values are structs.
    fn field_statistics(&self) -> Option<Statistics<'_>> {
        let (Assembly::Leaf(leaf), [Step::Field(position)]) = (&*self.assembly, &self.steps[..])
        else {
            return None;
        };
        self.streams.entry(leaf.stream).statistics_of_field(*position)
    }

    fn dictionary_statistics(&self) -> Option<Statistics<'_>> {
        let Assembly::Leaf(leaf) = &*self.assembly else { return None };
        let DataType::Dictionary(..) = leaf.field.data_type() else { return None };
        let values =
            self.streams.all[self.streams.dictionaries[leaf.dictionaries.start].0].0.statistics();
        let keys = self.streams.entry(leaf.stream).statistics();
        dictionary_statistics(keys, values).filter(|_| self.steps.is_empty())
    }
}

/// Whether the nulls that a stream of this type counts are all that its values have.
pub(crate) fn streams_tell_nulls(data_type: &DataType) -> bool {
    use DataType::*;
    !matches!(data_type, Null | Union(..) | Dictionary(..) | RunEndEncoded(..))
        && can_be_null(data_type, 1)
}

/// Those of a column of a dictionary type, for which the bounds of its `values` hold.
pub(crate) fn dictionary_statistics<'a>(
    keys: Statistics,
    values: Statistics<'a>,
) -> Option<Statistics<'a>> {
    // Any key may refer to a null value, so assume the mix from which the least follows.
    let (rows, nulls) = if values.nulls > 0 { (2, 1) } else { (keys.rows, keys.nulls) };
    Some(Statistics { rows, nulls, bounds: Some(values.bounds?), ..Statistics::default() })
}
