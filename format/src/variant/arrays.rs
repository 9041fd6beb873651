//! From the entry of an array to its place in a Variant. The entry comes from a file, and may be forged.

use parquet_variant::{Variant, VariantMetadata};

use super::encoder::Encoder;
use super::shred::write_entry;
use super::validate::{ARRAY, PRIMITIVE, SHORT_STRING, members};
use super::{VariantType, check_extent};
use crate::cursor::Cursor;

/// Room that one array after another uses.
#[derive(Default)]
pub(super) struct Arrays {
    /// For each id in the array's own metadata, the number of that name in the encoder.
    names: Vec<u32>,
    scalar: Vec<u8>,
}

impl Arrays {
    /// `None` if the entry is malformed.
    pub fn write(&mut self, own: VariantType, bytes: &[u8], out: &mut Encoder) -> Option<()> {
        if let Some(item_type) = own.item() {
            return write_typed(item_type, bytes, out);
        }
        let metadata = VariantMetadata::try_new(bytes).ok()?;
        let value = bytes.get(metadata.size()..)?;
        if value.first()? & 3 != ARRAY {
            return None;
        }
        check_extent(value).ok()?;
        self.names.clear();
        self.names.extend(metadata.iter().map(|name| out.names.intern(name.as_bytes())));
        self.copy(value, &metadata, out)
    }

    /// Every part is encoded anew, so the result is valid whatever the bytes were.
    fn copy(&mut self, value: &[u8], metadata: &VariantMetadata, out: &mut Encoder) -> Option<()> {
        let header = *value.first()?;
        match header & 3 {
            SHORT_STRING => {
                out.scalar(VariantType::String, value.get(1..1 + usize::from(header >> 2))?)?;
            }
            PRIMITIVE => {
                let scalar = Variant::try_new_with_metadata(metadata.clone(), value).ok()?;
                self.scalar.clear();
                out.scalar(write_entry(&scalar, &mut self.scalar).ok()?, &self.scalar)?;
            }
            ARRAY => {
                let array = out.open(0);
                for item in members(value)? {
                    out.item();
                    self.copy(item?.1, metadata, out)?;
                }
                out.close_array(array);
            }
            _ => {
                let (object, mut last) = (out.open(0), None);
                for field in members(value)? {
                    let (id, field) = field?;
                    let name = *self.names.get(id)?;
                    if last.replace(name).is_some_and(|last| !out.is_before(last, name)) {
                        return None;
                    }
                    out.field(name);
                    self.copy(field, metadata, out)?;
                }
                out.close_object(object);
            }
        }
        Some(())
    }
}

fn write_typed(item_type: VariantType, bytes: &[u8], out: &mut Encoder) -> Option<()> {
    let (array, mut from) = (out.open(0), Cursor::new(bytes));
    while from.left() > 0 {
        let item = match item_type {
            VariantType::String => from.bytes(),
            VariantType::Float => from.take(4),
            _ => from.take(8),
        };
        out.item();
        out.scalar(item_type, item.ok()?)?;
    }
    out.close_array(array);
    Some(())
}
