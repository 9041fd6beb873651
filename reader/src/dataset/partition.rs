//! One partition of every file of a data set.

use std::sync::{Arc, OnceLock};

use dally_format::blocks::Partitioning;
use dally_format::error::{Result, invalid};

use super::files::Files;
use crate::catalog::{Catalog, OpenFile, Subset};
use crate::scan::Scan;
use crate::table::Table;

pub(super) fn scan(all: Arc<Files>, partition: usize) -> Scan {
    Scan::new(catalog(all, partition))
}

fn catalog(all: Arc<Files>, partition: usize) -> Arc<dyn Catalog> {
    Arc::new(OnePartition { all, partition, rule: OnceLock::new() })
}

struct OnePartition {
    all: Arc<Files>,
    partition: usize,
    /// The first file's, whether or not it is scanned.
    rule: OnceLock<Result<Option<Partitioning>>>,
}

impl Subset for OnePartition {
    fn all(&self) -> &dyn Catalog {
        &*self.all
    }

    fn num_files(&self) -> usize {
        self.all.files()
    }

    fn number(&self, file: usize) -> usize {
        file
    }

    fn of_version(&self, version: u64) -> Result<Arc<dyn Catalog>> {
        Ok(catalog(Arc::new(self.all.other_version(version)?), self.partition))
    }

    fn narrow(&self, file: usize, whole: OpenFile) -> Result<OpenFile> {
        let table = Table::of(whole);
        let (name, first) = (&self.all.members[file].name, &self.all.members[self.all.first].name);
        // By now the first footer is kept, so a failure here would always come again.
        let rule = self.rule.get_or_init(|| self.all.partitioning());
        let (rule, partitions) = (rule.as_ref().map_err(Clone::clone)?, table.partitions()?);
        if rule.as_ref() != partitions.partitioning() {
            return Err(invalid(format!("{name} and {first} are not partitioned alike")));
        }
        let stored = &table.view.file.footer.schema;
        if let Some(rule) = rule.as_ref().filter(|rule| !rule.survives_cast(stored, self.schema()))
        {
            return Err(invalid(format!(
                "{name} is partitioned by {:?}, whose types in the data set hash differently; \
                 partition the files again with the same key types",
                rule.keys()
            )));
        }
        Ok(partitions.table(self.partition)?.open_file())
    }
}
