//! Letting one stream of a map say what to load of its others.
//!
//! Say that row 7 is wanted of a map that stores each distinct row once and has key lists. Its
//! *codes* say that this is distinct row 2. That row's *key list* names the streams 40 and 913. Two
//! pages of the directory describe those, and only they and the two streams are read.

use std::sync::Arc;

use bytes::Bytes;
use dally_format::error::{Result, corrupt};
use dally_format::extents::Extents;
use dally_format::flatmap::Postings;
use dally_format::metadata::FlatMap;
use dally_format::pick::{are_below, distinct};
use dally_format::values::Values;
use foldhash::HashMap;

use super::ResolvedColumn;
use super::keys::Found;
use crate::file::BufferedInput;
use crate::selection::Selection;

/// The rows to load of a stream, where they are not the column's.
#[derive(Clone)]
pub(super) struct OwnRows {
    pub rows: Selection,
    /// Whether they are all among the wanted ones that have a value.
    pub is_listed: bool,
}

/// Completes one column.
pub(super) struct Guide {
    column: ResolvedColumn,
    /// `None` if everything is loaded.
    rows: Option<Selection>,
    own_rows: HashMap<usize, OwnRows>,
    /// For each stream of codes that has been read, the distinct rows that it names.
    distinct_rows: HashMap<usize, Selection>,
    /// Of the last unresolved map, once its lists have been read.
    postings: Option<Postings>,
}

/// What a guide does next.
pub(super) enum Next {
    /// It needs these rows of this stream, for [`Guide::follow`].
    Read(usize, Selection),
    /// It has asked the input for more.
    Wait,
    Done,
}

impl Guide {
    pub fn new(column: &ResolvedColumn, rows: Option<Selection>) -> Self {
        let (own_rows, distinct_rows) = Default::default();
        Self { column: column.clone(), rows, own_rows, distinct_rows, postings: None }
    }

    pub fn column(&self) -> &ResolvedColumn {
        &self.column
    }

    pub fn advance(&mut self, input: &mut BufferedInput) -> Result<Next> {
        let mut all_codes = self.column.streams.repeats.iter().map(|(codes, _)| *codes);
        if let (Some(rows), Some(codes)) =
            (&self.rows, all_codes.find(|codes| !self.distinct_rows.contains_key(codes)))
        {
            return Ok(Next::Read(codes, rows.clone()));
        }
        while let Some((flat, map)) = self.column.streams.unresolved.last() {
            let flat = &self.column.flats[*flat];
            if let (Some(rows), Some(lists), None) = (&self.rows, flat.lists, &self.postings) {
                let rows = flat.codes.map_or(rows, |(codes, _)| &self.distinct_rows[&codes]);
                return Ok(Next::Read(lists, rows.clone()));
            }
            let pages = pages_of(map, self.postings.as_ref());
            pages.iter().for_each(|page| input.enqueue(map.range(*page), self.column.purpose()));
            if input.is_waiting() {
                return Ok(Next::Wait);
            }
            self.resolve(&pages, input.extents())?;
        }
        Ok(Next::Done)
    }

    /// Takes the values of the `rows` of a `stream` that it has asked for.
    pub fn follow(&mut self, stream: usize, rows: &Selection, mut values: Values) -> Result<()> {
        let streams = &self.column.streams;
        let Some((_, repeated)) = streams.repeats.iter().find(|(codes, _)| *codes == stream) else {
            let count = streams.unresolved.last().map_or(0, |(_, map)| map.keys + map.buckets);
            self.postings = Some(Postings::new(&mut values, rows.pick(), count)?);
            return Ok(());
        };
        let limit = streams.entry(repeated.start).stored_rows();
        let (used, _) = distinct(checked_codes(&values, limit)?, limit);
        self.distinct_rows.insert(stream, Selection::Rows(Arc::new(used)));
        Ok(())
    }

    /// Adds the streams of the last unresolved map, from the `pages` of its directory.
    fn resolve(&mut self, pages: &[usize], loaded: &Extents) -> Result<()> {
        let Some((flat, map)) = self.column.streams.unresolved.pop() else { return Ok(()) };
        // Pages are verified once and then read unchecked, so they must not stay in a mapping.
        let copy = |page: &usize| {
            let range = map.range(*page);
            Ok((range.start, Bytes::copy_from_slice(loaded.get(&range)?)))
        };
        let (mut extents, mut found) = (Extents::default(), Found::default());
        extents.extend(pages.iter().map(copy).collect::<Result<Vec<_>>>()?);
        let postings = self.postings.take();
        if let Some(postings) = &postings {
            let pages = pages.iter().map(|page| Ok((*page, map.page(&extents, *page)?)));
            let pages: HashMap<_, _> = pages.collect::<Result<_>>()?;
            for number in postings.numbers() {
                let page = &pages[&map.page_of_number(number)];
                match number.checked_sub(map.keys) {
                    Some(bucket) => _ = found.buckets.insert(bucket, page.bucket(bucket)?),
                    None => found.add_key(page, number - page.first_number())?,
                }
            }
        } else {
            found.add_all(&map, |page| map.page(&extents, page).map(Some))?;
        }
        let ResolvedColumn { flats, streams, .. } = &mut self.column;
        let numbers = found.add_to(&mut flats[flat], &map, streams)?;
        let Some(postings) = postings else { return Ok(()) };
        for (stream, number) in (flats[flat].streams.start..).zip(numbers) {
            let rows = Selection::Rows(Arc::new(postings.rows(number).to_vec()));
            self.own_rows.insert(stream, OwnRows { rows, is_listed: true });
        }
        Ok(())
    }

    /// The column with all its streams, and the rows of those that have their own.
    pub fn finish(mut self) -> (Arc<ResolvedColumn>, HashMap<usize, OwnRows>) {
        for (codes, streams) in &self.column.streams.repeats {
            let Some(rows) = self.distinct_rows.get(codes) else { continue };
            let own = || OwnRows { rows: rows.clone(), is_listed: false };
            streams.clone().for_each(|stream| _ = self.own_rows.entry(stream).or_insert_with(own));
        }
        (Arc::new(self.column), self.own_rows)
    }
}

/// The pages that describe the streams which have postings, or else all.
fn pages_of(map: &FlatMap, postings: Option<&Postings>) -> Vec<usize> {
    let Some(postings) = postings else { return (0..map.pages()).collect() };
    let mut pages = Vec::from_iter(postings.numbers().map(|number| map.page_of_number(number)));
    pages.sort_unstable();
    pages.dedup();
    pages
}

/// Codes, each of which names one of `limit` distinct rows.
pub(super) fn checked_codes(codes: &Values, limit: usize) -> Result<&[u32]> {
    let codes = codes.as_indices();
    if !are_below(codes, limit) {
        return Err(corrupt("a map's code names no distinct row"));
    }
    Ok(codes)
}
