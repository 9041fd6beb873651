//! The first pass over CSV: checks every row and learns about every column.

use std::iter;

use anyhow::Result;
use arrow_schema::DataType;
use indexmap::IndexMap;

use super::cells::{self, NULL_MARKS, RowKind};
use super::layout::Layout;
use super::quotes;
use super::rows::{Block, Cell, Row};
use crate::background;
use crate::import::input::Input;
use crate::import::options::ImportOptions;
use crate::import::values::Evidence;
use crate::units::counted;

#[derive(Default)]
pub struct Survey {
    pub columns: IndexMap<String, ColumnSurvey>,
    pub notes: Vec<String>,
}

#[derive(Default)]
pub struct ColumnSurvey {
    pub evidence: Evidence,
    /// It has a name or a value.
    pub is_used: bool,
    has_padding: bool,
    has_null_marks: bool,
}

impl Survey {
    /// The layout of the file, or `None` if it is empty.
    pub fn read(&mut self, input: &Input, options: &ImportOptions) -> Result<Option<Layout>> {
        let mut note = |note: String| self.notes.push(format!("{}: {note}", input.name));
        let Some((mut layout, mut blocks)) = Layout::detect(input, options, &mut note)? else {
            return Ok(None);
        };
        let mut places = Vec::new();
        for column in &layout.columns {
            let entry = self.columns.entry(column.name.clone());
            places.push(entry.index());
            entry.or_default().is_used |= !column.unnamed;
        }

        let blocks = iter::from_fn(move || {
            let block = blocks.next_block().transpose()?;
            Some(block.map(|block| (block, blocks.reader.note())))
        });
        let (name, own_layout, own_options) = (input.name.clone(), layout.clone(), options.clone());
        let surveys = background::map(blocks, move |(block, note)| {
            Ok((BlockSurvey::of(&block, &name, &own_layout, &own_options)?, note))
        });
        let (mut empty, mut encoding_note, mut quote_note) = (EmptyRows::default(), None, None);
        for survey in surveys {
            let block;
            (block, encoding_note) = survey?;
            empty.merge(block.empty);
            quote_note = quote_note.or(block.quote_note);
            layout.quotes_all &= block.quotes_all;
            for (column, &place) in block.columns.into_iter().zip(&places) {
                self.columns[place].merge(column);
            }
        }
        places.iter().for_each(|&place| self.columns[place].evidence.end_file());
        encoding_note.map(String::from).into_iter().chain(quote_note).for_each(&mut note);

        layout.has_null_lines = empty.has_nulls(!options.no_header) && !options.skip_empty_rows;
        if layout.has_null_lines {
            layout.quotes_all = false;
            empty.rows -= empty.lines;
            let lines = counted(empty.lines, "empty line");
            note(format!("read {lines} as null; --skip-empty-rows skips such lines"));
        }
        if empty.rows > 0 {
            let rows = counted(empty.rows, "empty row");
            note(format!("skipped {rows}; --keep-empty-rows keeps such rows"));
        }
        Ok(Some(layout))
    }
}

/// The rows that have the table's width and no value.
#[derive(Default)]
struct EmptyRows {
    rows: u64,
    /// Those that are empty lines, as only the rows of a single column can be.
    lines: u64,
    first_line: Option<u64>,
    last_data_line: u64,
    turns: Turns,
}

/// Whether empty lines and other rows take turns.
#[derive(Default)]
struct Turns {
    rows: usize,
    /// Whether a row has ruled that out, if an empty line comes first and if it comes second.
    are_broken: [bool; 2],
}

impl Turns {
    fn add(&mut self, is_empty_line: bool) {
        self.merge(Self { rows: 1, are_broken: [!is_empty_line, is_empty_line] });
    }

    fn merge(&mut self, later: Self) {
        for (phase, is_broken) in self.are_broken.iter_mut().enumerate() {
            *is_broken |= later.are_broken[(phase + self.rows) % 2];
        }
        self.rows += later.rows;
    }

