//! What a manifest says of one file.

use super::{read_count, read_text};
use crate::cursor::{Cursor, Put};
use crate::error::{Result, corrupt};
use crate::limits::{MAX_FIELDS, MAX_FILES};
use crate::metadata::bounds::{read_entry, write_entry};
use crate::statistics::{Order, Statistics};
use crate::stream::compare_bounds;

/// A file of a versioned data set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DataFile {
    /// Its path within the folder of data. Its `key=value` folders are its partition's values.
    pub path: String,
    /// Its length.
    pub bytes: u64,
    /// The checksum of its footer.
    pub checksum: u32,
    /// Its rows.
    pub rows: u64,
    /// Its stripes.
    pub stripes: u64,
    /// The bounds of some of its columns.
    pub bounds: FileBounds,
}

/// Bounds by the position of their column in the data set's schema, in the type that it has there.
///
/// A file can have more rows than [`Statistics`] can count, so these speak of two rows, of which
/// none, one or both are null if none, some or all of the file's are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileBounds(Vec<u8>);

const ROWS: u32 = 2;

fn read_column<'a>(from: &mut Cursor<'a>) -> Result<(usize, Statistics<'a>)> {
    let column = from.count(MAX_FIELDS)?;
    let entry = read_entry(from)?.filter(|entry| entry.nulls <= ROWS);
    let entry = entry.ok_or_else(|| corrupt("a file's bounds are impossible"))?;
    Ok((column, Statistics { rows: ROWS, ..entry }))
}

impl FileBounds {
    /// Adds a column, from the statistics of all the file's stripes.
    pub fn add(&mut self, column: usize, stripes: &[Statistics], order: Order) {
        let filled = stripes.iter().filter(|stripe| stripe.nulls < stripe.rows);
        let bounds = filled.map(|stripe| stripe.bounds).collect::<Option<Vec<_>>>();
        let has_values = bounds.as_ref().is_none_or(|all| !all.is_empty());
        let has_nulls = stripes.iter().any(|stripe| stripe.nulls > 0);
        let widest = bounds.and_then(|all| {
            let compare = |a: &&[u8], b: &&[u8]| compare_bounds(a, b, order);
            let min = all.iter().map(|bounds| bounds.0).min_by(compare)?;
            Some((min, all.iter().map(|bounds| bounds.1).max_by(compare)?))
        });
        self.push(column, if has_values { has_nulls.into() } else { ROWS }, widest);
    }

    fn push(&mut self, column: usize, nulls: u32, bounds: Option<(&[u8], &[u8])>) {
        self.0.varint(column as u64);
        write_entry(Some((nulls, &bounds.map(|(min, max)| (min.into(), max.into())))), &mut self.0);
    }

    fn columns(&self) -> impl Iterator<Item = (usize, Statistics<'_>)> {
        let mut from = Cursor::new(&self.0);
        std::iter::from_fn(move || (from.left() > 0).then(|| read_column(&mut from).ok())?)
    }

    /// Those of one column.
    pub fn get(&self, column: usize) -> Option<Statistics<'_>> {
        self.columns().find(|(own, _)| *own == column).map(|(_, statistics)| statistics)
    }

    /// The same bounds for another schema, in which each column is at `positions`, or is gone.
    #[must_use]
    pub fn moved(&self, positions: &[Option<usize>]) -> Self {
        let mut moved = Self::default();
        for (column, Statistics { nulls, bounds, .. }) in self.columns() {
            if let Some(Some(position)) = positions.get(column) {
                moved.push(*position, nulls, bounds);
            }
        }
        moved
    }

    fn read(bytes: &[u8]) -> Result<Self> {
        let mut from = Cursor::new(bytes);
        while from.left() > 0 {
            read_column(&mut from)?;
        }
        Ok(Self(bytes.to_vec()))
    }
}

/// A path that cannot lead out of its folder.
pub(super) fn read_path(from: &mut Cursor) -> Result<String> {
    let path = read_text(from)?;
    let is_name = |name: &str| !matches!(name, "" | "." | "..");
    if path.split('/').all(is_name) && !path.contains(['\\', ':', '\0']) {
        return Ok(path);
    }
    Err(corrupt(format!("{path:?} is not a path within the data set")))
}

pub(super) fn read_files(from: &mut Cursor) -> Result<Vec<DataFile>> {
    let count = read_count(from, MAX_FILES, "files")?;
    let file = |_| {
        Ok(DataFile {
            path: read_path(from)?,
            bytes: from.varint()?,
            checksum: from.u32()?,
            rows: from.varint()?,
            stripes: from.varint()?,
            bounds: FileBounds::read(from.bytes()?)?,
        })
    };
    (0..count).map(file).collect()
}

pub(super) fn write_files(files: &[DataFile], out: &mut Vec<u8>) {
    out.varint(files.len() as u64);
    for file in files {
        out.sized(file.path.as_bytes());
        out.varint(file.bytes);
        out.extend(file.checksum.to_le_bytes());
        out.varint(file.rows);
        out.varint(file.stripes);
        out.sized(&file.bounds.0);
    }
}
