//! One version of a versioned data set: its schema and its files.
//!
//! A manifest names its newest files itself, and the older ones through one immutable list that many
//! versions share. So a reader needs two reads, and most appends neither read nor write the list.

mod file;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::path::Path;

use arrow_schema::SchemaRef;

pub use self::file::{DataFile, FileBounds};
use self::file::{read_files, read_path, write_files};
use super::schema;
use crate::checksum::{crc32c, verify};
use crate::cursor::{Cursor, Put};
use crate::error::{Error, Result, corrupt, invalid, over_limit, unsupported};
use crate::layout::Variants;
use crate::limits::{MAX_FILES, MAX_METADATA_BYTES, MAX_ROWS, MAX_TOKENS, MAX_VERSION};

/// The folder of a data set's manifests.
pub const VERSIONS: &str = "_versions";
/// The folder of its files and lists.
pub const DATA: &str = "_data";

const MANIFEST_MAGIC: &[u8; 8] = b"DALLYLOG";
const LIST_MAGIC: &[u8; 8] = b"DALLYLST";
const FORMAT: u32 = 1;

/// The name of a version's manifest. Later ones sort first, so a store lists the latest at once.
pub fn manifest_name(version: u64) -> String {
    format!("{:012}.v{version}", MAX_VERSION.saturating_sub(version))
}

/// The version whose manifest has this name.
pub fn version_named(name: &str) -> Option<u64> {
    let (rank, number) = name.split_once(".v")?;
    let (sum, version) = (rank.parse::<u64>().ok()?, number.parse::<u64>().ok()?);
    let is_plain = rank.len() == 12 && !rank.starts_with('+') && !number.starts_with(['0', '+']);
    (is_plain && sum.checked_add(version) == Some(MAX_VERSION)).then_some(version)
}

/// Fails unless the data set in `folder` has ever had this version.
pub fn expect_version(folder: impl Display, version: u64, latest: u64) -> Result<()> {
    match (1..=latest).contains(&version) {
        true => Ok(()),
        false => Err(invalid(format!("{folder} has no version {version}; the latest is {latest}"))),
    }
}

/// The name of the file at `path`, if that leads through `folder`.
fn name_within<'a>(path: &'a Path, folder: &str) -> Option<&'a str> {
    path.file_name()?.to_str().filter(|_| path.iter().any(|own| own == folder))
}

/// Whether the path or URL is, by its form, that of a file which a data set's writer made.
pub fn is_data_file(path: &Path) -> bool {
    let name = name_within(path, DATA).unwrap_or_default();
    let [version, seconds, random, _, ..] = Vec::from_iter(name.split(['-', '.']))[..] else {
        return false;
    };
    [version, seconds].iter().all(|number| number.parse::<u64>().is_ok())
        && random.len() == 16
        && u64::from_str_radix(random, 16).is_ok()
}

/// Fails if the path or URL is, by its form, that of a data set's file, list or manifest.
pub fn refuse_immutable(path: &Path) -> Result<()> {
    if is_data_file(path) || name_within(path, VERSIONS).and_then(version_named).is_some() {
        let cause = "it belongs to a versioned data set, whose files never change; name its folder";
        return Err(invalid(cause));
    }
    Ok(())
}

/// What makes a change happen once, however often it is tried.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    /// What the caller gave.
    pub text: String,
    /// That of the commit which had it.
    pub operation: String,
    /// The version which that made.
    pub version: u64,
}

/// What a version holds, and how it came about.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    /// Its number, from 1.
    pub version: u64,
    /// When it was made, in microseconds since 1970.
    pub time: i64,
    /// What made it, such as `append`.
    pub operation: String,
    /// The name of the writer that made it, which no other has.
    pub writer: String,
    /// The table's schema. A file may lack some of it, or hold it in narrower types.
    pub schema: SchemaRef,
    /// How new files are written.
    pub settings: Settings,
    /// The tokens of the latest commits that had one, the oldest first.
    pub tokens: Vec<Token>,
    /// What a later release has added.
    pub additions: Additions,
    /// The files that come first.
    pub list: Option<FileList>,
    /// The files that follow those.
    pub files: Vec<DataFile>,
}

/// What a data set asks of each file that is written for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// The columns of which each file has one value.
    pub partition_by: Vec<String>,
    /// Whether stripes have a row copy.
    pub has_row_copy: bool,
    /// What stripes have an index of, as a writer's options name it.
    pub indexed: Vec<String>,
    /// What stripes are sorted by, likewise.
    pub sorted_by: Vec<String>,
}

