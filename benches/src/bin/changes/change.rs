//! One change to the feature table, checked afterwards.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::builder::{Float32Builder, Int32Builder, MapBuilder};
use arrow_array::{
    ArrayRef, Float32Array, Int64Array, RecordBatch, RecordBatchIterator, RecordBatchReader,
};
use dally::{Column, Dataset, Expr, Merge, Table, Versioned, WriteOptions};
use dally_benches::process::{Cost, cost_of};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

const NEW_KEY: i32 = 1000;
const DELETED: &str = "id >= 1000 AND id < 1100";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Copy,
    Rewrite,
    AddKey,
    AddShuffledKey,
    AddColumn,
    DropKey,
    Delete,
    StripeAndCopy,
}

impl Change {
    pub const ALL: [Self; 8] = {
        use Change::*;
        [Copy, Rewrite, AddKey, AddShuffledKey, AddColumn, DropKey, Delete, StripeAndCopy]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Copy => "Copy the files",
            Self::Rewrite => "Decode and write all rows",
            Self::AddKey => "Add a key, matched on `id`",
            Self::AddShuffledKey => "The same, from shuffled rows",
            Self::AddColumn => "Add a column, by position",
            Self::DropKey => "Drop a key",
            Self::Delete => "Delete 100 rows of one stripe",
            Self::StripeAndCopy => "Rewrite that stripe, and copy its file",
        }
    }

    pub fn is_edit(self) -> bool {
        !matches!(self, Self::Copy | Self::Rewrite | Self::StripeAndCopy)
    }

    /// The new rows, for a table of so many.
    fn data(self, rows: i64) -> Result<impl RecordBatchReader> {
        let mut ids = Vec::from_iter(0..rows);
        if self == Self::AddShuffledKey {
            ids.shuffle(&mut SmallRng::seed_from_u64(1));
        }
        let value = |id: &i64| (*id as f32).sin();
        let batch = if self == Self::AddColumn {
            let values: ArrayRef = Arc::new(Float32Array::from_iter_values(ids.iter().map(value)));
            RecordBatch::try_from_iter([("label", values)])?
        } else {
            let mut maps = MapBuilder::new(None, Int32Builder::new(), Float32Builder::new());
            for id in &ids {
                maps.keys().append_value(NEW_KEY);
                maps.values().append_value(value(id));
                maps.append(true)?;
            }
            let ids: ArrayRef = Arc::new(Int64Array::from(ids));
            RecordBatch::try_from_iter([("id", ids), ("dense_features", Arc::new(maps.finish()))])?
        };
        Ok(RecordBatchIterator::new([Ok(batch.clone())], batch.schema()))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub folder: PathBuf,
    pub change: Change,
}

impl Job {
    pub fn run(&self) -> Result<Cost> {
        let (before, data_set) = (Dataset::open([&self.folder])?, Versioned::at(&self.folder));
        let (rows, output) = (before.num_rows()?, |name: usize| self.folder.join(name.to_string()));
        let copy = |(number, file): (usize, &str)| {
            fs::copy(file, output(number)).and_then(|_| File::open(output(number))?.sync_all())
        };
        let (data, first) =
            (self.change.data(rows as i64)?, before.files().next().context("no file")?);
        let cost = cost_of(|| {
            match self.change {
                Change::Copy => before.files().enumerate().try_for_each(copy)?,
                Change::Rewrite => Merge::paths(before.files())
                    .rewrite(WriteOptions::default())
                    .write_file(output(0))?,
                Change::AddKey | Change::AddShuffledKey => _ = data_set.add(data, Some("id"))?,
                Change::AddColumn => {
                    _ = data_set.with_version(data_set.version()?.unwrap_or(0)).add(data, None)?
                }
                Change::DropKey => _ = data_set.drop([Column::new("dense_features").keys([3])])?,
                Change::Delete => _ = data_set.delete(Expr::parse(DELETED)?)?,
                Change::StripeAndCopy => {
                    let stripe = Merge::tables([Table::open(first)?.stripes([0])?]);
                    stripe.rewrite(WriteOptions::default()).write_to(std::io::sink())?;
                    copy((0, first))?;
                }
            }
            Ok(())
        })?;
        let (filter, expected) = match self.change {
            Change::AddKey | Change::AddShuffledKey => ("dense_features[1000] IS NOT NULL", rows),
            Change::AddColumn => ("label IS NOT NULL", rows),
            Change::DropKey => ("dense_features[3] IS NULL", rows),
            Change::Delete => ("id >= 0", rows - 100),
            _ => return Ok(cost),
        };
        let found = Dataset::open([&self.folder])?.scan().filter(Expr::parse(filter)?).count()?;
        ensure!(found == expected, "{found} rows have {filter}, and not {expected}");
        Ok(cost)
    }
}
