//! Putting overflow entries and reordered rows in their written order.

use dally_memory::Buf;

use super::interleave::EntryIndices;
use crate::bits::Bits;
use crate::error::{Result, corrupt};
use crate::values::span;

/// An entry from a bucket. They sort into their written order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BucketEntry {
    pub row: u32,
    pub ordinal: u32,
    pub anchor: u32,
    pub key: u32,
    pub value: u32,
}

/// The rows that depart from slot order, and the slots of each.
pub(super) struct Orders<'a> {
    pub rows: &'a Bits,
    pub offsets: &'a Buf,
    pub slots: &'a [u32],
}

/// Merges the `flat` entries of the `wanted` rows, whose keys have `slots`, with the sorted
/// `bucketed` ones.
pub(super) fn merge(
    flat: &EntryIndices,
    slots: &[u32],
    wanted: &Bits,
    mut bucketed: &[BucketEntry],
    orders: Option<Orders>,
    out: &mut EntryIndices,
) -> Result<()> {
    const NONE: u32 = u32::MAX;
    let (keys, values) = (flat.keys.items::<u32>(), flat.values.items::<u32>());
    let total = keys.len() + bucketed.len();
    out.clear();
    let (to_keys, to_values) = (out.keys.grow::<u32>(total), out.values.grow::<u32>(total));
    let mut entry_of =
        vec![NONE; slots.last().filter(|_| orders.is_some()).map_or(0, |last| *last as usize + 1)];
    let (mut start, mut at, mut ranked) = (0, 0, (0, 0));
    for (row, &end) in wanted.ones().zip(flat.ends.items::<u32>()) {
        let own = std::mem::replace(&mut start, end as usize)..end as usize;
        let mut pending;
        (pending, bucketed) =
            bucketed.split_at(bucketed.iter().take_while(|s| s.row as usize == row).count());
        let mut put = |key: u32, value: u32| {
            (to_keys[at], to_values[at]) = (key, value);
            at += 1;
        };
        if let Some(orders) = orders.as_ref().filter(|orders| orders.rows.get(row)) {
            ranked = (row, ranked.1 + orders.rows.count_in(ranked.0..row));
            own.clone()
                .for_each(|entry| entry_of[slots[keys[entry] as usize] as usize] = entry as u32);
            let (mut anchor, mut placed) = (0, 0);
            for &slot in &orders.slots[span(orders.offsets, ranked.1..ranked.1 + 1)] {
                while let Some(entry) = pending.first().filter(|entry| entry.anchor == anchor) {
                    put(entry.key, entry.value);
                    pending = &pending[1..];
                }
                anchor = slot.wrapping_add(1);
                if let Some(entry) = entry_of.get_mut(slot as usize).filter(|entry| **entry != NONE)
                {
                    put(keys[*entry as usize], values[*entry as usize]);
                    (*entry, placed) = (NONE, placed + 1);
                }
            }
            if placed != own.len() {
                return Err(corrupt("a row's order leaves out one of its keys"));
            }
        } else {
            for (&key, &value) in keys[own.clone()].iter().zip(&values[own]) {
                while let Some(entry) = pending.first().filter(|s| s.anchor <= slots[key as usize])
                {
                    put(entry.key, entry.value);
                    pending = &pending[1..];
                }
                put(key, value);
            }
        }
        pending.iter().for_each(|entry| put(entry.key, entry.value));
        out.ends.push(at as u32);
    }
    Ok(())
}
