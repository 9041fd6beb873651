//! What files hold, as text and as JSON.

mod json;
mod text;

use std::cmp::Reverse;

use arrow_schema::SchemaRef;
use dally::Partitioning;
use dally::internal::inspect::{Contents, FieldContents, FileContents, KeyContents, TypedKey};

pub struct Report {
    pub schema: SchemaRef,
    pub contents: Contents,
}

/// Some stripes.
#[derive(Clone, Copy, Default)]
struct Sum {
    stripes: u64,
    rows: u64,
    bytes: u64,
}

impl Sum {
    fn of(files: &[FileContents]) -> Self {
        let stripes = || files.iter().flat_map(|file| &file.stripes);
        Self {
            stripes: stripes().count() as u64,
            rows: stripes().map(|(stripe, _)| u64::from(stripe.rows)).sum(),
            bytes: files.iter().map(|file| file.bytes).sum(),
        }
    }
}

impl Report {
    /// The rule and each partition, if all files are partitioned alike.
    fn partitions(&self) -> Option<(&Partitioning, Vec<Sum>)> {
        let files = &self.contents.files;
        let rule = files.first()?.partitioning.as_ref()?;
        let mut sums = vec![Sum::default(); rule.count()];
        for file in files {
            file.partitioning.as_ref().filter(|own| *own == rule)?;
            for (stripe, partition) in &file.stripes {
                let sum = &mut sums[*partition];
                sum.stripes += 1;
                sum.rows += u64::from(stripe.rows);
                sum.bytes += stripe.length;
            }
        }
        Some((rule, sums))
    }
}

/// The largest first, and then the most common.
fn sorted_keys(map: &FieldContents) -> Vec<(&TypedKey, &KeyContents)> {
    let mut keys = Vec::from_iter(&map.keys);
    keys.sort_unstable_by_key(|&(key, KeyContents { rows, stored })| {
        (Reverse((stored.as_ref().map(|stored| stored.bytes), *rows)), key)
    });
    keys
}
