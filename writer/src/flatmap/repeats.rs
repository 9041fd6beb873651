//! Finding the rows of a map that repeat earlier ones, so that each is stored once.
//!
//! Every row gets a cheap fingerprint as its segment arrives. Where those often agree, the segment
//! is cut down to its distinct rows before it is sorted. When the stripe ends, the fingerprints of
//! all segments say whether comparing the rows in full is worth the time.

use std::ops::Range;
use std::sync::Arc;

use dally_format::error::Result;
use dally_format::layout::MapFields;
use dally_format::values::{Content, RowInterner, Values, mismatch, span};
use dally_runtime::Workers;
use foldhash::HashSet;

use super::sorted::{Change, SortedMap};

/// Rows with fewer bytes of values take little more room than their codes would, which a query
/// for one key would have to read as well.
const LEAST_ROW_WEIGHT: usize = 32;
/// A stripe's rows are stored once if that leaves at most one part in this many.
const LEAST_GAIN: usize = 4;
/// A fingerprint covers the length of a row and this many of its last entries.
const FINGERPRINTED_ENTRIES: usize = 4;

/// Consecutive rows of a map.
pub(crate) struct MapSegment {
    /// The rows, or if there are codes, the distinct ones.
    pub sorted: SortedMap,
    codes: Option<Vec<u32>>,
    /// How many times as much the rows weigh as those that are sorted.
    pub scale: f64,
    /// The distinct fingerprints of the rows that have entries, and how many such rows there are.
    fingerprints: (Vec<u64>, usize),
}

/// A segment's sorted rows as they were, and its codes and scale.
type Unsorted = (Values, Option<Vec<u32>>, f64);

/// A stripe's rows of a map, as codes into the distinct ones.
pub(super) struct Repeats {
    pub codes: Vec<u32>,
    /// For each distinct row, how many rows it stands for.
    pub times: Vec<u32>,
}

/// The hashes of the last `most` entries of each row that has any, and how many such rows there are.
fn fingerprints(rows: &Values, most: usize) -> (Vec<u64>, usize) {
    let (_, Values::List { offsets, items }) = rows.present() else { mismatch() };
    let (content, lists) = (Content::of(items), 0..offsets.len() / 4 - 1);
    let lists = lists.map(|row| span(offsets, row..row + 1)).filter(|own| !own.is_empty());
    let hash = |own: Range<usize>| {
        content.hash(own.end - own.len().min(most)..own.end).wrapping_add(own.len() as u64)
    };
    let (all, mut seen) = (Vec::from_iter(lists.map(hash)), HashSet::default());
    seen.reserve(all.len());
    (all.iter().copied().filter(|hash| seen.insert(*hash)).collect(), all.len())
}

/// Appends the number of each row of `content`, and gives the rows that are new.
fn intern<'a>(
    seen: &mut RowInterner<'a>,
    (content, rows): (&'a Content<'a>, usize),
    codes: &mut Vec<u32>,
) -> Vec<u32> {
    let is_new = |row: &u32| {
        let (code, is_new) = seen.intern(content, *row as usize);
        codes.push(code);
        is_new
    };
    (0..rows as u32).filter(is_new).collect()
}

impl MapSegment {
    /// At most [`SEGMENT_ROWS`](super::SEGMENT_ROWS) rows.
    pub fn new(rows: Values, fields: &MapFields) -> Result<Self> {
        let (_, Values::List { items, .. }) = rows.present() else { mismatch() };
        let Values::Struct(pair) = &**items else { mismatch() };
        let mut hashes = fingerprints(&rows, FINGERPRINTED_ENTRIES);
        if pair[1].weight() < LEAST_ROW_WEIGHT * hashes.1 {
            hashes.0.clear();
        } else if hashes.0.len() * 4 < hashes.1 * 3 {
            let (content, mut codes) = (Content::of(&rows), Vec::new());
            let firsts = intern(&mut RowInterner::default(), (&content, rows.len()), &mut codes);
            let distinct = rows.picked(&firsts)?;
            hashes.0 = fingerprints(&distinct, usize::MAX).0;
            let scale = rows.weight() as f64 / distinct.weight() as f64;
            if scale >= LEAST_GAIN as f64 {
                let sorted = SortedMap::new(distinct, fields)?;
                return Ok(Self { sorted, codes: Some(codes), scale, fingerprints: hashes });
            }
        }
        let sorted = SortedMap::new(rows, fields)?;
        Ok(Self { sorted, codes: None, scale: 1.0, fingerprints: hashes })
    }

    /// Rows whose repeats are of no more interest.
    pub(super) fn of_sorted(sorted: SortedMap) -> Self {
        Self { sorted, codes: None, scale: 1.0, fingerprints: Default::default() }
    }

    pub fn rows(&self) -> usize {
        self.codes.as_ref().map_or(self.sorted.present.rows(), Vec::len)
    }

    /// That of the rows as they were.
    pub fn weight(&self) -> usize {
        (self.scale * self.sorted.weight as f64) as usize
    }

