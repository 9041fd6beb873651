//! Files whose rows are told apart by their ids.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dally::arrow::array::cast::AsArray;
use dally::arrow::array::types::Int64Type;
use dally::arrow::array::{ArrayRef, BinaryArray, Int64Array, RecordBatch};
use dally::{Bytes, Dataset, DatasetOptions, Result, Scan};

use crate::support::Random;
use crate::support::write::{stripes_of, write_batches};

/// An `id`, and a `blob` of this many bytes that cannot be compressed.
pub fn batch(ids: Range<i64>, blob_bytes: usize) -> RecordBatch {
    let blob = |id: i64| {
        let mut random = Random::new(id as u64);
        let mut blob = Vec::with_capacity(blob_bytes);
        (0..blob_bytes / 8).for_each(|_| blob.extend_from_slice(&random.bits().to_le_bytes()));
        blob
    };
    let blobs: ArrayRef = Arc::new(BinaryArray::from_iter_values(ids.clone().map(blob)));
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(ids));
    RecordBatch::try_from_iter([("id", ids), ("blob", blobs)]).unwrap()
}

pub fn striped(ids: Range<i64>, stripe_rows: usize, blob_bytes: usize) -> Bytes {
    let batch = batch(ids, blob_bytes);
    write_batches(&batch.schema(), [batch], stripes_of(stripe_rows))
}

/// One small stripe.
pub fn small(ids: Range<i64>) -> Bytes {
    striped(ids, 1000, 8)
}

pub fn put(folder: &Path, name: &str, bytes: &[u8]) -> PathBuf {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, bytes).unwrap();
    path
}

pub fn ids_of(batch: &RecordBatch) -> Vec<i64> {
    batch.column_by_name("id").unwrap().as_primitive::<Int64Type>().values().to_vec()
}

pub fn try_ids(scan: &Scan) -> Result<Vec<i64>> {
    let batches = scan.batches()?.collect::<Result<Vec<_>>>()?;
    Ok(batches.iter().flat_map(ids_of).collect())
}

#[track_caller]
pub fn ids(scan: &Scan) -> Vec<i64> {
    try_ids(scan).unwrap()
}

pub fn span(ids: Range<i64>) -> Vec<i64> {
    ids.collect()
}

/// A data set of files in memory, which are named `0.dally`, `1.dally` and so on.
pub fn in_memory(files: &[Bytes], options: DatasetOptions) -> Result<Dataset> {
    let (names, files) = ((0..files.len()).map(name_of), files.to_vec());
    Dataset::open_with(names, options.opener(move |name| Ok(files[number_of(name)].clone())))
}

pub fn name_of(file: usize) -> String {
    format!("{file}.dally")
}

pub fn number_of(name: &str) -> usize {
    name.rsplit('/').next().unwrap().trim_end_matches(".dally").parse().unwrap()
}
