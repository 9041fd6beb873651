//! Finding the order that a map's rows list their keys in, so that few rows need to say theirs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use dally_format::values::Interner;

use super::sorted::SortedMap;

/// Enough to see that keys ascend, or that rows disagree.
const GLANCE_ENTRIES: usize = 1 << 14;
const SAMPLE_ENTRIES: usize = 1 << 19;
/// Rows agree on an order if at most one in this many departs from it.
const DEPARTING_SHARE: usize = 8;

/// The numbers of `keys` in the order on which the rows agree, if they do.
pub(super) fn slot_order(segments: &[SortedMap], keys: &Interner) -> Option<Vec<u32>> {
    let glance = sample(segments, keys, GLANCE_ENTRIES);
    if glance.iter().all(|row| row.is_sorted()) {
        return Some((0..keys.len() as u32).collect());
    }
    best_order(&glance, keys.len())?;
    best_order(&sample(segments, keys, SAMPLE_ENTRIES), keys.len())
}

fn best_order(rows: &[Vec<u32>], keys: usize) -> Option<Vec<u32>> {
    let departing = |order: &Vec<u32>| {
        let mut slots = vec![0; keys];
        order.iter().enumerate().for_each(|(slot, key)| slots[*key as usize] = slot);
        rows.iter().filter(|row| !row.is_sorted_by_key(|key| slots[*key as usize])).count()
    };
    let orders = [(0..keys as u32).collect(), follow_neighbours(rows, keys)];
    let (count, order) =
        orders.map(|order| (departing(&order), order)).into_iter().min_by_key(|best| best.0)?;
    (DEPARTING_SHARE * count <= rows.len()).then_some(order)
}

/// The common keys of the first rows of each segment, to about `entries` in all.
fn sample(segments: &[SortedMap], keys: &Interner, entries: usize) -> Vec<Vec<u32>> {
    let mut rows = Vec::new();
    for map in segments {
        let mut left = entries / segments.len();
        for (_, groups) in map.rows().filter(|(_, groups)| groups.len() > 1) {
            let first_entries = groups.iter().filter(|group| (**group as usize) < map.distinct);
            rows.push(
                first_entries.filter_map(|g| keys.find(map.keys.item(*g as usize))).collect(),
            );
            let Some(rest) = left.checked_sub(groups.len()) else { break };
            left = rest;
        }
    }
    rows
}

/// Puts each key after those that come just before it in some row. Where rows disagree, or say
/// nothing, a key's mean position in its rows decides.
fn follow_neighbours(rows: &[Vec<u32>], keys: usize) -> Vec<u32> {
    let (mut later, mut positions) = (vec![Vec::new(); keys], vec![(0, 0); keys]);
    for row in rows {
        row.windows(2).for_each(|pair| later[pair[0] as usize].push(pair[1]));
        for (position, key) in row.iter().enumerate() {
            let (sum, count) = &mut positions[*key as usize];
            (*sum, *count) = (*sum + ((2 * position + 1) << 16) / row.len(), *count + 1);
        }
    }
    let mut waits = vec![0usize; keys];
    later.iter().flatten().for_each(|key| waits[*key as usize] += 1);
    // The key with the smallest share of its rows still waiting for a neighbour goes next.
    let rank = |key: usize, waits: usize| {
        let (sum, count) = (positions[key].0, positions[key].1.max(1));
        Reverse(((waits << 16).div_ceil(count), sum / count, key))
    };
    let mut ready: BinaryHeap<_> = (0..keys).map(|key| rank(key, waits[key])).collect();
    let (mut order, mut is_placed) = (Vec::with_capacity(keys), vec![false; keys]);
    while let Some(Reverse((.., key))) = ready.pop() {
        if std::mem::replace(&mut is_placed[key], true) {
            continue;
        }
        order.push(key as u32);
        later[key].sort_unstable();
        for same in later[key].chunk_by(|a, b| a == b) {
            let next = same[0] as usize;
            waits[next] -= same.len();
            ready.extend((!is_placed[next]).then(|| rank(next, waits[next])));
        }
    }
    order
}
