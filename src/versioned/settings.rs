//! What a data set records of how its files are written, and what a caller changes of that.

use std::collections::BTreeSet;

use arrow_schema::{Schema, SchemaRef};
use dally_format::error::invalid;
use dally_format::metadata::manifest::Settings;
use dally_reader::blocks::RawStripes;
use dally_reader::{inspect, parse_columns};
use dally_writer::StripeBuilder;

use crate::{Result, Table, WriteOptions};

/// Those of the settings that a caller has given.
#[derive(Clone, Default)]
pub(super) struct Choices {
    pub partition_by: Option<Vec<String>>,
    pub has_row_copy: Option<bool>,
    pub indexed: Option<Vec<String>>,
    pub sorted_by: Option<Vec<String>>,
}

impl Choices {
    /// Those of a new data set, which takes after the `first` file that it is given.
    pub fn for_new(&self, first: Option<&Table>) -> Result<Settings> {
        self.over(&Settings {
            partition_by: self.partition_by.clone().unwrap_or_default(),
            has_row_copy: first.is_some_and(has_row_copy),
            indexed: first.map(inspect::indexed).unwrap_or_default(),
            sorted_by: Vec::new(),
        })
    }

    /// The `recorded` settings with these changes.
    pub fn over(&self, recorded: &Settings) -> Result<Settings> {
        let Settings { partition_by, has_row_copy, indexed, sorted_by } = recorded.clone();
        if let Some(given) = self.partition_by.as_ref().filter(|given| **given != partition_by) {
            let cause =
                format!("the data set is partitioned by {partition_by:?}, not by {given:?}");
            return Err(invalid(cause));
        }
        Ok(Settings {
            partition_by,
            has_row_copy: self.has_row_copy.unwrap_or(has_row_copy),
            indexed: self.indexed.clone().unwrap_or(indexed),
            sorted_by: self.sorted_by.clone().unwrap_or(sorted_by),
        })
    }
}

pub(super) fn write_options(settings: &Settings) -> WriteOptions {
    let options = WriteOptions::default().row_copy(settings.has_row_copy);
    options.index(&settings.indexed).sort_by(&settings.sorted_by)
}

fn has_row_copy(table: &Table) -> bool {
    RawStripes(table.clone()).footer().summary.has_row_copy
}

/// Whether the stripes of `table` have all that `settings` ask for. No file says how it is sorted.
pub(super) fn are_met_by(settings: &Settings, table: &Table) -> bool {
    settings.sorted_by.is_empty() && has_lookups(settings, table)
}

/// Whether `table` has the row copy and the indexes that `settings` ask for.
pub(super) fn has_lookups(settings: &Settings, table: &Table) -> bool {
    let names = |texts: &[String], schema: &Schema| {
        let columns = texts.iter().map(|text| parse_columns(text, schema).ok());
        let columns = columns.collect::<Option<Vec<_>>>()?;
        Some(BTreeSet::from_iter(columns.iter().flatten().map(ToString::to_string)))
    };
    let schema = table.schema();
    let indexes = names(&settings.indexed, &schema).zip(names(&inspect::indexed(table), &schema));
    (!settings.has_row_copy || has_row_copy(table))
        && indexes.is_some_and(|(wanted, own)| wanted.is_subset(&own))
}

/// `settings` for the schema `new`, without the names that meant something only in the `old`.
pub(super) fn following(settings: &Settings, old: &SchemaRef, new: &SchemaRef) -> Settings {
    let keep = |texts: &[String], set: fn(WriteOptions, &str) -> WriteOptions| {
        let suits = |text: &str, schema: &SchemaRef| {
            StripeBuilder::new(schema.clone(), set(WriteOptions::default(), text)).is_ok()
        };
        let mut kept = Vec::new();
        for text in texts {
            // A comma within brackets or quotes ends no name, and then the writer refuses the piece.
            let mut start = 0;
            for end in text.match_indices(',').map(|(at, _)| at).chain([text.len()]) {
                let name = text[start..end].trim();
                if suits(name, old) {
                    kept.extend(suits(name, new).then(|| name.to_owned()));
                    start = end + 1;
                }
            }
        }
        kept
    };
    Settings {
        indexed: keep(&settings.indexed, |options, text| options.index([text])),
        sorted_by: keep(&settings.sorted_by, |options, text| options.sort_by([text])),
        ..settings.clone()
    }
}
