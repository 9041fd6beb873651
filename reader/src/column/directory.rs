//! Finding columns in a stripe's directory, of which only the pages that they need are read.

use std::ops::Range;
use std::sync::Arc;

use dally_format::error::{Error, Result};
use dally_format::extents::Extents;
use dally_format::metadata::{Directory, Lookups, StripeEntry};
use dally_format::stream::Stream;
use dally_memory::Scratch;

use super::pages::Pages;
use super::resolve::{Resolver, synthetic};
use super::{BoundColumn, ResolvedColumn, in_column};
use crate::cost::CopyEstimator;
use crate::file::{BufferedInput, FileView};
use crate::io::{Answer, Machine, Purpose, Span};

/// One stripe of a file, and its directory's header once that has been needed.
#[derive(Clone)]
pub(crate) struct StripeDirectory {
    pub view: FileView,
    /// In its file.
    pub number: usize,
    /// The number that a scan gives the stripe's first row.
    first_row: u64,
    /// Whether an index or the row copy is likely to spare reading the pages of keys.
    pub is_lookup: bool,
    header: Header,
}

#[derive(Clone)]
enum Header {
    Unread,
    /// With these last bytes of the stripe.
    Enqueued(Range<u64>),
    Read(Directory),
}

impl StripeDirectory {
    pub fn new(view: FileView, number: usize, first_row: u64) -> Self {
        Self { view, number, first_row, is_lookup: false, header: Header::Unread }
    }

    pub fn entry(&self) -> &StripeEntry {
        &self.view.file.footer.stripes[self.number]
    }

    pub fn rows(&self) -> usize {
        self.entry().rows as usize
    }

    /// An input for this stripe.
    pub fn input(&self) -> BufferedInput {
        BufferedInput::new(&self.view.file, self.number)
    }

    /// Says in which file and stripe an error arose.
    pub fn locate(&self, error: Error) -> Error {
        self.view.file.locate(self.number, error)
    }

    /// The streams of each column. With `None`, it has asked `input` for more: call it again once
    /// that is loaded. It takes at most three reads: the header, pages of nodes, and pages of keys.
    ///
    /// A pass that meets a missing page asks for it and carries on, so that each read fetches all that
    /// can be known to be needed.
    pub fn resolve(
        &mut self,
        input: &mut BufferedInput,
        columns: &[BoundColumn],
    ) -> Result<Option<Vec<Arc<ResolvedColumn>>>> {
        self.resolve_in(input, columns, None)
    }

    /// As [`Self::resolve`], with the row copy's fields for streams. It needs no page of keys.
    pub fn resolve_in_copy(
        &mut self,
        input: &mut BufferedInput,
        columns: &[BoundColumn],
    ) -> Result<Option<Vec<Arc<ResolvedColumn>>>> {
        let weight = self.row_copy(input).map_or(0, |own| own.copy.weight);
        self.resolve_in(input, columns, Some(weight as f64 / columns.len() as f64))
    }

    /// In the row copy if it is told the `copied_bytes` that each column is taken to have there.
    fn resolve_in(
        &mut self,
        input: &mut BufferedInput,
        columns: &[BoundColumn],
        copied_bytes: Option<f64>,
    ) -> Result<Option<Vec<Arc<ResolvedColumn>>>> {
        let first_row = self.first_row;
        if !columns.iter().any(|column| column.stored_in(&self.view).is_some()) {
            let each =
                columns.iter().map(|one| synthetic(&self.view, first_row, one).map(Arc::new));
            return each.collect::<Result<_>>().map(Some);
        }
        self.read_header(input)?;
        let Header::Read(header) = &self.header else { return Ok(None) };
        let mut pages = Pages::new(header, input.extents());
        let resolve = |column: &BoundColumn| {
            let resolved = match column.stored_in(&self.view) {
                Some(stored) => {
                    let mut resolver = Resolver::new(&mut pages, self.rows(), &column.goal);
                    (resolver.is_in_copy, resolver.bytes) =
                        (copied_bytes.is_some(), copied_bytes.unwrap_or(0.0));
                    resolver.column(&self.view.file, (stored, first_row), column)
                }
                None => synthetic(&self.view, first_row, column),
            };
            resolved.map(Arc::new).map_err(|error| in_column(&column.field, error))
        };
        let (resolved, missing) =
            (columns.iter().map(resolve).collect::<Result<_>>()?, pages.missing);
        let is_complete = missing.is_empty();
        missing.into_iter().for_each(|page| input.enqueue(page, Purpose::Metadata));
        Ok(is_complete.then_some(resolved))
    }

