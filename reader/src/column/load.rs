//! Fetching what some rows need of some columns, in one batched read or at most three.

use std::sync::Arc;

use dally_format::error::Result;
use dally_format::limits::MAX_CHUNK_SHIFT;
use dally_format::memory::Scratch;
use dally_format::pick::Pick;
use dally_format::stream::{Stream, StreamReader};

use super::request::in_column;
use super::{ColumnReader, Part, sweep};
use crate::io::BufferedInput;

/// A row index is read for at most one row in this many.
const INDEXED_SHARE: usize = 32;

/// Planning chunks takes time too, so they must cost less than this share of whole streams.
const CHUNKED_SHARE: f64 = 0.6;

/// Estimates what it would cost to read only the chunks that hold some rows.
struct Estimator<'a> {
    rows: Pick<'a>,
    /// The bytes that a request is worth.
    gap: f64,
    /// For each size of chunk: how many hold some of the rows, and in how many runs they lie.
    touched: [Option<(usize, usize)>; MAX_CHUNK_SHIFT as usize + 1],
}

impl<'a> Estimator<'a> {
    fn new(input: &BufferedInput, rows: Pick<'a>) -> Self {
        Self { rows, gap: input.profile().max_gap as f64, touched: Default::default() }
    }

    fn uses_index(&self, stream: &Stream) -> bool {
        INDEXED_SHARE * self.rows.len() <= stream.rows as usize
    }

    fn stream_cost(&mut self, stream: &Stream, is_indexed: bool) -> f64 {
        let (chunks, runs) =
            *self.touched[usize::from(stream.chunk_shift)].get_or_insert_with(|| {
                let mut next = usize::MAX;
                self.rows.blocks(stream.chunk_shift).fold((0, 0), |(chunks, runs), (number, _)| {
                    (
                        chunks + 1,
                        runs + usize::from(std::mem::replace(&mut next, number + 1) != number),
                    )
                })
            });
        let absent = 1.0 - f64::from(stream.present) / f64::from(stream.rows.max(1));
        let rows_a_chunk = self.rows.len() as f64 / chunks.max(1) as f64;
        let needed = if is_indexed { 1.0 - absent.powf(rows_a_chunk) } else { 1.0 };
        let body = (stream.body.end - stream.body.start) as f64;
        let share = chunks as f64 / f64::from(stream.rows.div_ceil(1 << stream.chunk_shift).max(1));
        body.min(needed * (share * body + runs as f64 * self.gap))
            + (stream.head.end - stream.head.start) as f64
    }

    /// `None` if the part's streams are better read whole.
    fn chunk_cost(&mut self, part: &Part) -> Option<f64> {
        let (needs, whole, mut cost) = (&part.needs, part.stored_bytes() as f64, 0.0);
        for (place, (stream, _)) in needs.streams.iter().enumerate() {
            if needs.is_dictionary(place) {
                cost += stream.stored_bytes() as f64;
            } else if self.rows.len() == stream.rows as usize {
                return None;
            } else {
                let has_index = needs.indexes.iter().any(|(_, keys)| keys.contains(&place));
                cost += self.stream_cost(stream, has_index && self.uses_index(stream));
            }
        }
        (cost < CHUNKED_SHARE * whole && whole - cost > 2.0 * self.gap).then_some(cost)
    }
}

/// About how many bytes [`load`] would read.
pub(crate) fn expected_bytes(input: &BufferedInput, parts: &[Arc<Part>], rows: Pick) -> usize {
    let mut estimator = Estimator::new(input, rows);
    let cost = |part: &Arc<Part>| estimator.chunk_cost(part).unwrap_or(part.stored_bytes() as f64);
    parts.iter().map(cost).sum::<f64>() as usize
}

impl Part {
    /// Asks for all of its streams.
    pub fn enqueue_whole(&self, input: &mut BufferedInput) {
        for (stream, _) in &self.needs.streams {
            input.enqueue(stream.body.clone(), Some(self.column));
            input.enqueue(stream.head.start..stream.zones().end, Some(self.column));
        }
    }

    fn is_loaded(&self, input: &BufferedInput) -> bool {
        self.needs.streams.iter().all(|(stream, _)| input.extents().contains(&stream.body))
    }
}

/// Whether the bytes of a load may be wanted again, for other rows or another reader.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reuse {
    Likely,
    Never,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Whole,
    Chunks,
    Sweep,
}

/// A part on its way through the rounds.
pub(super) struct Loading<'a> {
    pub part: &'a Arc<Part>,
    method: Method,
    uses_index: bool,
    pub readers: Vec<StreamReader>,
    /// For each stream, the places among the rows that it has a value for, if a row index says.
    pub own_places: Vec<Option<Vec<u32>>>,
}

