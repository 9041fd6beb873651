//! Finding the row of new data that belongs to each row of a table, by a key column.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow_array::Array;
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, FieldRef, Schema};
use dally_format::bits::{Bits, Presence};
use dally_format::error::{invalid, over_limit};
use dally_format::limits::MAX_WEIGHT;
use dally_format::values::{Lowerer, Shape, Values, raise};
use dally_reader::{scan_as, unify_schemas};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::arrays::lower;
use crate::{Error, Result, Table};

/// The key of each row of the new data.
pub(super) struct Keys {
    /// Of a type that holds the keys of both sides.
    pub field: FieldRef,
    values: Values,
    rows: HashTable<u32>,
    hasher: RandomState,
}

impl Keys {
    /// For the column `name`, which both schemas must have once.
    pub fn new(name: &str, table: &Schema, data: &Schema) -> Result<Self> {
        let side = |(side, schema): (&'static str, &Schema)| {
            let named = schema.fields().iter().filter(|field| field.name() == name);
            match Vec::from_iter(named.cloned()) {
                fields if fields.len() == 1 => Ok((side, Arc::new(Schema::new(fields)))),
                fields => Err(invalid(format!("{side} has {} such columns", fields.len()))),
            }
        };
        let field = || {
            let both =
                unify_schemas(&[side(("the table", table))?, side(("the new data", data))?])?;
            let data_type = match both.field(0).data_type() {
                DataType::Dictionary(_, values) => values,
                DataType::RunEndEncoded(_, values) => values.data_type(),
                other => other,
            };
            let is_flat = matches!(Shape::of_type(data_type), Shape::Fixed(..) | Shape::Bytes);
            if !is_flat || data_type.is_floating() || matches!(data_type, DataType::Dictionary(..))
            {
                let wanted = "integers, decimals, times, text or binary";
                return Err(invalid(format!("it holds {data_type}, not {wanted}")));
            }
            Ok(Field::new(name, data_type.clone(), true))
        };
        let field =
            field().map_err(|error| error.context(format!("cannot match rows on {name:?}")))?;
        let (values, (rows, hasher)) =
            (Values::new(&Shape::of_type(field.data_type())), Default::default());
        Ok(Self { field: field.into(), values, rows, hasher })
    }

    fn lower(&self, keys: &dyn Array) -> Result<(Presence, Values)> {
        Ok(lower(&mut Lowerer::new(self.field.data_type()), keys)?.into_parts())
    }

    /// Adds the keys of the next rows.
    pub fn append(&mut self, keys: &dyn Array) -> Result<()> {
        let (name, (_, values)) = (self.field.name(), self.lower(keys)?);
        if let Some(row) =
            keys.nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid))
        {
            let row = self.values.len() + row;
            return Err(invalid(format!("row {row} of the new data has a null key in {name:?}")));
        }
        if self.values.weight() + values.weight() > MAX_WEIGHT {
            return Err(over_limit("the keys of the new data pass 2 GiB; add it in parts"));
        }
        self.values.append(&values);
        Ok(())
    }

    /// Makes the keys ready to be found. Fails if two rows have the same.
    pub fn index(&mut self) -> Result<()> {
        let mut rows = HashTable::with_capacity(self.values.len());
        let hash = |row: &u32| self.hasher.hash_one(self.values.item(*row as usize));
        for row in 0..self.values.len() as u32 {
            let (key, own) = (self.values.item(row as usize), hash(&row));
            if let Some(first) = rows.find(own, |other| self.values.item(*other as usize) == key) {
                let fault = format!("is repeated, in rows {first} and {row} of the new data");
                return Err(self.refuse(row, &fault));
            }
            rows.insert_unique(own, row, hash);
        }
        self.rows = rows;
        Ok(())
    }

    /// Calls `found` with each row of `table` whose key the new data has, and with that row of it.
    pub fn join(&self, table: &Table, mut found: impl FnMut(u64, u32)) -> Result<()> {
        let scan = scan_as(table, Schema::new([self.field.clone()]).into())?;
        let (mut first_row, mut next) = (0, 0);
        for batch in scan.batches()? {
            let (present, keys) = self.lower(batch?.column(0))?;
            let rows = present.into_bits();
            for (at, row) in rows.ones().enumerate() {
                let is_at = |own: &u32| self.values.item(*own as usize) == keys.item(at);
                // New data often has the table's order, and then no key needs hashing.
                let guess =
                    Some(next).filter(|next| (*next as usize) < self.values.len() && is_at(next));
                let look_up =
                    || self.rows.find(self.hasher.hash_one(keys.item(at)), is_at).copied();
                if let Some(own) = guess.or_else(look_up) {
                    found(first_row + row as u64, own);
                    next = own + 1;
                }
            }
            first_row += rows.len() as u64;
        }
        Ok(())
    }

    /// Fails unless every row of the new data was `matched`.
    pub fn check_all(&self, matched: Bits) -> Result<()> {
        let (rows, unmatched) = (matched.len(), matched.inverted());
        let Some(row) = unmatched.ones().next() else { return Ok(()) };
        let count = unmatched.count();
        let fault = format!("is in no row of the table; {count} of the {rows} new rows match none");
        Err(self.refuse(row as u32, &fault))
    }

    fn refuse(&self, row: u32, fault: &str) -> Error {
        let key = self.values.picked(&[row]).and_then(|key| {
            Ok(array_value_to_string(&raise(key, &self.field, Presence::All(1), &[])?, 0)?)
        });
        let key = key.unwrap_or_else(|_| format!("that of row {row}"));
        invalid(format!("the key {} = {key} {fault}", self.field.name()))
    }
}
