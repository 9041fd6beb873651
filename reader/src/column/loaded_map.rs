//! A flat map whose streams are in memory.

use std::sync::Arc;

use dally_format::error::Result;
use dally_format::extents::Extents;
use dally_format::flatmap::{KeyLists, MapSize, Order, RareStreams, Sources};
use dally_format::stream::{Stream, StreamRows};
use dally_format::values::{Shape, SharedText, Values};
use dally_memory::Scratch;

use super::assembly::Flat;
use crate::stream_set::StreamSet;

/// What all batches of a flat map share.
pub(super) struct LoadedMap {
    /// The keys that have streams, coded if they are strings.
    keys: Values,
    /// The strings of the streams' dictionaries, if the values have strings.
    text: Option<Arc<SharedText>>,
    rare: Option<RareStreams>,
    is_whole: bool,
    /// About how many bytes of strings a row has beside the shared ones.
    own_text_bytes: f64,
}

impl LoadedMap {
    /// `is_whole` says whether all rows of `streams` are loaded.
    pub fn new(
        (flat, entries): (&Flat, &StreamSet),
        streams: &mut [StreamRows],
        is_whole: bool,
    ) -> Result<Self> {
        let mut keys = flat.keys.clone();
        if let Values::Bytes { .. } = keys {
            SharedText::new([&mut keys])?;
        }
        let own = &mut streams[flat.streams.start..flat.buckets.end];
        let text = Shape::of(&flat.fields.value)
            .has_bytes()
            .then(|| SharedText::new(own.iter_mut().flat_map(StreamRows::entries_mut)));
        let map = Self { keys, text: text.transpose()?, rare: None, is_whole, own_text_bytes: 0.0 };
        Ok(Self { own_text_bytes: map.weigh_own_text((flat, entries), streams), ..map })
    }

    fn weigh_own_text(&self, (flat, entries): (&Flat, &StreamSet), streams: &[StreamRows]) -> f64 {
        let is_rare =
            |stream| self.rare.as_ref().is_some_and(|rare| rare.has(stream - flat.streams.start));
        let own = flat.streams.clone().filter(|stream| {
            self.text.is_some() && !is_rare(*stream) && !streams[*stream].has_entries()
        });
        let weight =
            |entry: &Stream| MapSize::of_key(&[], entry).weight as f64 / f64::from(entry.rows);
        own.map(|stream| weight(entries.entry(stream))).sum()
    }

    /// Readies it for a scan of most of its rows.
    pub fn decode_rare_streams(
        &mut self,
        (flat, entries): (&Flat, &StreamSet),
        (streams, extents): (&mut [StreamRows], &Extents),
        scratch: &mut Scratch,
    ) -> Result<()> {
        let sources = self.sources(flat, streams, extents);
        let Order::Lists(lists) = sources.order else { return Ok(()) };
        let own = (flat.streams.start..flat.buckets.end).map(|stream| entries.entry(stream));
        self.rare = RareStreams::new(&sources, lists, own, scratch)?;
        self.own_text_bytes = self.weigh_own_text((flat, entries), streams);
        if let (Some(rare), Some(text)) = (&mut self.rare, &mut self.text) {
            let own = streams[flat.streams.start..flat.buckets.end].iter_mut();
            *text =
                text.extended(own.flat_map(StreamRows::entries_mut).chain(rare.values_mut()))?;
        }
        Ok(())
    }

    pub fn held_bytes(&self) -> usize {
        self.text.as_ref().map_or(0, |text| text.held_bytes())
            + self.rare.as_ref().map_or(0, RareStreams::held_bytes)
    }

    pub fn sources<'a>(
        &'a self,
        flat: &'a Flat,
        streams: &'a [StreamRows],
        extents: &'a Extents,
    ) -> Sources<'a> {
        let order = match flat.lists {
            Some(lists) => Order::Lists(KeyLists {
                stream: &streams[lists],
                positions: flat.positions.as_deref(),
                is_whole: self.is_whole,
                rare: self.rare.as_ref(),
            }),
            None => Order::Slots(&flat.slots, flat.order.map(|order| &streams[order])),
        };
        Sources {
            fields: &flat.fields,
            keys: &self.keys,
            streams: &streams[flat.streams.clone()],
            buckets: &streams[flat.buckets.clone()],
            chosen: flat.chosen.as_ref(),
            order,
            text: self.text.as_ref(),
            extents,
            row_bytes: flat.row_bytes,
            own_text_bytes: self.own_text_bytes,
        }
    }
}
