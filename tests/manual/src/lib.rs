//! The files that the examples of the manual and of the API read. The manual's are this crate's
//! doctests.

#![forbid(unsafe_code)]

use std::{env, fs};

use dally::arrow::array::RecordBatch;
use dally::{PartitionedWriter, Partitioning, WriteOptions, Writer};
use dally_workload::FeatureTable;
use tempfile::TempDir;

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));

const TABLES: [&str; 5] = [
    "features.dally",
    "monday.dally",
    "tuesday.dally",
    "events/day=2024-05-01/0.dally",
    "events/day=2024-05-02/0.dally",
];

/// Some rows of the feature table.
pub fn batch() -> RecordBatch {
    FeatureTable::new(200, 1).next().expect("the table has rows")
}

/// Makes a folder of files that hold [`batch`], and moves into it. Each doctest is a process.
pub fn enter_samples() -> TempDir {
    let enter = || -> dally::Result<TempDir> {
        let (folder, batch) = (tempfile::tempdir()?, batch());
        env::set_current_dir(&folder)?;

        let mut writer = Writer::new(Vec::new(), batch.schema(), WriteOptions::default())?;
        writer.write(&batch)?;
        let table = writer.finish()?;
        for path in TABLES.map(|name| folder.path().join(name)) {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(path, &table)?;
        }

        let (rule, options) = (Partitioning::by_hash(["user_id"], 8)?, WriteOptions::default());
        let mut writer = PartitionedWriter::new(Vec::new(), batch.schema(), rule, options)?;
        writer.write(&batch)?;
        fs::write("users.dally", writer.finish()?)?;
        Ok(folder)
    };
    enter().expect("the samples can be written")
}
