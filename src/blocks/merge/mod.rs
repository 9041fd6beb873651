//! Joining files into one.

mod copy;
mod inputs;
mod remote;
mod rewrite;

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::SchemaRef;
use dally_writer::AtomicFile;

use self::copy::Copier;
use self::inputs::{Inputs, Open};
use self::rewrite::Rewriter;
use crate::inputs::InputFile;
use crate::{Error, Result, Table, WriteOptions};

/// Joins files, in the order given, by copying their stripes and writing only a new footer.
///
/// Every stripe's checksum is verified. The inputs must mean the same table, but their maps may
/// have different keys. Where they hold it in different types, such as `Utf8` and `Utf8View`, the
/// rows are written anew. Row copies and indexes are kept in either case. If all are partitioned
/// alike the output is too, and otherwise it is an ordinary table.
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// use dally::{Merge, Table};
///
/// Merge::paths(["monday.dally", "tuesday.dally"]).write_file("week.dally")?;
///
/// let rows = |path| Table::open(path).map(|table| table.num_rows());
/// assert_eq!(rows("week.dally")?, rows("monday.dally")? + rows("tuesday.dally")?);
/// # Ok::<(), dally::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Merge {
    /// For each input, the schema of the versioned data set that it belongs to.
    schemas: Arc<[Option<SchemaRef>]>,
    open: Open,
    buffer_bytes: usize,
    rewrite: Option<WriteOptions>,
    /// A pair that a rewrite puts in the table's metadata.
    metadata: Option<(String, String)>,
}

impl Merge {
    /// Of the tables that `open` gives for `inputs`, which may be local or remote.
    ///
    /// Only some stay open at a time, so `open` may be called more than once for an input, and on
    /// several threads at once.
    pub fn new<I: Send + Sync + 'static>(
        inputs: impl IntoIterator<Item = I>,
        open: impl Fn(&I) -> Result<Table> + Send + Sync + 'static,
    ) -> Self {
        let inputs: Vec<I> = inputs.into_iter().collect();
        let schemas = vec![None; inputs.len()].into();
        let open = Arc::new(move |input| open(&inputs[input]));
        Self { schemas, open, buffer_bytes: 32 << 20, rewrite: None, metadata: None }
    }

    /// Of local files.
    pub fn paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self::new(paths.into_iter().map(|path| path.as_ref().to_owned()), |path| Table::open(path))
    }

    /// Of tables that are open, which may be partitions or chosen stripes.
    pub fn tables(tables: impl IntoIterator<Item = Table>) -> Self {
        Self::new(tables, |table| Ok(table.clone()))
    }

    /// The size of each of the two buffers. The default is 32 MiB.
    ///
    /// An input up to this size is fetched in one read, while the one before it is written, and
    /// remote ones that fit together are fetched together. A larger one goes stripe by stripe, and
    /// a buffer grows to hold the largest stripe.
    pub fn buffer_bytes(self, bytes: usize) -> Self {
        Self { buffer_bytes: bytes, ..self }
    }

    /// Decodes the rows and writes them anew, which turns small stripes into full ones and lets
    /// the inputs' schemas differ: columns are matched by name. The output has only the row copy and
    /// the indexes that `options` ask for.
    pub fn rewrite(self, options: WriteOptions) -> Self {
        Self { rewrite: Some(options), ..self }
    }

    /// Writes to a path, which may be an input's. The file appears whole or not at all.
    pub fn write_file(&self, path: impl AsRef<Path>) -> Result<()> {
        self.start(path)?.finish()
    }

    /// Writes to any sink, and gives it back. After an error, what it holds has no footer.
    pub fn write_to<W: Write>(&self, sink: W) -> Result<W> {
        self.work(|| Ok(sink))?.run()
    }

    /// As [`write_file`](Self::write_file), in steps, so that you can show progress or give up.
    pub fn start(&self, path: impl AsRef<Path>) -> Result<Merging> {
        let work =
            self.work(|| Ok(Output(AtomicFile::create(&path)?, path.as_ref().to_owned())))?;
        Ok(Merging { total_rows: work.total_rows, rows: 0, work: Ok(work) })
    }

    /// Checks all inputs before it asks for the sink.
    fn work<W: Write>(&self, sink: impl FnOnce() -> Result<W>) -> Result<Work<W>> {
        let (inputs, joined) =
            Inputs::survey(&self.schemas, self.open.clone(), self.rewrite.is_some())?;
        let (total_rows, had_partitions) = (inputs.rows(), inputs.any_is_partitioned());
        let buffer_bytes = self.buffer_bytes as u64;
        let method = if self.rewrite.is_none() && inputs.are_stored_as(joined.schema())? {
            Method::Copy(Copier::new(inputs, joined.schema().clone(), buffer_bytes, sink)?.into())
        } else {
            let options = self.rewrite.clone().unwrap_or_else(|| inputs.write_options());
            let mut rewriter = Rewriter::new(inputs, joined, buffer_bytes, options, sink)?;
            if let Some((key, value)) = self.metadata.clone() {
                rewriter.framer.insert_metadata(key, value);
            }
            Method::Rewrite(rewriter.into())
        };
        Ok(Work { method, total_rows, had_partitions })
    }
}

