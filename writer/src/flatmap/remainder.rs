//! What a segment holds beyond the runs of common keys: its overflow, and what orders its rows.

use dally_format::bits::{Bits, Presence};
use dally_format::error::Result;
use dally_format::layout::{MapFields, key_lists_shape, order_shape};
use dally_format::values::{Shape, Values};
use dally_format::variant::{placement_hash, split_key};
use dally_memory::Buf;

use super::layout::{KeyLayout, RowOrder};
use super::sorted::{Groups, SortedMap, starts_of};

/// The slot of a group that overflows.
pub(super) const NO_SLOT: u32 = u32::MAX;

pub(super) struct Remainder {
    /// The slot of each of the segment's groups.
    pub slots: Vec<u32>,
    /// Whether a row repeats a key that has a slot.
    pub has_duplicate_keys: bool,
    /// For a Variant: a bit for the type of each entry that overflows.
    pub bucket_types: u32,
    /// A group of entries for each bucket, if any entry overflows.
    pub overflow: Option<Groups>,
    /// The segment's rows of the order stream.
    pub order: Values,
    /// Its key lists, if the layout has them.
    pub lists: Values,
    /// A bitmap of slots for each row, if the layout has a row index.
    pub bitmaps: Buf,
}

impl Remainder {
    pub fn new(map: &mut SortedMap, layout: &KeyLayout, fields: &MapFields) -> Result<Self> {
        let slot_of = |group: usize| layout.keys.find(map.keys.item(group));
        let mut slots: Vec<u32> =
            (0..map.distinct).map(|g| slot_of(g).unwrap_or(NO_SLOT)).collect();
        let has_duplicate_keys =
            (map.distinct..map.keys.len()).any(|group| slot_of(group).is_some());
        slots.resize(map.keys.len(), NO_SLOT);
        let bucket = |(group, slot): (usize, &u32)| {
            let hash = || placement_hash(map.keys.item(group), fields.is_variant);
            if *slot == NO_SLOT { hash() % layout.buckets } else { 0 }
        };
        let mut bucket_types = 0;
        for group in (0..slots.len()).filter(|at| fields.is_variant && slots[*at] == NO_SLOT) {
            bucket_types |= split_key(map.keys.item(group))?.1.bit();
        }
        let buckets = Vec::from_iter(slots.iter().enumerate().map(bucket));
        let overflow =
            slots.contains(&NO_SLOT).then(|| overflow(map, (&slots, &buckets), layout, fields));
        let order = match layout.order {
            RowOrder::Slots => order(map, &slots),
            _ => Values::new(&order_shape()),
        };
        let lists = match &layout.numbers {
            Some(numbers) => key_lists(map, (&slots, &buckets), numbers, layout.order),
            None => Values::new(&key_lists_shape()),
        };
        let bitmaps = if layout.indexed_from.is_some() {
            bitmaps(map, &slots, layout.keys.len())
        } else {
            Buf::new()
        };
        map.forget_rows();
        Ok(Self {
            slots,
            has_duplicate_keys,
            bucket_types,
            overflow: overflow.transpose()?,
            order,
            lists,
            bitmaps,
        })
    }
}

/// For each group of a segment: its slot, and its bucket if it has none.
type Places<'a> = (&'a [u32], &'a [usize]);

fn key_lists(
    map: &SortedMap,
    (slots, buckets): Places,
    numbers: &[u32],
    order: RowOrder,
) -> Values {
    // Keys count by slot at first, which is the order that a row gets if it loses its own.
    let stream = |(slot, bucket): (&u32, &usize)| (*slot).min((numbers.len() + bucket) as u32);
    let streams = Vec::from_iter(slots.iter().zip(buckets).map(stream));
    let (mut offsets, mut data) = (Buf::new(), Buf::new());
    let (ends, all) =
        (offsets.grow::<u32>(map.present.rows() + 1), data.grow::<u32>(map.groups.values.len()));
    ends.fill(0);
    let mut end = 0;
    for (row, groups) in map.rows() {
        let own = &mut all[end..end + groups.len()];
        own.iter_mut().zip(groups).for_each(|(to, group)| *to = streams[*group as usize]);
        if order == RowOrder::Dropped {
            own.sort_unstable();
        }
        end += groups.len();
        ends[row + 1] = end as u32;
    }
    (1..ends.len()).for_each(|row| ends[row] = ends[row].max(ends[row - 1]));
    all.iter_mut().for_each(|own| *own = numbers.get(*own as usize).copied().unwrap_or(*own));
    Values::Fixed { width: 4, data }.lists(offsets)
}

