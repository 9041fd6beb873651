//! Describing the values that a scan gives.
//!
//! For `id >= 1500` on stripes of 1,000 rows, the pruner rules the first stripe out and passes the
//! third whole, whose directory then tells most of what is asked. Only the second is scanned.

use std::collections::BTreeMap;
use std::sync::Arc;

use dally_format::error::{Result, invalid};
use dally_memory::Scratch;
use dally_runtime::{Urgency, block_on};

use super::Scan;
use super::builder::Columns;
use crate::catalog::{SomeStripes, metadata_workers, stripe_workers};
use crate::column::{BoundColumn, Resolving, StripeDirectory, in_column};
use crate::coverage::{Description, Findings, KeySearch, Keyed, Subject};
use crate::driver::{Opening, Run};
use crate::fetch::Fetcher;
use crate::filter::Outcome;
use crate::query::Delivery;

/// The stripes of this many files are shared among the threads together.
const FILES_AT_ONCE: usize = 64;

impl Scan {
    /// The rows, nulls, least and greatest value of each column and struct field of the output, of
    /// each chosen key of its maps, and of each path and type of its Variants. They are exact, and
    /// cover the rows that the scan would give. Of a key that a row repeats, the first value counts.
    ///
    /// A stripe whose statistics show that all its rows pass is answered from metadata, apart from rare
    /// keys, small maps, dictionaries, long text and converted values. A scan with a limit, chosen
    /// rows, a predicate or [`skip_damaged`](Self::skip_damaged) reads its rows.
    ///
    /// ```
    /// # let _folder = dally_manual::enter_samples();
    /// use dally::{Expr, Table};
    ///
    /// let early = Table::open("features.dally")?.scan().filter(Expr::column("id").lt(100));
    /// let description = early.columns(["id", "dense_features[3,17]"]).describe()?;
    /// assert_eq!((description.num_rows(), description.summaries().len()), (100, 3));
    /// # Ok::<(), dally::Error>(())
    /// ```
    pub fn describe(&self) -> Result<Description> {
        let mut own = Self { row_numbers: None, file_names: None, ..self.clone() };
        // The order matters only to a limit.
        own.options.is_reversed &= self.options.limit.is_some();
        // Only a map tells an absent key from a null one, but some casts need its keys as columns.
        let as_maps =
            Self { columns: Columns::AsStored(self.columns.clone().into()), ..own.clone() };
        let mut scan = if as_maps.schema().is_ok() { as_maps } else { own };
        let run = Arc::new(scan.prepare(Delivery::Decoded)?);
        let subjects: Arc<[_]> = Subject::all(&run.query).into();
        let (mut rows, mut findings) =
            (0, Vec::from_iter(subjects.iter().map(|_| Findings::default())));
        if scan.only_filters_choose_rows() {
            let mut undecided = BTreeMap::<_, Vec<_>>::new();
            each_stripe(&run, &subjects, |file, stripe, verdict| match verdict {
                Verdict::RuledOut => {}
                Verdict::Undecided => undecided.entry(file).or_default().push(stripe.number),
                Verdict::Passed(found) => {
                    rows += stripe.rows() as u64;
                    let each = subjects.iter().zip(&mut findings).zip(found);
                    each.for_each(|((subject, all), own)| subject.join(all, own));
                }
            })?;
            scan.catalog =
                Arc::new(SomeStripes { all: scan.catalog, files: Vec::from_iter(undecided) });
        }
        for batch in scan.batches()? {
            let batch = batch?;
            rows += batch.num_rows() as u64;
            subjects
                .iter()
                .zip(&mut findings)
                .try_for_each(|(subject, found)| subject.add_batch(&batch, found))?;
        }
        Description::new(rows, &subjects, findings)
    }

    /// As [`describe`](Self::describe), for the keys or paths that [`map_keys`](Self::map_keys) lists,
    /// whatever the scan's columns. A search of [metadata only](KeySearch::metadata_only) is refused.
    pub fn describe_keys(&self, search: impl Into<KeySearch>) -> Result<Description> {
        let KeySearch { map, prefix, reads_entries } = &search.into();
        if !reads_entries {
            return Err(invalid("keys cannot be described from metadata only"));
        }
        let map = Keyed::find(self.catalog.schema(), map)?;
        let mut description = self.clone().select([map.column_with(prefix)]).describe()?;
        description
            .summaries
            .retain(|one| one.key().is_some_and(|key| map.has_prefix(key, prefix)));
        Ok(description)
    }
}

/// Which rows of a stripe pass the filter, as far as its directory tells.
enum Verdict {
    RuledOut,
    Undecided,
    Passed(Vec<Findings>),
}

/// Calls `visit` with each stripe that the bounds of files and footers leave, and the number of its file.
fn each_stripe(
    run: &Arc<Run>,
    subjects: &Arc<[Subject]>,
    mut visit: impl FnMut(usize, &StripeDirectory, Verdict),
) -> Result<()> {
    let columns: Arc<[_]> = subjects.iter().map(|one| one.bound.clone()).collect();
    let is_remote = run.catalog.is_remote();
    for files in run.files.chunks(FILES_AT_ONCE) {
        let (own, mut stripes) = (run.clone(), Vec::new());
        let open = move |(file, _)| stripes_of(&own, file);
        for more in metadata_workers(&run.scope, is_remote).map(files.to_vec(), open) {
            stripes.extend(more?);
        }
        let (own, subjects, columns) = (run.clone(), subjects.clone(), columns.clone());
        let work = move |(file, fetcher, stripe): (usize, Fetcher, StripeDirectory)| {
            let verdict = judge(&own, (&subjects, &columns), &fetcher, stripe.clone());
            (file, verdict.map_err(|error| stripe.locate(error)), stripe)
        };
        let workers = stripe_workers(&run.scope, is_remote, run.query.options.threads);
        for (file, verdict, stripe) in workers.map(stripes, work) {
            visit(file, &stripe, verdict?);
        }
    }
    Ok(())
}

fn stripes_of(run: &Run, file: usize) -> Result<Vec<(usize, Fetcher, StripeDirectory)>> {
    if run.rule_out(file, 0).is_some() {
        return Ok(Vec::new());
    }
    let open = run.catalog.open(file, &run.scope)?;
    let fetcher = open.fetcher(&run.scope);
    let stripes = block_on(Opening::new(run, open, 0)?.finish(run, &Urgency::raised()))?;
    Ok(stripes.left.into_iter().map(|(stripe, _)| (file, fetcher.clone(), stripe)).collect())
}

fn judge(
    run: &Run,
    (subjects, columns): (&[Subject], &Arc<[BoundColumn]>),
    fetcher: &Fetcher,
    stripe: StripeDirectory,
) -> Result<Verdict> {
    let (mut resolving, scratch) =
        (Resolving::new(stripe, run.query.filter.columns.clone()), &mut Scratch::default());
    match run.query.pruner().stripe(&fetcher.drive(&mut resolving, scratch)?)? {
        Outcome::Never => return Ok(Verdict::RuledOut),
        Outcome::Unknown => return Ok(Verdict::Undecided),
        Outcome::Always => resolving.columns = columns.clone(),
    }
    let resolved = fetcher.drive(&mut resolving, scratch)?;
    let each = subjects.iter().zip(&resolved).map(|(subject, column)| {
        let found = subject.of_stripe(column, (fetcher, &resolving));
        found.map_err(|error| in_column(&column.field, error))
    });
    each.collect::<Result<_>>().map(Verdict::Passed)
}
