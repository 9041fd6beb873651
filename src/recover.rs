//! Rebuilding a file from those of its stripes that are whole.

use std::fmt;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use dally_format::blocks::PartitionIndex;
use dally_format::checksum::is_sound;
use dally_format::error::invalid;
use dally_format::metadata::landmarks::{
    MARK_BYTES, MARK_MAGIC, PROLOGUE_START_BYTES, prologue_length, read_mark, read_prologue,
};
use dally_format::metadata::{Footer, StripeEntry};
use dally_reader::blocks::RawStripes;
use dally_writer::{AtomicFile, Framer};

use crate::{Error, ErrorKind, FileSource, Result, Source, Table};

/// How much is searched for marks at a time.
const WINDOW_BYTES: u64 = 16 << 20;

/// What [`recover`] saved, and what it could not.
#[derive(Clone, Debug, Default)]
pub struct Recovered {
    rows: u64,
    stripes: usize,
    had_footer: bool,
    losses: Vec<Loss>,
}

/// A part of a broken file that held no whole stripe. It prints as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    bytes: Range<u64>,
    rows: Option<u64>,
}

impl Recovered {
    /// The rows of the new file.
    pub fn num_rows(&self) -> u64 {
        self.rows
    }

    /// Its stripes.
    pub fn num_stripes(&self) -> usize {
        self.stripes
    }

    /// Whether the broken file's footer could be read. If not, nothing tells how many rows were
    /// still to come, and its partitions and any metadata that the writer added late are gone.
    pub fn had_footer(&self) -> bool {
        self.had_footer
    }

    /// What was left out, in the order of the file.
    pub fn losses(&self) -> &[Loss] {
        &self.losses
    }
}

impl Loss {
    /// Where it is in the broken file.
    pub fn byte_range(&self) -> Range<u64> {
        self.bytes.clone()
    }

    /// How many rows it held, if it is a damaged stripe that is still listed.
    pub fn num_rows(&self) -> Option<u64> {
        self.rows
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Range { start, end } = self.bytes;
        match self.rows {
            Some(rows) => {
                write!(f, "the stripe of {rows} rows at bytes {start} to {end} is damaged")
            }
            None => write!(f, "bytes {start} to {end} hold no whole stripe"),
        }
    }
}

