//! The pool of a row copy: choosing its values, and replacing those by codes and back.

use std::cmp::Reverse;

use bytemuck::Pod;
use dally_memory::Buf;

use super::is_pooled;
use crate::bits::{Bits, Presence, low_bits, ones_of};
use crate::error::{Result, corrupt, over_limit};
use crate::kernels::wide;
use crate::limits::MAX_WEIGHT;
use crate::values::{Interner, Shape, Values, mismatch};

/// A reader of one row from a store fetches all of the pool.
const POOL_BYTES: usize = 320 << 10;
/// About what the length of a value takes in the pool.
const ENTRY_BYTES: usize = 1;
const LONGEST_VALUE: usize = 1 << 10;
/// A value must have been seen this often in the sample.
const LEAST_COUNT: u32 = 2;
/// With less than one value in this many in the pool, the marks of which are cost what codes save.
const LEAST_SHARE: usize = 8;
/// Numbers that lie this close together pack as well as codes do.
const NARROW_SPAN: u64 = 1 << 16;

/// Visits the parts of `values` that may be pooled, in their order.
fn each_leaf<'a>(values: &'a Values, shape: &Shape, visit: &mut impl FnMut(&'a Values)) {
    match (values, shape) {
        (Values::List { items: inner, .. }, Shape::List(shape))
        | (Values::Optional { values: inner, .. }, Shape::Optional(shape)) => {
            each_leaf(inner, shape, visit);
        }
        (Values::Struct(fields), Shape::Struct(shapes)) => {
            fields.iter().zip(shapes).for_each(|(field, shape)| each_leaf(field, shape, visit));
        }
        _ if is_pooled(shape) => visit(values),
        _ => {}
    }
}

/// Replaces each part of `values` that may be pooled by what `change` makes of it.
fn map_leaves(
    values: Values,
    shape: &Shape,
    change: &mut impl FnMut(Values) -> Result<Values>,
) -> Result<Values> {
    Ok(match (values, shape) {
        (Values::List { offsets, items }, Shape::List(shape)) => {
            map_leaves(*items, shape, change)?.lists(offsets)
        }
        (Values::Optional { present, values }, Shape::Optional(shape)) => {
            map_leaves(*values, shape, change)?.optional(present)
        }
        (Values::Struct(fields), Shape::Struct(shapes)) => {
            let each = fields.into_iter().zip(shapes);
            let each = each.map(|(field, shape)| map_leaves(field, shape, change));
            Values::Struct(each.collect::<Result<_>>()?)
        }
        (values, _) if is_pooled(shape) => change(values)?,
        (values, _) => values,
    })
}

fn word(value: &[u8]) -> u64 {
    value.iter().rev().fold(0, |all, byte| all << 8 | u64::from(*byte))
}

/// The values that repeat in a sample of one node.
#[derive(Default)]
pub struct Census {
    /// For each leaf: its common values with their counts, and whether they are words.
    leaves: Vec<(Counted, bool)>,
}

/// Values, each after its count.
type Counted = Vec<(u32, Vec<u8>)>;

impl Census {
    /// Counts the values of `sample`.
    pub fn new(sample: &Values, shape: &Shape) -> Self {
        let mut census = Self::default();
        each_leaf(sample, shape, &mut |leaf| {
            let (mut common, has_words) = match leaf {
                Values::Fixed { width: 4, data } => (common_words::<u32>(data), true),
                Values::Fixed { width: 8, data } => (common_words::<u64>(data), true),
                _ => (common_strings(leaf), false),
            };
            let covered: usize = common.iter().map(|(count, _)| *count as usize).sum();
            common.retain(|_| LEAST_SHARE * covered >= leaf.len());
            census.leaves.push((common, has_words));
        });
        census
    }
}

fn common_words<T: Pod + Ord + Into<u64>>(data: &Buf) -> Counted {
    let words = data.items::<T>();
    let ends = words.iter().min().zip(words.iter().max());
    if ends.is_none_or(|(least, most)| (*most).into() - (*least).into() < NARROW_SPAN) {
        return Vec::new();
    }
    let mut words = words.to_vec();
    words.sort_unstable();
    let common = words.chunk_by(|a, b| a == b).filter(|same| same.len() >= LEAST_COUNT as usize);
    common.map(|same| (same.len() as u32, bytemuck::bytes_of(&same[0]).to_vec())).collect()
}

fn common_strings(leaf: &Values) -> Counted {
    let (mut seen, mut counts) = (Interner::default(), Vec::new());
    for item in (0..leaf.len()).map(|row| leaf.item(row)).filter(|item| item.len() <= LONGEST_VALUE)
    {
        let number = seen.intern(item) as usize;
        counts.resize(seen.len(), 0);
        counts[number] += 1;
    }
    let common = counts.iter().enumerate().filter(|(_, count)| **count >= LEAST_COUNT);
    common.map(|(number, count)| (*count, seen.get(number).to_vec())).collect()
}

