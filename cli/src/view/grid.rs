//! Short tables of text, with aligned columns.

use std::fmt;

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Row, Table, presets};

use crate::terminal::{self, printable, shorten};

const GAP: u16 = 2;
const BAR_WIDTH: usize = 10;

/// A table whose first row is its header. On a terminal, text is cut to fit and numbers never are.
pub struct Grid<const N: usize>(Table);

impl<const N: usize> Grid<N> {
    /// A title that starts with `>` heads numbers, which are aligned to the right.
    pub fn new(titles: [&str; N]) -> Self {
        let mut grid = Self(Table::new());
        // No cell holds a line end, so text is cut at any character and not only between words.
        grid.0.load_style(presets::NOTHING).set_delimiter('\n').set_truncation_indicator("…");
        if let Some(width) = terminal::width().and_then(|width| u16::try_from(width).ok()) {
            grid.0.set_content_arrangement(ContentArrangement::Dynamic);
            grid.0.set_width(width.saturating_add(GAP));
        }
        grid.push(titles.map(|title| title.trim_start_matches('>')));
        for (column, title) in grid.0.column_iter_mut().zip(titles) {
            column.set_padding((0, GAP));
            if title.starts_with('>') {
                column.set_constraint(ColumnConstraint::ContentWidth);
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        grid
    }

    pub fn push(&mut self, cells: [&str; N]) {
        // The table wraps all of a cell before it keeps the first line, which is slow for a long one.
        let most = self.0.width().unwrap_or(u16::MAX - GAP).into();
        let mut row = Row::from(cells.map(|cell| shorten(&printable(cell), most).into_owned()));
        row.max_height(1);
        self.0.add_row(row);
    }
}

impl<const N: usize> fmt::Display for Grid<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.trim_fmt())
    }
}

/// A bar as long as `part` is of `whole`, in eighths of a character.
pub fn bar(part: u64, whole: u64) -> String {
    let eighths = (part as f64 / whole.max(1) as f64 * 8.0 * BAR_WIDTH as f64).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
