//! The first pass over CSV: checks every row and learns about every column.

use std::iter;

use anyhow::Result;
use arrow_schema::DataType;
use indexmap::IndexMap;

use super::cells::{self, NULL_MARKS, RowKind};
use super::layout::Layout;
use super::rows::Cell;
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
    pub fn read(&mut self, input: &Input, options: &ImportOptions) -> Result<Layout> {
        let mut note = |note: String| self.notes.push(format!("{}: {note}", input.name));
        let (mut layout, mut blocks) = Layout::detect(input, options, &mut note)?;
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
        let (mut empty_rows, mut encoding_note) = (0, None);
        for block in background::ahead(blocks) {
            let (block, note) = block?;
            encoding_note = note;
            for row in block.rows() {
                match cells::classify(row, &layout, options)? {
                    RowKind::Data => {}
                    RowKind::Empty => {
                        empty_rows += 1;
                        continue;
                    }
                    RowKind::Other => continue,
                }
                layout.quotes_all = layout.quotes_all && row.cells().all(|cell| cell.quoted);
                for (index, (cell, &place)) in row.cells().zip(&places).enumerate() {
                    let at = || format!("{}, line {}, column {}", input.name, row.line, index + 1);
                    self.columns[place].observe(cell, options, &at);
                }
            }
        }
        encoding_note.into_iter().map(String::from).for_each(&mut note);
        if empty_rows > 0 {
            let rows = counted(empty_rows, "empty row");
            note(format!("skipped {rows}; --keep-empty-rows keeps such rows"));
        }
        Ok(layout)
    }
}

impl ColumnSurvey {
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