    /// Whether one empty line follows every line, the header included.
    fn are_double_spacing(&self, has_header: bool) -> bool {
        !self.are_broken[usize::from(!has_header)] && self.rows % 2 == usize::from(has_header)
    }
}

impl EmptyRows {
    fn add(&mut self, row: Row) {
        self.rows += 1;
        self.turns.add(row.is_empty_line());
        if row.is_empty_line() {
            self.lines += 1;
            self.first_line.get_or_insert(row.line);
        }
    }

    fn merge(&mut self, later: Self) {
        self.rows += later.rows;
        self.lines += later.lines;
        self.turns.merge(later.turns);
        self.first_line = self.first_line.or(later.first_line);
        self.last_data_line = self.last_data_line.max(later.last_data_line);
    }

    /// DuckDB, Polars and pyarrow write a null in a single column as an empty line. Empty lines
    /// that only end a file are more likely an editor's, and those after every line are spacing.
    fn has_nulls(&self, has_header: bool) -> bool {
        self.first_line.is_some_and(|line| line < self.last_data_line)
            && !self.turns.are_double_spacing(has_header)
    }
}

/// What one block shows, by the columns of its file.
struct BlockSurvey {
    columns: Vec<ColumnSurvey>,
    empty: EmptyRows,
    quotes_all: bool,
    quote_note: Option<String>,
}

impl BlockSurvey {
    fn of(block: &Block, file: &str, layout: &Layout, options: &ImportOptions) -> Result<Self> {
        let mut columns: Vec<_> = layout.columns.iter().map(|_| ColumnSurvey::default()).collect();
        let (mut empty, mut quotes_all, mut quote_note) = (EmptyRows::default(), true, None);
        for row in block.rows() {
            if row.has_odd_quotes && quote_note.is_none() {
                quote_note = quotes::doubt(row, layout);
            }
            match cells::classify(row, layout, options)? {
                RowKind::Data => {
                    empty.last_data_line = row.line;
                    empty.turns.add(false);
                    quotes_all = quotes_all && row.cells().all(|cell| cell.quoted);
                    for (index, (cell, column)) in row.cells().zip(&mut columns).enumerate() {
                        let place = || format!("{file}, line {}, column {}", row.line, index + 1);
                        column.observe(cell, options, &place);
                    }
                }
                RowKind::Empty => empty.add(row),
                RowKind::Other => {}
            }
        }
        Ok(Self { columns, empty, quotes_all, quote_note })
    }
}

impl ColumnSurvey {
    fn merge(&mut self, later: Self) {
        self.evidence.merge(later.evidence);
        self.is_used |= later.is_used;
        self.has_padding |= later.has_padding;
        self.has_null_marks |= later.has_null_marks;
    }

    #[inline]
    fn observe(&mut self, cell: Cell, options: &ImportOptions, place: &dyn Fn() -> String) {
        let text = cell.trimmed();
        self.is_used |= !text.is_empty();
        self.has_padding |= !cell.quoted && text.len() < cell.raw.len();
        match cells::value(cell, options) {
            Some(_) if self.evidence.is_settled() => {}
            Some(value) => self.evidence.observe_cell(value, place),
            None => self.has_null_marks |= !cell.quoted && NULL_MARKS.contains(&text),
        }
    }

    /// What reading the column as `data_type` does to its text.
    pub fn remarks(
        &self,
        data_type: &DataType,
        options: &ImportOptions,
    ) -> impl Iterator<Item = String> {
        let trimmed = (self.has_padding && !options.keep_spaces)
            .then_some("removed the spaces around its text; --keep-spaces keeps them");
        let nulls = (self.has_null_marks && options.null.is_empty())
            .then_some("read NULL and \\N as null; --null '' keeps them as text");
        let is_text = *data_type == DataType::Utf8;
        trimmed.into_iter().chain(nulls).filter(move |_| is_text).map(String::from)
    }
}
