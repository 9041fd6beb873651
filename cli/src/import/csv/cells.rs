//! Which rows are data, and what a cell means: the rules that both passes share.

use std::borrow::Cow;

use anyhow::{Result, bail};

use super::layout::Layout;
use super::quotes;
use super::rows::{Cell, Row};
use crate::import::options::ImportOptions;
use crate::units::counted;

/// Null among numbers, dates or booleans. In text, `NA` may be Namibia.
const NULL_WORDS: [&str; 8] = ["NA", "N/A", "#N/A", "<NA>", "NULL", "None", "NaT", "\\N"];
/// What databases write for null, in text too.
pub const NULL_MARKS: [&str; 2] = ["NULL", "\\N"];

pub enum RowKind {
    Data,
    /// Empty cells, as many as the table has columns.
    Empty,
    /// The header, a title or a blank line.
    Other,
}

pub fn classify(row: Row, layout: &Layout, options: &ImportOptions) -> Result<RowKind> {
    let (found, expected) = (row.len(), layout.columns.len());
    if row.line <= layout.header_line {
        return Ok(RowKind::Other);
    }
    // Some programs quote every cell, so only a lone `""` is a row.
    let is_empty = if found == 1 { row.is_blank() } else { row.cells().all(Cell::is_blank) };
    if is_empty {
        let is_kept = options.keep_empty_rows || (layout.has_null_lines && row.is_empty_line());
        return Ok(match (found == expected, is_kept) {
            (true, true) => RowKind::Data,
            (true, false) => RowKind::Empty,
            (false, _) => RowKind::Other,
        });
    }
    let is_long = found > expected && !row.cells().skip(expected).all(Cell::is_blank);
    let is_short = layout.columns.iter().skip(found).any(|column| !column.unnamed);
    let advice = match (is_long, is_short && !options.pad_rows) {
        (false, false) => return Ok(RowKind::Data),
        _ if quotes::has_backslashes(row) => quotes::BACKSLASHES,
        _ if row.has_odd_quotes => "check its quotes; --no-quotes reads them as text",
        (true, _) if expected == 1 => {
            "for one column, give a --delimiter that the file lacks; for a title, --skip-lines"
        }
        (true, _) => "check its quotes, or give --delimiter or --skip-lines",
        (_, true) => "--pad-rows fills short rows with nulls",
    };
    let (line, column) = (row.line, found.min(expected) + 1);
    let expected = counted(expected as u64, "cell");
    bail!("line {line}, column {column}: expected {expected}, found {found}; {advice}")
}

/// The cell in a column of numbers, dates or booleans, or `None` for null.
#[inline(always)]
pub fn value<'a>(cell: Cell<'a>, options: &ImportOptions) -> Option<&'a str> {
    let text = cell.trimmed();
    let is_null = if options.null.is_empty() {
        matches!(text.as_bytes().first()?, b'N' | b'n' | b'#' | b'<' | b'\\')
            && NULL_WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
    } else {
        text.is_empty() || options.null.iter().any(|word| word == text)
    };
    (!is_null).then_some(text)
}

/// The cell in a column of text, or `None` for null. Quotes keep a cell as it is.
#[inline]
pub fn text<'a>(cell: Cell<'a>, options: &ImportOptions) -> Option<Cow<'a, str>> {
    let is_given_null = |text| options.null.iter().any(|word| word == text);
    if cell.quoted {
        return (!is_given_null(cell.raw)).then(|| cell.unescaped());
    }
    let text = if options.keep_spaces { cell.raw } else { cell.trimmed() };
    let is_null =
        if options.null.is_empty() { NULL_MARKS.contains(&text) } else { is_given_null(text) };
    (!is_null && !text.is_empty()).then_some(text.into())
}
