//! From the entries of a map back to Variants. The entries come from a file, and may be forged.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, MapArray};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::DataType;
use dally_memory::Buf;

use super::arrays::Arrays;
use super::column::variants;
use super::encoder::{Encoder, Open};
use super::known_keys::{FieldKey, Key, KnownKeys, TOP};
use super::{Path, VariantType};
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
        header_bytes: Vec::new(),
        arrays: Arrays::default(),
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
    /// For each path, those of its last object. The next one is likely to have as many.
    header_bytes: Vec<usize>,
    arrays: Arrays,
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
            self.close(object);
        }
        Ok(has_value || self.is_document)
    }

    #[inline(always)]
    fn open(&mut self, path: u32) -> Result<()> {
        if self.objects.len() == MAX_VARIANT_DEPTH {
            return Err(corrupt("a Variant's paths are nested too deeply"));
        }
        if self.header_bytes.len() <= path as usize {
            self.header_bytes.resize(path as usize + 1, 0);
        }
        let open = self.encoder.open(self.header_bytes[path as usize]);
        self.objects.push(Object { open, path, last: None });
        Ok(())
    }

    #[inline(always)]
    fn close(&mut self, object: Object) {
        self.header_bytes[object.path as usize] = self.encoder.close_object(object.open);
    }

    #[inline(always)]
    fn field(&mut self, key: FieldKey, entry: usize) -> Result<()> {
        while let Some(done) = self.objects.pop_if(|object| object.path != key.parent) {
            self.close(done);
        }
        let Some(object) = self.objects.last_mut() else {
            return Err(corrupt("a Variant's path lies in no object"));
        };
        if let Some((prefix, last)) = object.last.replace((key.prefix, key.name))
            && prefix >= key.prefix
            && !self.encoder.is_before(last, key.name)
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
        let written = match variant_type >= VariantType::Array {
            true => self.arrays.write(variant_type, bytes, &mut self.encoder),
            false => self.encoder.scalar(variant_type, bytes),
        };
        written.ok_or_else(|| malformed(variant_type))
    }
}

#[cold]
fn malformed(variant_type: VariantType) -> Error {
    corrupt(format!("a Variant's {} is malformed", variant_type.name()))
}

#[cold]
fn out_of_order() -> Error {
    corrupt("a Variant's paths are out of order")
}
