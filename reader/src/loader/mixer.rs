//! Picking rows out of many Arrow batches, without joining them first.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_schema::{Field, Schema, SchemaRef};
use arrow_select::interleave::interleave;
use dally_format::error::{Result, invalid};
use dally_format::values::{RowPool, has_runs_or_unions, in_nearest_type, is_indirect};

use super::loads::{Load, Reading};

/// One column of all the batches.
enum Column {
    One(ArrayRef),
    Several(Vec<ArrayRef>),
    /// For the types that Arrow's kernels change: they would renumber a category, or repeat it.
    Pooled(RowPool),
}

impl Column {
    /// With the nearest type to `field`'s that holds the values of all of `arrays`.
    fn new(field: &Field, arrays: Vec<ArrayRef>) -> Result<(Field, Self)> {
        match &arrays[..] {
            [one] if !has_runs_or_unions(field.data_type()) => {
                Ok((field.clone(), Self::One(one.clone())))
            }
            _ if is_indirect(field.data_type()) => in_nearest_type(field, |field| {
                RowPool::new(&field, &borrowed(&arrays)).map(|pool| (field, Self::Pooled(pool)))
            }),
            _ => Ok((field.clone(), Self::Several(arrays))),
        }
    }
}

fn borrowed(arrays: &[ArrayRef]) -> Vec<&dyn Array> {
    arrays.iter().map(AsRef::as_ref).collect()
}

/// The rows of some batches, numbered from first to last.
pub struct Mixer {
    schema: SchemaRef,
    columns: Vec<Column>,
    /// Each row's batch, and its place there.
    places: Vec<(usize, usize)>,
}

impl Mixer {
    /// The batches have this schema.
    pub fn new(schema: &Schema, batches: &[RecordBatch]) -> Result<Self> {
        let rows = batches.iter().map(RecordBatch::num_rows).enumerate();
        let places = rows.flat_map(|(at, rows)| (0..rows).map(move |row| (at, row))).collect();
        let column = |at: usize| {
            Column::new(
                schema.field(at),
                batches.iter().map(|one| one.column(at).clone()).collect(),
            )
        };
        let (fields, columns): (Vec<_>, _) =
            (0..schema.fields().len()).map(column).collect::<Result<_>>()?;
        let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        Ok(Self { schema, columns, places })
    }

    /// That of the batches, except that dictionaries may have wider keys.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// These rows, in this order.
    pub fn take(&self, rows: &[u32]) -> Result<RecordBatch> {
        let places = rows.iter().map(|row| self.places.get(*row as usize).copied());
        let places: Vec<_> =
            places.collect::<Option<_>>().ok_or_else(|| invalid("a row is out of range"))?;
        if places.is_empty() {
            return Ok(RecordBatch::new_empty(self.schema.clone()));
        }
        let rows = UInt32Array::from(rows.to_vec());
        let column = |(own, field): (&Column, &Arc<Field>)| match own {
            Column::One(array) => Ok(arrow_select::take::take(array, &rows, None)?),
            Column::Several(arrays) => Ok(interleave(&borrowed(arrays), &places)?),
            Column::Pooled(pool) => pool.take(field, &rows),
        };
        let columns =
            self.columns.iter().zip(self.schema.fields()).map(column).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(places.len()));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

pub(super) fn shuffle(reading: Reading) -> Result<Load<RecordBatch>> {
    let batches = reading.batches.collect::<Result<Vec<_>>>()?;
    let mut rows = Vec::from_iter(reading.sizes.iter().map(|size| vec![0; *size]));
    for (place, row) in reading.places.iter().zip(0..) {
        rows[place.batch as usize][place.row as usize] = row;
    }
    let bytes = batches.iter().map(RecordBatch::get_array_memory_size).sum();
    let mixer = Mixer::new(&reading.schema, &batches)?;
    Ok(Load { bytes, batches: Box::new(rows.into_iter().map(move |rows| mixer.take(&rows))) })
}
