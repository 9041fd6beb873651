//! Fetching just the pages of a stripe's directory that some requests need.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use dally_format::error::Result;
use dally_format::extents::Extents;
use dally_format::metadata::{Directory, FlatMap, KeyPage, NodePage};

use super::request::in_column;
use super::resolve::Resolver;
use super::{Part, Request};
use crate::catalog::FileView;
use crate::io::{BufferedInput, Counters};

/// A directory up to this size is read in one piece, to spare two more rounds.
const LOCAL_WHOLE_BYTES: u32 = 16 << 10;
const REMOTE_WHOLE_BYTES: u32 = 1 << 20;

/// A stripe whose header has been read, and its shared input.
pub(crate) struct StripeDirectory {
    pub input: BufferedInput,
    view: FileView,
    header: Directory,
    rows: usize,
}

impl StripeDirectory {
    pub fn open(view: &FileView, stripe: usize, counters: &Arc<Counters>) -> Result<Self> {
        let (file, entry) = (&view.file, &view.file.footer.stripes[stripe]);
        let mut input = BufferedInput::new(file.clone(), stripe, counters.clone());
        let most = if file.profile.is_remote { REMOTE_WHOLE_BYTES } else { LOCAL_WHOLE_BYTES };
        let whole = entry.tail(entry.directory_length);
        let is_fresh = entry.directory_length <= most && !input.extents().contains(&whole);
        input.enqueue(if is_fresh { whole.clone() } else { entry.tail(entry.header_length) }, None);
        input.load()?;
        let header =
            Directory::read(entry, input.extents(), file.footer.fingerprint, file.layout.nodes())?;
        if is_fresh {
            file.keep_directory(stripe, input.extents().get(&whole)?);
        }
        Ok(Self { input, view: view.clone(), header, rows: entry.rows as usize })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Finds the streams of each request, in at most two batched reads.
    ///
    /// A pass that meets a page that is not loaded asks for it and carries on, so that each round
    /// fetches all that can be known to be needed: first pages of nodes, then pages of keys.
    pub fn resolve(&mut self, requests: &[Request]) -> Result<Vec<Part>> {
        loop {
            let extents = self.input.extents().clone();
            let mut pages = Pages {
                header: &self.header,
                extents: &extents,
                input: &mut self.input,
                nodes: HashMap::default(),
                keys: HashMap::default(),
                is_complete: true,
            };
            let resolve = |request: &Request| {
                let part = Resolver::new(&mut pages, self.rows).part(&self.view, request);
                part.map_err(|error| in_column(&request.field, error))
            };
            let parts = requests.iter().map(resolve).collect::<Result<_>>()?;
            if pages.is_complete {
                return Ok(parts);
            }
            drop(pages);
            drop(extents);
            self.input.load()?;
        }
    }
}

/// The pages that one pass has checked.
pub(super) struct Pages<'a> {
    header: &'a Directory,
    extents: &'a Extents,
    input: &'a mut BufferedInput,
    nodes: HashMap<usize, Option<NodePage<'a>>, foldhash::fast::RandomState>,
    keys: HashMap<(usize, usize), Option<KeyPage<'a>>, foldhash::fast::RandomState>,
    is_complete: bool,
}

impl<'a> Pages<'a> {
    /// The page that describes `node`, or `None` until it is loaded.
    pub fn node(&mut self, node: usize) -> Result<Option<NodePage<'a>>> {
        let number = Directory::page_of(node);
        Ok(match self.nodes.entry(number) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) if self.extents.contains(&self.header.range(number)) => {
                *unknown.insert(Some(self.header.page(self.extents, number)?))
            }
            Entry::Vacant(unknown) => {
                self.input.enqueue(self.header.range(number), None);
                self.is_complete = false;
                *unknown.insert(None)
            }
        })
    }

    /// A page of the keys of the flat map at `node`, or `None` until it is loaded.
    pub fn keys(
        &mut self,
        node: usize,
        map: &FlatMap,
        number: usize,
    ) -> Result<Option<KeyPage<'a>>> {
        Ok(match self.keys.entry((node, number)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) if self.extents.contains(&map.range(number)) => {
                *unknown.insert(Some(map.page(self.extents, number)?))
            }
            Entry::Vacant(unknown) => {
                self.input.enqueue(map.range(number), None);
                self.is_complete = false;
                *unknown.insert(None)
            }
        })
    }
}
