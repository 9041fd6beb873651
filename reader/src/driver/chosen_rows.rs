//! Rows that are chosen by number.

use std::ops::Range;
use std::sync::Arc;

use dally_format::error::{Result, invalid};

use crate::selection::Selection;

/// The rows that a scan starts from, counted over all its files.
#[derive(Clone, Debug, Default)]
pub(crate) struct ChosenRows {
    pub range: Option<Range<u64>>,
    /// Ascending, without repeats.
    pub list: Option<Arc<[u64]>>,
}

impl ChosenRows {
    pub fn is_all(&self) -> bool {
        self.range.is_none() && self.list.is_none()
    }

    /// A range may reach past the end, but a listed row must exist.
    pub fn check(&self, rows: u64) -> Result<()> {
        match self.list.as_deref() {
            Some([.., last]) if *last >= rows => {
                Err(invalid(format!("there is no row {last} in a table of {rows} rows")))
            }
            _ => Ok(()),
        }
    }

    fn clip(&self, span: &Range<u64>) -> (Range<u64>, Option<&[u64]>) {
        let range = self.range.as_ref().unwrap_or(span);
        let start = range.start.clamp(span.start, span.end);
        let range = start..range.end.clamp(start, span.end);
        let listed = self.list.as_deref().map(|list| {
            &list[list.partition_point(|row| *row < range.start)
                ..list.partition_point(|row| *row < range.end)]
        });
        (range, listed)
    }

    /// How many lie in `span`.
    pub fn count(&self, span: &Range<u64>) -> u64 {
        let (range, listed) = self.clip(span);
        listed.map_or(range.end - range.start, |rows| rows.len() as u64)
    }

    /// Those in the stripe that covers `span`, counted from its start.
    pub fn select(&self, span: &Range<u64>) -> Selection {
        match self.clip(span) {
            (_, Some(rows)) => Selection::Rows(Arc::new(
                rows.iter().map(|row| (row - span.start) as u32).collect(),
            )),
            (range, None) => Selection::Range(
                (range.start - span.start) as usize..(range.end - span.start) as usize,
            ),
        }
    }
}
