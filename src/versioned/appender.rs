//! Writing stripes to the files of any number of partitions.
//!
//! Only one stripe is ever open, and only so many files. So memory does not grow with the partitions.

use std::collections::HashMap;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use dally_format::metadata::StripeEntry;
use dally_format::metadata::manifest::{DataFile, Settings};
use dally_writer::{Framer, StripeBuilder};

use super::output::{Output, Sink};
use super::{Versioned, settings};
use crate::Result;

/// Each takes a file descriptor.
const MOST_OPEN_FILES: usize = 100;

struct OpenFile {
    framer: Framer<Sink>,
    /// How many files were started before it.
    number: usize,
}

pub(super) struct Appender<'a> {
    output: &'a mut Output,
    schema: SchemaRef,
    file_bytes: u64,
    stripe: StripeBuilder,
    /// The folder that the open stripe is for, or else the last stripe was.
    pub folder: String,
    open: HashMap<String, OpenFile>,
    /// What the open files may take together, and what each does.
    room: usize,
    file_memory: usize,
    finished: Vec<(usize, DataFile)>,
}

impl<'a> Appender<'a> {
    /// Its open stripe takes at most `memory`. Open files take up to an eighth of the whole budget.
    pub fn new(
        data_set: &Versioned,
        output: &'a mut Output,
        (schema, settings): (&SchemaRef, &Settings),
        memory: usize,
    ) -> Result<Self> {
        let options = settings::write_options(settings).memory(memory.max(1));
        let options = data_set.tuning.iter().fold(options, |options, tune| tune(options));
        Ok(Self {
            output,
            schema: schema.clone(),
            file_bytes: data_set.file_bytes,
            // A delete would not find a value in a stripe that only lists it.
            stripe: StripeBuilder::without_unused_values(schema.clone(), options)?,
            folder: String::new(),
            open: HashMap::new(),
            room: data_set.memory / 8,
            file_memory: 0,
            finished: Vec::new(),
        })
    }

    /// Adds rows, all of which belong in `folder`.
    pub fn write(&mut self, folder: &str, batch: &RecordBatch) -> Result<()> {
        self.stripe.check(batch)?;
        self.turn_to(folder)?;
        let mut done = 0;
        while self.stripe.fill(batch, &mut done)? {
            self.end_stripe()?;
        }
        Ok(())
    }

    /// Adds a stripe as it is.
    pub fn copy(&mut self, folder: &str, entry: StripeEntry, bytes: &[u8]) -> Result<()> {
        self.end_stripe()?;
        self.turn_to(folder)?;
        let mut file = self.take_file()?;
        file.framer.copy(entry, bytes)?;
        self.put_back(file)
    }

    fn turn_to(&mut self, folder: &str) -> Result<()> {
        if folder == self.folder {
            return Ok(());
        }
        self.end_stripe()?;
        let most = (self.room / self.file_memory.max(1)).clamp(1, MOST_OPEN_FILES);
        // Partitions come round in turn, so the one that was just written is needed last.
        if self.open.len() >= most
            && !self.open.contains_key(folder)
            && let Some(file) = self.open.remove(&self.folder)
        {
            self.close(file)?;
        }
        folder.clone_into(&mut self.folder);
        Ok(())
    }

    fn take_file(&mut self) -> Result<OpenFile> {
        if let Some(file) = self.open.remove(&self.folder) {
            return Ok(file);
        }
        let sink = self.output.create(&self.folder)?;
        self.file_memory = sink.target.memory();
        let number = self.finished.len() + self.open.len();
        Ok(OpenFile { framer: Framer::new(sink, self.schema.clone())?, number })
    }

    fn put_back(&mut self, file: OpenFile) -> Result<()> {
        if file.framer.bytes_written() >= self.file_bytes {
            return self.close(file);
        }
        self.open.insert(self.folder.clone(), file);
        Ok(())
    }

    fn end_stripe(&mut self) -> Result<()> {
        if self.stripe.rows() == 0 {
            return Ok(());
        }
        let mut file = self.take_file()?;
        file.framer.stripe(|sink| self.stripe.finish(sink))?;
        self.put_back(file)
    }

    fn close(&mut self, file: OpenFile) -> Result<()> {
        self.finished.push((file.number, file.framer.finish()?.finish(&self.schema)?));
        Ok(())
    }

    /// Completes the files so far, and gives them in the order in which they were started.
    pub fn finish(&mut self) -> Result<Vec<DataFile>> {
        self.end_stripe()?;
        std::mem::take(&mut self.open).into_values().try_for_each(|file| self.close(file))?;
        self.finished.sort_unstable_by_key(|(number, _)| *number);
        Ok(self.finished.drain(..).map(|(_, file)| file).collect())
    }
}