/// The room that a manifest leaves for later releases. This one writes none of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Additions {
    /// What a writer or a vacuum must know to change the data set. A reader need not.
    pub writer_features: Vec<String>,
    /// Optional data by name, which a writer that does not know it leaves out of the next version.
    pub sections: Vec<(String, Vec<u8>)>,
}

/// A list of files that is stored apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileList {
    /// Its path within [`DATA`].
    pub path: String,
    /// The checksum that ends it.
    pub checksum: u32,
    /// How many files it names.
    pub files: usize,
    /// The rows of those.
    pub rows: u64,
}

fn start(magic: &[u8; 8]) -> Vec<u8> {
    [&magic[..], &FORMAT.to_le_bytes()].concat()
}

fn seal(mut bytes: Vec<u8>) -> Result<(Vec<u8>, u32)> {
    let checksum = crc32c(&bytes);
    bytes.extend(checksum.to_le_bytes());
    if bytes.len() > MAX_METADATA_BYTES {
        return Err(over_limit("a data set's manifest or list of files passes 1 GiB"));
    }
    Ok((bytes, checksum))
}

/// What lies between the format's number and the checksum, and the checksum.
fn unseal<'a>(bytes: &'a [u8], magic: &[u8; 8], what: &str) -> Result<(Cursor<'a>, u32)> {
    let parts = bytes.split_last_chunk().filter(|(body, _)| body.starts_with(magic));
    let (body, checksum) = parts.ok_or_else(|| corrupt(format!("this is not {what}")))?;
    let (mut from, checksum) = (Cursor::new(&body[magic.len()..]), u32::from_le_bytes(*checksum));
    verify(body, checksum, what)?;
    match from.u32()? {
        FORMAT => Ok((from, checksum)),
        0 => Err(corrupt("there is no manifest format 0")),
        later => Err(unsupported(format!("manifest format {later}"))),
    }
}

fn expect_end(from: &Cursor) -> Result<()> {
    if from.left() == 0 { Ok(()) } else { Err(corrupt("bytes follow the last file")) }
}

fn read_text(from: &mut Cursor) -> Result<String> {
    str::from_utf8(from.bytes()?).map(str::to_owned).map_err(|_| corrupt("a name is not UTF-8"))
}

fn read_texts(from: &mut Cursor) -> Result<Vec<String>> {
    (0..from.count(from.left())?).map(|_| read_text(from)).collect()
}

fn write_texts(texts: &[String], out: &mut Vec<u8>) {
    out.varint(texts.len() as u64);
    texts.iter().for_each(|text| out.sized(text.as_bytes()));
}

fn too_many(most: impl Display, what: &str) -> Error {
    over_limit(format!("a data set has at most {most} {what}"))
}

/// A count that has a limit.
fn read_count(from: &mut Cursor, most: usize, what: &str) -> Result<usize> {
    let count = usize::try_from(from.varint()?).ok();
    count.filter(|count| *count <= most).ok_or_else(|| too_many(most, what))
}

fn sum_rows(first: u64, files: &[DataFile]) -> u64 {
    files.iter().map(|file| file.rows).fold(first, u64::saturating_add)
}

impl Manifest {
    /// How many files the version has.
    pub fn num_files(&self) -> usize {
        self.list.as_ref().map_or(0, |list| list.files) + self.files.len()
    }

    /// How many rows.
    pub fn num_rows(&self) -> u64 {
        sum_rows(self.list.as_ref().map_or(0, |list| list.rows), &self.files)
    }

    fn check_limits(&self) -> Result<()> {
        match () {
            () if self.version > MAX_VERSION => Err(too_many(MAX_VERSION, "versions")),
            () if self.num_files() > MAX_FILES => Err(too_many(MAX_FILES, "files")),
            () if self.num_rows() > MAX_ROWS => Err(too_many(MAX_ROWS, "rows")),
            () => Ok(()),
        }
    }

    /// Fails if only a later release may change the data set from this version on.
    pub fn expect_changeable(&self) -> Result<()> {
        match self.additions.writer_features.first() {
            Some(name) => {
                Err(unsupported(format!("changing a data set with the feature {name:?}")))
            }
            None => Ok(()),
        }
    }

