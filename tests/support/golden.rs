//! The golden files, and the rows that each must give.

use std::fs::{self, File};
use std::path::PathBuf;

use arrow_ipc::reader::StreamReader;
use dally::Bytes;
use dally::arrow::datatypes::SchemaRef;

use super::Rows;

pub struct Golden {
    pub name: String,
    pub bytes: Bytes,
    pub schema: SchemaRef,
    pub rows: Rows,
}

/// How many `.dally` files each version has, from the first.
const COUNTS: [usize; 2] = [29, 24];

/// The block stream of each version.
pub const STREAMS: [&str; 2] = ["stream.blocks", "stream_with_lookups.blocks"];

pub fn root() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/golden"].iter().collect()
}

pub fn folder(version: usize) -> PathBuf {
    root().join(format!("v{version}"))
}

/// Whether the sums of `folder` list this file. Then it is never made again, even if it is missing.
pub fn is_frozen(folder: &str, name: &str) -> bool {
    let sums = fs::read_to_string(root().join(format!("{folder}.sha256"))).unwrap_or_default();
    sums.contains(&format!("  {folder}/{name}"))
}

/// No two versions have a file of the same name.
pub fn path(name: &str) -> PathBuf {
    let mut paths = (1..=COUNTS.len()).map(|version| folder(version).join(name));
    paths.find(|path| path.exists()).expect(name)
}

impl Golden {
    pub fn named(name: &str) -> Self {
        let expected = File::open(path(name).with_extension("arrows")).unwrap();
        let batches = StreamReader::try_new(expected, None).unwrap();
        let (schema, bytes) = (batches.schema(), fs::read(path(name)).unwrap().into());
        let rows = Rows::collect(&schema, batches.map(|batch| Ok(batch?))).unwrap();
        Self { name: name.to_owned(), bytes, schema, rows }
    }

    /// Every `.dally` file.
    pub fn all() -> Vec<Self> {
        (1..=COUNTS.len()).flat_map(Self::of_version).collect()
    }

    pub fn of_version(version: usize) -> Vec<Self> {
        let entries = fs::read_dir(folder(version)).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names = Vec::from_iter(names.filter(|name| name.ends_with(".dally")));
        names.sort();
        assert_eq!(names.len(), COUNTS[version - 1]);
        names.iter().map(|name| Self::named(name)).collect()
    }
}
