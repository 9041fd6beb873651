//! Finding columns in a stripe's directory, of which only the pages that they need are read.

use std::sync::Arc;

use dally_format::error::{Error, Result};
use dally_format::metadata::{Directory, StripeEntry};
use dally_memory::Scratch;

use super::pages::Pages;
use super::resolve::{Resolver, synthetic};
use super::{BoundColumn, ResolvedColumn, in_column};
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
    header: Header,
}

#[derive(Clone)]
enum Header {
    Unread,
    Enqueued { with_pages: bool },
    Read(Directory),
}

impl StripeDirectory {
    pub fn new(view: FileView, number: usize, first_row: u64) -> Self {
        Self { view, number, first_row, header: Header::Unread }
    }

    fn entry(&self) -> &StripeEntry {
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
                    let resolver = Resolver::new(&mut pages, self.rows(), &column.goal);
                    resolver.column(&self.view.file, stored, column)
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

    fn read_header(&mut self, input: &mut BufferedInput) -> Result<()> {
        let (file, entry) = (&self.view.file, *self.entry());
        let (header, whole) = (entry.tail(entry.header_length), entry.tail(entry.directory_length));
        if let Header::Unread = self.header {
            let with_pages = input.costs().reads_whole_directory(entry.directory_length)
                && !input.extents().contains(&whole);
            input.enqueue(if with_pages { whole.clone() } else { header }, Purpose::Metadata);
            self.header = Header::Enqueued { with_pages };
        }
        if let (Header::Enqueued { with_pages }, false) = (&self.header, input.is_waiting()) {
            let (extents, nodes) = (input.extents(), file.layout.nodes());
            let header = Directory::read(&entry, extents, file.footer.fingerprint, nodes)?;
            if *with_pages {
                file.keep_directory(self.number, extents.get(&whole)?);
            }
            self.header = Header::Read(header);
        }
        Ok(())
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
