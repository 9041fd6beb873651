//! One schema for several files that have the same columns.

use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema, SchemaRef};

use crate::terminal::quoted;

/// The first file's schema, with a column nullable if it is in any file.
#[derive(Clone, Default)]
pub struct Combined(Option<SchemaRef>);

impl Combined {
    pub fn add(&mut self, schema: &SchemaRef) -> Result<()> {
        let first = self.0.get_or_insert_with(|| schema.clone());
        let (expected, found) = (first.fields().len(), schema.fields().len());
        ensure!(expected == found, "it has {found} columns, but the first file has {expected}");
        let mut fields = Vec::new();
        for (expected, found) in first.fields().iter().zip(schema.fields()) {
            ensure!(
                expected.name() == found.name() && expected.data_type() == found.data_type(),
                "it has the column {} where the first file has {}",
                describe(found),
                describe(expected),
            );
            let nullable = expected.is_nullable() || found.is_nullable();
            fields.push(Field::clone(expected).with_nullable(nullable));
        }
        *first = Arc::new(Schema::new_with_metadata(fields, first.metadata().clone()));
        Ok(())
    }

    pub fn schema(&self) -> SchemaRef {
        self.0.clone().unwrap_or_else(|| Arc::new(Schema::empty()))
    }

    /// Gives a batch of one of the files the combined schema.
    pub fn fit(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let (_, columns, rows) = batch.into_parts();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.schema(), columns, &options)?)
    }
}

fn describe(field: &Field) -> String {
    format!("{} of type {}", quoted(field.name()), field.data_type())
}
