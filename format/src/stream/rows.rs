//! A stream's rows, in either of the forms in which a reader holds them.

use dally_memory::Scratch;

use super::{DecodedRows, LoadedStream};
use crate::error::Result;
use crate::extents::Extents;
use crate::pick::Pick;
use crate::values::Values;

/// Rows that are ready to be appended to a batch.
pub enum StreamRows {
    /// Their bytes are in memory.
    Loaded(LoadedStream),
    /// Their values are.
    Decoded(DecodedRows),
}

impl StreamRows {
    /// Appends `rows`.
    pub fn decode(
        &self,
        extents: &Extents,
        rows: Pick,
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.decode_around(extents, (rows, rows), out, scratch)
    }

    /// Appends `rows`, of which only the `needed` ones must be right. Unless it
    /// [can widen](Self::can_widen), those must be all.
    pub(crate) fn decode_around(
        &self,
        extents: &Extents,
        (rows, needed): (Pick, Pick),
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        match self {
            Self::Loaded(stream) => stream.decode_around(extents, (rows, needed), out, scratch),
            Self::Decoded(decoded) => decoded.copy(rows, out),
        }
    }

    /// Whether the rows beside those that were asked for can be decoded too, if only as missing.
    pub(crate) fn can_widen(&self) -> bool {
        self.loaded().is_some_and(LoadedStream::has_whole_dictionaries)
    }

    /// The stream, if its bytes are held.
    #[inline]
    pub fn loaded(&self) -> Option<&LoadedStream> {
        if let Self::Loaded(stream) = self { Some(stream) } else { None }
    }

    /// Whether all its values are codes into a dictionary that is decoded.
    pub fn has_entries(&self) -> bool {
        self.loaded().and_then(LoadedStream::entries).is_some()
    }

    /// As [`LoadedStream::entries_mut`].
    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut Values> {
        let loaded = if let Self::Loaded(stream) = self { Some(stream) } else { None };
        loaded.into_iter().flat_map(LoadedStream::entries_mut)
    }

    /// Bytes held beside the loaded ones.
    pub fn held_bytes(&self) -> usize {
        match self {
            Self::Loaded(stream) => stream.held_bytes(),
            Self::Decoded(decoded) => decoded.values.capacity(),
        }
    }

    /// Readies the cache for the streams that are `coming`, each to be decoded from `row`. Among
    /// hundreds of streams, each would otherwise start with several waits for memory.
    pub(crate) fn prefetch(coming: &[Self], row: usize) {
        if let [Self::Loaded(next), Self::Loaded(later), ..] = coming {
            later.rows.prefetch_entry(row);
            next.rows.prefetch_chunk(row);
        }
    }
}
