//! Walks nested Arrow fields and arrays, and rebuilds them around changed leaves.
//!
//! A leaf is a field without children, and a dictionary counts as one. Leaves are numbered depth
//! first, which is also how Parquet numbers its columns.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, make_array};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};

use crate::terminal::quoted;

/// The fields that hold the values of a type, which a run's ends do not.
pub fn children(data_type: &DataType) -> Vec<&FieldRef> {
    use DataType::*;
    match data_type {
        Struct(fields) => fields.iter().collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field).collect(),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => vec![item],
        FixedSizeList(item, _) | Map(item, _) | RunEndEncoded(_, item) => vec![item],
        _ => Vec::new(),
    }
}

pub fn is_leaf(data_type: &DataType) -> bool {
    children(data_type).is_empty()
}

/// `field` and all the fields within it, depth first.
pub fn descendants(field: &Field) -> Vec<&Field> {
    let within = children(field.data_type()).into_iter().flat_map(|child| descendants(child));
    [field].into_iter().chain(within).collect()
}

pub fn leaves(schema: &Schema) -> Vec<&Field> {
    let fields = schema.fields().iter().flat_map(|field| descendants(field));
    fields.filter(|field| is_leaf(field.data_type())).collect()
}

/// The type of a dictionary's values, and any other type as it is.
pub fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => values,
        other => other,
    }
}

pub fn map_children(field: &Field, mut change: impl FnMut(&Field) -> Field) -> Field {
    use DataType::*;
    let mut change = |child: &FieldRef| Arc::new(change(child));
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(change).collect()),
        Union(fields, mode) => Union(fields.iter().map(|(id, f)| (id, change(f))).collect(), *mode),
        List(item) => List(change(item)),
        LargeList(item) => LargeList(change(item)),
        ListView(item) => ListView(change(item)),
        LargeListView(item) => LargeListView(change(item)),
        FixedSizeList(item, size) => FixedSizeList(change(item), *size),
        Map(entries, is_sorted) => Map(change(entries), *is_sorted),
        RunEndEncoded(ends, values) => RunEndEncoded(ends.clone(), change(values)),
        leaf => leaf.clone(),
    };
    field.clone().with_data_type(data_type)
}

/// `schema` with what `change` makes of each leaf and its number.
pub fn map_leaves(schema: &Schema, mut change: impl FnMut(usize, &Field) -> Field) -> SchemaRef {
    fn visit(field: &Field, change: &mut dyn FnMut(&Field) -> Field) -> Field {
        match is_leaf(field.data_type()) {
            true => change(field),
            false => map_children(field, |child| visit(child, change)),
        }
    }
    let mut count = 0;
    let mut change = |leaf: &Field| {
        count += 1;
        change(count - 1, leaf)
    };
    let fields: Vec<_> = schema.fields().iter().map(|field| visit(field, &mut change)).collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

/// Gives `batch` a schema that is nested as its own is. `change` gets each leaf's number, its
/// array and the field that it must become.
pub fn convert_batch(
    batch: &RecordBatch,
    schema: &SchemaRef,
    mut change: impl FnMut(usize, &ArrayRef, &Field) -> Result<ArrayRef>,
) -> Result<RecordBatch> {
    let mut count = 0;
    let mut change = |leaf: &ArrayRef, to: &Field| {
        count += 1;
        change(count - 1, leaf, to)
    };
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, to)| {
        convert(column, to, &mut change).with_context(|| format!("column {}", quoted(to.name())))
    });
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns.collect::<Result<_>>()?,
        &options,
    )?)
}

/// As [`convert_batch`], for one array.
pub fn convert(
    array: &ArrayRef,
    to: &Field,
    change: &mut dyn FnMut(&ArrayRef, &Field) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    if is_leaf(array.data_type()) {
        return change(array, to);
    }
    let data = array.to_data();
    let (mut parts, mut is_changed) =
        (data.child_data().to_vec(), array.data_type() != to.data_type());
    let run_ends = usize::from(matches!(array.data_type(), DataType::RunEndEncoded(..)));
    for (part, to) in parts[run_ends..].iter_mut().zip(children(to.data_type())) {
        let before = make_array(part.clone());
        let after = convert(&before, to, change)?;
        is_changed |= !Arc::ptr_eq(&before, &after);
        *part = after.to_data();
    }
    if !is_changed {
        return Ok(array.clone());
    }
    Ok(make_array(data.into_builder().data_type(to.data_type().clone()).child_data(parts).build()?))
}
