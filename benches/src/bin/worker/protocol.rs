//! What a Rust worker of the peer benchmark does, whatever its format: it takes one JSON request
//! a line on standard input and answers each with one line. `peers/native` compiles this file too.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use arrow_array::RecordBatch;
use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::StreamWriter;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::network::Traffic;

/// A file format under test.
pub trait Engine {
    type Query: DeserializeOwned;
    type ReadOptions: DeserializeOwned;
    type WriteOptions: DeserializeOwned;

    /// Opens the file and answers the query, pushing the batches to `output` in file order.
    fn read(
        &self,
        path: &Path,
        query: &Self::Query,
        options: &Self::ReadOptions,
        output: &mut Output,
    ) -> Result<()>;

    /// Writes a table of at least one batch.
    fn write(&self, path: &Path, table: &[RecordBatch], options: &Self::WriteOptions)
    -> Result<()>;
}

/// Counts the rows of an answer, and keeps or drops its batches.
pub struct Output {
    pub keep: bool,
    pub rows: usize,
    pub batches: Vec<RecordBatch>,
    /// Set for a modelled network. The kernel counts the reads of a local file.
    pub traffic: Option<Traffic>,
    start: Instant,
}

impl Output {
    pub fn new(keep: bool) -> Self {
        Self { keep, rows: 0, batches: Vec::new(), traffic: None, start: Instant::now() }
    }

    /// Leaves what was done so far out of the time.
    pub fn restart_clock(&mut self) {
        self.start = Instant::now();
    }

    pub fn push(&mut self, batch: RecordBatch) {
        self.rows += batch.num_rows();
        if self.keep {
            self.batches.push(batch);
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "lowercase", bound = "")]
enum Request<E: Engine> {
    /// Holds an Arrow file in memory, repeated to `rows` rows.
    Load { path: PathBuf, rows: usize },
    /// Writes what is held.
    Write { path: PathBuf, options: E::WriteOptions },
    /// Answers a query, and holds the answer if `keep` is set.
    Read { path: PathBuf, query: E::Query, options: E::ReadOptions, keep: bool },
    /// Sends what is held as an Arrow stream, ahead of the reply.
    Send,
    /// Drops what is held.
    Release,
}

/// Answers requests until standard input ends.
pub fn serve<E: Engine>(engine: &E) -> Result<()> {
    let mut held = Vec::new();
    let mut replies = BufWriter::new(io::stdout().lock());
    for line in io::stdin().lines() {
        let request: Request<E> = serde_json::from_str(&line?)?;
        let (mut rows, mut traffic) = (0, None);
        let mut start = Instant::now();
        match request {
            Request::Load { path, rows } => held = load(&path, rows)?,
            Request::Write { path, options } => {
                ensure!(!held.is_empty(), "no table is loaded");
                engine.write(&path, &held, &options)?;
            }
            Request::Read { path, query, options, keep } => {
                let mut output = Output::new(keep);
                engine.read(&path, &query, &options, &mut output)?;
                start = output.start;
                (rows, held, traffic) = (output.rows, output.batches, output.traffic);
            }
            Request::Send => send(&held, &mut replies)?,
            Request::Release => held.clear(),
        }
        let seconds = start.elapsed().as_secs_f64();
        writeln!(replies, "{}", json!({ "seconds": seconds, "rows": rows, "traffic": traffic }))?;
        replies.flush()?;
    }
    Ok(())
}

fn load(path: &Path, rows: usize) -> Result<Vec<RecordBatch>> {
    let source = FileReader::try_new(File::open(path)?, None)?.collect::<Result<Vec<_>, _>>()?;
    ensure!(source.iter().any(|batch| batch.num_rows() > 0), "{} has no rows", path.display());
    let mut missing = rows;
    let repeated = source.iter().cycle().map_while(|batch| {
        let taken = batch.num_rows().min(missing);
        let wanted = missing > 0;
        missing -= taken;
        wanted.then(|| batch.slice(0, taken))
    });
    Ok(repeated.collect())
}

fn send(batches: &[RecordBatch], sink: impl Write) -> Result<()> {
    ensure!(!batches.is_empty(), "no answer is held");
    let mut stream = StreamWriter::try_new(sink, batches[0].schema_ref())?;
    batches.iter().try_for_each(|batch| stream.write(batch))?;
    Ok(stream.finish()?)
}
