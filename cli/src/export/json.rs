//! JSON Lines and JSON arrays.
//!
//! `arrow-json` refuses maps with integer keys, and turns NaN and infinity into null.

use std::fmt::Write as _;
use std::io::Write;

use anyhow::{Context, Result};
use arrow_array::{RecordBatch, StructArray};
use dally::internal::variant::encoding::Variant;
use dally::internal::variant::for_each_variant;
use dally::internal::variant_json;

use super::cells::{Cell, Cells, Kind};
use super::{Destination, Encoder};
use crate::logical_types::{WHOLE_ROW, WHOLE_ROW_KEY};
use crate::terminal::{is_control, quoted};

pub struct Json {
    out: Destination,
    is_array: bool,
    rows: u64,
}

impl Json {
    pub fn new(out: Destination, is_array: bool) -> Self {
        Self { out, is_array, rows: 0 }
    }
}

impl Encoder for Json {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (columns, mut line) = (Cells::of_batch(batch)?, String::new());
        let is_whole = match &batch.schema_ref().fields()[..] {
            [only] => only.name() == WHOLE_ROW && only.metadata().get(WHOLE_ROW_KEY).is_some(),
            _ => false,
        };
        for row in 0..batch.num_rows() {
            line.clear();
            if self.is_array {
                line += if self.rows == 0 { "[\n" } else { ",\n" };
            }
            self.rows += 1;
            match is_whole {
                true => write_value(columns[0].1.get(row), &mut line)?,
                false => write_all(
                    members(&columns, row),
                    ['{', '}'],
                    &mut line,
                    |(name, cell), out| {
                        write_member(name, cell, out)
                            .with_context(|| format!("row {}, column {}", self.rows, quoted(name)))
                    },
                )?,
            }
            line.extend((!self.is_array).then_some('\n'));
            self.out.write_all(line.as_bytes())?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Destination> {
        if self.is_array {
            self.out.write_all(if self.rows == 0 { b"[]\n" } else { b"\n]\n" })?;
        }
        Ok(self.out)
    }
}

/// The string that stands for a float which JSON has no number for.
pub fn name_of_float(text: &str) -> Option<&'static str> {
    match text {
        "NaN" => Some("NaN"),
        "inf" => Some("Infinity"),
        "-inf" => Some("-Infinity"),
        _ => None,
    }
}

pub fn write_value(cell: Cell, out: &mut String) -> Result<()> {
    let start = out.len();
    match cell {
        Cell::Null => *out += "null",
        Cell::Scalar(scalar) if matches!(scalar.kind, Kind::Number | Kind::Boolean) => {
            scalar.write(out)?;
            if let Some(name) = name_of_float(&out[start..]) {
                out.replace_range(start.., &format!("\"{name}\""));
            }
        }
        Cell::Scalar(scalar) => write_string(out, |out| scalar.write(out))?,
        Cell::Variant(variants, row) => write_variant(variants, row, out)?,
        Cell::List(items, rows) => {
            write_all(rows, ['[', ']'], out, |row, out| write_value(items.get(row), out))?;
        }
        Cell::Map([keys, values], rows) => write_all(rows, ['{', '}'], out, |row, out| {
            write_string(out, |out| match keys.get(row) {
                Cell::Scalar(key) => key.write(out),
                nested => write_value(nested, out),
            })?;
            out.push(':');
            write_value(values.get(row), out)
        })?,
        Cell::Struct(fields, row) => {
            let write = |(name, cell), out: &mut String| write_member(name, cell, out);
            write_all(members(fields, row), ['{', '}'], out, write)?;
        }
    }
    Ok(())
}

/// A Variant that is SQL's null is left out, since `null` would come back as JSON's.
fn members<'a>(
    fields: &'a [(&'a str, Cells<'a>)],
    row: usize,
) -> impl Iterator<Item = (&'a str, Cell<'a>)> {
    fields.iter().filter_map(move |(name, values)| match values.get(row) {
        Cell::Null if values.are_variants() => None,
        cell => Some((*name, cell)),
    })
}

/// Its JSON has control characters only within strings, where those for a terminal are escaped too.
fn write_variant(variants: &StructArray, row: usize, out: &mut String) -> Result<()> {
    let mut json = String::new();
    for_each_variant(variants, [row], |_, value| {
        variant_json(&value.unwrap_or(Variant::Null)).map(|own| json = own)
    })?;
    let (plain, rest) = json.split_at(json.find(is_control).unwrap_or(json.len()));
    *out += plain;
    rest.chars().try_for_each(|c| push_printable(c, out))
}

fn push_printable(c: char, out: &mut String) -> Result<()> {
    Ok(if is_control(c) { write!(out, "\\u{:04x}", c as u32) } else { out.write_char(c) }?)
}

fn write_member(name: &str, value: Cell, out: &mut String) -> Result<()> {
    write_string(out, |out| Ok(out.write_str(name)?))?;
    out.push(':');
    write_value(value, out)
}

fn write_all<T>(
    items: impl IntoIterator<Item = T>,
    [open, close]: [char; 2],
    out: &mut String,
    write: impl Fn(T, &mut String) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (number, item) in items.into_iter().enumerate() {
        out.extend((number > 0).then_some(','));
        write(item, out)?;
    }
    out.push(close);
    Ok(())
}

/// Makes a string of what `write` adds. It escapes all that a terminal would act on.
fn write_string(out: &mut String, write: impl FnOnce(&mut String) -> Result<()>) -> Result<()> {
    out.push('"');
    let start = out.len();
    write(out)?;
    if let Some(plain) = out[start..].find(|c| c == '"' || c == '\\' || is_control(c)) {
        for c in out.split_off(start + plain).chars() {
            match c {
                '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
                _ => push_printable(c, out)?,
            }
        }
    }
    out.push('"');
    Ok(())
}