impl Loading<'_> {
    fn want_heads(&self, input: &mut BufferedInput, rows: Pick) {
        let (needs, column) = (&self.part.needs, Some(self.part.column));
        if self.method == Method::Whole {
            return self.part.enqueue_whole(input);
        }
        for (stream, _) in &needs.streams {
            input.enqueue(stream.head.clone(), column);
        }
        for (index, _) in needs.indexes.iter().filter(|_| self.uses_index) {
            index.pages(rows).for_each(|page| input.enqueue(page, column));
        }
    }

    fn want_chunks(
        &mut self,
        input: &mut BufferedInput,
        rows: Pick,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (needs, extents) = (&self.part.needs, input.extents().clone());
        self.readers.reserve(needs.streams.len());
        for (stream, shape) in &needs.streams {
            self.readers.push(StreamReader::open(stream, shape, &extents, scratch)?);
        }
        self.own_places = vec![None; self.readers.len()];
        if self.method == Method::Whole {
            return Ok(());
        }
        for (index, keys) in needs.indexes.iter().filter(|_| self.uses_index) {
            let slots: Vec<u32> =
                needs.streams[keys.clone()].iter().map(|(key, _)| key.slot).collect();
            let found = index.look_up(&extents, rows, &slots)?;
            self.own_places[keys.clone()]
                .iter_mut()
                .zip(found)
                .for_each(|(own, rows)| *own = Some(rows));
        }
        if self.method == Method::Sweep {
            return Ok(());
        }
        for (place, _) in &needs.dictionaries {
            input.enqueue(needs.streams[*place].0.body.clone(), Some(self.part.column));
        }
        let spare = input.profile().max_gap;
        for (place, (reader, own)) in self.readers.iter_mut().zip(&self.own_places).enumerate() {
            if !needs.is_dictionary(place) {
                let rows = own.as_ref().map_or(rows, |own| rows.at(own, scratch.split().0));
                reader.want_chunks(rows, spare, &mut |range| {
                    input.enqueue(range, Some(self.part.column))
                });
            }
        }
        Ok(())
    }

    fn want_pages(
        &self,
        input: &mut BufferedInput,
        rows: Pick,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let extents = input.extents().clone();
        let streams = self.readers.iter().zip(&self.own_places).zip(&self.part.needs.streams);
        for ((reader, own), (_, shape)) in streams.filter(|_| self.method == Method::Chunks) {
            let (listed, scratch) = scratch.split();
            let rows = own.as_ref().map_or(rows, |own| rows.at(own, listed));
            let mut want = |range| input.enqueue(range, Some(self.part.column));
            reader.want_pages(&extents, (rows, shape), scratch, &mut want)?;
        }
        Ok(())
    }
}

/// Readers for `rows` of each part. Whole streams take one batched read. Chosen chunks take one
/// for the heads, one for the chunks, and one for any pages of dictionaries. A [`sweep`] takes two.
pub(crate) fn load(
    input: &mut BufferedInput,
    parts: &[Arc<Part>],
    rows: Pick,
    reuse: Reuse,
) -> Result<Vec<ColumnReader>> {
    let (mut estimator, mut scratch) = (Estimator::new(input, rows), Scratch::default());
    let mut all = Vec::with_capacity(parts.len());
    for part in parts {
        let method = if part.is_loaded(input) {
            Method::Whole
        } else if estimator.chunk_cost(part).is_some() {
            Method::Chunks
        } else if reuse == Reuse::Never && sweep::suits(input, part, rows) {
            Method::Sweep
        } else {
            Method::Whole
        };
        let key = part.needs.indexes.first().map(|(_, keys)| &part.needs.streams[keys.start].0);
        let uses_index = key.is_some_and(|key| estimator.uses_index(key));
        all.push(Loading { part, method, uses_index, readers: Vec::new(), own_places: Vec::new() });
    }
    all.iter().for_each(|one| one.want_heads(input, rows));
    input.load()?;
    for one in &mut all {
        one.want_chunks(input, rows, &mut scratch)
            .map_err(|error| in_column(&one.part.field, error))?;
    }
    input.load()?;
    for one in &all {
        one.want_pages(input, rows, &mut scratch)
            .map_err(|error| in_column(&one.part.field, error))?;
    }
    input.load()?;
    let swept = all.iter_mut().filter(|one| one.method == Method::Sweep);
    sweep::sweep(input, swept, rows, &mut scratch)?;
    let finish = |Loading { part, method, readers, .. }| {
        let is_whole = method == Method::Whole;
        ColumnReader::new(part, readers, input.extents(), (rows.len(), is_whole), &mut scratch)
            .map_err(|error| in_column(&part.field, error))
    };
    all.into_iter().map(finish).collect()
}