/// The common values of a stripe. Those of each leaf lie together, the commonest first, so that a
/// block's codes are small numbers above one base.
pub struct Pool {
    /// All values, as `Bytes`.
    pub values: Values,
    /// For each node, and each of its leaves: the code of its first value, and how to find them.
    tables: Vec<Vec<(u32, Table)>>,
}

enum Table {
    Empty,
    /// A word's hash names the one value that it can be.
    Words {
        slots: Vec<u16>,
        words: Vec<u64>,
    },
    Strings(Interner),
}

#[inline(always)]
fn slot_of(word: u64, slots: usize) -> usize {
    (word.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize & (slots - 1)
}

impl Pool {
    /// From the census of each node.
    pub fn new(nodes: Vec<Census>) -> Self {
        let leaves = nodes.iter().flat_map(|node| &node.leaves);
        let sizes = leaves.flat_map(|(common, _)| common);
        let mut sizes = Vec::from_iter(sizes.map(|(count, value)| (Reverse(*count), value.len())));
        sizes.sort_unstable();
        let mut total = 0;
        let first_left_out = sizes.into_iter().find(|(_, length)| {
            total += length + ENTRY_BYTES;
            total > POOL_BYTES
        });
        let mut values = Values::new(&Shape::Bytes);
        let mut table = |(mut common, has_words): (Counted, bool)| {
            let rank = |(count, value): &(u32, Vec<u8>)| (Reverse(*count), value.len());
            common.retain(|one| first_left_out.is_none_or(|first| rank(one) < first));
            common.sort_by_key(rank);
            let (first, common) = (values.len() as u32, common.iter().map(|(_, value)| &value[..]));
            (first, Table::new(common, has_words, &mut values))
        };
        let tables =
            nodes.into_iter().map(|node| node.leaves.into_iter().map(&mut table).collect());
        Self { tables: tables.collect(), values }
    }

    /// `values`, which are the leaves of the node at this position from `first_leaf` on, as a band
    /// stores them.
    pub fn apply(
        &self,
        (node, first_leaf): (usize, usize),
        values: Values,
        shape: &Shape,
    ) -> Result<Values> {
        let mut tables = self.tables[node].iter().skip(first_leaf);
        map_leaves(values, shape, &mut |leaf| {
            let Some((first, table)) = tables.next() else { mismatch() };
            table.split(*first, leaf)
        })
    }
}

impl Table {
    /// Appends to `pool` those of `values` that it can find.
    fn new<'a>(
        values: impl ExactSizeIterator<Item = &'a [u8]>,
        has_words: bool,
        pool: &mut Values,
    ) -> Self {
        if values.len() == 0 {
            return Self::Empty;
        }
        if !has_words {
            let mut strings = Interner::default();
            for value in values {
                pool.push_item(value);
                strings.intern(value);
            }
            return Self::Strings(strings);
        }
        // An unused slot names the first value, which no word that comes to it can equal.
        let (mut slots, mut words) = (vec![0; (8 * values.len()).next_power_of_two()], Vec::new());
        for value in values.take(u16::MAX.into()) {
            let slot = slot_of(word(value), slots.len());
            let holder = words.get(usize::from(slots[slot]));
            if holder.is_none_or(|holder| slot_of(*holder, slots.len()) != slot) {
                slots[slot] = words.len() as u16;
                words.push(word(value));
                pool.push_item(value);
            }
        }
        Self::Words { slots, words }
    }

    fn split(&self, first: u32, leaf: Values) -> Result<Values> {
        let (count, mut codes) = (leaf.len(), Buf::new());
        let (found, rest) = match (self, &leaf) {
            (Self::Empty, _) => (Bits::filled(false, count), leaf),
            (Self::Words { slots, words }, Values::Fixed { width, data }) => {
                let split = if *width == 4 { split_words::<u32> } else { split_words::<u64> };
                let (found, data) = split(data, (slots, words, first), &mut codes);
                (found, Values::Fixed { width: *width, data })
            }
            (Self::Strings(strings), _) => {
                let (mut found, mut others) = (Bits::default(), Vec::new());
                codes.reserve(4 * count);
                for row in 0..count {
                    let code = strings.find(leaf.item(row));
                    found.push(code.is_some());
                    match code {
                        Some(code) => codes.push(first + code),
                        None => others.push(row as u32),
                    }
                }
                let mut rest = leaf.empty_like();
                rest.extend_rows(&leaf, &others)?;
                (found, rest)
            }
            _ => mismatch(),
        };
        let optional = |values: Values, present: Bits| match values.len() == count {
            true => values.optional(Presence::All(count)),
            false => values.optional(Presence::Some(present)),
        };
        let rest = optional(rest, found.clone().inverted());
        Ok(Values::Struct(vec![optional(Values::Fixed { width: 4, data: codes }, found), rest]))
    }
}

