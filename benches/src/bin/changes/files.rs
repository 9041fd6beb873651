//! What an append and a lookup cost as a data set's files grow in number.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, RecordBatchReader};
use dally::{Dataset, Expr, Versioned};
use dally_benches::markdown::{self, milliseconds, ratio};
use dally_benches::timing::timed;

const FILES: [i64; 2] = [100, 10_000];
/// One append in many writes the list of all files, so this many are enough to include some.
const APPENDS: i64 = 300;

/// A row for each of `ids`, in ten columns.
fn rows(ids: std::ops::Range<i64>) -> Result<impl RecordBatchReader> {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(ids));
    let batch =
        RecordBatch::try_from_iter((0..10).map(|column| (format!("c{column}"), ids.clone())))?;
    Ok(RecordBatchIterator::new([Ok(batch.clone())], batch.schema()))
}

pub fn compare(folder: &Path) -> Result<()> {
    let paths = FILES.map(|files| folder.join(files.to_string()));
    let mut lookups = Vec::new();
    for (path, files) in paths.iter().zip(FILES) {
        let one_row_a_file =
            Versioned::at(path).file_bytes(1).tune(|options| options.stripe_rows(1));
        one_row_a_file.append(rows(0..files)?)?;
        let count =
            || Ok(Dataset::open([path])?.scan().filter(Expr::column("c0").eq(7)).count()?);
        let (seconds, found) = timed(count)?;
        ensure!(found == 1, "the lookup found {found} rows");
        lookups.push(seconds);
    }
    let mut means = [0.0; 2];
    for id in 0..APPENDS {
        for (path, mean) in paths.iter().zip(&mut means) {
            let row = rows(id..id + 1)?;
            *mean += timed(|| Ok(Versioned::at(path).append(row)?))?.0 / APPENDS as f64;
        }
    }
    let title = format!("The mean of {APPENDS} appends of one row, and a lookup by bounds");
    markdown::table(&title, "Files at first | Append, ms | Of the first | Opening and lookup, ms");
    for ((files, mean), lookup) in FILES.iter().zip(means).zip(lookups) {
        markdown::row(&[
            files.to_string(),
            milliseconds(mean),
            ratio(mean, means[0]),
            milliseconds(lookup),
        ]);
    }
    Ok(())
}
