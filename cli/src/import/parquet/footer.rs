//! A Parquet file's footer, with the Arrow schema that its writer may have left in it.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow_schema::{Schema, SchemaRef};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType};
use parquet::file::metadata::{FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use crate::terminal::quoted;

pub struct Footer {
    pub parquet: ParquetMetaData,
    /// What the `parquet` crate makes of the columns.
    pub schema: SchemaRef,
    /// The schema that the writer was given, of which the crate follows only a part.
    pub declared: Option<Schema>,
}

impl Footer {
    pub fn read(file: &File, notes: &mut Vec<String>) -> Result<Self> {
        let parquet = ParquetMetaDataReader::new().parse_and_finish(file)?;
        let columns = parquet.file_metadata().schema_descr_ptr();
        let mut pairs = parquet.file_metadata().key_value_metadata().cloned().unwrap_or_default();
        let mut declared = declared_schema(&pairs)?;
        let schema = parquet_to_arrow_schema(&columns, Some(&pairs)).or_else(|error| {
            pairs.retain(|pair| pair.key != ARROW_SCHEMA_META_KEY);
            declared = None;
            notes.push(format!("the Arrow schema in the Parquet file is ignored: {error}"));
            parquet_to_arrow_schema(&columns, Some(&pairs))
        })?;
        Ok(Self {
            parquet: rebuild(&parquet, columns, Some(pairs)),
            schema: schema.into(),
            declared,
        })
    }

    /// For each column, whether it is a direct child of a Variant.
    pub fn parts_of_variants(&self) -> Vec<bool> {
        fn visit(node: &Type, is_in_variant: bool) -> Vec<bool> {
            let Type::GroupType { basic_info, fields } = node else { return vec![is_in_variant] };
            let is_variant = matches!(basic_info.logical_type_ref(), Some(LogicalType::Variant(_)));
            fields.iter().flat_map(|field| visit(field, is_variant)).collect()
        }
        visit(self.parquet.file_metadata().schema(), false)
    }

    /// The footer in which the chosen interval columns are plain bytes, all of which the crate reads.
    pub fn with_intervals_as_bytes(
        &self,
        chosen: impl Fn(usize) -> bool,
    ) -> Result<ParquetMetaData> {
        fn visit(node: &TypePtr, chosen: &mut dyn FnMut() -> bool) -> Result<TypePtr> {
            if let Type::GroupType { basic_info, fields } = &**node {
                let fields =
                    fields.iter().map(|field| visit(field, chosen)).collect::<Result<_>>()?;
                return Ok(Type::GroupType { basic_info: basic_info.clone(), fields }.into());
            }
            let info = node.get_basic_info();
            if !(chosen() && info.converted_type() == ConvertedType::INTERVAL) {
                return Ok(node.clone());
            }
            let bytes = Type::primitive_type_builder(node.name(), node.get_physical_type());
            Ok(bytes.with_length(12).with_repetition(info.repetition()).build()?.into())
        }
        let root = self.parquet.file_metadata().schema_descr().root_schema_ptr();
        let mut leaves = 0..;
        let root = visit(&root, &mut || leaves.next().is_some_and(&chosen))?;
        let pairs = self.parquet.file_metadata().key_value_metadata().cloned();
        Ok(rebuild(&self.parquet, SchemaDescriptor::new(root).into(), pairs))
    }
}

/// Counts the rows anew. Some old writers left the count at zero, and the crate would believe it.
fn rebuild(
    parquet: &ParquetMetaData,
    schema: Arc<SchemaDescriptor>,
    pairs: Option<Vec<KeyValue>>,
) -> ParquetMetaData {
    let file = parquet.file_metadata();
    let rows = parquet.row_groups().iter().map(|group| group.num_rows()).sum();
    let writer = file.created_by().map(Into::into);
    let file = FileMetaData::new(file.version(), rows, writer, pairs, schema, None);
    ParquetMetaData::new(file, parquet.row_groups().to_vec())
}

fn declared_schema(pairs: &[KeyValue]) -> Result<Option<Schema>> {
    let pair = pairs.iter().rfind(|pair| pair.key == ARROW_SCHEMA_META_KEY);
    let bytes = pair.and_then(|pair| BASE64_STANDARD.decode(pair.value.as_ref()?).ok());
    let Some(bytes) = bytes else { return Ok(None) };
    // It is an IPC message, before which most writers put a marker and a length.
    let message = bytes.get(8..).filter(|_| bytes.starts_with(&[0xFF; 4])).unwrap_or(&bytes);
    let schema = arrow_ipc::root_as_message(message).ok().and_then(|it| it.header_as_schema());
    for field in schema.and_then(|schema| schema.fields()).into_iter().flatten() {
        let name = field.name().unwrap_or_default();
        refuse_int128(field).with_context(|| format!("column {}", quoted(name)))?;
    }
    Ok(schema.and_then(|schema| arrow_ipc::convert::try_fb_to_schema(schema).ok()))
}

/// Polars declares these, and in the Parquet schema they are bare bytes.
fn refuse_int128(field: arrow_ipc::Field) -> Result<()> {
    if let Some(integer) = field.type_as_int().filter(|integer| integer.bitWidth() == 128) {
        let name = if integer.is_signed() { "Int128" } else { "UInt128" };
        bail!("Arrow has no {name}; cast it to a decimal or to text where it was written");
    }
    field.children().into_iter().flatten().try_for_each(refuse_int128)
}
