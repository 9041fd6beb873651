//! Rebuilding rows from their key lists, which costs by the entry.
//!
//! Say that two rows have the lists `[2, 0]` and `[2]`. Stream 0 then has one value for them and
//! stream 2 has two, and these are decoded into a pool, stream by stream. Each entry takes the next
//! value of its stream, so the entries have the positions 1, 0 and 2 in the pool. Stream 1 is never
//! looked at.

use std::hint::select_unpredictable;

use dally_memory::{Buf, Scratch};

use super::key_lists::parts_of;
use super::sources::WIDENED_SHARE;
use super::{Entries, KeyLists, Postings, Sources};
use crate::error::{Result, corrupt};
use crate::kernels::wide;
use crate::layout::key_lists_shape;
use crate::pick::Pick;
use crate::values::{Values, mismatch};

/// Buffers that each tile reuses.
struct Tile {
    lists: Values,
    /// For each source: first how many entries it has, and then where its next is in the pool.
    next: Vec<u32>,
    /// What the keys' streams decode to. Only the values within its outer `Optional` are of use.
    pool: Values,
    /// Likewise for the buckets, and the entries within their lists.
    overflow: Values,
    /// Where each entry's value is in the pool.
    positions: Buf,
}

/// The values of keys or the entries of buckets, in what their streams decode to.
fn within(decoded: &mut Values, is_bucket: bool) -> &mut Values {
    let Values::Optional { values, .. } = decoded else { mismatch() };
    match (&mut **values, is_bucket) {
        (Values::List { items, .. }, true) => items,
        (values, _) => values,
    }
}

impl Sources<'_> {
    pub(super) fn by_lists(
        &self,
        lists: KeyLists,
        rows: Pick,
        out: &mut Entries,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let mut tile = Tile {
            lists: Values::new(&key_lists_shape()),
            next: vec![0; self.count()],
            pool: self.empty(&self.fields.key_stream()),
            overflow: self.empty(&self.fields.bucket_stream()),
            positions: Buf::new(),
        };
        let (shift, mut done) = (self.tile_shift(usize::MAX), 0);
        let may_widen = lists.is_whole && self.has_room_to_widen(rows);
        while done < rows.len() {
            let rest = rows.slice(done..rows.len().min(done + (1 << shift)));
            let near = rest.slice(0..rest.blocks(shift).next().map_or(1, |(_, near)| near.len()));
            let is_dense =
                |rows: Pick| may_widen && WIDENED_SHARE * rows.len() >= rows.span().len();
            let (wanted, decoded) = match is_dense(rest) {
                true => (near, Pick::Range(near.span().start, near.span().end)),
                false => (rest, rest),
            };
            tile.pool.clear();
            tile.pool.swap_text(&mut out.values);
            self.decode_tile(lists, decoded, &mut tile, scratch)?;
            self.append_tile((decoded, wanted), &mut tile, out)?;
            done += wanted.len();
        }
        Ok(())
    }

    /// Fills the pools with the values of `rows`, source by source.
    fn decode_tile(
        &self,
        lists: KeyLists,
        rows: Pick,
        tile: &mut Tile,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Tile { lists: own, next, pool, overflow, .. } = tile;
        lists.decode((self.extents, rows), (next.len(), self.chosen.is_some()), own, scratch)?;
        next.fill(0);
        parts_of(own).1.iter().for_each(|source| next[*source as usize] += 1);
        let postings = matches!(rows, Pick::Rows(..)).then(|| Postings::new(own, rows, next.len()));
        let (postings, counts) = (postings.transpose()?, next.clone());
        let rare = lists.rare.filter(|_| postings.is_none());
        let starts =
            rare.map(|rare| rare.seek((self, lists), rows.span().start, scratch)).transpose()?;
        overflow.clear();
        let (keys, mut first) = (self.streams.len(), 0);
        for (is_bucket, streams, decoded) in
            [(false, self.streams, pool), (true, self.buckets, overflow)]
        {
            let sources = if is_bucket { keys..self.count() } else { 0..keys };
            let (mut spans, mut common) = (Vec::new(), Vec::new());
            for (source, stream) in sources.zip(streams).filter(|(source, _)| counts[*source] > 0) {
                let Some((_, starts)) =
                    rare.zip(starts.as_ref()).filter(|(rare, _)| rare.has(source))
                else {
                    common.push((source, stream));
                    continue;
                };
                spans.push(starts[source] as usize..(starts[source] + counts[source]) as usize);
                (next[source], first) = (first, first + counts[source]);
            }
            if let Some(rare) = rare {
                rare.copy(is_bucket, &spans, within(decoded, is_bucket))?;
            }
            for (source, stream) in common {
                let own = postings.as_ref().map_or(rows, |all| Pick::rows(all.rows(source)));
                let expected = within(decoded, is_bucket).len() + counts[source] as usize;
                stream.decode(self.extents, own, decoded, scratch)?;
                if within(decoded, is_bucket).len() != expected {
                    return Err(corrupt("a map's key lists disagree with its streams"));
                }
                (next[source], first) = (first, first + counts[source]);
            }
        }
        Ok(())
    }

    /// Appends the entries of those `decoded` rows that are `wanted`.
    fn append_tile(
        &self,
        (decoded, wanted): (Pick, Pick),
        tile: &mut Tile,
        out: &mut Entries,
    ) -> Result<()> {
        let ((offsets, keys), next) = (parts_of(&mut tile.lists), &mut tile.next[..]);
        tile.positions.truncate(0);
        let positions = tile.positions.grow::<u32>(keys.len());
        for (position, source) in positions.iter_mut().zip(&*keys) {
            let next = &mut next[*source as usize];
            (*position, *next) = (*next, *next + 1);
        }

        let (pool, overflow) = (within(&mut tile.pool, false), within(&mut tile.overflow, true));
        let (flat_keys, flat_values) = (self.keys.len() as u32, pool.len() as u32);
        let with_buckets =
            (!overflow.is_empty()).then(|| self.pool_bucket_entries(overflow, pool)).transpose()?;
        if with_buckets.is_some() {
            let shift = flat_keys.wrapping_sub(flat_values);
            wide!(keys.iter_mut().zip(&*positions).for_each(move |(key, position)| {
                *key = select_unpredictable(*key < flat_keys, *key, position.wrapping_add(shift));
            }));
        }
        let all_keys = with_buckets.as_ref().unwrap_or(self.keys);

        let chosen = self.chosen.filter(|_| with_buckets.is_some());
        if wanted.len() < decoded.len() || chosen.is_some() {
            let is_chosen = |key: u32| {
                key < flat_keys || chosen.is_none_or(|keys| keys(all_keys.item(key as usize)))
            };
            let (mut ends, mut kept) = (Vec::with_capacity(wanted.len()), 0);
            for index in 0..wanted.len() {
                let is_widened = wanted.len() < decoded.len();
                let row = if is_widened { wanted.get(index) - decoded.get(0) } else { index };
                for entry in offsets[row] as usize..offsets[row + 1] as usize {
                    (keys[kept], positions[kept]) = (keys[entry], positions[entry]);
                    kept += usize::from(is_chosen(keys[kept]));
                }
                ends.push(kept as u32);
            }
            offsets[1..=ends.len()].copy_from_slice(&ends);
        }
        let entries = offsets[wanted.len()] as usize;
        out.start_tile(&offsets[1..=wanted.len()], (all_keys, pool))?;
        out.keys.extend_rows(all_keys, &keys[..entries])?;
        pool.swap_text(&mut out.values);
        out.values.extend_rows(pool, &positions[..entries])
    }
}
