//! A bound column in one stripe: its streams, and what the directory says of them.

use arrow_array::ArrayRef;
use arrow_schema::{DataType, FieldRef};
use dally_format::key::MapKey;
use dally_format::statistics::Statistics;
use dally_format::stream::Stream;
use dally_format::values::can_be_null;

use super::assembly::Assembly;
use crate::file::BufferedInput;
use crate::filter::Step;
use crate::io::Purpose;
use crate::projection::Narrow;
use crate::stream_set::StreamSet;

pub(crate) struct ResolvedColumn {
    /// That of the bound column.
    pub index: usize,
    pub field: FieldRef,
    /// For a filter's operand: the steps that remain to be followed through the decoded array.
    pub steps: Vec<Step>,
    /// About how many bytes a row takes in Arrow.
    pub row_bytes: f64,
    pub streams: StreamSet,
    pub(super) assembly: Assembly,
}

impl ResolvedColumn {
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
    }

    pub fn is_loaded(&self, input: &BufferedInput) -> bool {
        self.streams.all.iter().all(|(stream, _)| input.extents().contains(&stream.body))
    }

    /// The value of every row, if it is known to be the same.
    pub fn constant(&self) -> Option<&ArrayRef> {
        if let Assembly::Constant(value) = &self.assembly { Some(value) } else { None }
    }

    /// The stream that holds just the wanted values, and their field, if its nulls are theirs.
    pub fn sole_stream(&self) -> Option<(&Stream, &FieldRef)> {
        use DataType::*;
        let Assembly::Leaf(leaf) = &self.assembly else { return None };
        let hides_nulls =
            matches!(leaf.field.data_type(), Null | Union(..) | Dictionary(..) | RunEndEncoded(..));
        (self.steps.is_empty() && !hides_nulls && can_be_null(leaf.field.data_type(), 1))
            .then(|| (self.streams.entry(leaf.stream), &leaf.field))
    }

    /// If the operand looks a key up in a map that is stored whole: where that map's stream starts,
    /// which tells it from the stripe's other maps, and the key.
    pub fn key_in_plain_map(&self) -> Option<(u64, &MapKey)> {
        let (Step::Key(key) | Step::HasKey(key)) = self.steps.first()? else { return None };
        let (Assembly::Leaf(leaf), data_type) = (match &self.assembly {
            Assembly::Converted { inner, to, narrow: Narrow::Whole } => (&**inner, to),
            Assembly::Leaf(leaf) => (&self.assembly, leaf.field.data_type()),
            _ => return None,
        }) else {
            return None;
        };
        let start = self.streams.entry(leaf.stream).head.start;
        matches!(data_type, DataType::Map(..)).then_some((start, key))
    }

    /// What the directory says of the wanted values.
    pub fn statistics(&self) -> Option<Statistics<'_>> {
        let Assembly::HasKey { presence, stream } = self.assembly else {
            let own = self.sole_stream().map(|(stream, _)| stream.statistics());
            return own.or_else(|| self.dictionary_statistics());
        };
        let Stream { rows, present, .. } = *self.streams.entry(stream);
        let nulls = presence.map_or(0, |presence| self.streams.entry(presence).nulls);
        Some(Statistics { rows, nulls, present: Some(present), ..Statistics::default() })
    }

    /// A dictionary's bounds hold for its column.
    fn dictionary_statistics(&self) -> Option<Statistics<'_>> {
        let Assembly::Leaf(leaf) = &self.assembly else { return None };
        let DataType::Dictionary(..) = leaf.field.data_type() else { return None };
        let values =
            self.streams.all[self.streams.dictionaries[leaf.dictionaries.start].0].0.statistics();
        let Stream { rows, nulls, .. } = *self.streams.entry(leaf.stream);
        // Any key may refer to a null value, so assume the mix from which the least follows.
        let (rows, nulls) = if values.nulls > 0 { (2, 1) } else { (rows, nulls) };
        let is_known = self.steps.is_empty() && values.bounds.is_some();
        is_known.then(|| Statistics { rows, nulls, bounds: values.bounds, ..Statistics::default() })
    }

    /// Leaves only the overflow of a whole flat map. Returns the other keys, with their rows.
    pub fn set_aside_flat_keys(&mut self) -> Vec<(Vec<u8>, u64)> {
        let Assembly::Flat(flat) = &mut self.assembly else { return Vec::new() };
        let streams = self.streams.all.drain(flat.streams.clone()).enumerate();
        let keys =
            streams.map(|(at, (stream, _))| (flat.keys.item(at).to_vec(), stream.present.into()));
        let keys = keys.collect();
        flat.forget_streams();
        self.streams.row_indexes.clear();
        keys
    }
}
