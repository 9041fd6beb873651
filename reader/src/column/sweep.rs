//! Taking few rows that touch most chunks: each stream is decoded as it arrives, and dropped.
//!
//! Its bytes are then still in cache, and one small buffer serves for the whole column.

use std::sync::Arc;

use dally_format::error::Result;
use dally_format::memory::Scratch;
use dally_format::pick::Pick;

use super::Part;
use super::load::Loading;
use super::request::in_column;
use crate::io::BufferedInput;

/// A part must be worth this many requests. From a disk that is 1 MiB, which stays in cache anyway.
const LEAST_REQUESTS: u64 = 512;
/// The rows must decode to at most this share of the bytes that they replace.
const DECODED_SHARE: f64 = 0.25;

/// Whether a sweep suits a part that would otherwise be read whole.
pub(super) fn suits(input: &BufferedInput, part: &Part, rows: Pick) -> bool {
    let stored = part.stored_bytes();
    !input.profile().is_remote
        && part.needs.dictionaries.is_empty()
        && stored / LEAST_REQUESTS >= input.profile().max_gap
        && part.row_bytes * rows.len() as f64 <= DECODED_SHARE * stored as f64
}

/// Decodes `rows` of each part, whose heads have been read, from one batched read.
pub(super) fn sweep<'a, 'b: 'a>(
    input: &BufferedInput,
    parts: impl Iterator<Item = &'a mut Loading<'b>>,
    rows: Pick,
    scratch: &mut Scratch,
) -> Result<()> {
    let mut streams = Vec::new();
    for Loading { part, readers, own_places, .. } in parts {
        let each = part.needs.streams.iter().zip(readers).zip(&*own_places);
        streams.extend(each.map(|((stream, reader), own)| (&**part, stream, reader, own)));
    }
    if streams.is_empty() {
        return Ok(());
    }
    let rows: Arc<[u32]> = rows.iter().map(|row| row as u32).collect();
    let bodies = streams.iter().map(|(part, (stream, _), ..)| (stream.body.clone(), part.column));
    input.visit(bodies.collect(), |place, extents| {
        let (part, (_, shape), reader, own) = &mut streams[place];
        let settled = reader.settle(extents, (&rows, own.as_deref()), shape, scratch);
        settled.map_err(|error| in_column(&part.field, error))
    })
}
