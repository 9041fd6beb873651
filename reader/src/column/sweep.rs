//! Taking few rows that touch most chunks: each stream is decoded as it arrives, and dropped.
//!
//! Its bytes are then still in cache, and one small buffer serves for the whole column.

use std::sync::Arc;

use dally_format::error::Result;
use dally_format::extents::Extents;
use dally_format::stream::{DecodedRows, StreamIndex};
use dally_memory::Scratch;

use super::{LoadedColumn, ResolvedColumn, in_column};
use crate::file::BufferedInput;
use crate::io::Span;
use crate::selection::Selection;

/// Decodes some rows of some columns from one batched read.
pub(super) struct Sweep {
    selection: Selection,
    /// The same rows, listed once there is a column.
    rows: Arc<[u32]>,
    /// Each with those of its streams that have been decoded.
    columns: Vec<(Arc<ResolvedColumn>, Vec<Option<DecodedRows>>)>,
    /// The last is the next to arrive.
    awaited: Vec<Awaited>,
}

struct Awaited {
    column: usize,
    stream: usize,
    index: StreamIndex,
    listed: Option<Vec<u32>>,
}

impl Sweep {
    pub fn new(selection: &Selection) -> Self {
        let (rows, columns, awaited) = Default::default();
        Self { selection: selection.clone(), rows, columns, awaited }
    }

    /// Adds a column, with each stream's index and the rows that a row index lists for it.
    pub fn add(
        &mut self,
        resolved: Arc<ResolvedColumn>,
        streams: Vec<(StreamIndex, Option<Vec<u32>>)>,
    ) {
        let column = self.columns.len();
        if column == 0 {
            self.rows = self.selection.pick().iter().map(|row| row as u32).collect();
        }
        self.columns.push((resolved, streams.iter().map(|_| None).collect()));
        let awaited = |(stream, (index, listed))| Awaited { column, stream, index, listed };
        self.awaited.extend(streams.into_iter().enumerate().map(awaited));
    }

    /// Decodes the streams that `input` holds, and asks it for the others.
    pub fn start(&mut self, input: &mut BufferedInput, scratch: &mut Scratch) -> Result<()> {
        for one in std::mem::take(&mut self.awaited) {
            let resolved = &self.columns[one.column].0;
            let body = resolved.streams.entry(one.stream).body.clone();
            if input.extents().contains(&body) {
                self.decode(one, input.extents(), scratch)?;
            } else {
                input.enqueue_passing(body, resolved.purpose());
                self.awaited.push(one);
            }
        }
        let start = |one: &Awaited| self.columns[one.column].0.streams.entry(one.stream).body.start;
        self.awaited.sort_by_cached_key(|one| std::cmp::Reverse(start(one)));
        Ok(())
    }

    pub fn receive(&mut self, span: Span, scratch: &mut Scratch) -> Result<()> {
        let mut extents = Extents::default();
        extents.extend([span]);
        while let Some(one) = self.awaited.pop_if(|one| {
            extents.contains(&self.columns[one.column].0.streams.entry(one.stream).body)
        }) {
            self.decode(one, &extents, scratch)?;
        }
        Ok(())
    }

    fn decode(&mut self, one: Awaited, extents: &Extents, scratch: &mut Scratch) -> Result<()> {
        let (resolved, decoded) = &mut self.columns[one.column];
        let (stream, rows) =
            ((one.index, resolved.streams.shape(one.stream)), (&self.rows, one.listed.as_deref()));
        let rows = DecodedRows::new(stream, rows, extents, scratch);
        decoded[one.stream] = Some(rows.map_err(|error| in_column(&resolved.field, error))?);
        Ok(())
    }

    /// The columns, in the order in which they were added, once all spans have been received.
    pub fn finish(
        self,
        extents: &Arc<Extents>,
        scratch: &mut Scratch,
    ) -> Result<Vec<LoadedColumn>> {
        let finish = |(resolved, streams): (_, Vec<Option<_>>)| {
            let streams = streams.into_iter().collect::<Option<_>>();
            let streams = streams.expect("each stream lies whole in a span of the read");
            LoadedColumn::of_values(resolved, streams, self.selection.clone(), extents, scratch)
        };
        self.columns.into_iter().map(finish).collect()
    }
}
