//! Opening Dally files.

use std::path::Path;

use dally::Table;

/// One file.
pub fn open_file(path: &Path) -> dally::Result<Table> {
    Table::open(path)
}
