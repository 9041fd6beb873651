//! From a schema to bytes.

use arrow_schema::{Field, FieldRef, Metadata, Schema, UnionMode};

use super::*;
use crate::cursor::Put;
use crate::error::invalid;
use crate::variant::is_variant;

/// The stored form of `schema`, and its fingerprint.
pub fn write(schema: &Schema, variants: Variants) -> Result<(Vec<u8>, u64)> {
    let mut writer = Writer { may_be_by_path: variants == Variants::ByPath, ..Writer::default() };
    writer.tally.expect(schema.fields().len())?;
    writer.metadata(schema.metadata());
    writer.out.varint(schema.fields().len() as u64);
    for field in schema.fields() {
        writer
            .field(field, 1)
            .map_err(|error| error.context(format!("column {:?}", field.name())))?;
    }
    let mut bytes = Vec::new();
    bytes.sized(&writer.out);
    bytes.extend(writer.notes);
    Ok((bytes, fingerprint(&writer.out)))
}

#[derive(Default)]
struct Writer {
    out: Vec<u8>,
    notes: Vec<u8>,
    tally: Tally,
    /// Whether the next field is a node, and the file stores such Variants by path.
    may_be_by_path: bool,
}

impl Writer {
    fn metadata(&mut self, metadata: &Metadata) {
        self.notes.varint(metadata.len() as u64);
        for (key, value) in metadata.iter() {
            self.notes.sized(key.as_bytes());
            self.notes.sized(value.as_bytes());
        }
    }

    fn field(&mut self, field: &Field, depth: usize) -> Result<()> {
        let is_ordered = field.dict_is_ordered() == Some(true);
        self.out.sized(field.name().as_bytes());
        let flags = [
            (NULLABLE, field.is_nullable()),
            (ORDERED, is_ordered),
            (BY_PATH, self.may_be_by_path && is_variant(field)),
        ];
        self.out.push(flags.iter().map(|(flag, is_set)| *flag as u8 * u8::from(*is_set)).sum());
        self.metadata(field.metadata());
        let outside = self.may_be_by_path;
        self.may_be_by_path &= matches!(field.data_type(), DataType::Struct(_));
        self.data_type(field.data_type(), depth)?;
        self.may_be_by_path = outside;
        Ok(())
    }

    fn nested(&mut self, start: &[u8], fields: &[FieldRef], depth: usize) -> Result<()> {
        self.out.extend(start);
        fields.iter().try_for_each(|field| self.field(field, depth + 1))
    }

    fn data_type(&mut self, data_type: &DataType, depth: usize) -> Result<()> {
        use DataType::*;
        use std::slice::from_ref;
        self.tally.enter(depth)?;
        let rule = match data_type {
            Map(..) => ": a map's entries are pairs, and neither they nor their keys are nullable",
            _ => "",
        };
        let impossible = || Err(invalid(format!("{data_type} is not a valid Arrow type{rule}")));
        if !is_possible(data_type) {
            return impossible();
        }
        let counted = |tag: u8, count: usize| {
            let mut start = vec![tag];
            start.varint(count as u64);
            start
        };
        match data_type {
            Timestamp(unit, zone) => {
                let unit = UNITS.iter().position(|known| known == unit).unwrap_or_default();
                self.out.extend([TIMESTAMP, unit as u8, zone.is_some().into()]);
                zone.iter().for_each(|zone| self.out.sized(zone.as_bytes()));
            }
            Decimal32(digits, scale)
            | Decimal64(digits, scale)
            | Decimal128(digits, scale)
            | Decimal256(digits, scale) => {
                let width = data_type.primitive_width().unwrap_or_default();
                self.out.extend([DECIMAL, width as u8, *digits, *scale as u8]);
            }
            FixedSizeBinary(size) => self.out.extend(counted(FIXED_BINARY, *size as usize)),
            List(item) => self.nested(&[LIST], from_ref(item), depth)?,
            LargeList(item) => self.nested(&[LARGE_LIST], from_ref(item), depth)?,
            ListView(item) => self.nested(&[LIST_VIEW], from_ref(item), depth)?,
            LargeListView(item) => self.nested(&[LARGE_LIST_VIEW], from_ref(item), depth)?,
            FixedSizeList(item, size) => {
                self.nested(&counted(FIXED_LIST, *size as usize), from_ref(item), depth)?;
            }
            Struct(fields) => self.nested(&counted(STRUCT, fields.len()), fields, depth)?,
            Map(entries, sorted) => {
                self.nested(&[MAP, (*sorted).into()], from_ref(entries), depth)?
            }
            Union(fields, mode) => {
                self.out.extend(counted(UNION, fields.len()));
                self.out.push((*mode == UnionMode::Dense).into());
                for (id, field) in fields.iter() {
                    self.nested(&[id as u8], from_ref(field), depth)?;
                }
            }
            Dictionary(keys, values) => {
                self.out.push(DICTIONARY);
                self.data_type(keys, depth + 1)?;
                self.data_type(values, depth + 1)?;
            }
            RunEndEncoded(ends, values) => {
                self.nested(&[RUN_END], &[ends.clone(), values.clone()], depth)?;
            }
            simple => match SIMPLE.iter().position(|known| known == simple) {
                Some(tag) => self.out.push(tag as u8),
                None => return impossible(),
            },
        }
        check_slot(data_type)
    }
}
