//! The flags that say what to read, shared by `scan` and `compare`.

use std::path::PathBuf;
use std::{fs, io};

use anyhow::Result;
use clap::{Args, ValueEnum};
use dally::{Dataset, DatasetOptions, Expr, KeysAs, ReadFrom, Scan, StoreOptions, Table};
use dally_store::{parse_concurrency, parse_max_gap};

use crate::failure::wrong_call;
use crate::tables::JoinOptions;
use crate::units::parse_size;

#[derive(Args, Clone, Default)]
pub struct Query {
    /// Columns, struct fields and map keys, as in "id,s.x,features[1,2],tags[LIKE 'addr:%'],doc.a.b::INT AS b"
    #[arg(long, value_name = "LIST")]
    pub columns: Vec<String>,
    /// The form in which the chosen keys of a map come back
    #[arg(long, value_name = "FORM", default_value = "map")]
    pub keys_as: KeyForm,
    /// Keep the rows that meet this SQL condition, as in "tags['amenity'] = 'cafe'"
    #[arg(long = "where", id = "where", value_name = "SQL", allow_hyphen_values = true)]
    pub filters: Vec<String>,
    /// As --where, for a condition too long for a command line
    #[arg(long = "where-file", id = "where_file", value_name = "FILE", value_parser = read_filter)]
    pub long_filters: Vec<String>,
    /// Stop after this many rows
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
    /// Read only this partition, counted from 0
    #[arg(long, value_name = "K")]
    pub partition: Option<usize>,
    /// Skip no stripe or chunk on its statistics or an index alone
    #[arg(long, help_heading = "Reading")]
    pub no_prune: bool,
    /// Where a stripe has a row copy, which copy to read the output from [default: the cheaper]
    #[arg(long, value_name = "COPY", help_heading = "Reading")]
    pub read_from: Option<StoredCopy>,
    /// Map local files into memory
    #[arg(long, help_heading = "Reading")]
    pub mmap: bool,
    /// Threads that decode [default: one for each core]
    #[arg(long, value_name = "N", help_heading = "Reading")]
    pub threads: Option<usize>,
    /// The size to keep a batch under [default: 4MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Reading")]
    pub batch_bytes: Option<usize>,
    /// Files and stripes under way at once; with 0 they go one after another [default: 20, or 64 for URLs]
    #[arg(long, value_name = "N", help_heading = "Reading")]
    pub prefetch: Option<usize>,
    /// For URLs: ranges at most this far apart become one request [default: chosen for each read]
    #[arg(long, value_name = "SIZE", value_parser = parse_max_gap, help_heading = "Reading")]
    pub max_gap: Option<u64>,
    /// For URLs: the most requests in flight [default: 128]
    #[arg(long, value_name = "N", value_parser = parse_concurrency, help_heading = "Reading")]
    pub concurrency: Option<usize>,
    #[command(flatten)]
    pub join: JoinOptions,
}

/// The rows that a change deletes.
#[derive(Args)]
#[group(required = true, multiple = true)]
pub struct Condition {
    /// The rows to delete: those that meet this SQL condition, as in "user_id = 7"
    #[arg(long = "where", id = "where", value_name = "SQL", allow_hyphen_values = true)]
    filters: Vec<String>,
    /// As --where, for a condition too long for a command line
    #[arg(long = "where-file", id = "where_file", value_name = "FILE", value_parser = read_filter)]
    long_filters: Vec<String>,
}

impl Condition {
    pub fn parse(&self) -> Result<Expr> {
        let each = self.filters.iter().chain(&self.long_filters).map(|text| Expr::parse(text));
        let each = each.collect::<Result<Vec<_>, _>>().map_err(wrong_call)?;
        each.into_iter().reduce(Expr::and).ok_or_else(|| wrong_call("--where is missing"))
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum KeyForm {
    #[default]
    Map,
    Struct,
    /// A column for each key, and for all keys of a map that is named alone
    Columns,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum StoredCopy {
    Columns,
    RowCopy,
}

impl Query {
    /// The data set at `paths`, and the query on it.
    pub fn open(&self, paths: &[PathBuf]) -> Result<(Dataset, Scan)> {
        let options = DatasetOptions::default().mmap(self.mmap).store(self.store());
        let dataset = self.join.open_with(paths, options)?;
        let scan = self.partition.map_or(dataset.scan(), |number| dataset.scan_partition(number));
        Ok((dataset, self.narrow(scan)?))
    }

    /// The store settings that the flags give.
    pub fn store(&self) -> StoreOptions {
        let mut store = StoreOptions::default();
        if let Some(bytes) = self.max_gap {
            store = store.set("max_gap", bytes.to_string());
        }
        if let Some(requests) = self.concurrency {
            store = store.set("concurrency", requests.to_string());
        }
        store
    }

    /// The query on one open file.
    pub fn scan(&self, table: Table) -> Result<Scan> {
        self.narrow(
            self.partition.map_or(Ok(table.clone()), |number| table.partition(number))?.scan(),
        )
    }

    /// As two lines of SQL.
    pub fn describe(&self) -> [String; 2] {
        let columns = if self.columns.is_empty() { "*".into() } else { self.columns.join(", ") };
        let from = self.partition.map(|number| format!(" FROM partition {number}"));
        let filter = match &[&self.filters[..], &self.long_filters].concat()[..] {
            [filter] => filter.clone(),
            filters => format!("({})", filters.join(") AND (")),
        };
        let limit = self.limit.map(|rows| format!(" LIMIT {rows}"));
        [
            format!("SELECT {columns}{}", from.unwrap_or_default()),
            format!("WHERE {filter}{}", limit.unwrap_or_default()),
        ]
    }

    fn narrow(&self, mut scan: Scan) -> Result<Scan> {
        if !self.columns.is_empty() {
            scan = scan.columns(&self.columns);
        }
        for filter in self.filters.iter().chain(&self.long_filters) {
            scan = scan.filter(Expr::parse(filter).map_err(wrong_call)?);
        }
        if let Some(rows) = self.limit {
            scan = scan.limit(rows);
        }
        if let Some(bytes) = self.batch_bytes {
            scan = scan.batch_bytes(bytes);
        }
        if let Some(items) = self.prefetch {
            scan = scan.prefetch(items);
        }
        if let Some(copy) = self.read_from {
            scan = scan.read_from(match copy {
                StoredCopy::Columns => ReadFrom::Columns,
                StoredCopy::RowCopy => ReadFrom::RowCopy,
            });
        }
        let form = match self.keys_as {
            KeyForm::Map => KeysAs::Map,
            KeyForm::Struct => KeysAs::Struct,
            KeyForm::Columns => KeysAs::Columns,
        };
        Ok(scan.keys_as(form).prune(!self.no_prune).threads(self.threads.unwrap_or(0)))
    }
}

fn read_filter(path: &str) -> io::Result<String> {
    Ok(fs::read_to_string(path)?.trim_start_matches('\u{FEFF}').trim().into())
}
