//! A small feature table, in which two maps hold nearly all the bytes.

use std::sync::LazyLock;

use dally::arrow::array::BooleanArray;
use dally::arrow::datatypes::DataType::{Float32, Int32, Int64, Utf8};
use dally::{Bytes, LazyBatch, Result, Table};

use crate::support::types::{list_of, map_of};
use crate::support::value::{column, map, values_of};
use crate::support::write::stripes_of;
use crate::support::{Dataset, Random, Value};

pub const STRIPES: usize = 4;
pub const STRIPE_ROWS: usize = 2048;
pub const ROWS: usize = STRIPES * STRIPE_ROWS;
/// The rows with the label `rare`, which are all in the second stripe.
pub const RARE_ROWS: [usize; 2] = [STRIPE_ROWS + 700, STRIPE_ROWS + 701];
pub const BIG_MAPS: [&str; 2] = ["dense", "sparse"];

pub static DATA: LazyLock<Dataset> = LazyLock::new(|| {
    let random = &mut Random::new(1);
    let labels = (0..ROWS).map(|row| {
        let labels = [("half", random.chance(0.5)), ("rare", RARE_ROWS.contains(&row))];
        map(labels.into_iter().filter(|label| label.1).map(|label| (label.0, Value::F32(0))))
    });
    let labels = column(labels);
    let mut noise = || random.bits() as i64;
    let dense = column((0..ROWS).map(|_| map((0..8).map(|key: i64| (key, noise())))));
    let mut ids = || Value::List(column([noise(), noise()]));
    let sparse = column((0..ROWS).map(|_| map((0..3).map(|key: i64| (key, ids())))));
    Dataset::of([
        ("id", Int64, column(0..ROWS as i64)),
        ("labels", map_of(Utf8, Float32), labels),
        ("dense", map_of(Int32, Int64), dense),
        ("sparse", map_of(Int32, list_of(Int64)), sparse),
    ])
});

pub static FILE: LazyLock<Bytes> = LazyLock::new(|| DATA.file(stripes_of(STRIPE_ROWS)));

/// A predicate that keeps the rows with `label`.
pub fn has_label(label: &str) -> impl Fn(&LazyBatch) -> Result<BooleanArray> + use<> {
    let label = Value::from(label);
    move |batch| {
        let maps = values_of(&batch.column("labels")?);
        Ok(maps.iter().map(|labels| Some(labels.get(&label).is_some())).collect())
    }
}

pub fn bytes_of(table: &Table, column: &str) -> u64 {
    table.io_stats().column(column).bytes_read()
}

pub fn loads_of(table: &Table, column: &str) -> u64 {
    table.io_stats().column(column).loads()
}
