//! CSV and TSV. Null is an empty cell, empty text is `""`, and nested values are JSON.

use std::io::Write;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};

use super::cells::{Cell, Cells, Kind};
use super::{Destination, Encoder, json};
use crate::import::NULL_MARKS;
use crate::nested::value_type;
use crate::terminal::{self, printable, quoted};

pub struct Csv {
    out: Destination,
    delimiter: char,
    guards_formulas: bool,
    line: String,
    rows: u64,
    lone_nulls: LoneNulls,
}

/// The nulls of a table of one column, which as empty lines some readers would skip.
#[derive(Default)]
struct LoneNulls {
    /// `""` is null to every reader of a number or a date, but in text it is a value.
    are_quoted: bool,
    /// Those since the last value, which wait to see whether they end the file.
    waiting: u64,
    precede_a_value: bool,
}

impl Csv {
    pub fn new(out: Destination, schema: &Schema, delimiter: char, guards: bool) -> Result<Self> {
        let are_quoted = schema.fields().iter().all(|field| {
            use DataType::*;
            let data_type = value_type(field.data_type());
            data_type.is_numeric() || matches!(data_type, Boolean | Date32 | Date64 | Timestamp(..))
        });
        let (line, lone_nulls) = (String::new(), LoneNulls { are_quoted, ..LoneNulls::default() });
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

    fn write_waiting_nulls(&mut self) -> Result<()> {
        let line: &[u8] = if self.lone_nulls.are_quoted { b"\"\"\n" } else { b"\n" };
        for _ in 0..std::mem::take(&mut self.lone_nulls.waiting) {
            self.out.write_all(line)?;
        }
        Ok(())
    }
}

impl Encoder for Csv {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (columns, mut text) = (Cells::of_batch(batch)?, String::new());
        for row in 0..batch.num_rows() {
            self.rows += 1;
            if let [(_, values)] = &columns[..] {
                if matches!(values.get(row), Cell::Null) {
                    self.lone_nulls.waiting += 1;
                    continue;
                }
                self.lone_nulls.precede_a_value |= self.lone_nulls.waiting > 0;
                self.write_waiting_nulls()?;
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

    fn finish(mut self: Box<Self>) -> Result<Destination> {
        let LoneNulls { are_quoted, waiting, precede_a_value } = self.lone_nulls;
        // Empty lines that only end a file look like an editor's, and a column of nothing but
        // `""` looks like text.
        if waiting > 0 && (waiting == self.rows || !(are_quoted || precede_a_value)) {
            self.lone_nulls = LoneNulls { waiting: waiting - 1, ..LoneNulls::default() };
            self.line += "NULL\n";
            terminal::tell_notes(&["the last row is null, and is written as NULL".into()]);
        }
        self.write_waiting_nulls()?;
        self.out.write_all(self.line.as_bytes())?;
        Ok(self.out)
    }
}
