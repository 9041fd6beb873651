//! Asking for what some rows need of some columns, in one batched read or at most three.
//!
//! Say that the [cost model](crate::cost) has `id` read whole, and only the chunks of `name`. The
//! first read brings all of `id` and the head of `name`. The head tells where the chunks are, and the
//! second read brings those. They tell which pages of the dictionary are used, and the third brings
//! those. A round in which nothing is missing makes no read.
//!
//! For a few rows of a map, a [`Guide`] first finds out which streams those use, in rounds of its own.
//! A load from the row copy is left to a [`CopyLoader`].

use std::sync::Arc;

use dally_format::error::{Error, Result};
use dally_format::extents::Extents;
use dally_format::metadata::RowCopy;
use dally_format::pick::Pick;
use dally_format::stream::{Coverage, LoadedStream, StreamIndex};
use dally_memory::{Buf, Scratch};
use foldhash::HashMap;

use super::guide::{Guide, Next, OwnRows};
use super::row_copy::CopyLoader;
use super::sweep::Sweep;
use super::{BoundColumn, LoadedColumn, ResolvedColumn, StripeDirectory, in_column};
use crate::cost::{LoadEstimator, Method, Reuse};
use crate::file::BufferedInput;
use crate::io::{Answer, Machine, Span};
use crate::selection::Selection;

/// Loads columns for the same rows, together.
pub(crate) struct Loader {
    rows: Selection,
    state: State,
}

/// What has been asked for.
enum State {
    /// What guides the column with this index, if that has begun.
    Guides(Vec<Planned>, usize, Option<Box<Guiding>>),
    Heads(Vec<Planned>),
    Chunks(Vec<(Planned, Vec<IndexedStream>)>),
    Pages(Vec<(Planned, Vec<LoadedStream>)>, Sweep),
    /// With a gap for each column that is being swept.
    Sweep(Vec<Option<LoadedColumn>>, Sweep),
    RowCopy(Box<CopyLoader>),
    Done,
}

struct Planned {
    column: Arc<ResolvedColumn>,
    method: Method,
    uses_row_index: bool,
    /// By stream.
    own_rows: HashMap<usize, OwnRows>,
}

struct Guiding {
    guide: Guide,
    /// The stream that it has asked for, and its load.
    lead: Option<(usize, Loader)>,
}

impl Guiding {
    /// Whether it is done. If not, it has asked `input` for more.
    fn advance(&mut self, input: &mut BufferedInput, scratch: &mut Scratch) -> Result<bool> {
        let field = self.guide.column().field.clone();
        let locate = |error| in_column(&field, error);
        loop {
            if let Some((stream, loader)) = &mut self.lead {
                let Some(loaded) = loader.advance(input, scratch)? else { return Ok(false) };
                let values = loaded[0].stored_values(loader.rows.pick(), scratch)?;
                self.guide.follow(*stream, &loader.rows, values).map_err(locate)?;
            }
            self.lead = None;
            match self.guide.advance(input).map_err(locate)? {
                Next::Read(stream, rows) => {
                    let lead = Arc::new(self.guide.column().only(stream));
                    self.lead = Some((stream, Loader::new(input, [lead], rows, Reuse::Likely)));
                }
                Next::Wait => return Ok(false),
                Next::Done => return Ok(true),
            }
        }
    }
}

/// A stream's index and, if a row index has listed them, the indices of the rows that have its key.
type IndexedStream = (StreamIndex, Option<Vec<u32>>);

impl Loader {
    /// Chooses a method for each column, and asks `input` for the first round.
    pub fn new(
        input: &mut BufferedInput,
        columns: impl IntoIterator<Item = Arc<ResolvedColumn>>,
        rows: Selection,
        reuse: Reuse,
    ) -> Self {
        let (mut estimator, mut whole) =
            (LoadEstimator::new(input.profile(), rows.pick()), Vec::new());
        let plan = |column: Arc<ResolvedColumn>| {
            let mut method = match column.is_loaded(input) {
                true => Method::Whole,
                false => estimator.method(&column.streams, column.row_bytes, reuse),
            };
            if method == Method::Whole && estimator.follows_key_lists(&column.streams) {
                whole.push(column.clone());
                method = Method::Chunks;
            }
            let uses_row_index =
                method != Method::Whole && estimator.uses_row_index(&column.streams);
            Planned { column, method, uses_row_index, own_rows: HashMap::default() }
        };
        let planned = Vec::from_iter(columns.into_iter().map(plan));
        planned.iter().for_each(|one| one.enqueue_heads(input, rows.pick()));
        whole.iter().for_each(|column| column.enqueue_whole(input));
        Self { rows, state: State::Guides(planned, 0, None) }
    }

    /// As [`Self::new`], from a stripe's row copy.
    pub fn of_copy(
        input: &mut BufferedInput,
        copy: (&StripeDirectory, &RowCopy),
        columns: Vec<BoundColumn>,
        (rows, reuse): (Selection, Reuse),
    ) -> Self {
        let loader = CopyLoader::new(input, copy, columns, (rows.clone(), reuse));
        Self { rows, state: State::RowCopy(Box::new(loader)) }
    }