    /// Its bytes.
    pub fn write(&self) -> Result<Vec<u8>> {
        self.check_limits()?;
        let (mut out, settings) = (start(MANIFEST_MAGIC), &self.settings);
        out.varint(self.version);
        out.signed(self.time);
        out.sized(self.operation.as_bytes());
        out.sized(self.writer.as_bytes());
        out.sized(&schema::write(&self.schema, Variants::ByPath)?.0);
        write_texts(&settings.partition_by, &mut out);
        out.push(settings.has_row_copy.into());
        write_texts(&settings.indexed, &mut out);
        write_texts(&settings.sorted_by, &mut out);
        out.varint(self.tokens.len() as u64);
        for Token { text, operation, version } in &self.tokens {
            out.sized(text.as_bytes());
            out.sized(operation.as_bytes());
            out.varint(*version);
        }
        write_texts(&self.additions.writer_features, &mut out);
        out.varint(self.additions.sections.len() as u64);
        for (name, data) in &self.additions.sections {
            out.sized(name.as_bytes());
            out.sized(data);
        }
        out.push(self.list.is_some().into());
        if let Some(list) = &self.list {
            out.sized(list.path.as_bytes());
            out.extend(list.checksum.to_le_bytes());
            out.varint(list.files as u64);
            out.varint(list.rows);
        }
        write_files(&self.files, &mut out);
        Ok(seal(out)?.0)
    }

    /// Where a version's manifest is in the folder.
    pub fn path(version: u64) -> String {
        format!("{VERSIONS}/{}", manifest_name(version))
    }

    /// Reads the bytes that lie at the [path](Self::path) of `version`.
    pub fn of_version(bytes: &[u8], version: u64) -> Result<Self> {
        Self::read(bytes).and_then(|own| match own.version {
            number if number == version => Ok(own),
            number => Err(corrupt(format!("it is the manifest of version {number}"))),
        })
    }

    /// Where its list is in the folder, if it has one.
    pub fn list_path(&self) -> Option<String> {
        self.list.as_ref().map(|list| format!("{DATA}/{}", list.path))
    }

    /// All its files, in the order of its rows, given the bytes of any [list](Self::list_path).
    pub fn all_files(&self, list: &[u8]) -> Result<Vec<DataFile>> {
        let mut files = self.list.as_ref().map_or(Ok(Vec::new()), |own| own.read(list))?;
        files.extend_from_slice(&self.files);
        Ok(files)
    }

    /// Reads what [`Self::write`] gave.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let from = &mut unseal(bytes, MANIFEST_MAGIC, "a manifest")?.0;
        let manifest = Self {
            version: from.varint()?,
            time: from.signed()?,
            operation: read_text(from)?,
            writer: read_text(from)?,
            schema: schema::read(from.bytes()?)?.0.into(),
            settings: Settings {
                partition_by: read_texts(from)?,
                has_row_copy: from.count(1)? == 1,
                indexed: read_texts(from)?,
                sorted_by: read_texts(from)?,
            },
            tokens: (0..read_count(from, MAX_TOKENS, "tokens")?)
                .map(|_| {
                    let (text, operation) = (read_text(from)?, read_text(from)?);
                    Ok(Token { text, operation, version: from.varint()? })
                })
                .collect::<Result<_>>()?,
            additions: Additions {
                writer_features: read_texts(from)?,
                sections: (0..from.count(from.left())?)
                    .map(|_| Ok((read_text(from)?, from.bytes()?.to_vec())))
                    .collect::<Result<_>>()?,
            },
            list: (from.count(1)? == 1).then(|| FileList::read_entry(from)).transpose()?,
            files: read_files(from)?,
        };
        expect_end(from).and_then(|()| manifest.check_limits()).map(|()| manifest)
    }
}

impl FileList {
    /// The list of `files` that is to lie at `path`, and its bytes.
    pub fn write(path: String, files: &[DataFile]) -> Result<(Self, Vec<u8>)> {
        let mut out = start(LIST_MAGIC);
        write_files(files, &mut out);
        let (bytes, checksum) = seal(out)?;
        Ok((Self { path, checksum, files: files.len(), rows: sum_rows(0, files) }, bytes))
    }

    fn read_entry(from: &mut Cursor) -> Result<Self> {
        let (path, checksum) = (read_path(from)?, from.u32()?);
        Ok(Self {
            path,
            checksum,
            files: read_count(from, MAX_FILES, "files")?,
            rows: from.varint()?,
        })
    }

    /// The files that its bytes name.
    pub fn read(&self, bytes: &[u8]) -> Result<Vec<DataFile>> {
        let (mut from, checksum) = unseal(bytes, LIST_MAGIC, "a list of files")?;
        let files = read_files(&mut from)?;
        if (checksum, files.len(), sum_rows(0, &files)) != (self.checksum, self.files, self.rows) {
            return Err(corrupt("this is not the list of files that the manifest names"));
        }
        expect_end(&from).map(|()| files)
    }
}
