//! Shredded Variants, put together again. Dally stores a Variant by its own paths, whichever were
//! shredded in Parquet, so that all files have the same schema.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, StructArray, make_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use dally::internal::variant::{check_extent, is_variant, variant_field};
use parquet::basic::LogicalType;
use parquet_variant_compute::{VariantArray, unshred_variant};

use crate::terminal::quoted;
use crate::{logical_types, nested};

fn is_shredded(field: &Field) -> bool {
    matches!(logical_types::recall(field), Some(LogicalType::Variant(_))) && !is_variant(field)
}

/// `schema` with a plain Variant in place of each shredded one.
pub fn unshredded_schema(schema: &Schema) -> SchemaRef {
    fn visit(field: &Field) -> Field {
        match is_shredded(field) {
            true => variant_field(field.name()).with_nullable(field.is_nullable()),
            false => nested::map_children(field, visit),
        }
    }
    let fields = Vec::from_iter(schema.fields().iter().map(|field| visit(field)));
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

/// Gives `batch` its [`unshredded_schema`].
pub fn unshred(batch: RecordBatch, to: &SchemaRef) -> Result<RecordBatch> {
    let column = |(array, to): (&ArrayRef, &Arc<Field>)| {
        within(array, to).with_context(|| format!("column {}", quoted(to.name())))
    };
    let columns = batch.columns().iter().zip(to.fields()).map(column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(to.clone(), columns, &options)?)
}

fn within(array: &ArrayRef, to: &Field) -> Result<ArrayRef> {
    if array.data_type() == to.data_type() {
        return Ok(array.clone());
    }
    if is_variant(to) {
        return variants(array, to).context("the shredded Variant is invalid");
    }
    let data = array.to_data();
    let parts = data.child_data().iter().zip(nested::children(to.data_type()));
    let parts = parts.map(|(part, to)| Ok(within(&make_array(part.clone()), to)?.to_data()));
    let parts = parts.collect::<Result<_>>()?;
    Ok(make_array(data.into_builder().data_type(to.data_type().clone()).child_data(parts).build()?))
}

fn variants(shredded: &ArrayRef, to: &Field) -> Result<ArrayRef> {
    check_values(shredded)?;
    let whole = unshred_variant(&VariantArray::try_new(shredded)?)?.into_inner();
    let DataType::Struct(fields) = to.data_type() else { anyhow::bail!("a Variant is a struct") };
    let part = |field: &Arc<Field>| {
        let part = whole.column_by_name(field.name()).context("a part is missing")?;
        Ok(arrow_cast::cast(part, field.data_type())?)
    };
    let parts = fields.iter().map(part).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new(fields.clone(), parts, whole.nulls().cloned())?))
}

/// The crate could take for ever over a forged `value`, at any depth.
fn check_values(array: &ArrayRef) -> Result<()> {
    let value = array.as_struct_opt().and_then(|parts| parts.column_by_name("value"));
    if let Some(value) = value.filter(|value| !value.data_type().is_nested()) {
        let bytes = arrow_cast::cast(value, &DataType::LargeBinary)?;
        bytes.as_binary::<i64>().iter().flatten().try_for_each(check_extent)?;
    }
    array.to_data().child_data().iter().try_for_each(|part| check_values(&make_array(part.clone())))
}