/// As [`Merge::new`]. The files of a versioned data set count as having its schema.
pub fn merge_of(
    inputs: Vec<InputFile>,
    open: impl Fn(&InputFile) -> Result<Table> + Send + Sync + 'static,
) -> Merge {
    let schemas = inputs.iter().map(|input| input.schema.clone()).collect();
    Merge { schemas, ..Merge::new(inputs, open) }
}

/// For a rewrite that sorts: replaces metadata which describes rows by their places.
pub fn with_metadata(merge: Merge, (key, value): (String, String)) -> Merge {
    Merge { metadata: Some((key, value)), ..merge }
}

/// As [`Merge::write_to`]. Returns whether an input had partitions that the output does not keep.
pub fn merge_into(merge: &Merge, sink: impl Write) -> Result<bool> {
    let work = merge.work(|| Ok(sink))?;
    let keeps_partitions = match &work.method {
        Method::Copy(copier) => copier.index.is_some(),
        Method::Rewrite(rewriter) => rewriter.index.is_some(),
    };
    let drops_partitions = work.had_partitions && !keeps_partitions;
    work.run().map(|_| drops_partitions)
}

impl fmt::Debug for Merge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut merge = f.debug_struct("Merge");
        merge.field("inputs", &self.schemas.len()).field("buffer_bytes", &self.buffer_bytes);
        merge.field("rewrite", &self.rewrite).finish_non_exhaustive()
    }
}

/// A merge that is under way.
///
/// If it fails or is dropped, its thread has ended by the time that returns, and no output is left.
#[must_use = "the output appears only when it is finished"]
pub struct Merging {
    work: Result<Work<Output>>,
    rows: u64,
    total_rows: u64,
}

impl Merging {
    /// Writes the next buffer or batch. Returns false if none was left.
    pub fn advance(&mut self) -> Result<bool> {
        let advanced = self.work.as_mut().map_err(|failure| failure.clone())?.advance();
        let rows = advanced.inspect_err(|error| self.work = Err(error.clone()))?;
        self.rows += rows.unwrap_or(0);
        Ok(rows.is_some())
    }

    /// The rows merged so far.
    pub fn merged_rows(&self) -> u64 {
        self.rows
    }

    /// The rows of all inputs.
    pub fn total_rows(&self) -> u64 {
        self.total_rows
    }

    /// Writes whatever is left and the footer, syncs the file, and puts it in place.
    pub fn finish(mut self) -> Result<()> {
        while self.advance()? {}
        self.work?.finish()?.0.commit()
    }
}

impl fmt::Debug for Merging {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut merging = f.debug_struct("Merging");
        merging.field("rows", &self.rows).field("total_rows", &self.total_rows);
        merging.finish_non_exhaustive()
    }
}

/// Puts its path in its errors, so that they are not taken for an input's.
struct Output(AtomicFile, PathBuf);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write(bytes).map_err(|error| {
            std::io::Error::new(error.kind(), Error::from(error).context(self.1.display()))
        })
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

struct Work<W: Write> {
    method: Method<W>,
    total_rows: u64,
    had_partitions: bool,
}

enum Method<W: Write> {
    Copy(Box<Copier<W>>),
    Rewrite(Box<Rewriter<W>>),
}

impl<W: Write> Work<W> {
    /// Merges some rows and says how many, unless none are left.
    fn advance(&mut self) -> Result<Option<u64>> {
        match &mut self.method {
            Method::Copy(copier) => copier.advance(),
            Method::Rewrite(rewriter) => rewriter.advance(),
        }
    }

    fn run(mut self) -> Result<W> {
        while self.advance()?.is_some() {}
        self.finish()
    }

    fn finish(self) -> Result<W> {
        match self.method {
            Method::Copy(copier) => copier.finish(),
            Method::Rewrite(rewriter) => rewriter.finish(),
        }
    }
}
