//! Asking a stripe's indexes which rows a filter may pass.
//!
//! With indexes of `a` and `b`, the filter `a = 1 AND c > 2 AND (a = 3 OR b IN (4, 5))` makes
//!
//! ```text
//! All(Search(a, 1), Any(Search(a, 3), Search(b, 4, 5)))
//! ```
//!
//! An index names rows that may hold a value, so the filter still runs on those.

use std::ops::Range;
use std::sync::Arc;

use dally_format::error::Result;
use dally_format::extents::Extents;
use dally_format::lookup::Index;
use dally_memory::Scratch;

use crate::file::{BufferedInput, FileMetadata};
use crate::io::Purpose;

/// The part of a filter that indexes can answer. `I` is what is known of an index.
pub(crate) enum Lookup<I = Index> {
    /// For the operand with this index: the rows that have one of these hashes.
    Search(usize, I, Arc<[u32]>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

/// Runs of rows, ascending and apart.
type Runs = Vec<Range<usize>>;

impl Lookup {
    /// Visits each search, with its operand.
    pub fn each_search(&self, visit: &mut impl FnMut(usize, &Index, &[u32])) {
        match self {
            Self::Search(operand, index, hashes) => visit(*operand, index, hashes),
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().for_each(|part| part.each_search(visit));
            }
        }
    }

    /// Asks for the pages of all searches.
    pub fn enqueue(&self, input: &mut BufferedInput) {
        self.each_search(&mut |_, index, hashes| {
            let mut pages = Vec::from_iter(hashes.iter().map(|hash| index.page_of(*hash)));
            pages.sort_unstable_by_key(|page| page.start);
            pages.dedup();
            pages.into_iter().for_each(|page| input.enqueue(page, Purpose::Index));
        });
    }

    /// Those of a stripe's `rows` that may pass. `extents` holds the pages of all searches.
    pub(super) fn runs(
        &self,
        (file, rows): (&FileMetadata, usize),
        extents: &Extents,
        scratch: &mut Scratch,
    ) -> Result<Runs> {
        let (parts, least) = match self {
            Self::Search(_, index, hashes) => {
                let runs = index.look_up(extents, (hashes, rows), scratch);
                return runs.map_err(|error| file.in_index(&index.subject, error));
            }
            Self::All(parts) => (parts, parts.len()),
            Self::Any(parts) => (parts, 1),
        };
        let each = parts.iter().map(|part| part.runs((file, rows), extents, scratch));
        Ok(overlap(&each.collect::<Result<Vec<_>>>()?, least))
    }
}

/// The rows that lie in at least `least` of `all`.
fn overlap(all: &[Runs], least: usize) -> Runs {
    let edges = all.iter().flatten().flat_map(|run| [(run.start, true), (run.end, false)]);
    let (mut edges, mut runs) = (Vec::from_iter(edges), Runs::new());
    edges.sort_unstable();
    let mut depth = 0;
    for (row, is_start) in edges {
        depth += usize::from(is_start);
        match runs.last_mut() {
            _ if depth != least => {}
            Some(last) if !is_start => last.end = row,
            _ => runs.push(row..row),
        }
        depth -= usize::from(!is_start);
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_intersected_and_united() {
        let all = [vec![0..10, 20..30], vec![5..20, 25..26, 40..50]];
        assert_eq!(overlap(&all, 2), [5..10, 25..26]);
        assert_eq!(overlap(&all, 1), [0..20, 20..30, 40..50]);
    }
}
