//! Ruling out a file's stripes by the bounds beside its footer, without opening them.

use std::sync::Arc;

use dally_format::error::Result;
use dally_format::extents::Extents;
use dally_memory::Scratch;

use super::Query;
use crate::cost::repays_bounds;
use crate::file::FileView;
use crate::io::{Answer, Machine, Purpose, Read, Span};

/// Reads the pages of bounds that a filter can use, unless the file has them, and asks the pruner.
pub(crate) struct BoundsReader {
    query: Arc<Query>,
    view: FileView,
    extents: Extents,
}

impl BoundsReader {
    pub fn new(query: Arc<Query>, view: FileView) -> Self {
        Self { query, view, extents: Extents::default() }
    }
}

impl Machine for BoundsReader {
    /// Whether each stripe of the view is ruled out.
    type Output = Vec<bool>;

    fn advance(&mut self, _: &mut Scratch) -> Result<Answer<Vec<bool>>> {
        let (pruner, view, file) = (self.query.pruner(), &self.view, &self.view.file);
        let pages = pruner.pages_of_bounds(view);
        let bytes = pages.iter().map(|page| page.end - page.start).sum();
        if pages.is_empty() || !repays_bounds(bytes, view.stripes.len()) {
            return Ok(Answer::Ready(vec![false; view.stripes.len()]));
        }
        let mut missing = Vec::new();
        for page in pages {
            match self.extents.get(&page).ok() {
                Some(bytes) => file.keep_bounds(page.start, bytes),
                None => match file.known_bounds(&page) {
                    Some(bytes) => self.extents.extend([(page.start, bytes)]),
                    None => missing.push((page, Purpose::Metadata)),
                },
            }
        }
        if !missing.is_empty() {
            return Ok(Answer::Need(Read::new(missing, 0, &file.profile)));
        }
        pruner.bounds(view, &self.extents).map(Answer::Ready)
    }

    fn receive(&mut self, spans: Vec<Span>, _: &mut Scratch) -> Result<()> {
        self.extents.extend(spans);
        Ok(())
    }
}
