//! Checking that a stripe's indexes list each row under the hashes that it has.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, MapArray};
use arrow_buffer::NullBuffer;
use dally_format::checksum::key_hash;
use dally_format::error::{Error, Result, corrupt};
use dally_format::layout::Node;
use dally_format::lookup::{HAS_KEY, Index, hash};
use dally_format::statistics::Order;
use dally_format::variant::{Shredder, VariantType, for_each_variant, split_key};
use dally_memory::Scratch;

use crate::filter::rows::stored_bytes;
use crate::projection::Column;
use crate::query::ReadFrom;
use crate::table::Table;

/// Compares the `indexes` within a sound `column`, in a `table` of one stripe.
pub(super) fn compare(table: &Table, column: usize, indexes: &[&Index]) -> Result<()> {
    let (file, stripe) = (&table.view.file, table.view.stripes[0]);
    let (extents, scratch) = (file.known(stripe), &mut Scratch::default());
    let locate = |index: &Index, error| file.locate(stripe, file.in_index(&index.subject, error));
    let (mut start, rows) = (0, table.num_rows() as usize);
    for batch in table
        .scan()
        .select([Column::at(column)])
        .threads(1)
        .read_from(ReadFrom::Columns)
        .batches()?
    {
        let batch = batch?;
        for same in indexes.chunk_by(|a, b| a.subject.node == b.subject.node) {
            let path = file.layout.path_to(&file.footer.schema, same[0].subject.node);
            let node =
                path.ok_or_else(not_indexable).and_then(|own| NodeRows::new(batch.column(0), &own));
            let node = node.map_err(|error| locate(same[0], error))?;
            for index in same {
                let mut entries = Vec::new();
                let add = |hash, row: usize| entries.push((hash, (start + row) as u32));
                let missing = (node.each_hash(index.subject.key.as_deref(), add))
                    .and_then(|()| index.missing_row(&extents, (&mut entries, rows), scratch));
                if let Some(row) = missing.map_err(|error| locate(index, error))? {
                    return Err(locate(index, corrupt(format!("it leaves out row {row}"))));
                }
            }
        }
        start += batch.num_rows();
    }
    Ok(())
}

fn not_indexable() -> Error {
    corrupt("such values cannot have an index")
}

/// The bytes of each value.
fn items(array: &dyn Array) -> Result<Vec<&[u8]>> {
    stored_bytes(array).map_err(|_| not_indexable())
}

/// The values of one node in one batch.
struct NodeRows {
    /// For a Variant, its map of paths.
    array: ArrayRef,
    /// The rows that are neither null nor hidden by a struct.
    present: Vec<usize>,
    is_variant: bool,
}

impl NodeRows {
    /// `path` leads from the `column` to the node.
    fn new(column: &ArrayRef, path: &[(usize, Node)]) -> Result<Self> {
        let (mut array, mut nulls) = (column.clone(), column.logical_nulls());
        for (position, _) in &path[1..] {
            array = Arc::clone(array.as_struct().column(*position));
            nulls = NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref());
        }
        let is_present = |row: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
        let present = Vec::from_iter((0..array.len()).filter(is_present));
        let is_variant = path.last().is_some_and(|(_, node)| node.is_variant());
        if is_variant {
            let (mut shredder, mut done) = (Shredder::default(), 0);
            for_each_variant(array.as_struct(), present.iter().copied(), |row, value| {
                (std::mem::replace(&mut done, row + 1)..row)
                    .try_for_each(|_| shredder.push(None))?;
                shredder.push(value.as_ref())
            })?;
            array = shredder.into_array()?;
        }
        Ok(Self { array, present, is_variant })
    }

    /// Visits each hash that an index with this `key` must list, and its row.
    fn each_hash(&self, key: Option<&[u8]>, mut visit: impl FnMut(u32, usize)) -> Result<()> {
        match (self.array.as_map_opt(), key) {
            (Some(map), Some(key)) => return self.each_hash_of_key(map, key, visit),
            (Some(map), None) => {
                let keys = items(map.keys())?;
                self.entries(map).for_each(|(entry, row)| visit(key_hash(keys[entry]), row));
            }
            (None, None) => {
                let order = Order::of(self.array.data_type()).ok_or_else(not_indexable)?;
                let values = items(&self.array)?;
                self.present.iter().for_each(|row| visit(hash(values[*row], order), *row));
            }
            (None, Some(_)) => return Err(not_indexable()),
        }
        Ok(())
    }

    fn each_hash_of_key(
        &self,
        map: &MapArray,
        key: &[u8],
        mut visit: impl FnMut(u32, usize),
    ) -> Result<()> {
        let order = match self.is_variant.then(|| split_key(key)).transpose()? {
            Some((_, VariantType::Float | VariantType::Double)) => Order::Float,
            _ => Order::of(map.value_type()).ok_or_else(not_indexable)?,
        };
        let (keys, values) = (items(map.keys())?, items(map.values())?);
        let (nulls, mut last) = (map.values().logical_nulls(), None);
        for (entry, row) in self.entries(map).filter(|(entry, _)| keys[*entry] == key) {
            // Only a row's first entry with the key counts.
            if last.replace(row) != Some(row) {
                visit(HAS_KEY, row);
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(entry)) {
                    visit(hash(values[entry], order), row);
                }
            }
        }
        Ok(())
    }

    /// The position of each entry, and its row.
    fn entries<'a>(&'a self, map: &'a MapArray) -> impl Iterator<Item = (usize, usize)> {
        let offsets = map.value_offsets();
        let of_row =
            |&row: &usize| (offsets[row]..offsets[row + 1]).map(move |at| (at as usize, row));
        self.present.iter().flat_map(of_row)
    }
}
