//! Columns that a file lacks, and that a `key=value` folder in its path gives instead.
//!
//! DataFusion does this only for a table's partition columns, which every file must then have as
//! folders.

use datafusion::arrow::datatypes::Schema;
use object_store::path::Path;
use percent_encoding::percent_decode_str;

const NULL_NAME: &str = "__HIVE_DEFAULT_PARTITION__";

/// A column of the table, by its index, and its value as text.
pub type FolderValue = (usize, String);

/// Where folders repeat a key, the innermost counts. Nulls are left out, as missing columns are
/// null already.
pub fn folder_values(path: &Path, stored: &Schema, table: &Schema) -> Vec<FolderValue> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy();
    let folders = path.as_ref().rsplit('/').skip(1).filter_map(|folder| folder.split_once('='));
    let mut values: Vec<FolderValue> = Vec::new();
    for (name, value) in folders.map(|(name, value)| (decode(name), decode(value))) {
        if let Some((column, _)) = table.column_with_name(&name)
            && stored.column_with_name(&name).is_none()
            && values.iter().all(|(known, _)| *known != column)
        {
            values.push((column, value.into()));
        }
    }
    values.retain(|(_, value)| value != NULL_NAME);
    values
}
