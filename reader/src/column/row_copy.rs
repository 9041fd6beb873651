//! Loading some rows of some columns from a stripe's [row copy](dally_format::row_copy).
//!
//! For row 70,000 from a disk, the list of bands says that it lies in the twelfth band. That band's
//! head says where its block is. The block gives the row's own values, and codes for its common
//! ones, and a last read brings the chunks of the pool that those name.
//!
//! From a store, the list, the heads and the pool come in one request, and the file keeps them. The
//! next row of that stripe then takes one request for its block.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use dally_format::error::{Error, Result, corrupt, over_limit};
use dally_format::extents::Extents;
use dally_format::limits::MAX_WEIGHT;
use dally_format::metadata::RowCopy;
use dally_format::pick::{Pick, are_below, distinct};
use dally_format::row_copy::{Fields, codes_in, restore};
use dally_format::stream::{Coverage, DecodedRows, LoadedStream, Stream, StreamIndex, StreamRows};
use dally_format::values::{Shape, Values, mismatch};
use dally_memory::Scratch;

use super::{BoundColumn, LoadedColumn, ResolvedColumn, StripeDirectory, in_column};
use crate::cost::Reuse;
use crate::file::BufferedInput;
use crate::io::{Purpose, Span};
use crate::selection::Selection;

pub(super) struct CopyLoader {
    directory: StripeDirectory,
    copy: RowCopy,
    fields: Arc<Fields>,
    bound: Vec<BoundColumn>,
    /// Where each of those finds its values among the fields.
    columns: Vec<Arc<ResolvedColumn>>,
    rows: Selection,
    reuse: Reuse,
    state: State,
}

/// What has been asked for.
enum State {
    List,
    /// Of the bands that have some of the rows, each with its first row.
    Heads(Vec<(Stream, usize)>),
    Blocks(Blocks),
    /// With the fields as the blocks had them.
    Pool(Vec<Values>, Option<Box<PoolRead>>),
    Done,
}

/// Decodes blocks as they arrive.
struct Blocks {
    /// Those that have blocks to come.
    bands: VecDeque<Band>,
    /// Whether no column wants each field.
    skipped: Vec<bool>,
    decoded: Values,
    is_passing: bool,
}

struct Band {
    stream: LoadedStream,
    /// The wanted rows, counted from its first, and how many of those have been decoded.
    rows: Vec<u32>,
    done: usize,
    /// The blocks to come, each with how many of the rows it has.
    blocks: VecDeque<(Range<u64>, usize)>,
}

/// The values of the pool that are read.
struct PoolRead {
    index: StreamIndex,
    used: Selection,
    /// Where each code in the fields is among those.
    positions: Vec<u32>,
}

/// Says that an error arose in the row copy.
pub(crate) fn in_row_copy(error: Error) -> Error {
    error.context("the row copy")
}

impl CopyLoader {
    /// For a stripe that has this `copy`. Asks `input` for the first round.
    pub fn new(
        input: &mut BufferedInput,
        (directory, copy): (&StripeDirectory, &RowCopy),
        bound: Vec<BoundColumn>,
        (rows, reuse): (Selection, Reuse),
    ) -> Self {
        let first = if input.costs().keeps_metadata() { copy.guide() } else { copy.bands.clone() };
        directory.recall(input, &first);
        input.enqueue(first, Purpose::RowCopy);
        let (directory, copy) = (directory.clone(), copy.clone());
        let (fields, columns) = (directory.view.file.row_copy_fields(), Vec::new());
        Self { directory, copy, fields, bound, columns, rows, reuse, state: State::List }
    }

    /// The columns, in their order. With `None`, it has asked `input` for more.
    pub fn advance(
        &mut self,
        input: &mut BufferedInput,
        scratch: &mut Scratch,
    ) -> Result<Option<Vec<LoadedColumn>>> {
        while !input.is_waiting() {
            let next = match std::mem::replace(&mut self.state, State::Done) {
                State::List => self.after_list(input),
                State::Heads(bands) => self.after_heads(bands, input, scratch),
                State::Blocks(blocks) => self.after_blocks(blocks, input, scratch),
                State::Pool(stored, pool) => {
                    let fields = self.restore(stored, pool, input.extents(), scratch);
                    let columns = fields.and_then(|own| self.finish(own, input.extents(), scratch));
                    return columns.map(Some).map_err(in_row_copy);
                }
                State::Done => unreachable!("a loader is not used after its end"),
            };
            self.state = next.map_err(in_row_copy)?;
        }
        Ok(None)
    }

