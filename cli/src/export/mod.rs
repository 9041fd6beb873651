//! Writes batches in any format, to a file that appears whole or to standard output.

mod arrow;
mod cells;
mod csv;
mod destination;
mod json;
pub mod metadata;
mod native;
mod options;
mod parquet;
mod scalars;
mod table;
pub mod value;

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};
use dally::{PartitionedWriter, Partitioning};

pub use self::destination::Destination;
pub use self::options::{ExportOptions, StorageOptions};
use crate::failure::{catch_panic, wrong_call};
use crate::format::Format;
use crate::terminal::{self, quoted};
use crate::{dictionary, nested, spelling};

/// How rows are written.
pub enum Form {
    File(Format),
    Partitioned(Partitioning),
    Table,
}

trait Encoder {
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<Destination>;
}

/// The format that an output's extension names. `flag` is the other way to name it.
pub fn format_of(path: &Path, flag: &str) -> Result<Format> {
    Format::of_path(path).ok_or_else(|| {
        wrong_call(format_args!(
            "cannot tell the format of {}: end it in .dally, .parquet, .arrow, .arrows, .csv, \
             .tsv, .jsonl or .json, or give {flag}",
            crate::place::name(path)
        ))
    })
}

/// Fails if an output that can only be Dally has the extension of another format.
pub fn expect_dally(path: &Path) -> Result<()> {
    match Format::of_path(path) {
        None | Some(Format::Dally) => Ok(()),
        Some(_) => Err(wrong_call("the output is a Dally file, so end its name in .dally")),
    }
}

/// Writes all of `batches` to `path`, where `-` is standard output, and counts their rows.
pub fn write(
    path: &Path,
    form: Form,
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    options: &ExportOptions,
) -> Result<u64> {
    let moves_rows = matches!(form, Form::Partitioned(_)) || options.storage.sorts();
    let schema = if moves_rows { metadata::without_row_labels(&schema) } else { schema };
    let destination = Destination::open(path)?;
    let name = destination.name().to_owned();
    let place = || format!("cannot write {name}");
    let mut encoder =
        catch_panic(|| encoder(destination, form, schema, options)).with_context(place)?;
    let mut rows = 0;
    for batch in batches {
        let batch = batch?;
        catch_panic(|| encoder.write(&batch)).with_context(place)?;
        rows += batch.num_rows() as u64;
    }
    catch_panic(|| encoder.finish()).with_context(place)?.commit()?;
    Ok(rows)
}

fn encoder(
    out: Destination,
    form: Form,
    schema: SchemaRef,
    options: &ExportOptions,
) -> Result<Box<dyn Encoder>> {
    let format = match form {
        Form::Table => return Ok(Box::new(table::Table::new(out, schema))),
        Form::File(format) => format,
        Form::Partitioned(partitioning) => {
            out.refuse_terminal()?;
            let options = options.storage.for_writer();
            let names = schema.fields().iter().map(|field| field.name());
            let unknown = partitioning.keys().iter().find(|key| schema.index_of(key).is_err());
            let hint = unknown.map(|key| spelling::hint(key, names)).unwrap_or_default();
            let writer = PartitionedWriter::new(out, schema, partitioning, options);
            return Ok(Box::new(writer.map_err(|error| anyhow!("{error}{hint}"))?));
        }
    };
    if format.is_text() {
        tell_notes_on_fields(&schema, scalars::note);
    } else {
        out.refuse_terminal()?;
    }
    let guards = options.guard_formulas;
    Ok(match format {
        Format::Dally => Box::new(dally::Writer::new(out, schema, options.storage.for_writer())?),
        Format::Parquet => Box::new(parquet::Parquet::new(out, &metadata::refresh(&schema))?),
        Format::Arrow => arrow::file(out, metadata::refresh(&schema))?,
        Format::Arrows => arrow::stream(out, &metadata::refresh(&schema))?,
        Format::Csv => Box::new(csv::Csv::new(out, &schema, ',', guards)?),
        Format::Tsv => Box::new(csv::Csv::new(out, &schema, '\t', guards)?),
        Format::Jsonl | Format::Json => Box::new(json::Json::new(out, format == Format::Json)),
    })
}

/// Tells what `note` has to say of the fields at any depth, once for each column.
fn tell_notes_on_fields(schema: &Schema, note: fn(&Field) -> Option<String>) {
    let notes = schema.fields().iter().filter_map(|column| {
        let note = nested::descendants(column).into_iter().find_map(note)?;
        Some(format!("column {} {note}", quoted(column.name())))
    });
    terminal::tell_notes(&notes.collect::<Vec<_>>());
}

/// For a dictionary field whose batches together have more values than its keys can tell apart.
fn widen_with_note(field: &Field) -> Field {
    let name = quoted(field.name());
    terminal::tell_notes(&[format!("{name} has too many values for its keys, which become int32")]);
    dictionary::widen(field)
}