    /// Whether the header has been read. If not, it has asked `input` for it.
    pub fn read_header(&mut self, input: &mut BufferedInput) -> Result<bool> {
        let (file, entry) = (&self.view.file, *self.entry());
        if let Header::Unread = self.header {
            let tail = entry.tail(input.costs().directory_bytes(&entry, self.is_lookup));
            input.enqueue(tail.clone(), Purpose::Metadata);
            self.header = Header::Enqueued(tail);
        }
        if let (Header::Enqueued(tail), false) = (&self.header, input.is_waiting()) {
            let (extents, nodes) = (input.extents(), file.layout.nodes());
            let header = Directory::read(&entry, extents, file.footer.fingerprint, nodes)?;
            self.keep(input, tail);
            self.header = Header::Read(header);
        }
        Ok(matches!(self.header, Header::Read(_)))
    }

    /// Its indexes and its row copy, once the header has been read.
    pub fn lookups(&self) -> Option<&Lookups> {
        if let Header::Read(header) = &self.header { Some(&header.lookups) } else { None }
    }

    /// Its row copy, if it is known to have one, with what prices a load of it through `input`.
    pub fn row_copy<'a>(&'a self, input: &'a BufferedInput) -> Option<CopyEstimator<'a>> {
        let (copy, profile) = (self.lookups()?.row_copy.as_ref()?, input.profile());
        let has_guide = |extents: &Extents| extents.contains(&copy.guide());
        let has_guide = has_guide(input.extents()) || has_guide(&self.view.file.known(self.number));
        Some(CopyEstimator { profile, copy, stripe: self.entry(), has_guide })
    }

    /// Asks for the guide to its row copy, if that pays for a filter that passes at most `most_rows`.
    pub fn preload_guide(&self, input: &mut BufferedInput, most_rows: usize) {
        let copy = self.row_copy(input).filter(|own| own.preloads_guide(most_rows, self.is_lookup));
        if let Some(guide) = copy.map(|own| own.copy.guide()) {
            input.enqueue(guide, Purpose::RowCopy);
        }
    }

    /// The bands of its row copy, whose list `extents` holds.
    pub(super) fn bands(&self, extents: &Extents) -> Result<Vec<Stream>> {
        let Header::Read(header) = &self.header else { return Ok(Vec::new()) };
        header.bands(extents)
    }

    /// Lets the file keep `range` for other loads, if `input` has it and it is dear to read.
    pub(super) fn keep(&self, input: &BufferedInput, range: &Range<u64>) {
        if input.costs().keeps_metadata() && input.extents().contains(range) {
            let bytes = input.extents().get(range).unwrap_or_default();
            self.view.file.keep(self.number, range.start, bytes);
        }
    }

    /// Gives `input` a `range` that another load has let the file keep since.
    pub(super) fn recall(&self, input: &mut BufferedInput, range: &Range<u64>) {
        if !input.extents().contains(range)
            && let Some(bytes) = self.view.file.known(self.number).shared(range)
        {
            input.receive(vec![(range.start, bytes)]);
        }
    }
}

/// [`StripeDirectory::resolve`], for a driver.
pub(crate) struct Resolving {
    pub directory: StripeDirectory,
    pub input: BufferedInput,
    /// What to resolve next.
    pub columns: Arc<[BoundColumn]>,
}

impl Resolving {
    pub fn new(directory: StripeDirectory, columns: Arc<[BoundColumn]>) -> Self {
        Self { input: directory.input(), directory, columns }
    }
}

impl Machine for Resolving {
    type Output = Vec<Arc<ResolvedColumn>>;

    fn advance(&mut self, _: &mut Scratch) -> Result<Answer<Self::Output>> {
        let resolved = self.directory.resolve(&mut self.input, &self.columns)?;
        Ok(self.input.answer(resolved))
    }

    fn receive(&mut self, spans: Vec<Span>, _: &mut Scratch) -> Result<()> {
        self.input.receive(spans);
        Ok(())
    }
}
