//! All that one run of a scan shares.

use std::sync::Arc;

use arrow_array::BooleanArray;
use dally_format::error::{Error, Result};

use super::ChosenRows;
use crate::catalog::{Catalog, OpenFile};
use crate::column::StripeDirectory;
use crate::damage::Damage;
use crate::fetch::Scope;
use crate::io::IoStats;
use crate::lazy::{Failure, LazyBatch};
use crate::query::Query;
use crate::selection::Selection;

pub(crate) type Predicate = Arc<dyn Fn(&LazyBatch) -> Result<BooleanArray> + Send + Sync>;

pub(crate) type DamageReport = Arc<dyn Fn(Damage) + Send + Sync>;

pub(crate) struct Run {
    pub query: Arc<Query>,
    pub catalog: Arc<dyn Catalog>,
    pub scope: Scope,
    /// The files that may have rows, in the scan's order, each with the number of its first row if
    /// that matters.
    pub files: Vec<(usize, u64)>,
    pub rows: ChosenRows,
    /// One for each of the query's.
    pub predicates: Vec<Predicate>,
    /// Set if damaged files and stripes are skipped.
    pub on_damage: Option<DamageReport>,
    /// The first failure of a lazy batch that was already handed out.
    pub failure: Failure,
}

impl Run {
    /// How many threads decode at once.
    pub fn threads(&self) -> usize {
        self.scope.runtime.workers(self.query.options.threads).count()
    }

    pub fn io_stats(&self) -> IoStats {
        self.scope.counters.stats(self.catalog.schema())
    }

    /// Opens a file of the catalog, unless it is skipped as damaged.
    pub fn open(&self, file: usize) -> Result<Option<OpenFile>> {
        self.catalog.open(file, &self.scope).map(Some).or_else(|error| {
            let Some(report) = &self.on_damage else { return Err(error) };
            report(Damage::of_file(self.catalog.name(file), error)?);
            Ok(None)
        })
    }

    /// The stripes of `file` that have chosen rows, in the scan's order, each with those rows.
    pub fn stripes(&self, file: &OpenFile, first_row: u64) -> Vec<(StripeDirectory, Selection)> {
        let (view, mut start, mut stripes) = (&file.view, first_row, Vec::new());
        for (&number, rows) in view.stripes.iter().zip(view.stripe_rows()) {
            let chosen = self.rows.select(&(start..start + rows));
            if !chosen.is_empty() {
                stripes.push((StripeDirectory::new(view.clone(), number, start), chosen));
            }
            start += rows;
        }
        if self.query.options.is_reversed {
            stripes.reverse();
        }
        stripes
    }

    /// Reports a stripe's `error`, which says where it arose, if it is damage that the scan skips.
    pub fn skip(&self, stripe: &StripeDirectory, error: Error) -> Result<()> {
        let Some(report) = &self.on_damage else { return Err(error) };
        report(Damage::new(&stripe.view.file, Some(stripe.number), error)?);
        Ok(())
    }
}
