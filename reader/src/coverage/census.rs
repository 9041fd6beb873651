//! Counting the rows that have each key of a map, and tallying their values if that is asked.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::FieldRef;
use dally_format::error::Result;
use dally_format::flatmap::KeyChoice;
use dally_format::key::{KeyType, MapKey};
use dally_format::stream::Stream;
use dally_format::variant::split_key;
use dally_memory::Scratch;
use foldhash::HashMap;

use super::tally::{Scale, Tally, with_items};
use crate::catalog::{Catalog, stripe_workers};
use crate::column::{
    BoundColumn, Goal, Loader, Loading, ResolvedColumn, Resolving, StripeDirectory,
    streams_tell_nulls,
};
use crate::cost::Reuse;
use crate::fetch::{Fetcher, Scope};
use crate::filter::{Operand, follow};
use crate::selection::Selection;

const ROWS_AT_ONCE: usize = 8192;

/// For each stored key: its tally, and the last row that had it, counted from one.
#[derive(Default)]
pub(crate) struct Census {
    counts: HashMap<Vec<u8>, (Tally, u64)>,
    rows: u64,
}

/// Which keys have their values tallied, and what those are.
#[derive(Default)]
pub(crate) struct Measure {
    /// `None` for a Variant.
    pub(super) map: Option<(KeyType, FieldRef)>,
    pub(super) named: Option<Vec<MapKey>>,
    pub(super) chosen: Option<KeyChoice>,
}

impl Measure {
    pub(super) fn scale(&self, key: &[u8]) -> Scale {
        match &self.map {
            Some((_, values)) => Scale::of(values.data_type()),
            None => split_key(key).map_or(Scale::Unordered, |(_, own)| Scale::of_variant(own)),
        }
    }

    /// The tally of a key, if the entry of its stream tells it.
    pub(super) fn of_stream(&self, key: &[u8], stream: &Stream) -> Option<Tally> {
        let tells =
            self.map.as_ref().is_none_or(|(_, values)| streams_tell_nulls(values.data_type()));
        tells.then(|| Tally::of_stream(stream, true, self.scale(key)))?
    }
}

/// Calls `visit` with all rows of a column in a stripe, some at a time, unless it is a map with no
/// entries left to read.
pub(super) fn read_stripe(
    column: &Arc<ResolvedColumn>,
    (fetcher, stripe): (&Fetcher, &Resolving),
    mut visit: impl FnMut(ArrayRef) -> Result<()>,
) -> Result<()> {
    if column.has_only_counted_keys() {
        return Ok(());
    }
    let (rows, scratch) = (Selection::Range(0..stripe.directory.rows()), &mut Scratch::default());
    let mut loading = Loading::new(stripe.input.clone(), |input| {
        Loader::new(input, [column.clone()], rows.clone(), Reuse::Likely)
    });
    let loaded = fetcher.drive(&mut loading, scratch)?.remove(0);
    (0..rows.len()).step_by(ROWS_AT_ONCE).try_for_each(|start| {
        let some = rows.pick().slice(start..rows.len().min(start + ROWS_AT_ONCE));
        visit(follow(&loaded.decode(some, scratch)?, &column.steps)?)
    })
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
        let bound: Arc<[_]> =
            [BoundColumn { goal: Goal::Keys(map.steps.clone(), None), ..bound }].into();
        let mut census = Self::default();
        let workers = stripe_workers(scope, catalog.is_remote(), 0);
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
                census.add(own?, None);
            }
        }
        Ok(census)
    }

    fn of_stripe(fetcher: &Fetcher, mut resolving: Resolving, reads_entries: bool) -> Result<Self> {
        let (scratch, mut census) = (&mut Scratch::default(), Self::default());
        let map = fetcher.drive(&mut resolving, scratch)?.remove(0);
        if reads_entries {
            read_stripe(&map, (fetcher, &resolving), |maps| census.add_rows(&maps, None))?;
        }
        let tally = |stream: &Stream| Tally { rows: stream.present.into(), ..Tally::default() };
        census.replace(map.counted_keys.iter().map(|(key, stream)| (key.clone(), tally(stream))));
        Ok(census)
    }

    /// Takes the tallies of a stripe's keys that have streams. Where such a key also overflows, it is
    /// as a repeat, in rows that those count.
    pub(super) fn replace(&mut self, tallies: impl Iterator<Item = (Vec<u8>, Tally)>) {
        self.counts.extend(tallies.map(|(key, tally)| (key, (tally, 0))));
    }

    pub(super) fn add(&mut self, other: Self, measure: Option<&Measure>) {
        for (key, tally) in other.into_tallies() {
            let scale = measure.map_or(Scale::Unordered, |measure| measure.scale(&key));
            self.counts.entry(key).or_default().0.add(tally, scale);
        }
    }

    pub fn add_rows(&mut self, maps: &ArrayRef, measure: Option<&Measure>) -> Result<()> {
        let maps = maps.as_map();
        let (nulls, chosen) =
            (maps.values().logical_nulls(), measure.and_then(|own| own.chosen.as_ref()));
        // In a Variant it depends on the key.
        let common = match measure {
            Some(own) => own.map.as_ref().map(|_| own.scale(&[])),
            None => Some(Scale::Unordered),
        };
        let mut add = |keys: &[&[u8]], values: &[&[u8]]| {
            for (_, ends) in
                maps.value_offsets().windows(2).enumerate().filter(|(row, _)| maps.is_valid(*row))
            {
                self.rows += 1;
                for (entry, key) in (ends[0] as usize..ends[1] as usize).map(|at| (at, keys[at])) {
                    let (tally, last) = match self.counts.get_mut(key) {
                        Some((_, last)) if *last == self.rows => continue,
                        Some(known) => known,
                        None if chosen.is_some_and(|chosen| !chosen(key)) => continue,
                        None => self.counts.entry(key.to_vec()).or_default(),
                    };
                    (tally.rows, *last) = (tally.rows + 1, self.rows);
                    if nulls.as_ref().is_some_and(|nulls| nulls.is_null(entry)) {
                        tally.nulls += 1;
                    } else if let Some((value, measure)) = values.get(entry).zip(measure) {
                        tally.add_value(value, common.unwrap_or_else(|| measure.scale(key)));
                    }
                }
            }
            Ok(())
        };
        with_items(maps.keys(), |keys| match common {
            Some(Scale::Unordered) => add(keys, &[]),
            _ => with_items(maps.values(), |values| add(keys, values)),
        })
    }

    pub(super) fn into_tallies(self) -> impl Iterator<Item = (Vec<u8>, Tally)> {
        self.counts.into_iter().map(|(key, (tally, _))| (key, tally))
    }

    /// Each stored key and its rows.
    pub fn into_counts(self) -> impl Iterator<Item = (Vec<u8>, u64)> {
        self.into_tallies().map(|(key, tally)| (key, tally.rows))
    }
}
