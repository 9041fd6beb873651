//! One run: partition a table, and read every partition back. Neither system syncs its file.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::PathBuf;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use clap::ValueEnum;
use dally::{PartitionedWriter, Partitioning, Table, WriteOptions};
use dally_benches::process::{measured, memory, written_bytes};
use serde::{Deserialize, Serialize};

use crate::on_all_cores;
use crate::shuffle::Shuffle;

type Input = StreamReader<BufReader<File>>;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum System {
    Dally,
    Shuffle,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ValueEnum)]
pub enum Spread {
    /// 200 partitions, by hash.
    Even,
    /// 2,000 partitions, by hash.
    Many,
    /// 200 partitions, of which one has 90% of the rows and half are empty.
    Skewed,
}

impl Spread {
    pub fn partitions(self) -> usize {
        if self == Self::Many { 2000 } else { 200 }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub system: System,
    pub spread: Spread,
    pub input: PathBuf,
    pub key: String,
    pub memory: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Seconds, and the processor's.
    pub write: (f64, f64),
    pub read: (f64, f64),
    pub file_bytes: u64,
    pub written_bytes: u64,
    pub peak_bytes: u64,
    /// Of each partition.
    pub rows: Vec<usize>,
}

impl Outcome {
    fn writing<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut result = None;
        let (seconds, cpu) = measured(|| work().map(|done| result = Some(done)))?;
        self.write = (self.write.0 + seconds, self.write.1 + cpu);
        result.context("the work has run")
    }
}

impl Job {
    pub fn run(&self) -> Result<Outcome> {
        let input = StreamReader::try_new_buffered(File::open(&self.input)?, None)?;
        let (path, schema) = (self.input.with_file_name("output"), input.schema());
        let (count, mut outcome) = (self.spread.partitions(), Outcome::default());
        let partitioning = match self.spread {
            Spread::Skewed => Partitioning::by_id(count)?,
            _ => Partitioning::by_hash([&self.key], count)?,
        };
        match self.system {
            System::Dally => {
                let (file, options) =
                    (File::create(&path)?, WriteOptions::default().memory(self.memory));
                let mut writer = PartitionedWriter::new(file, schema, partitioning, options)?;
                self.feed(input, &mut outcome, |batch, ids| match ids {
                    Some(ids) => Ok(writer.write_with_ids(batch, ids)?),
                    None => Ok(writer.write(batch)?),
                })?;
                outcome.writing(|| Ok(writer.finish()?))?;
                outcome.read = measured(|| {
                    let partitions = Table::open(&path)?.partitions()?;
                    let read = |(): &mut (), partition| {
                        dally_benches::drain(&partitions.table(partition)?.scan().threads(1))
                    };
                    on_all_cores(count, || Ok(()), read).map(|rows| outcome.rows = rows)
                })?;
            }
            System::Shuffle => {
                let mut shuffle = Shuffle::new(&path, schema, partitioning, self.memory);
                self.feed(input, &mut outcome, |batch, ids| shuffle.write(batch, ids))?;
                let shuffled = outcome.writing(|| shuffle.finish())?;
                outcome.read = measured(|| {
                    let read = |(): &mut (), partition| shuffled.read(partition);
                    on_all_cores(count, || Ok(()), read).map(|rows| outcome.rows = rows)
                })?;
            }
        }
        outcome.file_bytes = path.metadata()?.len();
        outcome.written_bytes = written_bytes()?;
        outcome.peak_bytes = memory("VmHWM:")?;
        fs::remove_file(path)?;
        Ok(outcome)
    }

    fn feed(
        &self,
        input: Input,
        outcome: &mut Outcome,
        mut write: impl FnMut(&RecordBatch, Option<&[u32]>) -> Result<()>,
    ) -> Result<()> {
        let thousandths = Partitioning::by_hash([&self.key], 1000)?;
        let skew = |share: &u32| if *share < 900 { 1 } else { 2 * (share - 900) };
        for batch in input {
            let (batch, mut ids) = (batch?, None);
            if self.spread == Spread::Skewed {
                ids = Some(thousandths.assign(&batch)?.iter().map(skew).collect::<Vec<_>>());
            }
            outcome.writing(|| write(&batch, ids.as_deref()))?;
        }
        Ok(())
    }
}
