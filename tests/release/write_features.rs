//! Writes the file that the README's example reads. `.ci/release` runs both outside the checkout.

use dally::{FileWriter, Result, WriteOptions};
use dally_workload::{FeatureTable, schema};

/// Enough for a few to have the label that the example asks for.
const ROWS: usize = 10_000;

fn main() -> Result<()> {
    let mut writer = FileWriter::create("features.dally", schema(), WriteOptions::default())?;
    for batch in FeatureTable::new(ROWS, 1) {
        writer.write(&batch)?;
    }
    writer.finish()
}
