//! The flags that settle how files are written.

use clap::{Args, ValueEnum};
use dally::internal::parse_key_groups;
use dally::{MapKey, MapLayout, Versioned, WriteOptions};

use super::Form;
use crate::failure::wrong_call;
use crate::format::Format;
use crate::units::parse_size;

#[derive(Args, Clone, Debug, Default)]
pub struct ExportOptions {
    /// Put ' before text that a spreadsheet would run as a formula
    #[arg(long, help_heading = "Writing CSV")]
    pub guard_formulas: bool,
    #[command(flatten)]
    pub storage: StorageOptions,
}

impl ExportOptions {
    /// Fails on a flag that means nothing for `form`. `--memory` also bounds the reading.
    pub fn expect_to_apply(&self, form: &Form) -> anyhow::Result<()> {
        if self.guard_formulas && !matches!(form, Form::File(format) if format.is_csv()) {
            return Err(wrong_call("--guard-formulas applies to CSV output only"));
        }
        let is_dally = matches!(form, Form::File(Format::Dally) | Form::Partitioned(_));
        let flags = [
            ("stripe-rows", self.storage.stripe_rows.is_some()),
            ("maps", !matches!(self.storage.maps, Maps::Auto)),
            ("any-key-order", self.storage.any_key_order),
            ("compact", self.storage.compact),
            ("key-group", !self.storage.key_group.is_empty()),
            ("row-copy", self.storage.row_copy),
            ("index", !self.storage.index.is_empty()),
            ("sort-by", self.storage.sorts()),
        ];
        match flags.into_iter().find(|&(_, is_given)| is_given && !is_dally) {
            Some((flag, _)) => Err(wrong_call(format!("--{flag} applies to Dally output only"))),
            None => Ok(()),
        }
    }
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Writing Dally")]
pub struct StorageOptions {
    /// The most rows in a stripe [default: 131072]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 24))]
    stripe_rows: Option<u32>,
    /// The memory that the writer may hold, such as 64MiB [default: 640MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub memory: Option<usize>,
    /// Which map keys get streams of their own
    #[arg(long, value_name = "LAYOUT", default_value = "auto")]
    maps: Maps,
    /// Let each map's keys come back in another order, which is smaller where rows differ in theirs
    #[arg(long)]
    any_key_order: bool,
    /// Make a smaller file, which is slower to write and to pick rows from
    #[arg(long)]
    compact: bool,
    /// Store keys that are read together side by side, as in "features[1,7,9]"; may be repeated
    #[arg(long, value_name = "MAP[KEYS]", value_parser = parse_key_groups)]
    key_group: Vec<KeyGroups>,
    /// Store each stripe a second time as whole rows, so that a few rows take a few small reads
    #[arg(long)]
    row_copy: bool,
    /// Columns and map keys to look up by =, IN and map_contains, as in "trace_id,tags['user']"
    #[arg(long, value_name = "LIST")]
    index: Vec<String>,
    /// Sort the rows of each stripe by these columns and map keys, as in "service,ts DESC"
    #[arg(long, value_name = "LIST")]
    sort_by: Vec<String>,
}

/// Maps and their keys, written as in `--columns`.
type KeyGroups = Vec<(String, Vec<MapKey>)>;

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
enum Maps {
    #[default]
    Auto,
    Flat,
    Plain,
}

impl StorageOptions {
    pub fn sorts(&self) -> bool {
        !self.sort_by.is_empty()
    }

    pub fn for_writer(&self) -> WriteOptions {
        let options = self.memory.into_iter().fold(WriteOptions::default(), WriteOptions::memory);
        self.tune(options.row_copy(self.row_copy).index(&self.index).sort_by(&self.sort_by))
    }

    /// What no flag names stays as the data set has it, and an empty list clears that.
    pub fn for_data_set(&self, data_set: Versioned) -> Versioned {
        let named = |text: &&String| !text.is_empty();
        let mut data_set = self.memory.into_iter().fold(data_set, Versioned::memory);
        if self.row_copy {
            data_set = data_set.row_copy(true);
        }
        if !self.index.is_empty() {
            data_set = data_set.index(self.index.iter().filter(named));
        }
        if self.sorts() {
            data_set = data_set.sort_by(self.sort_by.iter().filter(named));
        }
        let flags = self.clone();
        data_set.tune(move |options| flags.tune(options))
    }

    /// Whether a flag that a data set does not record says how to encode rows.
    pub fn is_tuned(&self) -> bool {
        self.stripe_rows.is_some()
            || !matches!(self.maps, Maps::Auto)
            || self.any_key_order
            || self.compact
            || !self.key_group.is_empty()
    }

    fn tune(&self, options: WriteOptions) -> WriteOptions {
        let mut options = options.compact(self.compact).maps(match self.maps {
            Maps::Auto => MapLayout::Auto,
            Maps::Flat => MapLayout::Flat,
            Maps::Plain => MapLayout::Plain,
        });
        options = options.any_key_order(self.any_key_order);
        if let Some(rows) = self.stripe_rows {
            options = options.stripe_rows(rows as usize);
        }
        let groups = self.key_group.iter().flatten().cloned();
        groups.fold(options, |options, (map, keys)| options.key_group(map, keys))
    }
}
