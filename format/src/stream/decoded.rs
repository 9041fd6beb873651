//! Rows that were decoded ahead of their use, so that their stream's bytes could be dropped.

use std::sync::Arc;

use dally_memory::Scratch;

use super::{Coverage, LoadedStream, StreamIndex, not_loaded};
use crate::bits::{Bits, Presence};
use crate::error::{Result, corrupt};
use crate::extents::Extents;
use crate::pick::Pick;
use crate::values::{Shape, Values};

/// Some rows of a stream.
pub struct DecodedRows {
    rows: Arc<[u32]>,
    /// One for each of `rows`.
    pub(super) values: Values,
}

impl DecodedRows {
    /// Decodes `rows` from the whole stream, and keeps nothing of `extents`. If a row index has
    /// `listed` the indices of those that have a value, the others are not looked at.
    pub fn new(
        (index, shape): (StreamIndex, &Shape),
        (rows, listed): (&Arc<[u32]>, Option<&[u32]>),
        extents: &Extents,
        scratch: &mut Scratch,
    ) -> Result<Self> {
        let mut values = Values::new(shape);
        values.reserve_for(rows.len(), index.row_weight);
        let mut stream = LoadedStream::new(index, Coverage::Passing, rows.len(), extents);
        stream.decode_dictionaries(extents, scratch)?;
        let (buffer, scratch) = scratch.split();
        let chosen = listed.map_or(Pick::rows(rows), |listed| Pick::rows(rows).at(listed, buffer));
        stream.decode(extents, chosen, &mut values, scratch)?;
        let Some(listed) = listed else { return Ok(Self { rows: rows.clone(), values }) };

        let values = values.into_parts().1;
        if values.len() != listed.len() {
            return Err(corrupt("a row index lists a key that the row does not have"));
        }
        let mut present = Bits::filled(false, rows.len());
        listed.iter().for_each(|index| present.set(*index as usize));
        Ok(Self { rows: rows.clone(), values: values.optional(Presence::Some(present)) })
    }

    /// From the value of each of `rows`.
    pub fn of(rows: &Arc<[u32]>, values: Values) -> Self {
        Self { rows: rows.clone(), values }
    }

    /// Appends some of its rows.
    pub(super) fn copy(&self, rows: Pick, out: &mut Values) -> Result<()> {
        let index_of =
            |row: usize| self.rows.binary_search(&(row as u32)).map_err(|_| not_loaded(row));
        if rows.is_empty() {
            return Ok(());
        }
        let span = index_of(rows.get(0))?..index_of(rows.get(rows.len() - 1))? + 1;
        if span.len() == rows.len() {
            out.extend_range(&self.values, span);
            return Ok(());
        }
        let indices = rows.iter().map(|row| index_of(row).map(|index| index as u32));
        out.extend_rows(&self.values, &indices.collect::<Result<Vec<_>>>()?)
    }
}
