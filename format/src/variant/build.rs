//! From the entries of a map back to Variants. The entries come from a file, and may be forged.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, MapArray};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::DataType;
use dally_memory::Buf;
use parquet_variant::{Variant, VariantMetadata};

use super::column::variants;
use super::encoder::{Encoder, Open};
use super::known_keys::{FieldKey, Key, KnownKeys, TOP};
use super::shred::write_entry;
use super::{Path, VariantType, read_variant};
use crate::cursor::Cursor;
use crate::error::{Error, Result, corrupt};
use crate::limits::{MAX_VARIANT_DEPTH, MAX_WEIGHT};

/// The rows from which the size of all is guessed.
const SAMPLED_ROWS: usize = 64;
const MOST_RESERVED_BYTES: usize = 16 << 20;

/// The value at `path` in each row of a [map of paths](super::path_map_field), as a Variant of this
/// `data_type`. It is null where a row has none. An object has those of its fields that the map has.
pub fn assemble(map: &MapArray, path: &Path, data_type: &DataType) -> Result<ArrayRef> {
    let mut builder = Builder {
        keys: KnownKeys::new(map.keys().as_binary_view(), path.as_bytes()),
        values: map.values().as_binary_view(),
        is_document: path.as_bytes().is_empty(),
        encoder: Encoder::default(),
        objects: Vec::new(),
        entry: Vec::new(),
    };
    let (mut parts, mut ends) = ([Buf::new(), Buf::new()], [vec![0], vec![0]]);
    let mut nulls = NullBufferBuilder::new(map.len());
    for (row, entries) in map.value_offsets().windows(2).enumerate() {
        let is_valid =
            map.is_valid(row) && builder.row(entries[0] as usize..entries[1] as usize)?;
        if !is_valid {
            // For readers that look all the same.
            builder.value(VariantType::Null, &[])?;
        }
        nulls.append(is_valid);
        builder.encoder.finish_row(&mut parts);
        for (part, ends) in parts.iter_mut().zip(&mut ends) {
            ends.push(part.len());
            if row + 1 == SAMPLED_ROWS {
                part.reserve((part.len() / SAMPLED_ROWS * map.len()).min(MOST_RESERVED_BYTES));
            }
        }
        if parts.iter().any(|part| part.len() > MAX_WEIGHT) {
            break;
        }
    }
    variants(data_type, parts.map(Buf::into_arrow), &ends, nulls)
}

struct Builder<'a> {
    keys: KnownKeys<'a>,
    values: &'a BinaryViewArray,
    /// A document that is an object has no entry to say so.
    is_document: bool,
    encoder: Encoder,
    /// Those that are open, from the outermost on.
    objects: Vec<Object>,
    /// Room for a scalar within an array.
    entry: Vec<u8>,
}

struct Object {
    open: Open,
    path: u32,
    /// The prefix and the name of its last field so far.
    last: Option<(u64, u32)>,
}

impl Builder<'_> {
    /// Writes the value of a row, and says whether it has one.
    fn row(&mut self, entries: Range<usize>) -> Result<bool> {
        let mut has_value = false;
        for entry in entries {
            match self.keys.of(entry, &mut self.encoder.names)? {
                Key::Outside => continue,
                Key::Top(_) if has_value => return Err(out_of_order()),
                Key::Top(VariantType::Object) => self.open(TOP)?,
                Key::Top(variant_type) => self.value(variant_type, self.values.value(entry))?,
                Key::Field(key) => {
                    if !has_value && self.is_document {
                        self.open(TOP)?;
                    }
                    self.field(key, entry)?;
                }
            }
            has_value = true;
        }
        if !has_value && self.is_document {
            self.open(TOP)?;
        }
        while let Some(object) = self.objects.pop() {
            self.encoder.close_object(object.open);
        }
        Ok(has_value || self.is_document)
    }

    #[inline(always)]
    fn open(&mut self, path: u32) -> Result<()> {
        if self.objects.len() == MAX_VARIANT_DEPTH {
            return Err(corrupt("a Variant's paths are nested too deeply"));
        }
        self.objects.push(Object { open: self.encoder.open(), path, last: None });
        Ok(())
    }

    #[inline(always)]
    fn field(&mut self, key: FieldKey, entry: usize) -> Result<()> {
        while let Some(done) = self.objects.pop_if(|object| object.path != key.parent) {
            self.encoder.close_object(done.open);
        }
        let Some(object) = self.objects.last_mut() else {
            return Err(corrupt("a Variant's path lies in no object"));
        };
        let name = |number: u32| self.encoder.names.get(number as usize);
        if let Some((prefix, last)) = object.last.replace((key.prefix, key.name))
            && prefix >= key.prefix
            && name(last) >= name(key.name)
        {
            return Err(out_of_order());
        }
        self.encoder.field(key.name);
        match key.variant_type {
            VariantType::Object => self.open(key.path),
            other => self.value(other, self.values.value(entry)),
        }
    }

    /// Writes the value of an entry that is no object.
    #[inline(always)]
    fn value(&mut self, variant_type: VariantType, bytes: &[u8]) -> Result<()> {
        if variant_type >= VariantType::Array {
            return self.array(variant_type, bytes);
        }
        self.encoder.scalar(variant_type, bytes).ok_or_else(|| malformed(variant_type))
    }

    #[inline(never)]
    fn array(&mut self, variant_type: VariantType, bytes: &[u8]) -> Result<()> {
        let Some(item_type) = variant_type.item() else {
            return self.copy(&stored_array(bytes).map_err(corrupt)?);
        };
        let (array, mut from) = (self.encoder.open(), Cursor::new(bytes));
        while from.left() > 0 {
            let item = match item_type {
                VariantType::String => from.bytes()?,
                VariantType::Float => from.take(4)?,
                _ => from.take(8)?,
            };
            self.encoder.item();
            self.value(item_type, item)?;
        }
        self.encoder.close_array(array);
        Ok(())
    }

    /// Writes a validated value, which has names of its own.
    fn copy(&mut self, value: &Variant) -> Result<()> {
        let open = self.encoder.open();
        match value {
            Variant::Object(object) => {
                for (name, field) in object.iter() {
                    let name = self.encoder.names.intern(name.as_bytes());
                    self.encoder.field(name);
                    self.copy(&field)?;
                }
                self.encoder.close_object(open);
            }
            Variant::List(list) => {
                for item in list.iter() {
                    self.encoder.item();
                    self.copy(&item)?;
                }
                self.encoder.close_array(open);
            }
            scalar => {
                self.entry.clear();
                let own = write_entry(scalar, &mut self.entry).map_err(corrupt)?;
                self.encoder.scalar(own, &self.entry).ok_or_else(|| malformed(own))?;
            }
        }
        Ok(())
    }
}

fn stored_array(bytes: &[u8]) -> Result<Variant<'_, '_>> {
    let metadata = VariantMetadata::try_new(bytes)?;
    let value = &bytes[metadata.size()..];
    let array = read_variant(metadata, value)?;
    array.as_list().is_some().then_some(array).ok_or_else(|| corrupt("an array is no array"))
}

#[cold]
fn malformed(variant_type: VariantType) -> Error {
    corrupt(format!("a Variant's {} is malformed", variant_type.name()))
}

#[cold]
fn out_of_order() -> Error {
    corrupt("a Variant's paths are out of order")
}
