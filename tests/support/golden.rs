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

pub fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/golden/v1", name].iter().collect()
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
        let entries = fs::read_dir(path("")).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names = Vec::from_iter(names.filter(|name| name.ends_with(".dally")));
        names.sort();
        assert_eq!(names.len(), 29);
        names.iter().map(|name| Self::named(name)).collect()
    }
}
