//! From Arrow arrays to values. Whatever is null, hidden or sliced off is left behind.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, ByteViewType};
use arrow_array::{
    AnyDictionaryArray, Array, GenericByteArray, GenericByteViewArray, GenericListViewArray,
    OffsetSizeTrait, downcast_run_array,
};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, Field};
use dally_memory::Buf;

use super::dictionaries::{Address, StripeDictionary};
use super::{Shape, Values, any_within, dictionary_fields, last_offset, weigh};
use crate::bits::{Bits, Presence};
use crate::error::{Error, invalid};
use crate::limits::MAX_WEIGHT;
use crate::pick::distinct;

/// Why rows were not lowered.
#[derive(Debug)]
pub enum Refusal {
    /// They do not fit in this stripe. After this, the lowerer only gives up its dictionaries.
    Overflow,
    /// They cannot be written.
    Failed(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Lowered = Result<Values, Refusal>;

/// Runs of rows, and the most slots that a reader's array for them can have, nulls included.
#[derive(Clone, Default)]
struct Rows {
    runs: Vec<Range<usize>>,
    count: usize,
    slots: usize,
}

impl Rows {
    fn push(&mut self, run: Range<usize>) {
        self.count += run.len();
        self.slots = self.slots.max(self.count);
        match self.runs.last_mut() {
            _ if run.is_empty() => {}
            Some(last) if last.end == run.start => last.end = run.end,
            _ => self.runs.push(run),
        }
    }

    fn of(runs: impl IntoIterator<Item = Range<usize>>, slots: usize) -> Self {
        let mut rows = Self { slots, ..Self::default() };
        runs.into_iter().for_each(|run| rows.push(run));
        rows
    }

    fn listed(rows: &[u64], slots: usize) -> Self {
        Self::of(rows.iter().map(|row| *row as usize..*row as usize + 1), slots)
    }

    fn iter(&self) -> impl Iterator<Item = usize> {
        self.runs.iter().cloned().flatten()
    }

    /// Which rows are set in `valid`, and those rows.
    fn split(&self, valid: &BooleanBuffer) -> (Presence, Self) {
        let (mut bits, mut kept) = (Bits::default(), Self::of([], self.slots));
        for run in &self.runs {
            bits.extend_arrow(valid, run.clone());
            for (start, end) in valid.slice(run.start, run.len()).set_slices() {
                kept.push(run.start + start..run.start + end);
            }
        }
        let all = kept.count == self.count;
        (if all { Presence::All(self.count) } else { Presence::Some(bits) }, kept)
    }
}

/// Lowers the batches of one column for one stripe.
pub struct Lowerer {
    dictionaries: Vec<StripeDictionary>,
    /// An unordered dictionary up to this weight is kept whole.
    whole_bytes: usize,
    /// Whether dictionaries that differ have had more values than their keys can count.
    is_short_of_keys: bool,
    /// For each run-end array within the type, the slots so far, which its run ends must count.
    run_slots: Vec<usize>,
    next_dictionary: usize,
    next_run: usize,
}

impl Lowerer {
    /// For arrays of this type.
    pub fn new(data_type: &DataType) -> Self {
        let dictionaries = dictionary_fields(data_type).iter().map(StripeDictionary::new).collect();
        Self {
            dictionaries,
            whole_bytes: 0,
            is_short_of_keys: false,
            run_slots: Vec::new(),
            next_dictionary: 0,
            next_run: 0,
        }
    }

    /// Keeps the keys and the unused values of unordered dictionaries up to this weight, for as
    /// long as the arrays share them. Ordered dictionaries are always kept whole.
    #[must_use]
    pub fn keeping_dictionaries(self, whole_bytes: usize) -> Self {
        Self { whole_bytes, ..self }
    }

    /// Takes over from the lowerer of the stripe before. Once keys have run short, unused values
    /// are dropped, since they would end every stripe early.
    #[must_use]
    pub fn following(self, earlier: &Self) -> Self {
        let is_short_of_keys = earlier.is_short_of_keys;
        let whole_bytes = if is_short_of_keys { 0 } else { self.whole_bytes };
        Self { whole_bytes, is_short_of_keys, ..self }
    }

    /// Whether arrays of this type lower alike whatever came before, and so in any order.
    pub fn is_stateless(data_type: &DataType) -> bool {
        use DataType::*;
        !any_within(data_type, |one| matches!(one, Dictionary(..) | RunEndEncoded(..)))
    }

    /// Bytes held for dictionaries.
    pub fn capacity(&self) -> usize {
        self.dictionaries.iter().map(StripeDictionary::capacity).sum()
    }

    /// The keys that are in use in each of the type's [`dictionary_fields`], ascending.
    pub fn used_keys(&self) -> Vec<Vec<u32>> {
        self.dictionaries.iter().map(StripeDictionary::used_keys).collect()
    }

    /// The values so far of one of the type's [`dictionary_fields`].
    pub fn dictionary_values(&self, number: usize) -> &Values {
        &self.dictionaries[number].values
    }

    /// The values of each of the type's [`dictionary_fields`].
    pub fn into_dictionaries(self) -> Vec<Values> {
        self.dictionaries.into_iter().map(|dictionary| dictionary.values).collect()
    }

    /// Lowers `rows` to an `Optional`, in which the rows that `parents` hides are missing too.
    pub fn lower(
        &mut self,
        array: &dyn Array,
        field: &Field,
        rows: Range<usize>,
        parents: Option<&NullBuffer>,
    ) -> Lowered {
        (self.next_dictionary, self.next_run) = (0, 0);
        let rows = Rows::of([rows], 0);
        let (visible, rows) = match parents {
            Some(parents) => rows.split(parents.inner()),
            None => (Presence::All(rows.count), rows),
        };
        let (present, values) = self.valid(array, field, &rows)?;
        Ok(values.optional(visible.within(present)))
    }

    fn valid(
        &mut self,
        array: &dyn Array,
        field: &Field,
        rows: &Rows,
    ) -> Result<(Presence, Values), Refusal> {
        let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else {
            return Ok((Presence::All(rows.count), self.values(array, field, rows)?));
        };
        let (present, valid) = rows.split(nulls.inner());
        if valid.count < rows.count && !field.is_nullable() {
            let name = field.name();
            return Err(invalid(format!("field {name:?} is not nullable but holds a null")).into());
        }
        Ok((present, self.values(array, field, &valid)?))
    }

    fn field(&mut self, array: &dyn Array, field: &Field, rows: &Rows) -> Lowered {
        let (present, values) = self.valid(array, field, rows)?;
        Ok(if field.is_nullable() { values.optional(present) } else { values })
    }

    fn values(&mut self, array: &dyn Array, field: &Field, rows: &Rows) -> Lowered {
        use DataType::*;
        match field.data_type() {
            Boolean => {
                let (mut bits, from) = (Bits::default(), array.as_boolean().values());
                rows.runs.iter().for_each(|run| bits.extend_arrow(from, run.clone()));
                Ok(Values::Bool(bits))
            }
            Utf8 => strings(array.as_string::<i32>(), rows),
            LargeUtf8 => strings(array.as_string::<i64>(), rows),
            Binary => strings(array.as_binary::<i32>(), rows),
            LargeBinary => strings(array.as_binary::<i64>(), rows),
            Utf8View => views(array.as_string_view(), rows),
            BinaryView => views(array.as_binary_view(), rows),
            List(item) => {
                let lists = array.as_list::<i32>();
                self.lists(cut(lists.offsets(), rows)?, lists.values(), item)
            }
            LargeList(item) => {
                let lists = array.as_list::<i64>();
                self.lists(cut(lists.offsets(), rows)?, lists.values(), item)
            }
            ListView(item) => self.list_views(array.as_list_view::<i32>(), item, rows),
            LargeListView(item) => self.list_views(array.as_list_view::<i64>(), item, rows),
            FixedSizeList(item, size) => {
                let size = *size as usize;
                let spans = rows.iter().map(|row| row * size..(row + 1) * size);
                let spans = join(spans, rows.slots.saturating_mul(size))?;
                self.lists(spans, array.as_fixed_size_list().values(), item)
            }
            Map(entries, _) => {
                let map = array.as_map();
                let (offsets, mut items) = cut(map.offsets(), rows)?;
                // Keys can be read as a struct, which has a slot for each row.
                items.slots = items.slots.max(rows.slots);
                let required = Field::clone(entries).with_nullable(false);
                self.lists((offsets, items), map.entries(), &required)
            }
            Struct(fields) if !fields.is_empty() => {
                let children = array.as_struct().columns().iter().zip(fields);
                let lowered = children.map(|(child, field)| self.field(child, field, rows));
                Ok(Values::Struct(lowered.collect::<Result<_, _>>()?))
            }
            Union(fields, _) if !fields.is_empty() => {
                let union = array.as_union();
                let variants = fields.iter().map(|(id, field)| {
                    let chosen = rows.iter().filter(|row| union.type_id(*row) == id);
                    let positions = chosen.map(|row| union.value_offset(row));
                    let positions = Rows::of(positions.map(|at| at..at + 1), rows.slots);
                    let present = rows.iter().map(|row| union.type_id(row) == id).collect();
                    let values = self.field(union.child(id), field, &positions)?;
                    Ok(values.optional(Presence::Some(present)))
                });
                Ok(Values::Struct(variants.collect::<Result<_, Refusal>>()?))
            }
            Dictionary(keys, values) => {
                let is_ordered = field.dict_is_ordered() == Some(true);
                let (number, array) = (self.next_dictionary, array.as_any_dictionary());
                let keys = self.dictionary(array, (keys, values), is_ordered, rows)?;
                self.dictionaries[number].mark_used(unpack(&keys));
                Ok(keys)
            }
            RunEndEncoded(ends, values) => self.runs(array, ends.data_type(), values, rows),
            other => Ok(match Shape::of_type(other) {
                Shape::Fixed(width, _) => fixed(array, width, rows),
                _ => Values::Unit(rows.count),
            }),
        }
    }

    fn lists(&mut self, (offsets, rows): (Buf, Rows), items: &dyn Array, item: &Field) -> Lowered {
        Ok(self.field(items, item, &rows)?.lists(offsets))
    }

    fn list_views<O: OffsetSizeTrait>(
        &mut self,
        lists: &GenericListViewArray<O>,
        item: &Field,
        rows: &Rows,
    ) -> Lowered {
        let spans = rows.iter().map(|row| {
            let start = lists.value_offset(row).as_usize();
            start..start + lists.value_size(row).as_usize()
        });
        self.lists(join(spans, 0)?, lists.values(), item)
    }

    /// The keys of `rows`, as `key_type`, which may be wider than the array's own.
    fn dictionary(
        &mut self,
        array: &dyn AnyDictionaryArray,
        (key_type, value_type): (&DataType, &DataType),
        is_ordered: bool,
        rows: &Rows,
    ) -> Lowered {
        let (number, entries) = (self.next_dictionary, array.values().as_ref());
        self.next_dictionary += 1;
        let entry = Field::new("dictionary", value_type.clone(), true);
        let [given_width, width] =
            [array.keys().data_type(), key_type].map(|keys| keys.primitive_width().unwrap_or(8));
        let most = 1 << (8 * width - usize::from(key_type.is_signed_integer())).min(31);
        let (keys, address) = (fixed(array.keys(), given_width, rows), Address::of(entries));
        let unchanged = |keys| if width == given_width { keys } else { pack(unpack(&keys), width) };

        // Entries that hold dictionaries or runs of their own can be lowered only once.
        let is_stateless = Self::is_stateless(value_type);
        let held = &self.dictionaries[number];
        if is_stateless && entries.len() > rows.count && held.adopted.as_ref() == Some(&address) {
            // A short batch checks only the values that it uses, so that it costs by its rows.
            let (used, _) = distinct_of(unpack(&keys), entries.len());
            let values = self.field(entries, &entry, &Rows::listed(&used, 0))?;
            if self.dictionaries[number].holds(used.into_iter().map(|key| key as usize), &values) {
                return Ok(unchanged(keys));
            }
        }
        let is_kept_whole = is_ordered
            || is_stateless
                && !self.dictionaries[number].is_renumbered()
                && entries.len() <= most.min(self.whole_bytes)
                && weigh(entries, 0..entries.len()) <= self.whole_bytes.min(MAX_WEIGHT / 2);
        if is_kept_whole {
            let all = self.field(entries, &entry, &Rows::of(Some(0..entries.len()), 0))?;
            if self.dictionaries[number].adopt(&all) {
                self.dictionaries[number].adopted = Some(address);
                return Ok(unchanged(keys));
            }
        }
        if is_ordered {
            return Err(Refusal::Overflow);
        }
        let (used, ranks) = distinct_of(unpack(&keys), entries.len());
        let values = self.field(entries, &entry, &Rows::listed(&used, 0))?;
        let renumbered = self.dictionaries[number].intern(&values, most);
        self.is_short_of_keys |= renumbered.is_err();
        let renumbered = renumbered?;
        Ok(pack(ranks.into_iter().map(|rank| renumbered[rank as usize] as usize), width))
    }

    fn runs(&mut self, array: &dyn Array, ends: &DataType, values: &Field, rows: &Rows) -> Lowered {
        if self.next_run == self.run_slots.len() {
            self.run_slots.push(0);
        }
        let slots = &mut self.run_slots[self.next_run];
        self.next_run += 1;
        *slots = slots.saturating_add(rows.slots);
        if *slots > if *ends == DataType::Int16 { i16::MAX as usize } else { MAX_WEIGHT } {
            return Err(Refusal::Overflow);
        }
        let (positions, child): (Vec<usize>, _) = downcast_run_array!(
            array => (rows.iter().map(|row| array.get_physical_index(row)).collect(), array.values()),
            other => return Err(invalid(format!("{other} has run ends of a wrong type")).into())
        );
        let (used, ranks) = distinct_of(positions.into_iter(), child.len());
        let used = Rows::listed(&used, rows.slots);
        let mut expanded = Values::new(&Shape::of(values));
        let used = self.field(child, values, &used)?;
        expanded.extend_rows(&used, &ranks).map_err(|_| Refusal::Overflow)?;
        Ok(expanded)
    }
}

/// A dictionary's keys, which are never negative, as numbers.
fn unpack(keys: &Values) -> impl Iterator<Item = usize> {
    let number = |key: &[u8]| key.iter().rev().fold(0, |all, byte| all << 8 | usize::from(*byte));
    (0..keys.len()).map(move |row| number(keys.item(row)))
}

fn distinct_of(positions: impl Iterator<Item = usize>, limit: usize) -> (Vec<u64>, Vec<u32>) {
    distinct(&Vec::from_iter(positions.map(|position| position as u64)), limit)
}

fn pack(keys: impl Iterator<Item = usize>, width: usize) -> Values {
    let mut data = Buf::new();
    keys.for_each(|key| data.extend(&(key as u64).to_le_bytes()[..width]));
    Values::Fixed { width, data }
}

fn fixed(array: &dyn Array, width: usize, rows: &Rows) -> Values {
    let (source, mut data) = (array.to_data(), Buf::new());
    let bytes = &source.buffers()[0][source.offset() * width..];
    data.reserve(rows.count * width);
    rows.runs.iter().for_each(|run| data.extend(&bytes[run.start * width..run.end * width]));
    Values::Fixed { width, data }
}

/// New offsets for `rows`, and the items or bytes that they cover.
fn cut<O: ArrowNativeType>(offsets: &[O], rows: &Rows) -> Result<(Buf, Rows), Refusal> {
    let (mut ends, mut items) = (Buf::new(), Rows::default());
    ends.reserve(4 * rows.count + 4);
    ends.push(0u32);
    for run in &rows.runs {
        let start = offsets[run.start].as_usize();
        let shift = last_offset(&ends).wrapping_sub(start as u32);
        for (to, end) in ends.grow::<u32>(run.len()).iter_mut().zip(&offsets[run.start + 1..]) {
            *to = (end.as_usize() as u32).wrapping_add(shift);
        }
        items.push(start..offsets[run.end].as_usize());
    }
    if items.count > MAX_WEIGHT { Err(Refusal::Overflow) } else { Ok((ends, items)) }
}

/// As [`cut`], for lists that are given one by one.
fn join(spans: impl Iterator<Item = Range<usize>>, slots: usize) -> Result<(Buf, Rows), Refusal> {
    let (mut ends, mut items) = (Buf::of(&[0u32]), Rows::of([], slots));
    for span in spans {
        items.push(span);
        ends.push(items.count as u32);
    }
    if items.slots > MAX_WEIGHT { Err(Refusal::Overflow) } else { Ok((ends, items)) }
}

fn strings<T: ByteArrayType>(array: &GenericByteArray<T>, rows: &Rows) -> Lowered {
    let ((offsets, bytes), mut data) = (cut(array.offsets(), rows)?, Buf::new());
    data.reserve(bytes.count);
    bytes.runs.into_iter().for_each(|run| data.extend(&array.value_data()[run]));
    Ok(Values::Bytes { offsets, data })
}

fn views<T: ByteViewType>(array: &GenericByteViewArray<T>, rows: &Rows) -> Lowered {
    let bytes: usize = rows.iter().map(|row| array.views()[row] as u32 as usize).sum();
    if bytes > MAX_WEIGHT {
        return Err(Refusal::Overflow);
    }
    let (mut offsets, mut data) = (Buf::new(), Buf::new());
    let (ends, out) = (offsets.grow::<u32>(rows.count + 1), data.grow_padded::<u8>(bytes));
    let (mut at, mut index) = (0, 0);
    ends[0] = 0;
    for row in rows.iter() {
        let view = array.views()[row];
        let length = view as u32 as usize;
        if length <= 12 {
            out[at..at + 16].copy_from_slice(&(view >> 32).to_le_bytes());
        } else {
            out[at..at + length].copy_from_slice(array.value(row).as_ref());
        }
        (at, index) = (at + length, index + 1);
        ends[index] = at as u32;
    }
    Ok(Values::Bytes { offsets, data })
}
