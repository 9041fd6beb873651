//! Lists that share their items: a repeat of the row before, or a window that has moved on.
//!
//! The rows `[1,2,3]`, `[1,2,3]` and `[2,3,4]` are the items `1,2,3,4`, with the starts 0, 0 and 1
//! and the lengths 3, 3 and 3. Each chunk holds the items that its own rows use.

use std::ops::Range;

use dally_memory::Buf;

use crate::error::{Result, corrupt};
use crate::pick::Pick;
use crate::values::{Content, Values};

/// A window is looked for this many items further on, at most.
const FARTHEST_MOVE: usize = 32;
/// Fewer items than this agree by chance, unless they are the whole of both lists.
const LEAST_OVERLAP: usize = 4;
/// The starts take room and time too, so sharing must leave less than this share of the items.
const MOST_STORED_SHARE: f64 = 0.6;
/// Shorter lists are served as well by runs among their items.
const LEAST_LIST_BYTES: usize = 6;
const LEAST_ROWS: usize = 16;

/// Where each list starts among the items that are stored.
pub(super) struct Overlaps {
    pub starts: Vec<u32>,
    pub items: Values,
}

/// The items that end what is stored so far: those of the last list that added any.
#[derive(Default)]
struct Tail {
    items: Range<usize>,
    /// How many of them lie before the last list.
    passed: usize,
}

impl Tail {
    /// How far before the end of the stored items `list` starts. Any more of it must be stored.
    fn place(&mut self, list: Range<usize>, content: &Content) -> usize {
        let rest = self.items.start + self.passed..self.items.end;
        let matches = |start: &usize| {
            let common = list.len().min(rest.end - start);
            (common >= LEAST_OVERLAP || *start == rest.start && common == list.len())
                && content.equals(*start..start + common, content, list.start)
        };
        let back = rest.clone().take(FARTHEST_MOVE + 1).find(matches).map_or(0, |at| rest.end - at);
        if list.len() > back {
            *self = Self { items: list, passed: 0 };
        } else if !list.is_empty() {
            self.passed = self.items.len() - back;
        }
        back
    }
}

/// `None` unless neighbouring lists have much in common, as `samples` runs of as many rows tell.
pub(super) fn find(offsets: &[u32], items: &Values, samples: usize) -> Option<Overlaps> {
    let rows = offsets.len() - 1;
    if rows < LEAST_ROWS || items.weight() < LEAST_LIST_BYTES * rows {
        return None;
    }
    let content = Content::of(items);
    // Windows that take new items at the front move on in the usual way if rows go last first.
    let list = |row: usize, is_reversed: bool| {
        let row = if is_reversed { rows - 1 - row } else { row };
        (row, offsets[row] as usize..offsets[row + 1] as usize)
    };
    let stored_share = |is_reversed: bool| {
        let (mut stored, mut all) = (0, 0);
        for first in (0..samples).map(|sample| sample * rows / samples) {
            let mut tail = Tail { items: list(first, is_reversed).1, passed: 0 };
            for (_, own) in (first + 1..rows).take(samples).map(|row| list(row, is_reversed)) {
                all += own.len();
                stored += own.len().saturating_sub(tail.place(own, &content));
            }
        }
        (stored + 1) as f64 / (all + 1) as f64
    };
    let (forward, backward) = (stored_share(false), stored_share(true));
    if forward.min(backward) > MOST_STORED_SHARE {
        return None;
    }
    let (mut starts, mut kept, mut tail) = (vec![0; rows], Vec::new(), Tail::default());
    let mut stored = 0;
    for (row, own) in (0..rows).map(|row| list(row, backward < forward / 2.0)) {
        let back = tail.place(own.clone(), &content);
        starts[row] = (stored - back) as u32;
        if own.len() > back {
            stored += own.len() - back;
            kept.push(own.start + back..own.end);
        }
    }
    if stored as f64 > MOST_STORED_SHARE * items.len() as f64 {
        return None;
    }
    let mut shared = items.empty_like();
    shared.extend_spans(items, kept.iter().cloned(), (kept.len(), stored)).ok()?;
    Some(Overlaps { starts, items: shared })
}

/// The items that some lists use, of a chunk's `total`. `starts` become positions among those.
pub(super) fn used_items<'a>(
    starts: &mut [u32],
    lengths: &[u32],
    total: usize,
    positions: &'a mut Buf,
) -> Result<Pick<'a>> {
    let lists = starts.iter().zip(lengths).filter(|(_, length)| **length > 0);
    let mut spans: Vec<Range<usize>> = Vec::new();
    for own in lists.map(|(start, length)| *start as usize..*start as usize + *length as usize) {
        match spans.last_mut() {
            Some(last) if own.start <= last.end && last.start <= own.end => {
                *last = last.start.min(own.start)..last.end.max(own.end);
            }
            _ => spans.push(own),
        }
    }
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, last| {
        let joins = next.start <= last.end;
        last.end = if joins { last.end.max(next.end) } else { last.end };
        joins
    });
    if spans.last().is_some_and(|last| last.end > total) {
        return Err(corrupt("a list lies outside its chunk"));
    }
    let mut firsts = Vec::with_capacity(spans.len());
    for span in spans.iter().filter(|_| spans.len() > 1) {
        firsts.push(positions.len() / 4);
        let to = positions.grow::<u32>(span.len());
        to.iter_mut().zip(span.start as u32..).for_each(|(to, item)| *to = item);
    }
    let whole = spans.first().cloned().unwrap_or_default();
    for (start, length) in starts.iter_mut().zip(lengths) {
        *start = if *length == 0 {
            0
        } else if firsts.is_empty() {
            *start - whole.start as u32
        } else {
            let own = spans.partition_point(|span| span.start <= *start as usize) - 1;
            (firsts[own] + *start as usize - spans[own].start) as u32
        };
    }
    Ok(if firsts.is_empty() {
        Pick::Range(whole.start, whole.end)
    } else {
        Pick::rows(positions.items())
    })
}
