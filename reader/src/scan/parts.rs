//! Taking a scan apart, for a loader that finds its rows first and reads them later.

use std::sync::Arc;

use dally_format::error::Result;
use dally_runtime::Runtime;

use super::Scan;
use super::builder::Columns;
use crate::catalog::Catalog;
use crate::fetch::Scope;
use crate::projection::{Column, parse_columns};

impl Scan {
    /// For reads of its own files outside a run.
    pub(crate) fn scope(&self) -> Scope {
        let (runtime, cancel) = (Runtime::of(&self.context).clone(), self.cancel.clone());
        Scope { runtime, cancel, ..Scope::counting_in(self.catalog.counters()) }
    }

    /// The same scan of other files, which may have other keys.
    pub(crate) fn of_catalog(&self, catalog: Arc<dyn Catalog>) -> Self {
        Self { catalog, listed_keys: Some(Arc::default()), ..self.clone() }
    }

    /// What it does to choose or order rows, apart from filtering them.
    pub(crate) fn choice_of_rows(&self) -> Option<&'static str> {
        let choices = [
            (!self.rows.is_all(), "chooses rows by number"),
            (self.options.limit.is_some(), "has a limit"),
            (self.options.is_reversed, "is reversed"),
            (self.on_damage.is_some(), "skips damage"),
        ];
        choices.into_iter().find_map(|(is_made, choice)| is_made.then_some(choice))
    }

    pub(crate) fn is_filtered(&self) -> bool {
        !self.filters.is_empty() || !self.predicates.is_empty()
    }

    pub(crate) fn without_predicates(&self) -> Self {
        Self { predicates: Vec::new(), ..self.clone() }
    }

    pub(crate) fn unfiltered(&self) -> Self {
        Self { filters: Vec::new(), ..self.without_predicates() }
    }

    pub(crate) fn only_row_numbers(self) -> Self {
        Self { file_names: None, ..self }.select([]).row_numbers("row")
    }

    /// With a budget of at most `bytes`.
    pub(crate) fn within_memory(self, bytes: usize) -> Self {
        let own = self.options.memory;
        self.memory(bytes.min(own))
    }

    /// The columns that it names, if it does not read all.
    pub(crate) fn named_columns(&self) -> Result<Vec<Column>> {
        self.columns.named(self.catalog.schema()).map(Option::unwrap_or_default)
    }
}

impl Columns {
    /// `None` for all.
    pub(super) fn named(&self, schema: &arrow_schema::Schema) -> Result<Option<Vec<Column>>> {
        Ok(match self {
            Self::All => None,
            Self::AsStored(inner) => inner.named(schema)?,
            Self::Typed(columns) => Some(columns.to_vec()),
            Self::Text(texts) => {
                let lists = texts.iter().map(|text| parse_columns(text, schema));
                Some(lists.collect::<Result<Vec<_>>>()?.concat())
            }
        })
    }
}
