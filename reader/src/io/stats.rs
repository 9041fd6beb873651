//! Counting what is asked of sources.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arrow_schema::SchemaRef;
use dally_runtime::lock;

/// An amount of reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IoCounts {
    pub(super) bytes: u64,
    pub(super) requests: u64,
    pub(super) loads: u64,
}

impl IoCounts {
    /// Bytes that the source returned.
    pub fn bytes_read(&self) -> u64 {
        self.bytes
    }

    /// Ranges asked for, after merging and splitting.
    pub fn requests(&self) -> u64 {
        self.requests
    }

    /// Batched reads, each one call to [`Source::read`](crate::Source::read).
    pub fn loads(&self) -> u64 {
        self.loads
    }

    fn add(&mut self, more: Self) {
        self.bytes += more.bytes;
        self.requests += more.requests;
        self.loads += more.loads;
    }
}

/// What was ruled out without being read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PruningCounts {
    pub(crate) files: u64,
    pub(crate) stripes: u64,
    pub(crate) rows: u64,
}

impl PruningCounts {
    /// Files that the names of their folders, or the numbers of the chosen rows, ruled out.
    pub fn files(&self) -> u64 {
        self.files
    }

    /// Stripes of the other files that their statistics or their indexes ruled out.
    pub fn stripes(&self) -> u64 {
        self.stripes
    }

    /// Rows of the other stripes that their indexes or the statistics of their zones ruled out.
    pub fn rows(&self) -> u64 {
        self.rows
    }
}

/// What had been read at one moment.
#[derive(Clone, Debug)]
pub struct IoStats {
    schema: SchemaRef,
    tally: Tally,
}

impl IoStats {
    /// Everything, with metadata and the gaps that merged requests read through.
    pub fn total(&self) -> IoCounts {
        self.tally.total
    }

    /// What was not read, because a filter could not be true there.
    pub fn pruned(&self) -> PruningCounts {
        self.tally.pruned
    }

    /// The row copies. A block of one holds all columns, and counts for none of them.
    pub fn row_copy(&self) -> IoCounts {
        self.tally.row_copy
    }

    /// The pages of indexes.
    pub fn indexes(&self) -> IoCounts {
        self.tally.indexes
    }

    /// The streams of the top-level column with this name. A request or a load that serves several
    /// columns counts for each.
    pub fn column(&self, name: &str) -> IoCounts {
        let mut sum = IoCounts::default();
        self.columns().filter(|column| column.0 == name).for_each(|(_, counts)| sum.add(counts));
        sum
    }

    /// Each top-level column's name and counts, in the order of the schema.
    pub fn columns(&self) -> impl Iterator<Item = (&str, IoCounts)> {
        let counts = |column| self.tally.columns.get(&column).copied().unwrap_or_default();
        let fields = self.schema.fields().iter().enumerate();
        fields.map(move |(column, field)| (field.name().as_str(), counts(column)))
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    pub total: IoCounts,
    pub row_copy: IoCounts,
    pub indexes: IoCounts,
    pub pruned: PruningCounts,
    pub columns: BTreeMap<usize, IoCounts>,
}

/// Running counts: a table's, or those of a scan, which count for its table too.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    tally: Mutex<Tally>,
    parent: Option<Arc<Counters>>,
}

impl Counters {
    pub fn within(parent: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self { tally: Mutex::default(), parent: Some(parent.clone()) })
    }

    pub(super) fn record(&self, load: &Tally) {
        self.parent.iter().for_each(|parent| parent.record(load));
        let mut tally = lock(&self.tally);
        tally.total.add(load.total);
        tally.row_copy.add(load.row_copy);
        tally.indexes.add(load.indexes);
        for (column, counts) in &load.columns {
            tally.columns.entry(*column).or_default().add(*counts);
        }
    }

    pub fn record_pruning(&self, add: impl Fn(&mut PruningCounts)) {
        for counters in std::iter::successors(Some(self), |own| own.parent.as_deref()) {
            add(&mut lock(&counters.tally).pruned);
        }
    }

    pub fn stats(&self, schema: &SchemaRef) -> IoStats {
        IoStats { schema: schema.clone(), tally: lock(&self.tally).clone() }
    }
}