/// Appends the codes of the words that the table has. Gives which those are, and the others.
fn split_words<T: Pod + Into<u64>>(
    data: &Buf,
    (slots, words, first): (&[u16], &[u64], u32),
    codes: &mut Buf,
) -> (Bits, Buf) {
    let (all, mut found, mut rest) = (data.items::<T>(), Bits::default(), Buf::new());
    let (to_codes, to_rest) = (codes.grow::<u32>(all.len()), rest.grow::<T>(all.len()));
    let (mut coded, mut kept) = (0, 0);
    wide!(for some in all.chunks(64) {
        // Loops of their own, so that no store waits for a look-up that has missed the cache.
        let (mut own, mut marks) = ([0; 64], 0);
        for (code, value) in own.iter_mut().zip(some) {
            *code = slots[slot_of((*value).into(), slots.len())];
        }
        for (bit, (code, value)) in own.iter().zip(some).enumerate() {
            marks |= u64::from(words[usize::from(*code)] == (*value).into()) << bit;
        }
        for (to, bit) in to_codes[coded..].iter_mut().zip(ones_of(marks)) {
            *to = first + u32::from(own[bit]);
        }
        for (to, bit) in to_rest[kept..].iter_mut().zip(ones_of(!marks & low_bits(some.len()))) {
            *to = some[bit];
        }
        coded += marks.count_ones() as usize;
        kept += some.len() - marks.count_ones() as usize;
        found.push_word(marks, some.len());
    });
    codes.truncate(4 * coded);
    rest.truncate(size_of::<T>() * kept);
    (found, rest)
}

/// Appends the codes in `stored`, which a band holds for values of `shape`.
pub fn codes_in(stored: &Values, shape: &Shape, codes: &mut Vec<u32>) {
    each_leaf(stored, shape, &mut |leaf| {
        let Values::Struct(pair) = leaf else { mismatch() };
        let Values::Optional { values, .. } = &pair[0] else { mismatch() };
        codes.extend_from_slice(values.as_indices());
    });
}

/// The values of `shape` that `stored` stands for. Each of its [codes](codes_in) takes the next of
/// `positions`, which are in the `pool` values that have been read.
pub fn restore(
    stored: Values,
    shape: &Shape,
    (pool, positions): (&Values, &mut &[u32]),
) -> Result<Values> {
    map_leaves(stored, shape, &mut |leaf| {
        let Values::Struct(pair) = leaf else { mismatch() };
        let Ok([(coded, codes), (kept, rest)]) =
            <[_; 2]>::try_from(pair).map(|pair| pair.map(Values::into_parts))
        else {
            mismatch()
        };
        let coded = coded.into_bits();
        if kept.into_bits().inverted() != coded {
            return Err(corrupt("a value is not just one of pooled and stored"));
        }
        let own;
        (own, *positions) = positions.split_at(codes.len());
        if own.is_empty() {
            return Ok(rest);
        }
        let mut all = rest.empty_like();
        match &mut all {
            Values::Fixed { width, data } => fixed_values(pool, own, *width, data)?,
            all => all.extend_rows(pool, own)?,
        }
        if rest.is_empty() {
            return Ok(all);
        }
        let (mut next, mut out) = ([own.len() as u32, 0], rest.empty_like());
        let position = |row: usize| {
            let next = &mut next[usize::from(coded.get(row))];
            std::mem::replace(next, *next + 1)
        };
        let order = Vec::from_iter((0..coded.len()).map(position));
        if all.weight() + rest.weight() > MAX_WEIGHT {
            return Err(over_limit("a column of one stripe passes 2 GiB"));
        }
        all.append(&rest);
        out.extend_rows(&all, &order).map(|()| out)
    })
}

fn fixed_values(pool: &Values, positions: &[u32], width: usize, out: &mut Buf) -> Result<()> {
    #[inline(always)]
    fn copy(pool: &Values, positions: &[u32], width: usize, out: &mut Buf) -> bool {
        positions.iter().all(|position| {
            let value = pool.item(*position as usize);
            let fits = value.len() == width;
            if fits {
                out.grow(width).copy_from_slice(value);
            }
            fits
        })
    }
    let fits = match width {
        4 => copy(pool, positions, 4, out),
        8 => copy(pool, positions, 8, out),
        _ if width.saturating_mul(positions.len()) > MAX_WEIGHT => {
            return Err(over_limit("a column of one stripe passes 2 GiB"));
        }
        _ => width <= LONGEST_VALUE && copy(pool, positions, width, out),
    };
    if fits { Ok(()) } else { Err(corrupt("a value in the pool has the wrong width")) }
}
