//! `dally scan`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use anyhow::Result;
use clap::{Args, ValueEnum};
use dally::{Damage, IoCounts, IoMode, IoStats, Strings};
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::export::{self, Destination, ExportOptions, Form};
use crate::failure::wrong_call;
use crate::format::Format;
use crate::query::Query;
use crate::units::counted;
use crate::{background, overwrite, progress, terminal, view};

/// The rows that a terminal gets unless more are asked for.
const PREVIEW_ROWS: u64 = 40;

const EXAMPLES: &str = "Examples:
  dally scan places.dally --where \"tags['amenity'] = 'cafe'\" --columns \"id,tags['name']\"
  dally scan log.dally --columns \"features[1,2]\" --keys-as struct --output train.parquet
  dally scan s3://bucket/logs/ --where \"day = '2026-01-02'\" --format none --stats stats.json
  dally scan logs/ --reverse --limit 10 --row-numbers row --file-names file
  dally scan log.dally --where \"score > 0.9\" --count
  dally scan log.dally --where \"score > 0.9\" --explain";

/// Print or save the rows that match
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Scan {
    /// Dally files, folders, globs or URLs
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Write the rows to this file, in the format of its extension
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How to write the rows [default: by the output's extension, or else a table]
    #[arg(long)]
    format: Option<RowFormat>,
    /// The Arrow type of text at any depth, map keys included [default: as it was written]
    #[arg(long, value_name = "FORM")]
    strings: Option<StringForm>,
    /// Give the rows last first, so that with --limit only the end is read
    #[arg(long)]
    reverse: bool,
    /// Add a column with each row's number, counted from 0 over all files and before any filter
    #[arg(long, value_name = "NAME")]
    row_numbers: Option<String>,
    /// Add a column with the path or URL of each row's file
    #[arg(long, value_name = "NAME")]
    file_names: Option<String>,
    /// Write the rows, time, bytes and requests as JSON, in all and by column
    #[arg(long, value_name = "FILE.json")]
    stats: Option<PathBuf>,
    /// Say what would be read, deferred and skipped, and read no rows
    #[arg(long, conflicts_with_all = ["output", "format", "stats"])]
    explain: bool,
    /// Print only how many rows there are
    #[arg(long, conflicts_with_all = ["output", "format", "stats", "explain"])]
    count: bool,
    /// Read columns after the filter and only where needed, or whole and at once
    #[arg(long, value_name = "MODE", default_value = "deferred", help_heading = "Reading")]
    io: Io,
    /// Leave out damaged stripes and files and name each on standard error, instead of failing
    #[arg(long, help_heading = "Reading")]
    skip_damaged: bool,
    #[command(flatten)]
    query: Query,
    #[command(flatten)]
    export: ExportOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Io {
    Deferred,
    Eager,
}

#[derive(Clone, Copy, ValueEnum)]
enum StringForm {
    Plain,
    View,
    Dictionary,
}

#[derive(Clone, Copy, ValueEnum)]
enum RowFormat {
    Table,
    Csv,
    Tsv,
    Jsonl,
    Json,
    Arrow,
    Arrows,
    Parquet,
    Dally,
    None,
}

/// What `--skip-damaged` has left out. How many rows a skipped file had is not known.
#[derive(Default)]
struct Skipped {
    rows: AtomicU64,
    files: AtomicU64,
}

impl Skipped {
    fn report(&self, damage: &Damage) {
        self.rows.fetch_add(damage.num_rows(), Relaxed);
        self.files.fetch_add(damage.stripe().is_none().into(), Relaxed);
        let what = damage.stripe().map_or("a file".into(), |_| counted(damage.num_rows(), "row"));
        terminal::tell(format_args!("skipped {what}: {damage}"));
    }
}

impl Scan {
    pub fn run(self) -> Result<()> {
        self.check_outputs()?;
        let (form, start) = (self.form()?, Instant::now());
        let (dataset, scan) = self.query.open(&self.paths)?;
        let mode = if self.io == Io::Eager { IoMode::Eager } else { IoMode::Deferred };
        let mut scan = scan.io(mode).reverse(self.reverse);
        if let Some(form) = self.strings {
            scan = scan.strings(match form {
                StringForm::Plain => Strings::Plain,
                StringForm::View => Strings::View,
                StringForm::Dictionary => Strings::Dictionary,
            });
        }
        if let Some(name) = &self.row_numbers {
            scan = scan.row_numbers(name);
        }
        if let Some(name) = &self.file_names {
            scan = scan.file_names(name);
        }
        let skipped = Arc::<Skipped>::default();
        if self.skip_damaged {
            let skipped = skipped.clone();
            scan = scan.skip_damaged(move |damage| skipped.report(&damage));
        }
        if self.explain {
            let explanation = scan.explain()?;
            let ruling = (self.skip_damaged.then_some("--skip-damaged"))
                .or(self.query.read_from.map(|_| "--read-from"))
                .or((mode == IoMode::Eager).then_some("--io eager"));
            let text = view::explanation::text(&explanation, mode, !self.query.no_prune, ruling);
            return Ok(terminal::say(text)?);
        }
        if self.count {
            return Ok(terminal::say(scan.count()?)?);
        }
        let is_preview = self.is_preview();
        if is_preview {
            scan = scan.limit(PREVIEW_ROWS);
        }

        let (batches, progress) = (scan.batches()?, progress::row_counter());
        let (schema, batches) = (batches.schema(), batches.map(|batch| Ok(batch?)));
        let schema = if self.reverse || dataset.files().len() > 1 {
            export::metadata::without_row_labels(&schema)
        } else {
            export::metadata::without_stale_row_labels(&schema, dataset.num_rows()?)
        };
        let batches: Box<dyn Iterator<Item = _>> = match self.output {
            // Ctrl-C must be heard while a filter finds nothing.
            Some(_) => Box::new(background::ahead(batches)),
            None => Box::new(batches),
        };
        let (mut rows, mut count) = (0, 0u64);
        let mut batches = batches.inspect(|batch| {
            rows += batch.as_ref().map_or(0, |batch| batch.num_rows() as u64);
            count += 1;
            progress.set_position(rows);
        });
        if let Some(form) = form {
            let output = self.output.as_deref().unwrap_or(Path::new("-"));
            progress::hide_if_rows_show(&progress, output);
            self.export.expect_to_apply(&form)?;
            export::write(output, form, schema, batches, &self.export)?;
        } else {
            batches.try_for_each(|batch| batch.map(drop))?;
        }
        progress.finish_and_clear();

        if is_preview && rows == PREVIEW_ROWS {
            terminal::tell(format_args!(
                "The first {rows} rows; --limit N or --format table shows more."
            ));
        }
        let Some(path) = &self.stats else { return Ok(()) };
        let mut stats = stats(rows, count, start.elapsed().as_secs_f64(), &dataset.io_stats());
        if self.skip_damaged {
            stats["skipped_rows"] = skipped.rows.load(Relaxed).into();
            stats["skipped_files"] = skipped.files.load(Relaxed).into();
        }
        Destination::save(path, &(view::json(&stats) + "\n"))
    }

    /// Fails before any file is replaced.
    fn check_outputs(&self) -> Result<()> {
        let file = self.output.as_deref().filter(|path| *path != "-");
        if let Some(path) = &self.stats {
            overwrite::refuse_table_as_report("--stats", path)?;
            if file.is_some_and(|file| overwrite::same_as(file)(path)) {
                return Err(wrong_call("--stats and --output name the same file"));
            }
            Destination::expect_writable(path)?;
        }
        match file {
            Some(file) if self.skip_damaged => {
                overwrite::refuse_salvage_in_place(&self.paths, file)
            }
            _ => Ok(()),
        }
    }

    /// `None` if the rows are to be dropped.
    fn form(&self) -> Result<Option<Form>> {
        let file = self.output.as_deref().filter(|path| *path != "-");
        Ok(Some(Form::File(match (self.format, file) {
            (Some(RowFormat::None), None) => return Ok(None),
            (Some(RowFormat::None), Some(_)) => {
                return Err(wrong_call("--format none leaves nothing to write to --output"));
            }
            (Some(RowFormat::Table), _) | (None, None) => return Ok(Some(Form::Table)),
            (None, Some(path)) => export::format_of(path, "--format")?,
            (Some(RowFormat::Csv), _) => Format::Csv,
            (Some(RowFormat::Tsv), _) => Format::Tsv,
            (Some(RowFormat::Jsonl), _) => Format::Jsonl,
            (Some(RowFormat::Json), _) => Format::Json,
            (Some(RowFormat::Arrow), _) => Format::Arrow,
            (Some(RowFormat::Arrows), _) => Format::Arrows,
            (Some(RowFormat::Parquet), _) => Format::Parquet,
            (Some(RowFormat::Dally), _) => Format::Dally,
        })))
    }

    fn is_preview(&self) -> bool {
        let is_plain = self.output.is_none() && self.format.is_none() && self.stats.is_none();
        is_plain && self.query.limit.is_none() && io::stdout().is_terminal()
    }
}

fn stats(rows: u64, batches: u64, seconds: f64, io: &IoStats) -> Value {
    let numbers = |counts: IoCounts| [counts.bytes_read(), counts.requests(), counts.loads()];
    // Columns that share a name share an entry.
    let mut by_name = IndexMap::<_, [u64; 3]>::new();
    for (name, counts) in io.columns() {
        let sums = by_name.entry(name).or_default();
        sums.iter_mut().zip(numbers(counts)).for_each(|(sum, number)| *sum += number);
    }
    let part = |[bytes, requests, loads]: [u64; 3]| json!({ "bytes_read": bytes, "requests": requests, "loads": loads });
    let columns = by_name.into_iter().map(|(name, sums)| (name, part(sums)));
    let [bytes, requests, loads] = numbers(io.total());
    json!({
        "rows": rows,
        "batches": batches,
        "seconds": seconds,
        "bytes_read": bytes,
        "requests": requests,
        "loads": loads,
        "columns": Value::from_iter(columns),
        "row_copy": part(numbers(io.row_copy())),
        "indexes": part(numbers(io.indexes())),
    })
}
