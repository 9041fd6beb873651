//! Listing a map's keys.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use dally_format::error::{Result, invalid};
use dally_format::key::{KeyType, MapKey};
use dally_format::values::{Lowerer, Refusal, Values, mismatch, span};
use dally_memory::Scratch;

use crate::catalog::Catalog;
use crate::column::{BoundColumn, Goal, Loader, Loading, Resolving, StripeDirectory};
use crate::cost::Reuse;
use crate::fetch::{Fetcher, Scope};
use crate::filter::{Step, follow};
use crate::projection::{KeysAs, Narrow, Projection, parse_columns};
use crate::selection::Selection;
use crate::types::entry_fields;

const ROWS_AT_ONCE: usize = 8192;

/// A key of a map, and how many rows have it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyCoverage {
    key: MapKey,
    rows: u64,
}

impl KeyCoverage {
    /// The key.
    pub fn key(&self) -> &MapKey {
        &self.key
    }

    /// How many rows have the key, whether its value is null or not.
    pub fn num_rows(&self) -> u64 {
        self.rows
    }
}

/// For each stored key: its rows, and the last row that had it, counted from one.
#[derive(Default)]
struct Census {
    counts: HashMap<Vec<u8>, (u64, u64), foldhash::fast::RandomState>,
    rows: u64,
}

impl Census {
    fn add_rows(&mut self, maps: &ArrayRef) -> Result<()> {
        let field = arrow_schema::Field::new("map", maps.data_type().clone(), true);
        let lowered =
            Lowerer::new(maps.data_type()).lower(maps.as_map(), &field, 0..maps.len(), None);
        let lowered = lowered.map_err(|refusal| match refusal {
            Refusal::Failed(error) => error,
            Refusal::Overflow => invalid("the map's values are too many to count its keys"),
        })?;
        let (_, Values::List { offsets, items }) = lowered.present() else { mismatch() };
        let Values::Struct(pair) = &**items else { mismatch() };
        for row in 0..offsets.len() / 4 - 1 {
            self.rows += 1;
            for key in span(offsets, row..row + 1).map(|entry| pair[0].present().1.item(entry)) {
                match self.counts.get_mut(key) {
                    Some((_, last)) if *last == self.rows => {}
                    Some(count) => *count = (count.0 + 1, self.rows),
                    None => _ = self.counts.insert(key.to_vec(), (1, self.rows)),
                }
            }
        }
        Ok(())
    }
}

/// The column and the way down to the map that `path` names, and its type of key.
fn find_map(catalog: &dyn Catalog, path: &str) -> Result<(usize, Vec<Step>, KeyType)> {
    let schema = catalog.schema();
    let projection = Projection::bind(Some(&parse_columns(path, schema)?), KeysAs::Map, schema)?;
    let wrong = || invalid(format!("{path:?} is not a map with integer, string or binary keys"));
    let [(column, narrow)] = &projection.columns[..] else { return Err(wrong()) };
    let (mut narrow, mut field, mut steps) = (narrow, schema.field(*column), Vec::new());
    loop {
        match (narrow, field.data_type()) {
            (Narrow::Fields(kept), DataType::Struct(fields)) if kept.len() == 1 => {
                steps.push(Step::Field(kept[0].0));
                (narrow, field) = (&kept[0].1, &fields[kept[0].0]);
            }
            (Narrow::Whole, DataType::Map(entries, _)) => {
                let key_type =
                    entry_fields(entries).and_then(|(key, _)| KeyType::of(key.data_type()));
                return Ok((*column, steps, key_type.ok_or_else(wrong)?));
            }
            _ => return Err(wrong()),
        }
    }
}

/// The keys of one stripe.
fn count_stripe(
    fetcher: &Fetcher,
    mut resolving: Resolving,
    scratch: &mut Scratch,
) -> Result<Census> {
    let map = fetcher.drive(&mut resolving, scratch)?.remove(0);
    let rows = Selection::Range(0..resolving.directory.rows());
    let mut loading = Loading::new(resolving.input, |input| {
        Loader::new(input, [map], rows.clone(), Reuse::Likely)
    });
    let (map, mut census) = (fetcher.drive(&mut loading, scratch)?.remove(0), Census::default());
    for start in (0..rows.len()).step_by(ROWS_AT_ONCE) {
        let some = rows.pick().slice(start..rows.len().min(start + ROWS_AT_ONCE));
        census.add_rows(&follow(&map.decode(some, scratch)?, &map.resolved.steps)?)?;
    }
    // Where a flat key also overflows, it is as a repeat, in rows that are counted.
    let counted = map.resolved.counted_keys.iter();
    census.counts.extend(counted.map(|(key, rows)| (key.clone(), (*rows, 0))));
    Ok(census)
}

pub(crate) fn map_keys(catalog: &dyn Catalog, path: &str) -> Result<Vec<KeyCoverage>> {
    let (column, steps, key_type) = find_map(catalog, path)?;
    let map = BoundColumn::along(catalog.schema(), column, &steps);
    let bound: Arc<[_]> = [BoundColumn { goal: Goal::Keys(steps), ..map }].into();
    let (scope, mut census, mut scratch) =
        (Scope::counting_in(catalog.counters()), Census::default(), Scratch::default());
    for file in 0..catalog.files() {
        let file = catalog.open(file, &scope)?;
        for &stripe in file.view.stripes.iter() {
            let resolving =
                Resolving::new(StripeDirectory::new(file.view.clone(), stripe, 0), bound.clone());
            let own = count_stripe(&file.fetcher(&scope), resolving, &mut scratch);
            for (key, (rows, _)) in
                own.map_err(|error| file.view.file.locate(stripe, error))?.counts
            {
                census.counts.entry(key).or_default().0 += rows;
            }
        }
    }
    let coverage =
        |(key, (rows, _)): (Vec<u8>, _)| KeyCoverage { key: key_type.decode(&key), rows };
    let mut keys: Vec<_> = census.counts.into_iter().map(coverage).collect();
    keys.sort_unstable_by(|a, b| (Reverse(a.rows), &a.key).cmp(&(Reverse(b.rows), &b.key)));
    Ok(keys)
}
