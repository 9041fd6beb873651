//! The tables, in each format. Parquet files are kept; Dally's are written anew when unreadable.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use dally::WriteOptions;
use dally_workload::{FeatureTable, REFERENCE_ROWS};
use datafusion::arrow::array::RecordBatch;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::{Compression, ZstdLevel};
use datafusion::parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use datafusion::parquet::schema::types::ColumnPath;

/// They get no dictionary, which a reader would have to load whole.
const LARGE_LEAVES: [&str; 6] = [
    "id",
    "ts",
    "user_id",
    "score",
    "dense_features.entries.value",
    "sparse_features.entries.value.list.item",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Table {
    Features,
    Lineitem,
}

pub struct Files {
    pub dally: PathBuf,
    /// Each with what sets it apart.
    pub parquet: Vec<(&'static str, PathBuf)>,
}

impl Table {
    fn batches(self) -> Box<dyn Iterator<Item = RecordBatch>> {
        match self {
            Self::Features => Box::new(FeatureTable::new(REFERENCE_ROWS, 1)),
            Self::Lineitem => Box::new(dally_benches::lineitem(1.0)),
        }
    }

    /// All have a page index.
    fn parquet_layouts(self) -> Vec<(&'static str, WriterPropertiesBuilder)> {
        let zstd =
            WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
        if self == Self::Lineitem {
            return vec![
                ("zstd", zstd.clone()),
                ("Snappy", zstd.set_compression(Compression::SNAPPY)),
            ];
        }
        let large = LARGE_LEAVES.iter().fold(zstd, |properties, leaf| {
            let path = ColumnPath::new(leaf.split('.').map(String::from).collect());
            properties.set_column_dictionary_enabled(path, false)
        });
        let large = large.set_max_row_group_row_count(Some(65_536));
        vec![
            ("1 MiB pages", large.clone()),
            ("16 KiB pages", large.set_data_page_size_limit(16 << 10)),
        ]
    }

    /// Writes those that are missing.
    pub fn files(self) -> Result<Files> {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
        fs::create_dir_all(folder)?;
        let stem = if self == Self::Features { "features" } else { "lineitem" };
        let dally = folder.join(format!("{stem}.dally"));
        if dally::Table::open(&dally).is_err() {
            dally_benches::write(&dally, self.batches(), WriteOptions::default())?;
        }
        let mut parquet = Vec::new();
        for (layout, properties) in self.parquet_layouts() {
            let path = folder.join(format!("{stem}-{}.parquet", layout.replace(' ', "-")));
            if !path.exists() {
                self.write_parquet(&path, properties.build())?;
            }
            parquet.push((layout, path));
        }
        Ok(Files { dally, parquet })
    }

    fn write_parquet(self, path: &Path, properties: WriterProperties) -> Result<()> {
        let (mut batches, unfinished) = (self.batches().peekable(), path.with_extension("tmp"));
        let schema = batches.peek().expect("the tables have rows").schema();
        let mut writer =
            ArrowWriter::try_new(File::create(&unfinished)?, schema, Some(properties))?;
        batches.try_for_each(|batch| writer.write(&batch))?;
        writer.close()?;
        Ok(fs::rename(unfinished, path)?)
    }
}
