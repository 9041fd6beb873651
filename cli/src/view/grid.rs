//! Short tables of text, with aligned columns.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::terminal::{self, printable, shorten};

pub const GAP: &str = "  ";
const BAR_WIDTH: usize = 10;
/// Text is not cut to less than this to fit the terminal.
const LEAST_WIDTH: usize = 16;

/// A table whose first row is its header.
pub struct Grid<const N: usize> {
    is_number: [bool; N],
    rows: Vec<[String; N]>,
}

impl<const N: usize> Grid<N> {
    /// A title that starts with `>` heads numbers, which are aligned to the right.
    pub fn new(titles: [&str; N]) -> Self {
        let header = titles.map(|title| title.trim_start_matches('>').to_owned());
        Self { is_number: titles.map(|title| title.starts_with('>')), rows: vec![header] }
    }

    pub fn push(&mut self, row: [&str; N]) {
        self.rows.push(row.map(|cell| printable(cell).into()));
    }

    fn widths(&self) -> [usize; N] {
        let widest = |column: usize| self.rows.iter().map(|row| row[column].width()).max();
        let mut widths = std::array::from_fn(|column| widest(column).unwrap_or(0));
        let total = widths.iter().sum::<usize>() + GAP.len() * (N - 1);
        for _ in terminal::width().unwrap_or(total)..total {
            let texts = widths.iter_mut().zip(self.is_number).filter(|(_, is_number)| !is_number);
            match texts.map(|(width, _)| width).max() {
                Some(width) if *width > LEAST_WIDTH => *width -= 1,
                _ => break,
            }
        }
        widths
    }
}

impl<const N: usize> fmt::Display for Grid<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths = self.widths();
        let line = |row: &[String; N]| {
            let cell =
                |at: usize| pad(&shorten(&row[at], widths[at]), widths[at], self.is_number[at]);
            let cells: Vec<_> = (0..N).filter(|&at| widths[at] > 0).map(cell).collect();
            cells.join(GAP).trim_end().to_owned()
        };
        f.write_str(&self.rows.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}

pub fn pad(text: &str, width: usize, is_number: bool) -> String {
    let spaces = " ".repeat(width.saturating_sub(text.width()));
    if is_number { spaces + text } else { format!("{text}{spaces}") }
}

/// A bar as long as `part` is of `whole`, in eighths of a character.
pub fn bar(part: u64, whole: u64) -> String {
    let eighths = (part as f64 / whole.max(1) as f64 * 8.0 * BAR_WIDTH as f64).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
