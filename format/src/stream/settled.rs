//! Rows that were decoded ahead of their use, so that their stream's bytes could be dropped.

use std::sync::Arc;

use crate::bits::{Bits, Presence};
use crate::error::{Result, corrupt};
use crate::pick::Pick;
use crate::values::Values;

pub(super) struct Settled {
    pub rows: Arc<[u32]>,
    /// One for each of `rows`.
    pub values: Values,
}

impl Settled {
    /// From the `values` at only some `places` among `rows`. The others are missing.
    pub fn spread(rows: Arc<[u32]>, places: &[u32], values: Values) -> Result<Self> {
        let values = values.into_parts().1;
        if values.len() != places.len() {
            return Err(corrupt("a row index lists a key that the row does not have"));
        }
        let mut bits = Bits::filled(false, rows.len());
        places.iter().for_each(|place| bits.set(*place as usize));
        Ok(Self { rows, values: values.optional(Presence::Some(bits)) })
    }

    /// Appends some of its rows.
    pub fn copy(&self, rows: Pick, out: &mut Values) -> Result<()> {
        let place = |row: usize| {
            self.rows.binary_search(&(row as u32)).expect("only loaded rows are decoded")
        };
        if rows.is_empty() {
            return Ok(());
        }
        let places = place(rows.get(0))..place(rows.get(rows.len() - 1)) + 1;
        if places.len() == rows.len() {
            out.extend_range(&self.values, places);
            return Ok(());
        }
        out.extend_rows(&self.values, &Vec::from_iter(rows.iter().map(|row| place(row) as u32)))
    }
}
