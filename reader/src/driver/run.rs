//! All that one run of a scan shares.

use std::sync::Arc;

use arrow_array::BooleanArray;
use dally_format::error::{Error, Result};
use dally_memory::Scratch;

use super::{ChosenRows, Stripes};
use crate::catalog::{Catalog, OpenFile};
use crate::column::StripeDirectory;
use crate::damage::Damage;
use crate::fetch::Scope;
use crate::file::FileView;
use crate::io::{Answer, IoStats, Machine};
use crate::lazy::{Failure, LazyBatch};
use crate::query::{BoundsReader, Query};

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

    /// The stripes of a file that need not be opened, since the bounds that were read of it before
    /// rule them all out.
    pub fn rule_out(&self, file: usize, first_row: u64) -> Option<Stripes> {
        let view = self.query.pruner().uses_summaries().then(|| self.catalog.known(file))??;
        let answer =
            BoundsReader::new(self.query.clone(), view.clone()).advance(&mut Scratch::default());
        let Ok(Answer::Ready(ruled_out)) = answer else { return None };
        let is_out = !ruled_out.is_empty() && !ruled_out.contains(&false);
        is_out.then(|| self.stripes(&view, first_row, &ruled_out))
    }

    /// The stripes of `view`, of which it is known whether each `is_ruled_out`.
    pub fn stripes(&self, view: &FileView, first_row: u64, is_ruled_out: &[bool]) -> Stripes {
        let (mut start, mut stripes) = (first_row, Stripes::default());
        for ((&number, rows), is_out) in
            view.stripes.iter().zip(view.stripe_rows()).zip(is_ruled_out)
        {
            match self.rows.select(&(start..start + rows)) {
                chosen if chosen.is_empty() => {}
                _ if *is_out => stripes.pruned += 1,
                chosen => {
                    stripes.left.push((StripeDirectory::new(view.clone(), number, start), chosen))
                }
            }
            start += rows;
        }
        if self.query.options.is_reversed {
            stripes.left.reverse();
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
