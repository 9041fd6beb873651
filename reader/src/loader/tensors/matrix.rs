//! Columns that have the same count of numbers in each row.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::{DataType, Field};
use dally_format::error::{Result, invalid};
use dally_memory::Buf;

use super::lists::item_of;
use super::numbers::{Numbers, cast, members};
use super::{Converter, PREFETCHED_ROWS, Packed, Place, Tensor, TensorOptions};

enum Source {
    /// A column of numbers, with its fill.
    Scalar(Option<Vec<u8>>),
    /// Lists of this type, whose size is fixed.
    Lists(DataType, Option<Vec<u8>>),
    /// A struct, with the fill of each field.
    Keys(Vec<Vec<u8>>),
}

pub(super) struct Matrix {
    numbers: Numbers,
    width: usize,
    source: Source,
}

/// Writes `keys` row by row. Going 64 rows at a time keeps what it writes in the cache.
fn transpose<const WIDTH: usize>(
    keys: &[(Buffer, Option<NullBuffer>)],
    fills: &[Vec<u8>],
    out: &mut [u8],
) {
    let validity = |(_, nulls): &(_, Option<NullBuffer>)| {
        nulls
            .as_ref()
            .map_or(Vec::new(), |nulls| nulls.inner().bit_chunks().iter_padded().collect())
    };
    let validities: Vec<Vec<u64>> = keys.iter().map(validity).collect();
    for (block, out) in out.as_chunks_mut::<WIDTH>().0.chunks_mut(64 * keys.len()).enumerate() {
        for (key, ((values, _), validity)) in keys.iter().zip(&validities).enumerate() {
            let (values, fill) =
                (&values.as_chunks::<WIDTH>().0[64 * block..], fills[key].as_chunks().0[0]);
            let mut word = validity.get(block).copied().unwrap_or(u64::MAX);
            for (row, value) in out.chunks_exact_mut(keys.len()).zip(values) {
                row[key] = std::hint::select_unpredictable(word & 1 == 1, *value, fill);
                word >>= 1;
            }
        }
    }
}

impl Matrix {
    /// Of a struct with these `members`, or else of the one.
    pub fn new(members: &[&Field], is_struct: bool, options: &TensorOptions) -> Result<Self> {
        let item = item_of(members[0].data_type()).filter(|_| !is_struct);
        let types = members.iter().map(|field| item.unwrap_or(field).data_type());
        let numbers = Numbers::new(types, options.data_type.as_ref())?;
        let is_unknown =
            |key: &String| !is_struct || members.iter().all(|field| field.name() != key);
        if let Some((key, _)) = options.key_fills.iter().find(|(key, _)| is_unknown(key)) {
            return Err(invalid(format!("there is a fill for the key {key:?}, which is not read")));
        }
        let key_fill = |field: &&Field| {
            let own = options.key_fills.iter().rfind(|(key, _)| key == field.name());
            numbers.fill(own.map(|(_, fill)| *fill).or(options.fill).unwrap_or(0.0))
        };
        let fill = options.fill.map(|fill| numbers.fill(fill)).transpose()?;
        let (width, source) = match (item, members[0].data_type(), options.width) {
            (Some(_), lists @ DataType::FixedSizeList(_, size), None) => {
                (*size as usize, Source::Lists(lists.clone(), fill))
            }
            (Some(item), _, Some(width)) if let Ok(size) = width.try_into() => {
                let item = Arc::new(item.clone().with_nullable(true));
                (width, Source::Lists(DataType::FixedSizeList(item, size), fill))
            }
            (.., Some(_)) => return Err(invalid("only a column of lists can be given a width")),
            _ if is_struct => {
                (members.len(), Source::Keys(members.iter().map(key_fill).collect::<Result<_>>()?))
            }
            _ => (1, Source::Scalar(fill)),
        };
        Ok(Self { numbers, width, source })
    }

    fn filled(
        &self,
        array: &ArrayRef,
        nulls: Option<NullBuffer>,
        fill: &Option<Vec<u8>>,
    ) -> Result<Buf> {
        let values = self.numbers.bytes(array)?;
        Ok(Buf::of(&self.numbers.filled(&values, nulls.as_ref(), fill.as_deref())?))
    }
}

impl Converter for Matrix {
    fn pack(&self, array: &ArrayRef) -> Result<Packed> {
        let bytes = match &self.source {
            Source::Scalar(fill) => self.filled(array, array.logical_nulls(), fill)?,
            Source::Lists(data_type, fill) => {
                let lists = cast(array, data_type)?;
                let (items, outer) = (lists.as_fixed_size_list().values(), lists.nulls());
                let outer = outer
                    .filter(|nulls| nulls.null_count() > 0)
                    .map(|nulls| nulls.expand(self.width));
                self.filled(
                    items,
                    NullBuffer::union(outer.as_ref(), items.logical_nulls().as_ref()),
                    fill,
                )?
            }
            Source::Keys(fills) => {
                let key = |(values, nulls)| Ok((self.numbers.bytes(values)?, nulls));
                let keys = members(array).into_iter().map(key).collect::<Result<Vec<_>>>()?;
                let mut bytes = Buf::new();
                let out = bytes.grow(array.len() * self.width * self.numbers.width);
                match self.numbers.width {
                    1 => transpose::<1>(&keys, fills, out),
                    2 => transpose::<2>(&keys, fills, out),
                    4 => transpose::<4>(&keys, fills, out),
                    _ => transpose::<8>(&keys, fills, out),
                }
                bytes
            }
        };
        Ok(Packed { bytes, offsets: Vec::new() })
    }

    fn gather(&self, batches: &[Packed], places: &[Place]) -> Result<Tensor> {
        let (size, mut bytes) = (self.width * self.numbers.width, Buf::new());
        let find = |(batch, row): &Place| {
            (&batches[*batch as usize].bytes, *row as usize * size..(*row as usize + 1) * size)
        };
        let mut coming = places.iter().skip(PREFETCHED_ROWS).map(find);
        let rows = bytes.grow::<u8>(places.len() * size).chunks_exact_mut(size.max(1));
        for (out, (packed, own)) in rows.zip(places.iter().map(find)) {
            coming.next().into_iter().for_each(|(packed, own)| packed.prefetch(own));
            out.copy_from_slice(&packed.items()[own]);
        }
        let values = self.numbers.array(bytes)?;
        Ok(match self.source {
            Source::Scalar(_) => Tensor::Vector(values),
            _ => Tensor::Matrix { values, width: self.width },
        })
    }
}
