//! `dally compare`.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{io, mem};

use anyhow::{Result, ensure};
use clap::Args;
use dally::internal::inspect;
use dally::{Bytes, IoMode, Source, SourceProfile, Table};

use crate::export::Destination;
use crate::failure::wrong_call;
use crate::query::Query;
use crate::view::comparison::{self, Run};
use crate::view::plot::{self, Panel};
use crate::{interrupt, tables, terminal};

/// Both modes run again, up to this often, until this much time is spent.
const ROUNDS: u64 = 3;
const ENOUGH_TIME: Duration = Duration::from_secs(2);

const EXAMPLES: &str = "Examples:
  dally compare places.dally --where \"tags['amenity'] = 'cafe'\"
  dally compare log.dally --where \"labels['click'] > 0\" --columns id,features --plot reads.svg";

/// Run a query with eager and with deferred reads, and show what each costs
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("where", |flag| flag.required(true)))]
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
        if let Some(path) = &self.plot {
            self.draw(path)?;
        }
        let (start, progress) = (Instant::now(), terminal::progress_bar("Comparing", 2));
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

        Ok(terminal::say(comparison::text(&eager, &deferred))?)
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

    fn draw(&self, path: &Path) -> Result<()> {
        let [file] = &tables::list(&self.paths)?[..] else {
            return Err(wrong_call("--plot draws one file; name just one"));
        };
        let table = tables::open_file(file).map_err(|error| tables::advise(error, &self.paths))?;
        let source = inspect::source(&table);
        let panel = |title, mode| {
            let logged = Arc::new(Logged { source: source.clone(), reads: Mutex::default() });
            let scan = self.query.scan(Table::from_source(logged.clone())?)?;
            scan.io(mode).batches()?.try_for_each(|batch| batch.map(drop))?;
            let reads =
                mem::take(&mut *logged.reads.lock().unwrap_or_else(PoisonError::into_inner));
            anyhow::Ok(Panel { title, reads })
        };
        let panels = [panel("Eager", IoMode::Eager)?, panel("Deferred", IoMode::Deferred)?];

        let title = format!("WHERE {}", self.query.filters.join(" AND "));
        let svg = plot::svg(&title, &table.schema(), &inspect::column_ranges(&table)?, panels);
        Destination::save(path, &svg)
    }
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

    fn name(&self) -> String {
        self.source.name()
    }
}
