//! Arrow's `arrow.parquet.variant` type, and the map that it is stored as.

use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::types::{BinaryType, LargeBinaryType};
use arrow_array::{Array, ArrayRef, BinaryViewArray, GenericByteArray, StructArray};
use arrow_buffer::{Buffer, NullBufferBuilder, OffsetBuffer};
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef};
use parquet_variant::{MetadataBuilder, ParentState, ValueBuilder, Variant, VariantMetadata};

use super::names::Names;
use super::validate::{malformed, read_variant};
use crate::error::{Result, invalid, over_limit};
use crate::limits::MAX_WEIGHT;
use crate::values::null_array;

const EXTENSION_NAME: &str = "arrow.parquet.variant";

/// A map is told by the address of these, so that no user's type can pass for it.
static ENTRIES: LazyLock<FieldRef> = LazyLock::new(|| {
    let pair = ["key", "value"].map(|name| Field::new(name, DataType::BinaryView, false));
    Arc::new(Field::new_struct("paths", Vec::from(pair), false))
});

/// Whether a field is a Variant that is not shredded: a `metadata` and a `value`, both binary.
pub fn is_variant(field: &Field) -> bool {
    use DataType::*;
    let Struct(fields) = field.data_type() else { return false };
    let has = |name| {
        let own = fields.find(name).map(|(_, field)| field.data_type());
        matches!(own, Some(Binary | LargeBinary | BinaryView))
    };
    fields.len() == 2
        && field.extension_type_name() == Some(EXTENSION_NAME)
        && has("metadata")
        && has("value")
}

/// A nullable Variant, as Dally makes one.
pub fn variant_field(name: impl Into<String>) -> Field {
    let parts = ["metadata", "value"].map(|name| Field::new(name, DataType::Binary, false));
    let mut field = Field::new_struct(name, Vec::from(parts), true);
    field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY, EXTENSION_NAME);
    field.metadata_mut().insert(EXTENSION_TYPE_METADATA_KEY, "");
    field
}

/// The map of paths that a Variant `field` is stored as.
pub fn path_map_field(field: &Field) -> Field {
    Field::new(field.name(), DataType::Map(ENTRIES.clone(), true), field.is_nullable())
}

/// Whether this is the type of a [`path_map_field`].
pub fn is_path_map(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Map(entries, _) if Arc::ptr_eq(entries, &ENTRIES))
}

fn bytes_at(array: &dyn Array, row: usize) -> Option<&[u8]> {
    array.is_valid(row).then(|| match array.data_type() {
        DataType::Binary => array.as_binary::<i32>().value(row),
        DataType::LargeBinary => array.as_binary::<i64>().value(row),
        _ => array.as_binary_view().value(row),
    })
}

/// Calls `visit` for each of `rows` of an array that [is a Variant](is_variant), with its checked
/// value unless it is null.
pub fn for_each_variant(
    array: &StructArray,
    rows: impl IntoIterator<Item = usize>,
    mut visit: impl FnMut(usize, Option<Variant>) -> Result<()>,
) -> Result<()> {
    let (Some(all_metadata), Some(values)) =
        (array.column_by_name("metadata"), array.column_by_name("value"))
    else {
        return Err(invalid(format!("{} is not a Variant", array.data_type())));
    };
    // Rows often share their metadata, which may be large.
    let mut last: Option<(&[u8], VariantMetadata)> = None;
    for row in rows {
        if array.is_null(row) {
            visit(row, None)?;
            continue;
        }
        let bytes = bytes_at(all_metadata, row).ok_or_else(|| malformed("it has no metadata"))?;
        let metadata = match last.take().filter(|(known, _)| std::ptr::eq(*known, bytes)) {
            Some((_, metadata)) => metadata,
            None => VariantMetadata::try_new(bytes).map_err(malformed)?,
        };
        let value = bytes_at(values, row).map(|value| read_variant(metadata.clone(), value));
        visit(row, Some(value.transpose()?.unwrap_or(Variant::Null)))?;
        last = Some((bytes, metadata));
    }
    Ok(())
}

/// Builds an array of Variants, a row at a time.
pub struct VariantWriter {
    names: Names,
    values: ValueBuilder,
    /// Where the metadata and the value of each row end, after a zero.
    ends: [Vec<usize>; 2],
    nulls: NullBufferBuilder,
}

impl Default for VariantWriter {
    fn default() -> Self {
        let (names, values) = Default::default();
        Self { names, values, ends: [vec![0], vec![0]], nulls: NullBufferBuilder::new(0) }
    }
}

impl VariantWriter {
    /// Adds the row that `write` writes.
    pub fn push<E>(
        &mut self,
        write: impl FnOnce(ParentState<()>) -> Result<(), E>,
    ) -> Result<(), E> {
        write(ParentState::variant(&mut self.values, &mut self.names))?;
        self.end_row(true);
        Ok(())
    }

    /// Adds a row that is SQL's null. It holds a Variant's null, for readers that look all the same.
    pub fn push_null(&mut self) {
        let state = ParentState::variant(&mut self.values, &mut self.names);
        ValueBuilder::append_variant(state, Variant::Null);
        self.end_row(false);
    }

    fn end_row(&mut self, is_valid: bool) {
        self.ends[0].push(self.names.finish());
        self.ends[1].push(self.values.offset());
        self.nulls.append(is_valid);
    }

    /// The metadata and the value of the only row, end to end.
    pub(super) fn into_bytes(self) -> Vec<u8> {
        [self.names.finished.items(), &self.values.into_inner()[..]].concat()
    }

    /// The rows, in the type of a field that [is a Variant](is_variant).
    pub fn finish(self, data_type: &DataType) -> Result<ArrayRef> {
        let parts = [self.names.finished.into_arrow(), Buffer::from_vec(self.values.into_inner())];
        variants(data_type, parts, &self.ends, self.nulls)
    }
}

/// From the metadata and the values of all rows, and where each row ends in those, after a zero.
pub(super) fn variants(
    data_type: &DataType,
    parts: [Buffer; 2],
    ends: &[Vec<usize>; 2],
    mut nulls: NullBufferBuilder,
) -> Result<ArrayRef> {
    let DataType::Struct(fields) = data_type else {
        return Err(invalid(format!("a Variant cannot be read as {data_type}")));
    };
    if parts.iter().any(|part| part.len() > MAX_WEIGHT) {
        return Err(over_limit("the Variants of one batch pass 2 GiB"));
    }
    let column =
        |field: &FieldRef| match ["metadata", "value"].iter().position(|name| name == field.name())
        {
            Some(part) => binary(field.data_type(), &ends[part], parts[part].clone()),
            None => null_array(field.data_type(), nulls.len()),
        };
    let (columns, rows) = (fields.iter().map(column).collect::<Result<_>>()?, nulls.len());
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls.finish(), rows)?))
}

fn binary(data_type: &DataType, ends: &[usize], data: Buffer) -> Result<ArrayRef> {
    if *data_type == DataType::LargeBinary {
        let offsets = OffsetBuffer::new(ends.iter().map(|end| *end as i64).collect());
        return Ok(Arc::new(GenericByteArray::<LargeBinaryType>::try_new(offsets, data, None)?));
    }
    let offsets = OffsetBuffer::new(ends.iter().map(|end| *end as i32).collect());
    let array = GenericByteArray::<BinaryType>::try_new(offsets, data, None)?;
    Ok(match data_type {
        DataType::BinaryView => Arc::new(BinaryViewArray::from(&array)),
        _ => Arc::new(array),
    })
}