    /// The columns, in their order. With `None`, it has asked `input` for more.
    pub fn advance(
        &mut self,
        input: &mut BufferedInput,
        scratch: &mut Scratch,
    ) -> Result<Option<Vec<LoadedColumn>>> {
        while !input.is_waiting() {
            self.state = match std::mem::replace(&mut self.state, State::Done) {
                State::Guides(planned, next, guiding) => {
                    self.guide(planned, (next, guiding), input, scratch)?
                }
                State::Heads(planned) => self.after_heads(planned, input, scratch)?,
                State::Chunks(indexed) => self.after_chunks(indexed, input, scratch)?,
                State::Pages(loaded, sweep) => self.after_pages(loaded, sweep, input, scratch)?,
                State::Sweep(columns, sweep) => {
                    let mut swept = sweep.finish(input.extents(), scratch)?.into_iter();
                    let whole = columns.into_iter().filter_map(|one| one.or_else(|| swept.next()));
                    return Ok(Some(whole.collect()));
                }
                State::RowCopy(mut loader) => match loader.advance(input, scratch)? {
                    Some(columns) => return Ok(Some(columns)),
                    None => State::RowCopy(loader),
                },
                State::Done => unreachable!("a loader is not used after its end"),
            };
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
        match &mut self.state {
            State::Sweep(_, sweep) => {
                spans.into_iter().try_for_each(|one| sweep.receive(one, scratch))
            }
            State::RowCopy(loader) => loader.receive(input, spans, scratch),
            _ => {
                input.receive(spans);
                Ok(())
            }
        }
    }

    fn guide(
        &self,
        mut planned: Vec<Planned>,
        (mut next, mut guiding): (usize, Option<Box<Guiding>>),
        input: &mut BufferedInput,
        scratch: &mut Scratch,
    ) -> Result<State> {
        while let Some(one) = planned.get_mut(next) {
            if one.column.streams.is_guided() {
                let rows = (one.method == Method::Chunks).then(|| self.rows.clone());
                let start = || Guiding { guide: Guide::new(&one.column, rows), lead: None }.into();
                let mut own = guiding.take().unwrap_or_else(start);
                if !own.advance(input, scratch)? {
                    return Ok(State::Guides(planned, next, Some(own)));
                }
                (one.column, one.own_rows) = own.guide.finish();
            }
            next += 1;
        }
        let guided = planned.iter().filter(|one| !one.own_rows.is_empty());
        guided.for_each(|one| one.enqueue_heads(input, self.rows.pick()));
        Ok(State::Heads(planned))
    }

    fn after_heads(
        &self,
        planned: Vec<Planned>,
        input: &mut BufferedInput,
        scratch: &mut Scratch,
    ) -> Result<State> {
        let (rows, mut indexed) = (self.rows.pick(), Vec::with_capacity(planned.len()));
        for one in planned {
            let streams = one.read_indexes(input.extents(), rows, scratch);
            let streams = streams.map_err(|error| one.locate(error))?;
            if one.method == Method::Chunks {
                one.enqueue_chunks(&streams, input, rows, scratch);
            }
            indexed.push((one, streams));
        }
        Ok(State::Chunks(indexed))
    }

    fn after_chunks(
        &self,
        indexed: Vec<(Planned, Vec<IndexedStream>)>,
        input: &mut BufferedInput,
        scratch: &mut Scratch,
    ) -> Result<State> {
        let (mut loaded, mut sweep) = (Vec::with_capacity(indexed.len()), Sweep::new(&self.rows));
        for (one, mut streams) in indexed {
            if one.method == Method::Sweep {
                sweep.add(one.column.clone(), std::mem::take(&mut streams));
            }
            let streams = one.attach(streams, input, self.rows.pick(), scratch);
            let streams = streams.map_err(|error| one.locate(error))?;
            loaded.push((one, streams));
        }
        Ok(State::Pages(loaded, sweep))
    }

    fn after_pages(
        &self,
        loaded: Vec<(Planned, Vec<LoadedStream>)>,
        mut sweep: Sweep,
        input: &mut BufferedInput,
        scratch: &mut Scratch,
    ) -> Result<State> {
        let finish = |(one, streams): (Planned, _)| {
            let rows = (&self.rows, one.method == Method::Whole);
            let column =
                || LoadedColumn::of_bytes(one.column, streams, rows, input.extents(), scratch);
            (one.method != Method::Sweep).then(column).transpose()
        };
        let columns = loaded.into_iter().map(finish).collect::<Result<_>>()?;
        sweep.start(input, scratch)?;
        Ok(State::Sweep(columns, sweep))
    }
}

impl Planned {
    fn locate(&self, error: Error) -> Error {
        in_column(&self.column.field, error)
    }

