//! Counting the rows that have each key of a map.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::Field;
use dally_format::error::{Result, invalid};
use dally_format::values::{Lowerer, Refusal, Values, mismatch, span};
use dally_memory::Scratch;
use foldhash::HashMap;

use crate::catalog::{Catalog, metadata_workers};
use crate::column::{BoundColumn, Goal, Loader, Loading, Resolving, StripeDirectory};
use crate::cost::Reuse;
use crate::fetch::{Fetcher, Scope};
use crate::filter::{Operand, follow};
use crate::selection::Selection;

const ROWS_AT_ONCE: usize = 8192;

/// For each stored key: its rows, and the last row that had it, counted from one.
#[derive(Default)]
pub(crate) struct Census {
    counts: HashMap<Vec<u8>, (u64, u64)>,
    rows: u64,
}

impl Census {
    /// Of the whole table. Unless it `reads_entries`, only keys that have streams are counted.
    pub fn of(
        catalog: &dyn Catalog,
        map: &Operand,
        reads_entries: bool,
        scope: &Scope,
    ) -> Result<Self> {
        let bound = BoundColumn::along(catalog.schema(), map.column, &map.steps);
        let bound: Arc<[_]> = [BoundColumn { goal: Goal::Keys(map.steps.clone()), ..bound }].into();
        let mut census = Self::default();
        let workers = if catalog.is_remote() {
            metadata_workers(scope, true)
        } else {
            scope.runtime.workers(0)
        };
        for file in 0..catalog.files() {
            let file = catalog.open(file, scope)?;
            let (fetcher, bound, stripes) =
                (file.fetcher(scope), bound.clone(), file.view.stripes.to_vec());
            let count = move |stripe: usize| {
                let resolving = Resolving::new(
                    StripeDirectory::new(file.view.clone(), stripe, 0),
                    bound.clone(),
                );
                let own = Self::of_stripe(&fetcher, resolving, reads_entries);
                own.map_err(|error| file.view.file.locate(stripe, error))
            };
            for own in workers.map(stripes, count) {
                own?.into_counts()
                    .for_each(|(key, rows)| census.counts.entry(key).or_default().0 += rows);
            }
        }
        Ok(census)
    }

    fn of_stripe(fetcher: &Fetcher, mut resolving: Resolving, reads_entries: bool) -> Result<Self> {
        let (scratch, mut census) = (&mut Scratch::default(), Self::default());
        let map = fetcher.drive(&mut resolving, scratch)?.remove(0);
        if reads_entries {
            let rows = Selection::Range(0..resolving.directory.rows());
            let mut loading = Loading::new(resolving.input, |input| {
                Loader::new(input, [map.clone()], rows.clone(), Reuse::Likely)
            });
            let loaded = fetcher.drive(&mut loading, scratch)?.remove(0);
            for start in (0..rows.len()).step_by(ROWS_AT_ONCE) {
                let some = rows.pick().slice(start..rows.len().min(start + ROWS_AT_ONCE));
                census.add_rows(&follow(&loaded.decode(some, scratch)?, &map.steps)?)?;
            }
        }
        // Where a flat key also overflows, it is as a repeat, in rows that are counted.
        census.counts.extend(map.counted_keys.iter().map(|(key, rows)| (key.clone(), (*rows, 0))));
        Ok(census)
    }

    pub fn add_rows(&mut self, maps: &ArrayRef) -> Result<()> {
        let field = Field::new("map", maps.data_type().clone(), true);
        let lowered =
            Lowerer::new(maps.data_type()).lower(maps.as_map(), &field, 0..maps.len(), None);
        let lowered = lowered.map_err(|refusal| match refusal {
            Refusal::Failed(error) => error,
            Refusal::Overflow => invalid("the map's values are too many to count its keys"),
        })?;
        let (_, Values::List { offsets, items }) = lowered.present() else { mismatch() };
        let Values::Struct(pair) = &**items else { mismatch() };
        let keys = pair[0].present().1;
        for row in 0..offsets.len() / 4 - 1 {
            self.rows += 1;
            for key in span(offsets, row..row + 1).map(|entry| keys.item(entry)) {
                match self.counts.get_mut(key) {
                    Some((_, last)) if *last == self.rows => {}
                    Some(count) => *count = (count.0 + 1, self.rows),
                    None => _ = self.counts.insert(key.to_vec(), (1, self.rows)),
                }
            }
        }
        Ok(())
    }

    /// Each stored key and its rows.
    pub fn into_counts(self) -> impl Iterator<Item = (Vec<u8>, u64)> {
        self.counts.into_iter().map(|(key, (rows, _))| (key, rows))
    }
}
