//! CSV and TSV. Null is an empty cell, empty text is `""`, and nested values are JSON.

use std::io::Write;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::cells::{Cell, Cells, Kind};
use super::{Destination, Encoder, json};
use crate::import::NULL_MARKS;
use crate::terminal::{self, printable, quoted};

pub struct Csv {
    out: Destination,
    delimiter: char,
    guards_formulas: bool,
    line: String,
    rows: u64,
    lone_nulls: LoneNulls,
}

/// The nulls of a table of one column, which are empty lines.
#[derive(Default)]
struct LoneNulls {
    is_last: bool,
    precede_a_value: bool,
    /// Nulls and values do not take turns from a first null, as in a double-spaced file.
    are_irregular: bool,
}

impl LoneNulls {
    fn add(&mut self, is_null: bool, row: u64) {
        self.precede_a_value |= self.is_last && !is_null;
        self.are_irregular |= is_null != (row % 2 == 1);
        self.is_last = is_null;
    }

    fn look_like_spacing(&self) -> bool {
        self.is_last && !(self.precede_a_value && self.are_irregular)
    }
}

impl Csv {
    pub fn new(out: Destination, schema: &Schema, delimiter: char, guards: bool) -> Result<Self> {
        let (line, lone_nulls) = (String::new(), LoneNulls::default());
        let mut csv = Self { out, delimiter, guards_formulas: guards, line, rows: 0, lone_nulls };
        for (number, field) in schema.fields().iter().enumerate() {
            csv.line.extend((number > 0).then_some(delimiter));
            csv.push(field.name(), true);
        }
        csv.end_line()?;
        Ok(csv)
    }

    fn push(&mut self, text: &str, is_text: bool) {
        let text = if self.out.is_terminal() { printable(text) } else { text.into() };
        let is_formula = is_text
            && self.guards_formulas
            && (text.starts_with(['\t', '\r'])
                || text.trim_start().starts_with(['=', '+', '-', '@']));
        // A reader that expects another delimiter must not cut the cell in two either.
        let needs_quotes = text.is_empty()
            || text.bytes().any(|byte| matches!(byte, b'"' | b',' | b';' | b'|' | ..b' '))
            || text.starts_with([' ', '\u{FEFF}'])
            || text.ends_with(' ')
            || NULL_MARKS.contains(&&*text);
        self.line.extend(needs_quotes.then_some('"'));
        self.line.extend(is_formula.then_some('\''));
        if needs_quotes {
            self.line += &text.replace('"', "\"\"");
            self.line.push('"');
        } else {
            self.line += &text;
        }
    }

    fn end_line(&mut self) -> Result<()> {
        self.line.push('\n');
        self.out.write_all(self.line.as_bytes())?;
        self.line.clear();
        Ok(())
    }
}

impl Encoder for Csv {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (columns, mut text) = (Cells::of_batch(batch)?, String::new());
        for row in 0..batch.num_rows() {
            self.rows += 1;
            if let [(_, values)] = &columns[..] {
                self.lone_nulls.add(matches!(values.get(row), Cell::Null), self.rows);
            }
            for (number, (name, values)) in columns.iter().enumerate() {
                self.line.extend((number > 0).then_some(self.delimiter));
                text.clear();
                let (written, is_text) = match values.get(row) {
                    Cell::Null => continue,
                    Cell::Scalar(scalar) => (scalar.write(&mut text), scalar.kind == Kind::Text),
                    nested => (json::write_value(nested, &mut text), false),
                };
                written.with_context(|| format!("row {}, column {}", self.rows, quoted(name)))?;
                self.push(&text, is_text);
            }
            self.end_line()?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Destination> {
        if self.lone_nulls.look_like_spacing() {
            let note =
                "null rows are written as empty lines; to read them back, give --keep-empty-rows";
            terminal::tell_notes(&[note.into()]);
        }
        Ok(self.out)
    }
}
