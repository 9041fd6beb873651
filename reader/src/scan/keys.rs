//! The keys that a scan's rows have, and those that `m[*]` stands for.

use std::sync::{Arc, Mutex};

use dally_format::error::{Result, invalid};
use dally_format::key::MapKey;
use dally_runtime::lock;
use foldhash::HashMap;

use super::Scan;
use super::builder::Columns;
use crate::catalog::read_footers;
use crate::coverage::{Census, KeyCoverage, KeySearch, Keyed};
use crate::filter::{Operand, Step, follow};

/// The keys of the maps that a scan and its clones have had to list. `None` if it may list none.
pub(super) type ListedKeys = Option<Arc<Mutex<HashMap<Operand, Arc<[MapKey]>>>>>;

impl Scan {
    /// The keys of a map in the rows that the scan would give, the most common first, each with how
    /// many rows have it. For a Variant it lists each path with each of its types.
    ///
    /// If the scan has all rows, the keys that have streams are counted from metadata. Otherwise the
    /// map is read.
    ///
    /// ```
    /// # let _folder = dally_manual::enter_samples();
    /// use dally::{Expr, KeySearch, Table};
    ///
    /// let early = Table::open("features.dally")?.scan().filter(Expr::column("id").lt(100));
    /// for key in early.map_keys(KeySearch::new("dense_features").prefix("1"))? {
    ///     assert!(key.key().to_string().starts_with('1') && key.num_rows() <= 100);
    /// }
    /// # Ok::<(), dally::Error>(())
    /// ```
    pub fn map_keys(&self, search: impl Into<KeySearch>) -> Result<Vec<KeyCoverage>> {
        let KeySearch { map, prefix, reads_entries } = search.into();
        let map = Keyed::find(self.catalog.schema(), &map)?;
        let has_all_rows = self.filters.is_empty() && self.only_filters_choose_rows();
        let census = match (has_all_rows, reads_entries) {
            (true, _) => self.census(&map, reads_entries)?,
            (false, true) => self.census_of_rows(&map, &prefix)?,
            (false, false) => {
                return Err(invalid("metadata cannot tell which keys only some rows have"));
            }
        };
        map.coverage(census, &prefix)
    }

    pub(super) fn only_filters_choose_rows(&self) -> bool {
        self.predicates.is_empty()
            && self.rows.is_all()
            && self.options.limit.is_none()
            && self.on_damage.is_none()
    }

    fn census(&self, map: &Keyed, reads_entries: bool) -> Result<Census> {
        let scope = self.scope();
        if self.catalog.is_remote() {
            read_footers(&self.catalog, &scope)?;
        }
        Census::of(&*self.catalog, &map.operand, reads_entries, &scope)
    }

    fn census_of_rows(&self, map: &Keyed, prefix: &str) -> Result<Census> {
        let columns = Columns::AsStored(Columns::Typed([map.column_with(prefix)].into()).into());
        let scan = Self { columns, row_numbers: None, file_names: None, ..self.clone() };
        // Each struct on the way has only one field left.
        let narrowed =
            |step: &Step| if let Step::Field(_) = step { Step::Field(0) } else { step.clone() };
        let (steps, mut census) =
            (Vec::from_iter(map.operand.steps.iter().map(narrowed)), Census::default());
        for batch in scan.batches()? {
            census.add_rows(&follow(batch?.column(0), &steps)?, None)?;
        }
        Ok(census)
    }

    /// For a table that is only the next blocks of a stream, whose batches must all have one schema.
    pub(crate) fn of_blocks(self) -> Self {
        Self { listed_keys: None, ..self }
    }

    /// All keys that a map of the table has, in their order.
    pub(super) fn all_keys(&self, map: &Operand) -> Result<Arc<[MapKey]>> {
        let Some(listed) = &self.listed_keys else {
            return Err(invalid(
                "a stream of blocks cannot tell its keys in advance; name them one by one",
            ));
        };
        if let Some(known) = lock(listed).get(map) {
            return Ok(known.clone());
        }
        let keyed = Keyed::at(self.catalog.schema(), map)
            .ok_or_else(|| invalid("no such keys can be listed"))?;
        let counts = self.census(&keyed, true)?.into_counts();
        let mut keys =
            Vec::from_iter(counts.filter_map(|(key, _)| Some(keyed.key_type?.decode(&key))));
        keys.sort_unstable();
        Ok(lock(listed).entry(map.clone()).or_insert(keys.into()).clone())
    }
}
