//! Columns that have a list for each key and row.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use dally_format::error::{Result, invalid, over_limit};
use dally_memory::{Buf, prefetch};

use super::numbers::{Numbers, cast, members};
use super::{Converter, LoadColumn, Place, Tensor, TensorOptions};
use crate::types::list_item;

/// How many lists ahead of its copy a list starts to come into the cache.
const PREFETCHED_LISTS: usize = 16;

/// The field of the items of a list, or of the entries of a map.
pub(super) fn item_of(data_type: &DataType) -> Option<&Field> {
    match data_type {
        DataType::Map(entries, _) => Some(entries),
        other => list_item(other).map(|item| &**item),
    }
}

pub(super) struct Lists {
    keys: Arc<[String]>,
    /// The ids and any weights, each with its fill.
    parts: Vec<(Numbers, Option<Vec<u8>>)>,
    max_length: usize,
    keeps_last: bool,
}

/// The lists of one key in a batch of the scan.
struct Key {
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
    items: ArrayRef,
}

impl Key {
    fn new((array, nulls): (&ArrayRef, Option<NullBuffer>)) -> Result<Self> {
        if let Some(maps) = array.as_map_opt() {
            return Ok(Self {
                offsets: maps.offsets().clone(),
                nulls,
                items: Arc::new(maps.entries().clone()),
            });
        }
        let item = list_item(array.data_type()).ok_or_else(|| invalid("it holds no lists"))?;
        let lists = cast(array, &DataType::List(item.clone()))?;
        let lists = lists.as_list::<i32>();
        Ok(Self { offsets: lists.offsets().clone(), nulls, items: lists.values().clone() })
    }
}

impl Lists {
    pub fn new(members: &[&Field], options: &TensorOptions) -> Result<Self> {
        let parts_of = |field: &&Field| match item_of(field.data_type()).map(Field::data_type) {
            Some(DataType::Struct(pair)) if pair.len() == 2 => {
                Ok(vec![pair[0].data_type().clone(), pair[1].data_type().clone()])
            }
            Some(item) => Ok(vec![item.clone()]),
            None => Err(invalid(format!("{:?} holds no lists, as the others do", field.name()))),
        };
        let types = members.iter().map(parts_of).collect::<Result<Vec<_>>>()?;
        if types.iter().any(|own| own.len() != types[0].len()) {
            return Err(invalid("only some of its lists have weights"));
        }
        if types.iter().any(|own| own.len() == 2 && own[0].is_floating()) {
            return Err(invalid("its items must have the id first and the weight second"));
        }
        let part = |part: usize| {
            let wanted = options.data_type.as_ref().filter(|_| part == 0);
            let numbers = Numbers::new(types.iter().map(|own| &own[part]), wanted)?;
            options.fill.map(|fill| numbers.fill(fill)).transpose().map(|fill| (numbers, fill))
        };
        let parts = (0..types[0].len()).map(part).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            keys: members.iter().map(|field| field.name().clone()).collect(),
            parts,
            max_length: options.max_length.unwrap_or(usize::MAX),
            keeps_last: options.keeps_last,
        })
    }

    fn capped(&self, items: Range<u32>) -> Range<u32> {
        let length = items.len().min(self.max_length) as u32;
        if self.keeps_last {
            items.end - length..items.end
        } else {
            items.start..items.start + length
        }
    }
}

impl Converter for Lists {
    fn start(self: Arc<Self>, sizes: &[usize]) -> Box<dyn LoadColumn> {
        let batches = sizes.iter().map(|rows| (*rows, Vec::with_capacity(*rows))).collect();
        Box::new(NotedLists { items: vec![Vec::new(); self.parts.len()], lists: self, batches })
    }
}

/// A list that is not empty.
struct Note {
    /// Its row in its batch.
    row: u32,
    key: u32,
    /// Which of the kept buffers has its items.
    buffer: u32,
    items: Range<u32>,
}

/// Where a list goes is known only when its whole batch has been read. Until then its items stay where
/// the scan put them.
struct NotedLists {
    lists: Arc<Lists>,
    /// For ids and for any weights: those of each key of each batch of the scan.
    items: Vec<Vec<Buffer>>,
    /// Each with its count of rows.
    batches: VecDeque<(usize, Vec<Note>)>,
}

impl LoadColumn for NotedLists {
    fn push(&mut self, array: &ArrayRef, places: &[Place]) -> Result<()> {
        for (member, key) in members(array).into_iter().zip(0..) {
            let (Key { offsets, nulls, items }, buffer) =
                (Key::new(member)?, self.items[0].len() as u32);
            let parts = self.lists.parts.iter().zip(members(&items));
            for (kept, ((numbers, fill), (items, nulls))) in self.items.iter_mut().zip(parts) {
                kept.push(numbers.filled(
                    numbers.bytes(items)?,
                    nulls.as_ref(),
                    fill.as_deref(),
                )?);
            }
            let note = |at: usize| {
                let (items, Place { batch, row }) =
                    (self.lists.capped(offsets[at] as u32..offsets[at + 1] as u32), places[at]);
                if !items.is_empty() {
                    let (_, notes) = &mut self.batches[batch as usize];
                    notes.push(Note { row, key, buffer, items });
                    prefetch(notes.as_ptr_range().end.wrapping_add(4));
                }
            };
            match nulls {
                Some(nulls) => nulls.valid_indices().for_each(note),
                None => (0..places.len()).for_each(note),
            }
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        let kept = self.items.iter().flatten().map(|own| size_of::<Buffer>() + own.capacity());
        let notes = self.batches.iter().map(|(_, notes)| size_of::<Note>() * notes.capacity());
        kept.chain(notes).sum()
    }

    fn next(&mut self) -> Result<Tensor> {
        let (rows, notes) = self.batches.pop_front().expect("there is a batch left");
        let (keys, slot) =
            (&self.lists.keys, |note: &Note| note.key as usize * rows + note.row as usize);
        let (mut lengths, mut count) = (vec![0; keys.len() * rows], 0);
        for note in &notes {
            lengths[slot(note)] = note.items.len() as i32;
            count += note.items.len();
        }
        i32::try_from(count).map_err(|_| over_limit("a batch has 2^31 items of lists"))?;
        let (mut ends, mut end) = (lengths.clone(), 0);
        for length in &mut ends {
            end += *length;
            *length = end;
        }
        let part = |((numbers, _), kept): (&(Numbers, _), &Vec<Buffer>)| {
            let (width, mut bytes) = (numbers.width, Buf::new());
            let out = bytes.grow::<u8>(count * width);
            let items = |Note { buffer, items, .. }: &Note| {
                &kept[*buffer as usize][items.start as usize * width..items.end as usize * width]
            };
            for (at, note) in notes.iter().enumerate() {
                if let Some(coming) = notes.get(at + PREFETCHED_LISTS) {
                    prefetch(items(coming).as_ptr());
                }
                let own = items(note);
                out[ends[slot(note)] as usize * width - own.len()..][..own.len()]
                    .copy_from_slice(own);
            }
            numbers.array(bytes.into_arrow())
        };
        let mut parts =
            self.lists.parts.iter().zip(&self.items).map(part).collect::<Result<Vec<_>>>()?;
        let (values, weights) = (parts.remove(0), parts.pop());
        Ok(Tensor::KeyedLists { keys: keys.clone(), values, lengths: lengths.into(), weights })
    }
}
