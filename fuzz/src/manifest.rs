//! Reading a versioned data set with other bytes in the place of a manifest or a list.

use std::path::{Path, PathBuf};
use std::{env, fs, process};

use dally::{Bytes, Dataset, DatasetOptions, Expr, Result};
use dally_format::metadata::manifest::{Manifest, version_named};

const FILTERS: [&str; 4] =
    ["id >= 0", "id IN (3, 13) OR score IS NULL", "day LIKE 'm%'", "day > 'a' AND score < 2"];

/// The copy that this process changes.
fn folder() -> PathBuf {
    env::temp_dir().join(format!("dally-fuzz-{}", process::id()))
}

/// Copies the data set at `golden`, and gives the path and the bytes of each manifest and list.
pub fn parts(golden: &Path) -> Vec<(PathBuf, Bytes)> {
    let (mut folders, mut parts) = (vec![PathBuf::new()], Vec::new());
    while let Some(within) = folders.pop() {
        fs::create_dir_all(folder().join(&within)).expect("a temporary folder");
        for entry in fs::read_dir(golden.join(&within)).expect("a golden data set").flatten() {
            let path = within.join(entry.file_name());
            let Ok(bytes) = fs::read(entry.path()) else {
                folders.push(path);
                continue;
            };
            fs::write(folder().join(&path), &bytes).expect("a copy");
            parts
                .extend((path.extension() != Some("dally".as_ref())).then(|| (path, bytes.into())));
        }
    }
    parts.sort();
    assert!(parts.iter().all(|(path, _)| read(path, 0).is_ok()), "it does not read as it is");
    parts
}

pub fn read_with(path: &Path, (part, own): (&[u8], &[u8]), query: u32) {
    if let Ok(manifest) = Manifest::read(part) {
        let again = manifest.write().and_then(|bytes| Manifest::read(&bytes));
        assert_eq!(again.expect("what was read can be written").files, manifest.files);
    }
    fs::write(folder().join(path), part).expect("a copy");
    _ = read(path, query);
    fs::write(folder().join(path), own).expect("a copy");
}

fn read(path: &Path, query: u32) -> Result<()> {
    let version = path.file_name().and_then(|name| version_named(name.to_str()?));
    let options = version.into_iter().fold(DatasetOptions::default(), DatasetOptions::version);
    let dataset = Dataset::open_with([folder()], options)?;
    let (rows, scan) = (dataset.num_rows()?, dataset.scan().threads(1));
    let filter = Expr::parse(FILTERS[query as usize % FILTERS.len()])?;
    for batch in scan.clone().filter(filter).batches()? {
        for column in batch?.columns() {
            column.to_data().validate_full().expect("a valid array");
        }
    }
    scan.take(&[u64::from(query >> 8) % rows.max(1)]).map(drop)
}
