//! What a scan's `columns` mean, so that the scan can be split, and narrowed by an engine.

mod listing;
mod place;
mod sources;

pub use listing::{may_list_keys, with_keys_named};
pub use sources::Sources;

use dally::Column;
use dally::arrow::datatypes::Schema;
use dally::internal::parse_columns;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrow::import_schema;
use crate::error::OrRaise;
use crate::options::Options;

/// Whether these `columns` and `keys_as` depend on the keys that a table with this schema has.
#[pyfunction]
pub fn needs_keys(schema: &Bound<'_, PyAny>, options: &Bound<'_, PyDict>) -> PyResult<bool> {
    let (stored, options) = (import_schema(schema)?, Options::new(options)?);
    let texts: Option<Vec<String>> = options.take("columns")?;
    may_list_keys(texts.as_deref(), options.keys_as()?, &stored).or_raise()
}

/// All columns if there are no `texts`.
fn parse(texts: Option<&[String]>, stored: &Schema) -> dally::Result<Vec<Column>> {
    let Some(texts) = texts else {
        return Ok((0..stored.fields().len()).map(Column::at).collect());
    };
    let each = texts.iter().map(|text| parse_columns(text, stored));
    Ok(each.collect::<dally::Result<Vec<_>>>()?.concat())
}