    /// About how many its rows have.
    pub fn entries(&self) -> usize {
        (self.scale * self.sorted.entries.items::<u32>().len() as f64) as usize
    }

    /// Some rows as they were, in an `Optional`, after a `change` to their keys and their values.
    pub fn slice(&self, rows: Range<usize>, fields: &MapFields, change: Change) -> Result<Values> {
        let Some(codes) = &self.codes else { return self.sorted.slice(rows, fields, change) };
        // Distinct rows are numbered as they appear, so none after the greatest code is needed.
        let end = codes[rows.clone()].iter().max().map_or(0, |code| *code as usize + 1);
        self.sorted.slice(0..end, fields, change)?.picked(&codes[rows])
    }

    /// The first value of a stored key in each row, in an `Optional`.
    pub fn values_of(&self, key: &[u8]) -> Result<Values> {
        let distinct = self.sorted.values_of(key);
        match &self.codes {
            Some(codes) => distinct.picked(codes),
            None => Ok(distinct),
        }
    }

    /// Bytes held, if the rows turn out to be needed in full.
    pub fn capacity(&self) -> usize {
        // Sorting adds a number and a row to each entry.
        let expanded =
            self.codes.as_ref().map_or(0.0, |_| 1.5 * self.scale * self.sorted.weight as f64);
        self.sorted.capacity() + expanded as usize + 8 * self.fingerprints.0.capacity()
    }

    /// The rows as they were, in an `Optional`.
    pub fn into_plain(self) -> Result<Values> {
        let rows = self.sorted.into_plain()?;
        self.codes
            .map_or(Ok(None), |codes| rows.picked(&codes).map(Some))
            .map(|all| all.unwrap_or(rows))
    }
}

/// Whether few of the rows' fingerprints are distinct. A row that has none counts as distinct.
/// Where most rows are empty, their codes would be most of what a query reads.
fn may_repeat(segments: &[MapSegment]) -> bool {
    let hashes = segments.iter().map(|segment| &segment.fingerprints);
    let filled: usize = hashes.clone().map(|(_, rows)| rows).sum();
    let (most, rows) = (filled / LEAST_GAIN, segments.iter().map(MapSegment::rows).sum::<usize>());
    let (mut seen, mut unknown) = (HashSet::default(), 0);
    most > 0
        && 2 * filled >= rows
        && hashes.into_iter().all(|(distinct, rows)| {
            seen.extend(distinct.iter().copied());
            unknown += if distinct.is_empty() { *rows } else { 0 };
            seen.len() + unknown <= most
        })
}

/// The rows to store of a stripe's `segments`: the distinct ones if that pays, and otherwise all.
pub(super) fn rows_to_store(
    segments: Vec<MapSegment>,
    fields: &MapFields,
    workers: &Workers,
) -> Result<(Vec<SortedMap>, Option<Repeats>)> {
    let fields = Arc::new(fields.clone());
    if !may_repeat(&segments) {
        let expand = move |segment: MapSegment| match segment.codes {
            Some(_) => SortedMap::new(segment.into_plain()?, &fields),
            None => Ok(segment.sorted),
        };
        return Ok((workers.map(segments, expand).collect::<Result<_>>()?, None));
    }
    let unsort = |one: MapSegment| Ok((one.sorted.into_plain()?, one.codes, one.scale));
    let pieces = workers.map(segments, unsort).collect::<Result<Vec<_>>>()?;
    let contents = Vec::from_iter(pieces.iter().map(|(rows, ..)| Content::of(rows)));
    let (mut seen, mut codes, mut firsts) = (RowInterner::default(), Vec::new(), Vec::new());
    let (mut weight, mut distinct_weight) = (0.0, 0);
    for ((rows, own_codes, scale), content) in pieces.iter().zip(&contents) {
        let mut numbers = Vec::new();
        let new = intern(&mut seen, (content, rows.len()), &mut numbers);
        match own_codes {
            Some(own) => codes.extend(own.iter().map(|code| numbers[*code as usize])),
            None => codes.append(&mut numbers),
        }
        let before = rows.weights_before(&Vec::from_iter(0..=rows.len() as u32));
        distinct_weight +=
            new.iter().map(|row| before[*row as usize + 1] - before[*row as usize]).sum::<usize>();
        weight += rows.weight() as f64 * scale;
        firsts.push(new);
    }
    let pays = (LEAST_GAIN * distinct_weight) as f64 <= weight;
    let repeats = pays.then(|| {
        let mut times = vec![0; firsts.iter().map(Vec::len).sum()];
        codes.iter().for_each(|code| times[*code as usize] += 1);
        Repeats { codes, times }
    });
    drop(seen);
    drop(contents);
    let sort = move |((rows, own_codes, _), firsts): (Unsorted, Vec<u32>)| {
        let kept = if pays { Some(firsts) } else { own_codes };
        SortedMap::new(kept.map(|kept| rows.picked(&kept)).transpose()?.unwrap_or(rows), &fields)
    };
    let sorted = workers.map(Vec::from_iter(pieces.into_iter().zip(firsts)), sort);
    Ok((sorted.collect::<Result<_>>()?, repeats))
}
