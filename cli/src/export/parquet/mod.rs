//! Parquet output that means the same to readers that know nothing of Arrow.
//!
//! The `parquet` crate encodes the columns. Around it, [`types`] converts what Parquet lacks to
//! what it has, and [`category`] writes dictionaries whole and in their order.

mod category;
mod types;

use std::io;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::{Field, SchemaRef};
use parquet::arrow::add_encoded_arrow_schema_to_metadata;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::{Destination, Encoder};
use crate::dictionary::{self, Merged};
use crate::nested;

const ROW_GROUP_BYTES: usize = 128 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;
/// A row group's size is checked after this many rows of a long batch.
const ROWS_A_WRITE: usize = 16 << 10;

pub struct Parquet {
    file: SerializedFileWriter<Destination>,
    factory: ArrowRowGroupWriterFactory,
    /// What the file tells readers that know Arrow. Its leaves are the file's columns.
    declared: SchemaRef,
    /// The arrays that the crate is given.
    encoded: SchemaRef,
    columns: Vec<Column>,
    /// Those of the open row group, if there is one.
    writers: Vec<ArrowColumnWriter>,
    rows: usize,
}

struct Column {
    is_ordered: bool,
    /// For a category, the dictionary of the open row group.
    category: Option<Merged>,
    /// For narrow keys, how many values they can tell apart, and the values of the whole file
    /// until there are more than that.
    budget: Option<(usize, Merged)>,
}

impl Column {
    fn new(field: &Field) -> Self {
        Self {
            is_ordered: field.dict_is_ordered() == Some(true),
            category: category::is_category(field.data_type()).then(Merged::default),
            budget: dictionary::capacity(field.data_type()).map(|most| (most, Merged::default())),
        }
    }

    fn outgrows_its_keys(&self) -> bool {
        self.budget.as_ref().is_some_and(|(most, values)| values.len() > *most)
    }
}

impl Parquet {
    pub fn new(out: Destination, schema: &SchemaRef) -> Result<Self> {
        let declared = types::flatten_schema(schema);
        let stored = nested::map_leaves(&declared, |_, leaf| types::stored(leaf));
        let keyed = nested::map_leaves(&stored, |_, leaf| category::as_keys(leaf));
        let encoded = nested::map_leaves(&keyed, |_, leaf| types::encoded(leaf));
        let columns: Vec<_> = nested::leaves(&declared).into_iter().map(Column::new).collect();

        let in_file = types::parquet_schema(&stored)?;
        let mut properties =
            WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
        for (column, descriptor) in columns.iter().zip(in_file.columns()) {
            if column.category.is_some() {
                properties =
                    properties.set_column_dictionary_enabled(descriptor.path().clone(), false);
            }
        }
        let properties = Arc::new(properties.build());
        // A factory takes its columns from a file, and these differ from the real ones in the keys.
        let with_keys = types::parquet_schema(&keyed)?.root_schema_ptr();
        let model = SerializedFileWriter::new(io::sink(), with_keys, properties.clone())?;
        let factory = ArrowRowGroupWriterFactory::try_new(&model, encoded.clone())?;
        let file = SerializedFileWriter::new(out, in_file.root_schema_ptr(), properties)?;
        super::tell_notes_on_fields(&declared, types::note);
        Ok(Self { file, factory, declared, encoded, columns, writers: Vec::new(), rows: 0 })
    }

    /// Adds rows to the open row group.
    fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.rows == 0 {
            self.writers =
                self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        }
        let mut writers = self.writers.iter_mut();
        for (field, array) in self.encoded.fields().iter().zip(batch.columns()) {
            for (leaf, writer) in compute_leaves(field, array)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
            }
        }
        self.rows += batch.num_rows();
        Ok(())
    }

    fn encode(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        nested::convert_batch(batch, &self.encoded, |leaf, array, to| {
            let column = &mut self.columns[leaf];
            if let Some((_, values)) =
                column.budget.as_mut().filter(|(most, all)| all.len() <= *most)
            {
                values.add(array)?;
            }
            match &mut column.category {
                Some(merged) => category::keys(merged, array),
                None => types::encode(array, to.data_type()),
            }
        })
    }

    fn is_full(&self) -> bool {
        let pages = self.writers.iter().map(ArrowColumnWriter::get_estimated_total_bytes);
        let categories = self.columns.iter().flat_map(|column| &column.category);
        let bytes: usize = pages.chain(categories.map(Merged::added_bytes)).sum();
        self.rows >= ROW_GROUP_ROWS || bytes >= ROW_GROUP_BYTES
    }

    fn end_row_group(&mut self) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let descriptors = self.file.schema_descr().columns().to_vec();
        let mut group = self.file.next_row_group()?;
        for ((writer, column), descriptor) in
            self.writers.drain(..).zip(&mut self.columns).zip(descriptors)
        {
            match column.category.as_mut().map(std::mem::take) {
                Some(values) => category::append(writer.close()?, &values, descriptor, &mut group)?,
                None => writer.close()?.append_to_row_group(&mut group)?,
            }
        }
        group.close()?;
        self.rows = 0;
        Ok(())
    }
}

impl Encoder for Parquet {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut changes_order = false;
        let mut rest =
            nested::convert_batch(batch, &self.declared, |_, array, to| types::flatten(array, to))?;
        nested::convert_batch(&rest, &self.declared, |leaf, array, _| {
            if let Column { is_ordered: true, category: Some(merged), .. } = &self.columns[leaf] {
                changes_order |= !merged.agrees_with(array.as_any_dictionary().values());
            }
            Ok(array.clone())
        })?;
        if changes_order {
            self.end_row_group()?;
        }
        // Keys belong to a row group, so the rows that are left when it ends are encoded again.
        while rest.num_rows() > 0 {
            let (encoded, mut done) = (self.encode(&rest)?, 0);
            while done < rest.num_rows() && (done == 0 || !self.is_full()) {
                let rows =
                    (rest.num_rows() - done).min(ROWS_A_WRITE).min(ROW_GROUP_ROWS - self.rows);
                self.append(&encoded.slice(done, rows))?;
                done += rows;
            }
            if self.is_full() {
                self.end_row_group()?;
            }
            rest = rest.slice(done, rest.num_rows() - done);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Destination> {
        self.end_row_group()?;
        let schema = nested::map_leaves(&self.declared, |leaf, field| {
            match self.columns[leaf].outgrows_its_keys() {
                true => super::widen_with_note(field),
                false => field.clone(),
            }
        });
        // Readers other than Arrow's look for metadata here, as GeoParquet's do.
        let pairs =
            schema.metadata().iter().map(|(key, value)| KeyValue::new(key.into(), value.clone()));
        let mut properties =
            WriterProperties::builder().set_key_value_metadata(Some(pairs.collect())).build();
        add_encoded_arrow_schema_to_metadata(&schema, &mut properties);
        for pair in properties.key_value_metadata().into_iter().flatten() {
            self.file.append_key_value_metadata(pair.clone());
        }
        Ok(self.file.into_inner()?)
    }
}