fn order(map: &SortedMap, slots: &[u32]) -> Values {
    let mut departing = Bits::filled(false, map.present.rows());
    let (mut offsets, mut data) = (Buf::of(&[0u32]), Buf::new());
    for (row, groups) in map.rows() {
        if groups.is_sorted_by_key(|group| slots[*group as usize]) {
            continue;
        }
        // One more than each slot, which makes that of an overflow entry zero.
        let anchors = groups.iter().map(|group| slots[*group as usize].wrapping_add(1));
        let (mut highest, mut departs) = (0, false);
        for anchor in anchors.clone() {
            departs |= anchor.wrapping_sub(1) < highest;
            highest = highest.max(anchor);
        }
        if departs {
            departing.set(row);
            anchors.filter(|anchor| *anchor > 0).for_each(|anchor| data.push(anchor - 1));
            offsets.push((data.len() / 4) as u32);
        }
    }
    Values::Fixed { width: 4, data }.lists(offsets).optional(Presence::Some(departing))
}

fn bitmaps(map: &SortedMap, slots: &[u32], keys: usize) -> Buf {
    let (mut bitmaps, row_bytes) = (Buf::new(), keys.div_ceil(8));
    let all = bitmaps.grow::<u8>(map.present.rows() * row_bytes);
    all.fill(0);
    for (group, &slot) in slots.iter().enumerate().filter(|(_, slot)| **slot != NO_SLOT) {
        for row in &map.groups.rows.items::<u16>()[map.groups.range(group)] {
            all[usize::from(*row) * row_bytes + slot as usize / 8] |= 1 << (slot % 8);
        }
    }
    bitmaps
}

fn overflow(
    map: &SortedMap,
    (slots, bucket_of): Places,
    layout: &KeyLayout,
    fields: &MapFields,
) -> Result<Groups> {
    let (buckets, mut sizes) = (layout.buckets, vec![0; layout.buckets]);
    for group in (0..slots.len()).filter(|group| slots[*group] == NO_SLOT) {
        sizes[bucket_of[group]] += map.groups.range(group).len() as u32;
    }
    let starts = starts_of(sizes);
    let (total, mut next, mut next_value) =
        (starts[buckets] as usize, starts.clone(), map.groups.starts.clone());
    let [mut keys, mut values, mut anchors, mut ordinals] = [(); 4].map(|()| vec![0u32; total]);
    let mut rows = Buf::new();
    let to_rows = rows.grow::<u16>(total);
    for (row, groups) in map.rows() {
        let (mut anchor, mut ordinal) = (0, 0);
        for &group in groups {
            let slot = slots[group as usize];
            if slot != NO_SLOT {
                anchor = slot + 1;
                continue;
            }
            let (next, value) =
                (&mut next[bucket_of[group as usize]], &mut next_value[group as usize]);
            let at = *next as usize;
            (keys[at], values[at], to_rows[at]) = (group, *value, row as u16);
            (anchors[at], ordinals[at]) = (anchor, ordinal);
            (*next, *value, ordinal) = (*next + 1, *value + 1, ordinal + 1);
        }
    }
    if layout.order != RowOrder::Slots {
        // Constants take no room, and still put a key's repeats after its first entry.
        anchors.fill(layout.keys.len() as u32);
        ordinals.fill(0);
    }
    let gather = |field, from: &Values, positions: &[u32]| {
        let mut gathered = Values::new(&Shape::of(field));
        gathered.extend_rows(from, positions).map(|()| gathered)
    };
    let entries = vec![
        gather(&fields.key, &map.keys, &keys)?,
        gather(&fields.value, &map.groups.values, &values)?,
        Values::indices(&anchors),
        Values::indices(&ordinals),
    ];
    Ok(Groups { values: Values::Struct(entries), rows, starts })
}
