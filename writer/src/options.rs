//! The writer's settings.

use dally_format::error::{Result, invalid};
use dally_format::key::MapKey;
use dally_format::limits::MAX_STRIPE_ROWS;
use dally_format::stream::Effort;
use dally_runtime::{Context, Runtime, Workers};

/// How maps are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MapLayout {
    /// In each stripe, common keys get streams of their own, unless the map is small.
    #[default]
    Auto,
    /// As many keys as can be get streams of their own.
    Flat,
    /// Entries stay together, which suits tables that are only read by whole rows.
    Plain,
}

/// How to write a file. The defaults suit local disks and most tables.
///
/// ```
/// # let (_folder, batch) = (dally_manual::enter_samples(), dally_manual::batch());
/// use dally::{FileWriter, Table, WriteOptions};
///
/// let options = WriteOptions::default().stripe_rows(100).key_group("dense_features", [3, 17]);
/// let mut writer = FileWriter::create("small.dally", batch.schema(), options)?;
/// writer.write(&batch.slice(0, 150))?;
/// writer.finish()?;
/// assert_eq!(Table::open("small.dally")?.num_stripes(), 2);
/// # Ok::<(), dally::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct WriteOptions {
    pub(crate) stripe_rows: usize,
    memory: usize,
    pub(crate) maps: MapLayout,
    pub(crate) keeps_key_order: bool,
    pub(crate) effort: Effort,
    threads: usize,
    pub(crate) context: Context,
    pub(crate) key_groups: Vec<(String, Vec<MapKey>)>,
    pub(crate) has_row_copy: bool,
    pub(crate) indexed: Vec<String>,
    pub(crate) sorted_by: Vec<String>,
    pub(crate) syncs_stripes: bool,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            stripe_rows: 1 << 17,
            memory: 640 << 20,
            maps: MapLayout::Auto,
            keeps_key_order: true,
            effort: Effort::Fast,
            threads: 0,
            context: Context::default(),
            key_groups: Vec::new(),
            has_row_copy: false,
            indexed: Vec::new(),
            sorted_by: Vec::new(),
            syncs_stripes: false,
        }
    }
}

/// Whether these options [sync each stripe](WriteOptions::sync_stripes).
pub fn syncs_stripes(options: &WriteOptions) -> bool {
    options.syncs_stripes
}

fn texts(columns: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    columns.into_iter().map(|text| text.as_ref().to_owned()).collect()
}

impl WriteOptions {
    /// The most rows in a stripe, from 1 to 2<sup>24</sup>. The default is 131,072.
    pub fn stripe_rows(self, rows: usize) -> Self {
        Self { stripe_rows: rows, ..self }
    }

    /// The bytes that the writer may hold. A stripe ends when its rows take half of them, or
    /// sooner if one stream is so heavy that encoding it needs more room. The default is 640 MiB.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }

    /// How maps are stored.
    pub fn maps(self, layout: MapLayout) -> Self {
        Self { maps: layout, ..self }
    }

    /// Lets the rows of maps come back with their keys in another order than they were written in.
    /// Where rows disagree on their order, a few keys are then read as a map without reading the
    /// order of all. The file is smaller too, the more so the more of the keys each row has.
    ///
    /// The entries of a key that a row repeats stay in their order, and so does every map whose
    /// type says that its keys are sorted.
    pub fn any_key_order(self, any: bool) -> Self {
        Self { keeps_key_order: !any, ..self }
    }

    /// Makes a smaller file, which is slower to write and to read scattered rows from.
    pub fn compact(self, compact: bool) -> Self {
        Self { effort: if compact { Effort::Compact } else { Effort::Fast }, ..self }
    }

    /// How many threads work at once, the caller's included. The default, 0, is as many as the
    /// [context](Self::context) has.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Shares the threads and the memory of `context` with its other writers and scans.
    ///
    /// If it has a budget of memory, stripes end early when that runs short, so the same rows may
    /// not give the same bytes twice.
    pub fn context(self, context: &Context) -> Self {
        Self { context: context.clone(), ..self }
    }

    /// Stores these keys of a map side by side, so that reading them together takes few requests.
    ///
    /// `map` is a column's name, or a path through structs such as `request.tags`.
    pub fn key_group(
        mut self,
        map: impl Into<String>,
        keys: impl IntoIterator<Item = impl Into<MapKey>>,
    ) -> Self {
        self.key_groups.push((map.into(), keys.into_iter().map(Into::into).collect()));
        self
    }

    /// Stores each stripe a second time, in small blocks of whole rows, so that a few rows take a few
    /// small reads. The file is usually two to three times as large. Scans choose a copy by themselves.
    pub fn row_copy(self, row_copy: bool) -> Self {
        Self { has_row_copy: row_copy, ..self }
    }

    /// Gives each stripe an index of these columns, struct fields and map keys, from which one small
    /// read tells `=` and `IN` which rows to look at: `trace_id`, `attributes['user.id']`. Of a
    /// whole map, the keys are indexed. One string may list several, with commas between.
    ///
    /// An index takes three bytes for each distinct value of a stripe. Numbers, times, text and
    /// binary can be indexed. This replaces any earlier choice.
    pub fn index(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { indexed: texts(columns), ..self }
    }

    /// Sorts the rows of each stripe by these columns, struct fields and map keys, so that a filter
    /// on them reads few rows. `DESC` after a name reverses it. Values are in the order of filters,
    /// nulls come last, and equal rows keep their order. This replaces any earlier choice.
    pub fn sort_by(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { sorted_by: texts(columns), ..self }
    }

    /// Makes each stripe safe as soon as it ends, so that a crash loses at most the open one.
    ///
    /// A writer to a path then writes to that path followed by `.unfinished`, syncs that file after
    /// each stripe, and leaves it for `dally::recover` if it never finishes. It refuses to start while
    /// such a file is there. A writer to any other sink flushes it after each stripe. A writer of
    /// partitions refuses this option.
    pub fn sync_stripes(self, sync: bool) -> Self {
        Self { syncs_stripes: sync, ..self }
    }

    /// Whether a stripe is more than its columns, in the order given.
    pub(crate) fn has_extras(&self) -> bool {
        self.has_row_copy || !self.indexed.is_empty() || !self.sorted_by.is_empty()
    }

    pub(crate) fn workers(&self) -> Workers {
        Runtime::of(&self.context).workers(self.threads)
    }

    /// The bytes that the writer may hold, if it has its context to itself.
    pub(crate) fn budget(&self) -> usize {
        let shared = Runtime::of(&self.context).memory.as_ref();
        shared.map_or(self.memory, |budget| self.memory.min(budget.limit().max(1)))
    }

    /// For a builder whose caller keeps the budget, and ends each stripe in time.
    pub(crate) fn without_budget(self) -> Self {
        Self { memory: usize::MAX, context: Runtime::without_budget(self.context), ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if !(1..=MAX_STRIPE_ROWS).contains(&self.stripe_rows) {
            let rows = self.stripe_rows;
            return Err(invalid(format!("a stripe has 1 to {MAX_STRIPE_ROWS} rows, not {rows}")));
        }
        if self.memory == 0 {
            return Err(invalid("the writer's memory budget is zero"));
        }
        Ok(())
    }
}
