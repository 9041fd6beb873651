//! Columns that have the same count of numbers in each row.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::{DataType, Field};
use dally_format::error::{Result, invalid};
use dally_format::{BLOCK_ROWS, BlockColumn, columns_to_rows};

use super::lists::item_of;
use super::numbers::{Numbers, cast, members};
use super::slabs::Slabs;
use super::{Converter, LoadColumn, Place, Tensor, TensorOptions};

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

/// One key of a batch of the scan.
struct Key<'a> {
    values: Buffer,
    /// Empty if no row is null.
    validity: Vec<u64>,
    fill: &'a [u8],
}

impl<'a> Key<'a> {
    fn new(values: Buffer, nulls: Option<NullBuffer>, fill: &'a [u8]) -> Self {
        let words = nulls.map(|nulls| nulls.inner().bit_chunks().iter_padded().collect());
        Self { values, validity: words.unwrap_or_default(), fill }
    }

    fn block<const WIDTH: usize>(&self, number: usize) -> BlockColumn<'_, WIDTH> {
        let values = &self.values.as_chunks().0[number * BLOCK_ROWS..];
        BlockColumn {
            values: &values[..values.len().min(BLOCK_ROWS)],
            validity: self.validity.get(number).copied().unwrap_or(u64::MAX),
            fill: self.fill.as_chunks().0[0],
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
}

impl Converter for Matrix {
    fn start(self: Arc<Self>, sizes: &[usize]) -> Box<dyn LoadColumn> {
        let batches = Slabs::new(sizes, self.width * self.numbers.width);
        Box::new(Matrices { matrix: self, batches })
    }
}

struct Matrices {
    matrix: Arc<Matrix>,
    batches: Slabs,
}

impl Matrices {
    /// Turns a few rows at a time from keys into rows, so that they stay in the cache.
    fn scatter_keys<const WIDTH: usize>(&mut self, keys: &[Key], places: &[Place]) {
        let (mut columns, mut rows) = (Vec::new(), vec![[0; WIDTH]; BLOCK_ROWS * keys.len()]);
        for number in 0..places.len().div_ceil(BLOCK_ROWS) {
            columns.clear();
            columns.extend(keys.iter().map(|key| key.block(number)));
            columns_to_rows(&columns, &mut rows);
            self.batches.scatter(rows.as_flattened(), &places[number * BLOCK_ROWS..]);
        }
    }
}

impl LoadColumn for Matrices {
    fn push(&mut self, array: &ArrayRef, places: &[Place]) -> Result<()> {
        let Matrix { numbers, width, source } = &*self.matrix.clone();
        let (values, nulls, fill) = match source {
            Source::Scalar(fill) => (array.clone(), array.logical_nulls(), fill),
            Source::Lists(data_type, fill) => {
                let lists = cast(array, data_type)?;
                let items = lists.as_fixed_size_list().values();
                let outer = lists.nulls().filter(|nulls| nulls.null_count() > 0);
                let outer = outer.map(|nulls| nulls.expand(*width));
                let nulls = NullBuffer::union(outer.as_ref(), items.logical_nulls().as_ref());
                (items.clone(), nulls, fill)
            }
            Source::Keys(fills) => {
                let key =
                    |((values, nulls), fill)| Ok(Key::new(numbers.bytes(values)?, nulls, fill));
                let keys = members(array).into_iter().zip(fills.iter().map(Vec::as_slice)).map(key);
                let keys = keys.collect::<Result<Vec<_>>>()?;
                match numbers.width {
                    1 => self.scatter_keys::<1>(&keys, places),
                    2 => self.scatter_keys::<2>(&keys, places),
                    4 => self.scatter_keys::<4>(&keys, places),
                    _ => self.scatter_keys::<8>(&keys, places),
                }
                return Ok(());
            }
        };
        let values = numbers.bytes(&values)?;
        self.batches.scatter(&numbers.filled(values, nulls.as_ref(), fill.as_deref())?, places);
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.batches.bytes()
    }

    fn next(&mut self) -> Result<Tensor> {
        let values = self.matrix.numbers.array(self.batches.next())?;
        Ok(match self.matrix.source {
            Source::Scalar(_) => Tensor::Vector(values),
            _ => Tensor::Matrix { values, width: self.matrix.width },
        })
    }
}
