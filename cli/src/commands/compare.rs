//! `dally compare`.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, io, mem};

use anyhow::{Result, ensure};
use clap::Args;
use dally::internal::inspect;
use dally::{Bytes, IoMode, Source, SourceProfile, StoreOptions, Table};
use dally_store::{Address, Object};

use crate::export::Destination;
use crate::failure::wrong_call;
use crate::query::Query;
use crate::view::comparison::{self, Run};
use crate::view::plot::{self, Panel};
use crate::{background, interrupt, place, progress, tables, terminal};

/// Both modes run again, up to this often, until this much time is spent.
const ROUNDS: u64 = 3;
const ENOUGH_TIME: Duration = Duration::from_secs(2);

const EXAMPLES: &str = "Examples:
  dally compare places.dally --where \"tags['amenity'] = 'cafe'\"
  dally compare log.dally --where \"labels['click'] > 0\" --columns id,features --plot reads.svg";

/// Run a query with eager and with deferred reads, and show what each costs
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("where", |flag| flag.required_unless_present("where_file")))]
pub struct Compare {
    /// Dally files, folders, globs or URLs
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    /// Draw the file by column and stripe, with the bytes that each mode reads
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    #[command(flatten)]
    pub query: Query,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        let files = match self.query.join.at_version {
            Some(_) => self.query.open(&self.paths)?.0.files().map(PathBuf::from).collect(),
            None => tables::list(&self.paths)?,
        };
        if let Some(path) = &self.plot {
            let extension = place::without_query(path).extension();
            if extension.is_some_and(|extension| !extension.eq_ignore_ascii_case("svg")) {
                return Err(wrong_call("--plot writes SVG, so end its name in .svg"));
            }
            if files.len() != 1 {
                return Err(wrong_call("--plot draws one file; name just one"));
            }
        }
        let (start, progress) = (Instant::now(), progress::bar("Comparing", 2));
        let measure = |mode| self.measure(mode).inspect(|_| progress.inc(1));
        // Deferred goes first, so that a cold cache never counts against the baseline alone.
        let (mut deferred, mut eager) = (measure(IoMode::Deferred)?, measure(IoMode::Eager)?);
        for _ in (1..ROUNDS).take_while(|_| start.elapsed() < ENOUGH_TIME) {
            deferred.time = deferred.time.min(self.measure(IoMode::Deferred)?.time);
            eager.time = eager.time.min(self.measure(IoMode::Eager)?.time);
        }
        progress.finish_and_clear();
        ensure!(
            eager.rows == deferred.rows,
            "eager gave {} rows and deferred {}; is the data changing?",
            eager.rows,
            deferred.rows
        );

        if let Some(path) = &self.plot {
            Destination::save(path, &self.draw(&files[0], &eager, &deferred)?)?;
        }
        let sizes = background::map(files.into_iter().map(Ok), |file| size_of(&file));
        let sizes = sizes.collect::<Result<Vec<_>>>()?;
        Ok(terminal::say(comparison::text(&eager, &deferred, &sizes))?)
    }

    /// Opens the files anew, so that neither mode gains from the other's metadata.
    fn measure(&self, mode: IoMode) -> Result<Run> {
        let (start, mut rows) = (Instant::now(), 0);
        let (dataset, scan) = self.query.open(&self.paths)?;
        for batch in scan.io(mode).batches()? {
            interrupt::check()?;
            rows += batch?.num_rows() as u64;
        }
        Ok(Run { rows, time: start.elapsed(), io: dataset.io_stats() })
    }

    /// Scans again to see where the reads fall, which would have slowed the measured runs.
    fn draw(&self, file: &Path, eager: &Run, deferred: &Run) -> Result<String> {
        let table = tables::open_file_with(file, &self.query.store())?;
        let source = inspect::source(&table);
        let panel = |title, mode, run: &Run| {
            let logged = Arc::new(Logged { source: source.clone(), reads: Mutex::default() });
            let scan = self.query.scan(Table::from_source(logged.clone())?)?;
            scan.io(mode).batches()?.try_for_each(|batch| batch.map(drop))?;
            let reads =
                mem::take(&mut *logged.reads.lock().unwrap_or_else(PoisonError::into_inner));
            anyhow::Ok(Panel { title, reads, total: run.io.total().bytes_read() })
        };
        let panels =
            [panel("Eager", IoMode::Eager, eager)?, panel("Deferred", IoMode::Deferred, deferred)?];
        let (query, stripes) = (self.query.describe(), inspect::column_ranges(&table)?);
        Ok(plot::svg(&query, &table.schema(), &stripes, source.size()?, panels))
    }
}

fn size_of(file: &Path) -> Result<u64> {
    let file = place::local(file);
    Ok(match place::url(&file) {
        Some(url) => Object::open(&Address::parse(url, &StoreOptions::default())?, 1)?.0.size(),
        None => fs::metadata(&file)?.len(),
    })
}

/// A source that notes what is read from it.
struct Logged {
    source: Arc<dyn Source>,
    reads: Mutex<Vec<Range<u64>>>,
}

impl Source for Logged {
    fn size(&self) -> io::Result<u64> {
        self.source.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        self.reads.lock().unwrap_or_else(PoisonError::into_inner).extend_from_slice(ranges);
        self.source.read(ranges)
    }

    fn profile(&self) -> SourceProfile {
        self.source.profile()
    }

    fn is_prompt(&self) -> bool {
        self.source.is_prompt()
    }

    fn name(&self) -> String {
        self.source.name()
    }
}
