//! Quotes that may not mean what they mean in CSV.

use super::layout::Layout;
use super::rows::{Cell, Row};

pub const BACKSLASHES: &str = r#"a quote is escaped as \", where CSV has """#;

/// What to tell of a row that was read, but perhaps not as its writer meant.
pub fn doubt(row: Row, layout: &Layout) -> Option<String> {
    let line = row.line;
    if has_backslashes(row) {
        return Some(format!("line {line}: {BACKSLASHES}, so such cells are kept as written"));
    }
    let lines = row.cells().enumerate().find_map(|(at, cell)| swallowed(cell, at, row, layout))?;
    Some(format!(
        "line {line}: quotes make one row of {lines} lines that each look like a row; \
         --no-quotes reads quotes as text"
    ))
}

pub fn has_backslashes(row: Row) -> bool {
    row.has_odd_quotes && row.cells().any(|cell| !cell.quoted && cell.raw.contains("\\\""))
}

/// The number of the cell's lines, if without its quotes each would have the table's width.
fn swallowed(cell: Cell, index: usize, row: Row, layout: &Layout) -> Option<usize> {
    let width = layout.columns.len();
    // Whoever doubles quotes within a cell has meant those around it.
    if width == 1 || !cell.quoted || cell.raw.contains('"') {
        return None;
    }
    let cells = |line: &str| line.split(char::from(layout.dialect.delimiter)).count();
    let (first, rest) = cell.raw.split_once(['\n', '\r'])?;
    let mut between = rest.split(['\n', '\r']);
    let last = between.next_back()?;
    let between = between.filter(|line| !line.is_empty());
    let are_rows = index + cells(first) == width
        && cells(last) + (row.len() - index - 1) == width
        && between.clone().all(|line| cells(line) == width);
    are_rows.then(|| between.count() + 2)
}