/// Writes a new file of the whole stripes of one that was cut off, has lost its footer, or is
/// damaged. The broken file stays as it is, and the new one appears whole or not at all. If no row
/// can be saved, a file that is at `output` already stays too, and that is an error.
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// let bytes = std::fs::read("features.dally")?;
/// std::fs::write("cut.dally", &bytes[..bytes.len() - 10])?;
///
/// let recovered = dally::recover("cut.dally", "saved.dally")?;
/// assert_eq!(recovered.num_rows(), dally::Table::open("features.dally")?.num_rows());
/// recovered.losses().iter().for_each(|loss| println!("{loss}"));
/// # Ok::<(), dally::Error>(())
/// ```
pub fn recover(broken: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<Recovered> {
    let mut file = AtomicFile::create(&output)?;
    let open = |path: &Path| FileSource::open(path);
    let recovered = recover_for((broken.as_ref(), output.as_ref()), open, &mut file)?;
    file.commit().map(|()| recovered)
}

/// As [`recover`], to a `sink` that is to be put at `output` if this succeeds.
pub fn recover_for<S: Source>(
    (broken, output): (&Path, &Path),
    open: impl Fn(&Path) -> Result<S>,
    sink: impl Write,
) -> Result<Recovered> {
    let source = open(broken)?;
    // To open a pipe would wait for a writer.
    let old = (output.is_file() || !output.exists()).then(|| open(output).ok()).flatten();
    let (name, old) = (source.name(), old.filter(|old| old.size().is_ok_and(|size| size > 0)));
    let real = |name: &str| Path::new(name).canonicalize().unwrap_or_else(|_| name.into());
    if old.as_ref().is_some_and(|old| real(&old.name()) == real(&name)) {
        return Err(invalid(format!("{name} must stay as it is, so name another output")));
    }
    match (recover_from(source, sink)?, old) {
        (Recovered { rows: 0, .. }, Some(old)) => Err(invalid(format!(
            "{name} has no whole stripe to save, so {} was not replaced",
            old.name()
        ))),
        (recovered, _) => Ok(recovered),
    }
}

/// As [`recover`], from any source to any sink.
pub fn recover_from(source: impl Source, sink: impl Write) -> Result<Recovered> {
    let source: Arc<dyn Source> = Arc::new(source);
    let (found, mut recovered) = (Found::in_file(&source)?, Recovered::default());
    let (mut framer, mut index) = (Framer::like(sink, &found.footer)?, found.partitions);
    let owners = index.as_mut().map(|index| std::mem::take(&mut index.owners)).unwrap_or_default();
    for (number, entry) in found.footer.stripes.iter().enumerate() {
        let bytes = read(&*source, entry.range())?;
        if !is_sound(&bytes, entry.checksum) {
            recovered.losses.push(Loss { bytes: entry.range(), rows: Some(entry.rows.into()) });
            continue;
        }
        framer.copy(*entry, &bytes)?;
        index.iter_mut().for_each(|index| index.owners.push(owners[number]));
        recovered.rows += u64::from(entry.rows);
        recovered.stripes += 1;
    }
    index.iter().for_each(|index| index.write(framer.footer()));
    framer.finish()?;
    recovered.had_footer = found.gaps.is_none();
    recovered
        .losses
        .extend(found.gaps.into_iter().flatten().map(|bytes| Loss { bytes, rows: None }));
    recovered.losses.sort_by_key(|loss| loss.bytes.start);
    Ok(recovered)
}

fn read(source: &dyn Source, range: Range<u64>) -> Result<Bytes> {
    let length = range.end - range.start;
    let bytes = source.read(&[range]).map_err(|error| Error::from(error).context(source.name()))?;
    let whole = bytes.into_iter().next().filter(|bytes| bytes.len() as u64 == length);
    whole.ok_or_else(|| Error::new(ErrorKind::Io, format!("{} gave too few bytes", source.name())))
}

/// The stripes that a file lists, whole or not.
struct Found {
    footer: Footer,
    partitions: Option<PartitionIndex>,
    /// Without a footer: what lies between the stripes that have marks, and after them.
    gaps: Option<Vec<Range<u64>>>,
}

impl Found {
    fn in_file(source: &Arc<dyn Source>) -> Result<Self> {
        match Table::from_source(source.clone()).map(RawStripes) {
            Ok(raw) => {
                let partitions = raw.partition_index()?;
                Ok(Self { footer: raw.footer().clone(), partitions, gaps: None })
            }
            Err(error) if error.kind() == ErrorKind::Corrupt => Self::by_marks(&**source),
            Err(error) => Err(error),
        }
    }

    fn by_marks(source: &dyn Source) -> Result<Self> {
        let size = source.size()?;
        let (mut footer, mut end) = prologue(source, size)?;
        let (mut gaps, marks) = (Vec::new(), memchr::memmem::Finder::new(&MARK_MAGIC));
        for start in (end..size).step_by(WINDOW_BYTES as usize) {
            let window = read(source, start..size.min(start + WINDOW_BYTES + MARK_BYTES as u64))?;
            for at in marks.find_iter(&window) {
                let entry = read_mark(&window[at..], start + at as u64);
                let Some(entry @ StripeEntry { offset, .. }) = entry.filter(|it| it.offset >= end)
                else {
                    continue;
                };
                gaps.push(end..offset);
                end = entry.range().end + MARK_BYTES as u64;
                footer.stripes.push(entry);
            }
        }
        gaps.push(end..size);
        gaps.retain(|gap| !gap.is_empty());
        Ok(Self { footer, partitions: None, gaps: Some(gaps) })
    }
}

/// The footer that the start of a file gives, and where that ends.
fn prologue(source: &dyn Source, size: u64) -> Result<(Footer, u64)> {
    let lost = || {
        let cause = "it has neither a footer nor a whole schema at its start, which only files of \
                     format 2 have";
        Error::new(ErrorKind::Corrupt, format!("{} cannot be recovered: {cause}", source.name()))
    };
    if size < PROLOGUE_START_BYTES as u64 {
        return Err(lost());
    }
    let length = prologue_length(&read(source, 0..PROLOGUE_START_BYTES as u64)?);
    let length = length.filter(|length| *length <= size).ok_or_else(lost)?;
    match read_prologue(&read(source, 0..length)?) {
        Err(error) if error.kind() == ErrorKind::Corrupt => Err(lost()),
        other => other.map(|footer| (footer, length)),
    }
}
