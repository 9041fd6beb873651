//! A stream's rows, in either of the forms in which a reader holds them.

use dally_memory::Scratch;

use super::{DecodedRows, LoadedStream};
use crate::error::Result;
use crate::extents::Extents;
use crate::pick::Pick;
use crate::values::{Shape, Values, mismatch};
use crate::variant::append_entries;

/// Rows that are ready to be appended to a batch.
pub enum StreamRows {
    /// Their bytes are in memory.
    Loaded(LoadedStream),
    /// Their values are.
    Decoded(DecodedRows),
    /// Those of a Variant's key, which have this shape and are wanted as the bytes of entries.
    Typed(Box<(StreamRows, Shape)>),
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
            Self::Typed(typed) => {
                let mut own = Values::new(&typed.1);
                typed.0.decode_around(extents, (rows, needed), &mut own, scratch)?;
                let ((more, own), Values::Optional { present, values }) = (own.into_parts(), out)
                else {
                    mismatch()
                };
                match more.bits() {
                    Some(bits) => present.bits_mut().extend(bits.words(), 0..bits.len()),
                    None => present.push_present(more.rows()),
                }
                append_entries(&own, values)
            }
        }
    }

    /// Whether its bytes are in memory.
    pub(crate) fn is_loaded(&self) -> bool {
        if let Self::Typed(typed) = self { typed.0.is_loaded() } else { self.loaded().is_some() }
    }

    /// As [`LoadedStream::decode_present`], if it [is loaded](Self::is_loaded).
    pub(crate) fn decode_present(
        &self,
        extents: &Extents,
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        match self {
            Self::Loaded(stream) => stream.decode_present(extents, out, scratch),
            Self::Decoded(_) => mismatch(),
            Self::Typed(typed) => {
                let mut own = Values::new(&typed.1).into_parts().1;
                typed.0.decode_present(extents, &mut own, scratch)?;
                append_entries(&own, out)
            }
        }
    }

    /// Whether the rows beside those that were asked for can be decoded too, if only as missing.
    pub(crate) fn can_widen(&self) -> bool {
        match self {
            Self::Typed(typed) => typed.0.can_widen(),
            _ => self.loaded().is_some_and(LoadedStream::has_whole_dictionaries),
        }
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
            Self::Typed(typed) => typed.0.held_bytes(),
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