    /// Takes what it has asked `input` for.
    pub fn receive(
        &mut self,
        input: &mut BufferedInput,
        spans: Vec<Span>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let State::Blocks(blocks @ Blocks { is_passing: true, .. }) = &mut self.state else {
            input.receive(spans);
            return Ok(());
        };
        let mut extents = Extents::default();
        extents.extend(spans);
        blocks.decode(&extents, scratch).map_err(in_row_copy)
    }

    fn after_list(&mut self, input: &mut BufferedInput) -> Result<State> {
        let Some(columns) = self.directory.resolve_in_copy(input, &self.bound)? else {
            return Ok(State::List);
        };
        self.columns = columns;
        let (mut bands, mut start) = (Vec::new(), 0);
        for band in self.directory.bands(input.extents())? {
            let own = start..start + band.rows as usize;
            if !self.rows.within(&own).is_empty() {
                input.enqueue(band.head.clone(), Purpose::RowCopy);
                bands.push((band, start));
            }
            start = own.end;
        }
        self.directory.keep(input, &self.copy.guide());
        input.enqueue(self.copy.pool.head.clone(), Purpose::RowCopy);
        // The copy has the keys of dictionary types, and shares their values with the columns.
        self.columns.iter().for_each(|column| column.enqueue_whole(input));
        Ok(State::Heads(bands))
    }

    fn after_heads(
        &self,
        bands: Vec<(Stream, usize)>,
        input: &mut BufferedInput,
        scratch: &mut Scratch,
    ) -> Result<State> {
        let band = |(band, first): (Stream, usize)| {
            let own = self.rows.within(&(first..first + band.rows as usize));
            let rows = Vec::from_iter(own.iter().map(|row| (row - first) as u32));
            let index = StreamIndex::read(&band, &self.fields.band, input.extents(), scratch)?;
            if index.dictionaries().next().is_some() {
                return Err(corrupt("a band has a dictionary"));
            }
            let blocks = index.blocks(Pick::rows(&rows)).collect();
            let stream = LoadedStream::new(index, Coverage::Passing, 0, &Extents::default());
            Ok(Band { stream, rows, done: 0, blocks })
        };
        let bands: VecDeque<_> = bands.into_iter().map(band).collect::<Result<_>>()?;
        let ranges = bands.iter().flat_map(|band| &band.blocks).map(|(range, _)| range.clone());
        let ranges = Vec::from_iter(ranges.filter(|range| !range.is_empty()));
        let is_passing = self.reuse == Reuse::Never
            && ranges.is_sorted_by(|a, b| a.end <= b.start)
            && !ranges.iter().any(|range| input.extents().contains(range));
        let enqueue =
            if is_passing { BufferedInput::enqueue_passing } else { BufferedInput::enqueue };
        ranges.into_iter().for_each(|range| enqueue(input, range, Purpose::RowCopy));
        let mut skipped = vec![true; self.fields.all().len()];
        self.wanted_fields().for_each(|field| skipped[field] = false);
        let decoded = Values::new(&self.fields.band);
        Ok(State::Blocks(Blocks { bands, skipped, decoded, is_passing }))
    }

    /// The position of the field for each stream that is in the copy.
    fn wanted_fields(&self) -> impl Iterator<Item = usize> {
        let streams = self.columns.iter().flat_map(|column| &column.streams.copied);
        streams.map(|(_, node)| self.fields.position(*node))
    }

    fn after_blocks(
        &self,
        mut blocks: Blocks,
        input: &mut BufferedInput,
        scratch: &mut Scratch,
    ) -> Result<State> {
        blocks.decode(input.extents(), scratch)?;
        let (Values::Struct(stored), mut codes) = (blocks.decoded, Vec::new()) else { mismatch() };
        let shapes = self.fields.all().iter().map(|(_, shape)| shape);
        stored.iter().zip(shapes).for_each(|(field, shape)| codes_in(field, shape, &mut codes));
        if codes.is_empty() {
            return Ok(State::Pool(stored, None));
        }
        let (pool, count) = (&self.copy.pool, self.copy.pool.rows as usize);
        if !(pool.exists() && are_below(&codes, count)) {
            return Err(corrupt("a code is not in the pool"));
        }
        let index = StreamIndex::read(pool, &Shape::Bytes, input.extents(), scratch)?;
        let (used, positions) = if codes.len() < count {
            let (used, ranks) = distinct(&codes, count);
            (Selection::Rows(used.into()), ranks)
        } else {
            (Selection::Range(0..count), codes)
        };
        index.chunks(used.pick()).for_each(|chunk| input.enqueue(chunk, Purpose::RowCopy));
        Ok(State::Pool(stored, Some(Box::new(PoolRead { index, used, positions }))))
    }

