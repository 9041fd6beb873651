//! A table's stripes, by partition.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use dally_format::blocks::{PartitionIndex, Partitioning};
use dally_format::error::{Result, invalid};

use crate::file::FileView;
use crate::table::Table;

/// The partitions of a [`Table`]. A file with no partition index has one.
#[derive(Clone)]
pub struct Partitions {
    table: Table,
    partitioning: Option<Partitioning>,
    /// Each stripe after its partition, sorted by partition.
    stripes: Arc<[(u32, usize)]>,
}

impl Table {
    /// Checks the partition index, which came with the footer, and lists the partitions.
    pub fn partitions(&self) -> Result<Partitions> {
        let index = self.view.partition_index()?;
        let owner = |stripe: usize| index.as_ref().map_or(0, |index| index.owners[stripe]);
        let mut stripes: Vec<_> = self.view.stripes.iter().map(|at| (owner(*at), *at)).collect();
        stripes.sort_by_key(|(owner, _)| *owner);
        let partitioning = index.map(|index| index.partitioning);
        Ok(Partitions { table: self.clone(), partitioning, stripes: stripes.into() })
    }

    /// A table of one partition's rows. For many, call [`partitions`](Self::partitions) once.
    pub fn partition(&self, partition: usize) -> Result<Self> {
        self.partitions()?.table(partition)
    }
}

impl FileView {
    pub(super) fn partition_index(&self) -> Result<Option<PartitionIndex>> {
        let index = PartitionIndex::read(&self.file.footer);
        index.map_err(|error| error.context(&self.file.name))
    }
}

impl Partitions {
    /// How many, empty ones included.
    pub fn count(&self) -> usize {
        self.partitioning.as_ref().map_or(1, Partitioning::count)
    }

    /// How the rows were divided, if the file has a partition index.
    pub fn partitioning(&self) -> Option<&Partitioning> {
        self.partitioning.as_ref()
    }

    /// A table of one partition's rows, in the order that they were written, which shares the
    /// open file and reads only that partition's segments.
    pub fn table(&self, partition: usize) -> Result<Table> {
        let view =
            FileView { stripes: self.stripes(partition)?.collect(), ..self.table.view.clone() };
        Ok(self.table.with_view(view))
    }

    /// Where in the file one partition's segments are.
    pub fn segments(&self, partition: usize) -> Result<Vec<Range<u64>>> {
        let entries = self.stripes(partition)?.map(|at| &self.table.view.file.footer.stripes[at]);
        Ok(entries.map(|entry| entry.range()).collect())
    }

    fn stripes(&self, partition: usize) -> Result<impl Iterator<Item = usize>> {
        if partition >= self.count() {
            let has = match &self.partitioning {
                Some(partitioning) => {
                    format!("its partitions are 0 to {}", partitioning.count() - 1)
                }
                None => "it is not partitioned, so all its rows are in partition 0".to_owned(),
            };
            let name = &self.table.view.file.name;
            return Err(invalid(format!("{name} has no partition {partition}: {has}")));
        }
        let start = self.stripes.partition_point(|(owner, _)| (*owner as usize) < partition);
        let own = self.stripes[start..].iter().take_while(move |(of, _)| *of as usize == partition);
        Ok(own.map(|(_, stripe)| *stripe))
    }
}

impl fmt::Debug for Partitions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut partitions = f.debug_struct("Partitions");
        partitions.field("table", &self.table).field("partitioning", &self.partitioning);
        partitions.finish_non_exhaustive()
    }
}
