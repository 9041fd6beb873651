//! Variants, made from JSON.

use std::sync::Arc;

use dally::internal::variant::encoding::{ValueBuilder, Variant, VariantBuilder};
use dally::internal::variant::{VariantWriter, variant_field};
use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use parquet_variant_json::JsonToVariant;

/// The columns `id`, from 0, and `v`, in which an empty text is SQL's null.
pub fn documents(texts: impl IntoIterator<Item = impl AsRef<str>>) -> RecordBatch {
    let mut writer = VariantWriter::default();
    for text in texts {
        if text.as_ref().is_empty() {
            writer.push_null();
            continue;
        }
        let mut builder = VariantBuilder::new();
        builder.append_json(text.as_ref()).unwrap();
        let (metadata, value) = builder.finish();
        let document = Variant::new(&metadata, &value);
        writer.push(|state| ValueBuilder::try_append_variant(state, document)).unwrap();
    }
    with_ids(writer)
}

/// The same columns, with documents that are single values.
pub fn scalars(values: &[Variant]) -> RecordBatch {
    let mut writer = VariantWriter::default();
    for value in values {
        writer.push(|state| ValueBuilder::try_append_variant(state, value.clone())).unwrap();
    }
    with_ids(writer)
}

fn with_ids(writer: VariantWriter) -> RecordBatch {
    let fields = vec![Field::new("id", DataType::Int64, false), variant_field("v")];
    let variants = writer.finish(fields[1].data_type()).unwrap();
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..variants.len() as i64));
    RecordBatch::try_new(Arc::new(Schema::new(fields)), vec![ids, variants]).unwrap()
}
