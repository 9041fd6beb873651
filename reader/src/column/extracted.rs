//! Decoding an output column that is a value from within another, or a cast of one.

use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, UInt32Array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use arrow_select::take::take;
use dally_format::error::{Error, ErrorKind, Result, corrupt};
use dally_format::pick::{Pick, are_below};
use dally_memory::Scratch;

use super::LoadedColumn;
use super::assembly::Assembly;
use super::conform::conform;
use crate::filter::Step;
use crate::projection::Extraction;

/// A dictionary is cast whole if it has at most this many entries for each row of a batch.
const ENTRIES_A_ROW: usize = 4;

pub(super) struct Extracted {
    pub inner: Assembly,
    /// Those that are left to follow through what `inner` gives.
    pub steps: Vec<Step>,
    pub extraction: Arc<Extraction>,
    /// The type of the result, with its text in the scan's form.
    pub to: DataType,
    /// The result for each entry of the stream's dictionary, unless one of those has none.
    pub entries: OnceLock<Option<ArrayRef>>,
}

/// Says at which of `rows` a computation failed, by running it on halves of them. They are counted
/// from `first_row`.
pub(crate) fn at_failing_row<T>(
    error: Error,
    (mut rows, first_row): (Pick, u64),
    mut run: impl FnMut(Pick) -> Result<T>,
) -> Error {
    if error.kind() != ErrorKind::InvalidInput || rows.is_empty() {
        return error;
    }
    while rows.len() > 1 {
        let first = rows.slice(0..rows.len() / 2);
        rows = if run(first).is_err() { first } else { rows.slice(first.len()..rows.len()) };
    }
    let row = first_row + rows.get(0) as u64;
    run(rows).err().map_or(error, |own| own.context(format!("row {row}")))
}

impl LoadedColumn {
    pub(super) fn extracted(
        &self,
        own: &Extracted,
        rows: Pick,
        scratch: &mut Scratch,
    ) -> Result<ArrayRef> {
        let mut run = |rows: Pick| match self.through_entries(own, rows, scratch)? {
            Some(array) => Ok(array),
            None => own.extraction.apply(&self.assemble(&own.inner, rows, scratch)?, &own.steps),
        };
        let array = run(rows)
            .map_err(|error| at_failing_row(error, (rows, self.resolved.first_row), run))?;
        conform(array, &own.to)
    }

    /// Casts each entry of the stream's dictionary once for the stripe, if it has one.
    fn through_entries(
        &self,
        own: &Extracted,
        rows: Pick,
        scratch: &mut Scratch,
    ) -> Result<Option<ArrayRef>> {
        let (Assembly::Leaf(leaf), [], [_, ..]) =
            (&own.inner, &own.steps[..], &own.extraction.casts[..])
        else {
            return Ok(None);
        };
        let entries = self.entries_of(leaf.stream).filter(|entries| {
            leaf.dictionaries.is_empty()
                && !matches!(leaf.field.data_type(), DataType::RunEndEncoded(..))
                && (own.entries.get().is_some() || entries.len() <= ENTRIES_A_ROW * rows.len())
        });
        let cast = |entries| own.extraction.apply(&self.raise_leaf(leaf, entries).ok()?, &[]).ok();
        let results =
            entries.and_then(|all| own.entries.get_or_init(|| cast(all.clone())).as_ref());
        let Some(results) = results else { return Ok(None) };
        let (present, codes) = self.codes_of(leaf.stream, rows, scratch)?;
        if !are_below(codes.as_indices(), results.len()) {
            return Err(corrupt("a code is not in its dictionary"));
        }
        let (present, mut indices) = (present.into_bits(), vec![0; rows.len()]);
        present.ones().zip(codes.as_indices()).for_each(|(row, code)| indices[row] = *code);
        let nulls = Some(NullBuffer::new(present.into_arrow())).filter(|own| own.null_count() > 0);
        Ok(Some(take(results, &UInt32Array::new(indices.into(), nulls), None)?))
    }
}