    /// Which chunks of a stream the column's `rows` need.
    fn coverage<'a>(
        &'a self,
        (stream, listed): (usize, &Option<Vec<u32>>),
        rows: Pick<'a>,
        buffer: &'a mut Buf,
    ) -> (Pick<'a>, Coverage<'a>) {
        let (rows, is_listed) = match (self.own_rows.get(&stream), listed) {
            (Some(own), _) => (own.rows.pick(), own.is_listed),
            (None, Some(listed)) => (rows.at(listed, buffer), true),
            (None, None) => (rows, false),
        };
        (rows, if is_listed { Coverage::Listed(rows) } else { Coverage::Rows(rows) })
    }

    fn enqueue_heads(&self, input: &mut BufferedInput, rows: Pick) {
        let (streams, purpose) = (&self.column.streams, self.column.purpose());
        if self.method == Method::Whole {
            return self.column.enqueue_whole(input);
        }
        streams.all.iter().for_each(|(stream, _)| input.enqueue(stream.head.clone(), purpose));
        for (row_index, _) in streams.row_indexes.iter().filter(|_| self.uses_row_index) {
            row_index.pages(rows).for_each(|page| input.enqueue(page, purpose));
        }
    }

    fn read_indexes(
        &self,
        extents: &Extents,
        rows: Pick,
        scratch: &mut Scratch,
    ) -> Result<Vec<IndexedStream>> {
        let streams = &self.column.streams;
        let mut indexed = Vec::with_capacity(streams.all.len());
        for (stream, shape) in &streams.all {
            indexed.push((StreamIndex::read(stream, shape, extents, scratch)?, None));
        }
        for (row_index, keys) in streams.row_indexes.iter().filter(|_| self.uses_row_index) {
            let slots = Vec::from_iter(keys.clone().map(|key| streams.entry(key).slot));
            for (key, listed) in keys.clone().zip(row_index.look_up(extents, rows, &slots)?) {
                indexed[key].1 = Some(listed);
            }
        }
        Ok(indexed)
    }

    fn enqueue_chunks(
        &self,
        indexed: &[IndexedStream],
        input: &mut BufferedInput,
        rows: Pick,
        scratch: &mut Scratch,
    ) {
        let (streams, purpose) = (&self.column.streams, self.column.purpose());
        for (stream, (index, listed)) in indexed.iter().enumerate() {
            if streams.is_dictionary(stream) {
                input.enqueue(streams.entry(stream).body.clone(), purpose);
                continue;
            }
            let (rows, _) = self.coverage((stream, listed), rows, scratch.split().0);
            index.chunks(rows).for_each(|chunk| input.enqueue(chunk, purpose));
            for pages in index.dictionaries().filter(|_| !rows.is_empty()) {
                if input.costs().reads_whole_dictionary(&pages, index.codes_in(rows.len())) {
                    input.enqueue(pages.range, purpose);
                }
            }
        }
    }

    /// Joins each index to its chunks, and asks for the dictionary pages that those use.
    fn attach(
        &self,
        indexed: Vec<IndexedStream>,
        input: &mut BufferedInput,
        rows: Pick,
        scratch: &mut Scratch,
    ) -> Result<Vec<LoadedStream>> {
        let (streams, mut loaded) = (&self.column.streams, Vec::with_capacity(indexed.len()));
        for (stream, (index, listed)) in indexed.into_iter().enumerate() {
            let is_dictionary = streams.is_dictionary(stream);
            if is_dictionary || self.method == Method::Whole {
                let count =
                    if is_dictionary { streams.entry(stream).rows as usize } else { rows.len() };
                loaded.push(LoadedStream::new(index, Coverage::Whole, count, input.extents()));
                continue;
            }
            let (buffer, scratch) = scratch.split();
            let (own, coverage) = self.coverage((stream, &listed), rows, buffer);
            let chunks = LoadedStream::new(index, coverage, rows.len(), input.extents());
            for page in chunks.pages(input.extents(), (own, streams.shape(stream)), scratch)? {
                input.enqueue(page, self.column.purpose());
            }
            loaded.push(chunks);
        }
        Ok(loaded)
    }
}

/// A [`Loader`] with an input of its own, for a driver.
pub(crate) struct Loading {
    loader: Loader,
    pub input: BufferedInput,
}

impl Loading {
    pub fn new(mut input: BufferedInput, start: impl FnOnce(&mut BufferedInput) -> Loader) -> Self {
        Self { loader: start(&mut input), input }
    }
}

impl Machine for Loading {
    type Output = Vec<LoadedColumn>;

    fn advance(&mut self, scratch: &mut Scratch) -> Result<Answer<Self::Output>> {
        let loaded = self.loader.advance(&mut self.input, scratch)?;
        Ok(self.input.answer(loaded))
    }

    fn receive(&mut self, spans: Vec<Span>, scratch: &mut Scratch) -> Result<()> {
        self.loader.receive(&mut self.input, spans, scratch)
    }
}
