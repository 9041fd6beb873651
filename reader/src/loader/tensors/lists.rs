//! Columns that have a list for each key and row.
//!
//! A packed row has, for each list that is not empty, the key's number and the list's length as `u32`s,
//! then its items, and then any weights.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use dally_format::error::{Result, invalid, over_limit};
use dally_memory::Buf;

use super::numbers::{Numbers, cast, members};
use super::{Converter, LoadColumn, PREFETCHED_ROWS, Place, Tensor, TensorOptions};
use crate::types::list_item;

const HEAD_BYTES: usize = 8;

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
    /// The bytes of an id and its weight.
    item_bytes: usize,
    max_length: usize,
    keeps_last: bool,
}

/// The rows of a batch of the scan, end to end.
struct Packed {
    bytes: Buf,
    /// Where each row starts, and the end.
    offsets: Vec<u32>,
}

/// The sizes of a batch's lists are known only when all have been read, so rows wait here.
struct PackedLoad {
    lists: Arc<Lists>,
    packed: Vec<Packed>,
    /// For each row of each batch, its place among the packed ones.
    sources: Vec<Vec<Place>>,
}

/// The lists of one key in a batch.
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

    /// Calls `each` with every row that has a list, and its items.
    fn for_each(&self, mut each: impl FnMut(usize, Range<usize>)) {
        let mut list =
            |row: usize| each(row, self.offsets[row] as usize..self.offsets[row + 1] as usize);
        match &self.nulls {
            Some(nulls) => nulls.valid_indices().for_each(list),
            None => (0..self.offsets.len() - 1).for_each(&mut list),
        }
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
        let part = |part: usize| {
            let wanted = options.data_type.as_ref().filter(|_| part == 0);
            let numbers = Numbers::new(types.iter().map(|own| &own[part]), wanted)?;
            options.fill.map(|fill| numbers.fill(fill)).transpose().map(|fill| (numbers, fill))
        };
        let parts = (0..types[0].len()).map(part).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            keys: members.iter().map(|field| field.name().clone()).collect(),
            item_bytes: parts.iter().map(|(numbers, _)| numbers.width).sum(),
            parts,
            max_length: options.max_length.unwrap_or(usize::MAX),
            keeps_last: options.keeps_last,
        })
    }

    fn capped(&self, items: Range<usize>) -> Range<usize> {
        let length = items.len().min(self.max_length);
        if self.keeps_last {
            items.end - length..items.end
        } else {
            items.start..items.start + length
        }
    }

    /// Calls `each` with the key, the length and the bytes of each list of a packed row.
    #[inline(always)]
    fn for_each_list(&self, mut row: &[u8], mut each: impl FnMut(usize, usize, &[u8])) {
        while let Some((head, rest)) = row.split_first_chunk::<HEAD_BYTES>() {
            let (head, items) = (u64::from_le_bytes(*head), rest);
            let (key, length) = ((head >> 32) as usize, head as u32 as usize);
            each(key, length, items);
            row = &rest[length * self.item_bytes..];
        }
    }

    fn pack(&self, array: &ArrayRef) -> Result<Packed> {
        let keys = members(array).into_iter().map(Key::new).collect::<Result<Vec<_>>>()?;
        let mut cursors = vec![0; array.len() + 1];
        for key in &keys {
            key.for_each(|row, items| {
                let length = self.capped(items).len();
                cursors[row + 1] += HEAD_BYTES * usize::from(length > 0) + length * self.item_bytes;
            });
        }
        (0..array.len()).for_each(|row| cursors[row + 1] += cursors[row]);
        let size =
            u32::try_from(cursors[array.len()]).map_err(|_| over_limit("a batch passes 4 GiB"))?;
        let (offsets, mut bytes) = (cursors.iter().map(|at| *at as u32).collect(), Buf::new());
        let out = bytes.grow::<u8>(size as usize);
        for (key, number) in keys.iter().zip(0u64..) {
            for (part, ((numbers, fill), (items, nulls))) in
                self.parts.iter().zip(members(&key.items)).enumerate()
            {
                let (values, width) = (numbers.bytes(items)?, numbers.width);
                let values = numbers.filled(&values, nulls.as_ref(), fill.as_deref())?;
                key.for_each(|row, items| {
                    let (items, at) = (self.capped(items), &mut cursors[row]);
                    if part == 0 && !items.is_empty() {
                        out[*at..][..HEAD_BYTES]
                            .copy_from_slice(&(number << 32 | items.len() as u64).to_le_bytes());
                        *at += HEAD_BYTES;
                    }
                    let own = &values[items.start * width..items.end * width];
                    out[*at..][..own.len()].copy_from_slice(own);
                    *at += own.len();
                });
            }
        }
        Ok(Packed { bytes, offsets })
    }

    fn gather(&self, batches: &[Packed], places: &[Place]) -> Result<Tensor> {
        let find = |Place { batch, row }: &Place| {
            let Packed { bytes, offsets } = &batches[*batch as usize];
            (bytes, offsets[*row as usize] as usize..offsets[*row as usize + 1] as usize)
        };
        let rows = Vec::from_iter(places.iter().map(find));
        let (mut lengths, mut starts) =
            (vec![0; self.keys.len() * rows.len()], vec![0; self.keys.len() + 1]);
        for (row, (packed, own)) in rows.iter().enumerate() {
            rows.get(row + PREFETCHED_ROWS)
                .into_iter()
                .for_each(|(packed, own)| packed.prefetch(own.clone()));
            self.for_each_list(&packed.items()[own.clone()], |key, length, _| {
                lengths[key * rows.len() + row] = length as i32;
                starts[key + 1] += length;
            });
        }
        (0..self.keys.len()).for_each(|key| starts[key + 1] += starts[key]);
        let (mut arrays, mut before) = (Vec::new(), 0);
        for (numbers, _) in &self.parts {
            let (width, mut bytes) = (numbers.width, Buf::new());
            let (out, mut cursors) =
                (bytes.grow::<u8>(starts[self.keys.len()] * width), starts.clone());
            for (packed, own) in &rows {
                self.for_each_list(&packed.items()[own.clone()], |key, length, items| {
                    let own = &items[length * before..][..length * width];
                    out[cursors[key] * width..][..own.len()].copy_from_slice(own);
                    cursors[key] += length;
                });
            }
            arrays.push(numbers.array(bytes)?);
            before += width;
        }
        let (values, weights) = (arrays.remove(0), arrays.pop());
        Ok(Tensor::Lists { keys: self.keys.clone(), values, lengths: lengths.into(), weights })
    }
}

impl Converter for Lists {
    fn start(self: Arc<Self>, sizes: &[usize]) -> Box<dyn LoadColumn> {
        let sources = sizes.iter().map(|rows| vec![Place::default(); *rows]).collect();
        Box::new(PackedLoad { lists: self, packed: Vec::new(), sources })
    }
}

impl LoadColumn for PackedLoad {
    fn push(&mut self, array: &ArrayRef, places: &[Place]) -> Result<()> {
        let batch = self.packed.len() as u32;
        for (place, row) in places.iter().zip(0..) {
            self.sources[place.batch as usize][place.row as usize] = Place { batch, row };
        }
        self.packed.push(self.lists.pack(array)?);
        Ok(())
    }

    fn bytes(&self) -> usize {
        let row_bytes = size_of::<u32>() + size_of::<Place>();
        self.packed.iter().map(|own| own.bytes.capacity() + own.offsets.len() * row_bytes).sum()
    }

    fn take(&mut self, batch: usize) -> Result<Tensor> {
        self.lists.gather(&self.packed, &self.sources[batch])
    }
}
