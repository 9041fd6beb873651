//! Rows as a table for people, which fits the terminal and shortens nested values.
//!
//! Unlike the reports, it is not drawn by `comfy-table`, which needs all rows before the first is
//! printed, and cannot shorten a list to its first items and a count of the rest.

use std::io::Write;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use unicode_width::UnicodeWidthStr;

use super::cells::{Cell, Cells, Kind};
use super::{Destination, Encoder, json};
use crate::terminal::{self, printable, shorten};
use crate::units::counted;

const GAP: &str = "  ";
/// Rows that are laid out together.
const PAGE_ROWS: usize = 1000;
/// A column that is cut keeps at least this much.
const LEAST_WIDTH: usize = 20;
/// For a nested value, where the output has no width.
const NESTED_WIDTH: usize = 80;

pub struct Table {
    out: Destination,
    schema: SchemaRef,
    room: Option<usize>,
    /// By column.
    page: Vec<Vec<Preview>>,
    page_rows: usize,
    /// For each column, the least and the most width that its values have asked for.
    needs: Vec<(usize, usize)>,
    /// Those of the header that was printed last.
    widths: Option<Vec<usize>>,
}

enum Preview {
    /// Never cut: a part of a number or a time would read as another.
    Whole(String),
    Text(String),
    /// The first few of `total` items.
    Nested {
        brackets: [char; 2],
        items: Vec<String>,
        total: usize,
    },
}

impl Preview {
    /// Looks at no more of a nested value than `width` could show.
    fn of(cell: Cell, width: usize) -> Self {
        let show = |cell| Self::of(cell, width).fit(width / 2);
        let nested = |brackets, total, item: &dyn Fn(usize) -> String| {
            let mut used = 0;
            let items = (0..total).map(item).take_while(|item| {
                let start = used;
                used += item.width() + 2;
                start < width
            });
            Self::Nested { brackets, items: items.collect(), total }
        };
        match cell {
            Cell::Null => Self::Whole("null".into()),
            Cell::Scalar(scalar) => {
                let mut text = String::new();
                match (scalar.write(&mut text), scalar.kind) {
                    (Err(_), _) => Self::Text("(out of range)".into()),
                    (_, Kind::Text | Kind::Bytes) => Self::Text(printable(&text).into()),
                    _ => Self::Whole(text),
                }
            }
            Cell::Variant(..) => {
                let mut text = String::new();
                Self::Text(
                    json::write_value(cell, &mut text).map_or("(malformed)".into(), |()| text),
                )
            }
            Cell::List(items, rows) => {
                nested(['[', ']'], rows.len(), &|at| show(items.get(rows.start + at)))
            }
            Cell::Map([keys, values], rows) => nested(['{', '}'], rows.len(), &|at| {
                let row = rows.start + at;
                format!("{}: {}", show(keys.get(row)), show(values.get(row)))
            }),
            Cell::Struct(fields, row) => nested(['{', '}'], fields.len(), &|at| {
                format!("{}: {}", printable(fields[at].0), show(fields[at].1.get(row)))
            }),
        }
    }

    fn fit(&self, width: usize) -> String {
        match self {
            Self::Whole(text) => text.clone(),
            Self::Text(text) => shorten(text, width).into(),
            Self::Nested { brackets: [open, close], items, total } => {
                let with = |shown: usize| {
                    let rest = (shown < *total).then(|| format!("…+{}", total - shown));
                    let parts: Vec<_> = items[..shown].iter().cloned().chain(rest).collect();
                    format!("{open}{}{close}", parts.join(", "))
                };
                let mut forms = (1..=items.len()).rev().map(with);
                forms.find(|form| form.width() <= width).unwrap_or_else(|| with(0))
            }
        }
    }
}

impl Table {
    pub fn new(out: Destination, schema: SchemaRef) -> Self {
        let room = terminal::width().filter(|_| out.is_stdout());
        let names = schema.fields().iter().map(|field| printable(field.name()).width());
        let needs = names.map(|width| (width.min(LEAST_WIDTH), width)).collect();
        let page = schema.fields().iter().map(|_| Vec::new()).collect();
        Self { out, schema, room, page, page_rows: 0, needs, widths: None }
    }

    /// The widths of the first columns, as many as there is room for.
    fn lay_out(&self) -> Vec<usize> {
        let Some(room) = self.room else { return self.needs.iter().map(|need| need.1).collect() };
        let (mut left, mut widths) = (room + GAP.len(), Vec::new());
        for &(least, _) in &self.needs {
            if least + GAP.len() > left && !widths.is_empty() {
                break;
            }
            left = left.saturating_sub(least + GAP.len());
            widths.push(least);
        }
        for _ in 0..left {
            let wanting = widths.iter_mut().zip(&self.needs).filter(|(has, need)| **has < need.1);
            wanting.map(|(width, _)| width).min().into_iter().for_each(|width| *width += 1);
        }
        widths
    }

    fn print_page(&mut self) -> Result<()> {
        let (widths, fields) = (self.lay_out(), self.schema.fields());
        let mut print = |cell: &dyn Fn(usize, usize) -> String| {
            let cells = widths.iter().enumerate().map(|(column, &width)| {
                let is_number = fields[column].data_type().is_numeric();
                let text = cell(column, width);
                let spaces = " ".repeat(width.saturating_sub(text.width()));
                if is_number { spaces + &text } else { text + &spaces }
            });
            writeln!(self.out, "{}", cells.collect::<Vec<_>>().join(GAP).trim_end())
        };
        if self.widths.as_ref() != Some(&widths) {
            print(&|column, width| shorten(&printable(fields[column].name()), width).into())?;
            print(&|_, width| "─".repeat(width))?;
        }
        for row in 0..std::mem::take(&mut self.page_rows) {
            print(&|column, width| self.page[column][row].fit(width))?;
        }
        self.page.iter_mut().for_each(Vec::clear);
        self.widths = Some(widths);
        Ok(())
    }
}

impl Encoder for Table {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (columns, room) = (Cells::of_batch(batch)?, self.room.unwrap_or(NESTED_WIDTH));
        let most_shown = self.room.map_or(usize::MAX, |room| room / GAP.len() + 1);
        for row in 0..batch.num_rows() {
            for (column, (_, values)) in columns.iter().enumerate().take(most_shown) {
                let preview = Preview::of(values.get(row), room);
                let (least, most) = match &preview {
                    Preview::Whole(text) => (text.width(), text.width()),
                    Preview::Text(text) => (text.width().min(LEAST_WIDTH), text.width()),
                    nested => {
                        let width = nested.fit(room).width();
                        (width.min(LEAST_WIDTH), width)
                    }
                };
                let needs = &mut self.needs[column];
                *needs = (needs.0.max(least), needs.1.max(most));
                self.page[column].push(preview);
            }
            self.page_rows += 1;
            if self.page_rows == PAGE_ROWS {
                self.print_page()?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Destination> {
        self.print_page()?;
        let hidden = &self.schema.fields()[self.lay_out().len()..];
        if !hidden.is_empty() {
            let names: Vec<_> = hidden.iter().map(|field| printable(field.name())).collect();
            let line =
                format!("{}: {}", counted(names.len() as u64, "more column"), names.join(", "));
            writeln!(self.out, "{}", shorten(&line, self.room.unwrap_or(usize::MAX)))?;
        }
        Ok(self.out)
    }
}