    /// The fields, with the pool's values in place of their codes.
    fn restore(
        &self,
        stored: Vec<Values>,
        pool: Option<Box<PoolRead>>,
        extents: &Extents,
        scratch: &mut Scratch,
    ) -> Result<Vec<Values>> {
        let (mut common, mut positions) = (Values::new(&Shape::Bytes), Vec::new());
        if let Some(pool) = pool {
            let used = pool.used.pick();
            let stream = LoadedStream::new(pool.index, Coverage::Rows(used), 0, extents);
            stream.decode(extents, used, &mut common, scratch)?;
            positions = pool.positions;
        }
        let (positions, each) = (&mut &positions[..], stored.into_iter().zip(self.fields.all()));
        each.map(|(field, (_, shape))| restore(field, shape, (&common, positions))).collect()
    }

    fn finish(
        &self,
        mut fields: Vec<Values>,
        extents: &Arc<Extents>,
        scratch: &mut Scratch,
    ) -> Result<Vec<LoadedColumn>> {
        let rows: Arc<[u32]> = self.rows.pick().iter().map(|row| row as u32).collect();
        let mut uses = vec![0; fields.len()];
        self.wanted_fields().for_each(|field| uses[field] += 1);
        let mut take = |node: usize| {
            let field = self.fields.position(node);
            uses[field] -= 1;
            let rest = if uses[field] > 0 { fields[field].clone() } else { Values::Unit(0) };
            StreamRows::Decoded(DecodedRows::of(&rows, std::mem::replace(&mut fields[field], rest)))
        };
        let column = |column: &Arc<ResolvedColumn>| {
            let mut copied = column.streams.copied.iter().peekable();
            let stream = |(number, (entry, shape)): (usize, &(Stream, Arc<Shape>))| match copied
                .next_if(|(own, _)| *own == number)
            {
                Some((_, node)) => Ok(take(*node)),
                None => whole_stream(entry, shape, extents, scratch),
            };
            let streams = column.streams.all.iter().enumerate().map(stream).collect::<Result<_>>();
            let streams = streams.map_err(|error| in_column(&column.field, error))?;
            LoadedColumn::new(column.clone(), streams, Some(self.rows.clone()), extents, scratch)
        };
        self.columns.iter().map(column).collect()
    }
}

fn whole_stream(
    entry: &Stream,
    shape: &Shape,
    extents: &Extents,
    scratch: &mut Scratch,
) -> Result<StreamRows> {
    let index = StreamIndex::read(entry, shape, extents, scratch)?;
    let mut stream = LoadedStream::new(index, Coverage::Whole, entry.rows as usize, extents);
    stream.decode_dictionaries(extents, scratch).map(|()| StreamRows::Loaded(stream))
}

impl Blocks {
    /// Decodes the next blocks, as far as `extents` holds them.
    fn decode(&mut self, extents: &Extents, scratch: &mut Scratch) -> Result<()> {
        while let Some(band) = self.bands.front_mut() {
            let start = band.done;
            while let Some((_, rows)) = band.blocks.pop_front_if(|(at, _)| extents.contains(at)) {
                band.done += rows;
            }
            let rows = (Pick::rows(&band.rows[start..band.done]), &self.skipped[..]);
            band.stream.decode_fields(extents, rows, &mut self.decoded, scratch)?;
            if !band.blocks.is_empty() {
                break;
            }
            self.bands.pop_front();
            // Each band is held to its own size, and a damaged list could name very many.
            if self.decoded.weight() > 4 * MAX_WEIGHT {
                return Err(over_limit("the rows that are read of one stripe pass 8 GiB"));
            }
        }
        Ok(())
    }
}
