//! From untrusted bytes to a schema.

use std::sync::Arc;

use arrow_schema::{Field, FieldRef, Metadata, Schema, UnionFields, UnionMode};

use super::*;
use crate::cursor::Cursor;
use crate::error::{corrupt, unsupported};

/// The schema in `bytes`, its fingerprint, and how the file stores Variants.
pub fn read(bytes: &[u8]) -> Result<(Schema, u64, Variants)> {
    let mut notes = Cursor::new(bytes);
    let structure = notes.bytes()?;
    let (from, variants) = (Cursor::new(structure), Variants::AsStructs);
    let mut reader = Reader { from, notes, tally: Tally::default(), variants };
    let metadata = reader.metadata()?;
    let (schema, own) =
        (Schema::new_with_metadata(reader.fields(0)?, metadata), fingerprint(structure));
    if reader.variants == Variants::ByPath && write(&schema, Variants::ByPath)?.1 != own {
        return Err(corrupt("the fields that are stored by path are not the schema's Variants"));
    }
    Ok((schema, own, reader.variants))
}

struct Reader<'a> {
    from: Cursor<'a>,
    notes: Cursor<'a>,
    tally: Tally,
    variants: Variants,
}

fn text<'a>(from: &mut Cursor<'a>) -> Result<&'a str> {
    std::str::from_utf8(from.bytes()?)
        .map_err(|_| corrupt("the schema holds text that is not UTF-8"))
}

impl Reader<'_> {
    fn metadata(&mut self) -> Result<Metadata> {
        let notes = &mut self.notes;
        match notes.count(notes.left())? {
            0 => Ok(Metadata::default()),
            count => {
                (0..count).map(|_| Ok((text(notes)?.to_owned(), text(notes)?.to_owned()))).collect()
            }
        }
    }

    fn fields(&mut self, depth: usize) -> Result<Vec<FieldRef>> {
        let count = self.from.count(self.from.left())?;
        self.tally.expect(count)?;
        (0..count).map(|_| self.field(depth)).collect()
    }

    fn field(&mut self, depth: usize) -> Result<FieldRef> {
        let (name, flags) = (text(&mut self.from)?, self.from.count(NULLABLE | ORDERED | BY_PATH)?);
        if flags & BY_PATH != 0 {
            self.variants = Variants::ByPath;
        }
        let metadata = self.metadata()?;
        let field = Field::new(name, self.data_type(depth + 1)?, flags & NULLABLE != 0);
        Ok(Arc::new(field.with_dict_is_ordered(flags & ORDERED != 0).with_metadata(metadata)))
    }

    fn flag(&mut self) -> Result<bool> {
        Ok(self.from.count(1)? == 1)
    }

    fn size(&mut self) -> Result<i32> {
        Ok(self.from.count(i32::MAX as usize)? as i32)
    }

    fn data_type(&mut self, depth: usize) -> Result<DataType> {
        use DataType::*;
        self.tally.enter(depth)?;
        let data_type = match self.from.byte()? {
            tag @ ..TIMESTAMP => return Ok(SIMPLE[usize::from(tag)].clone()),
            TIMESTAMP => {
                let unit = UNITS[self.from.count(UNITS.len() - 1)?];
                Timestamp(
                    unit,
                    if self.flag()? { Some(text(&mut self.from)?.into()) } else { None },
                )
            }
            DECIMAL => match *self.from.take(3)? {
                [4, digits, scale] => Decimal32(digits, scale as i8),
                [8, digits, scale] => Decimal64(digits, scale as i8),
                [16, digits, scale] => Decimal128(digits, scale as i8),
                [32, digits, scale] => Decimal256(digits, scale as i8),
                _ => return Err(corrupt("a decimal type has an impossible width")),
            },
            FIXED_BINARY => FixedSizeBinary(self.size()?),
            LIST => List(self.field(depth)?),
            LARGE_LIST => LargeList(self.field(depth)?),
            LIST_VIEW => ListView(self.field(depth)?),
            LARGE_LIST_VIEW => LargeListView(self.field(depth)?),
            FIXED_LIST => {
                let size = self.size()?;
                FixedSizeList(self.field(depth)?, size)
            }
            STRUCT => Struct(self.fields(depth)?.into()),
            MAP => {
                let is_sorted = self.flag()?;
                Map(self.field(depth)?, is_sorted)
            }
            UNION => {
                let count = self.from.count(128)?;
                let mode = if self.flag()? { UnionMode::Dense } else { UnionMode::Sparse };
                let variant = |_| Ok((self.from.count(127)? as i8, self.field(depth)?));
                let (ids, fields): (Vec<_>, Vec<_>) =
                    (0..count).map(variant).collect::<Result<_>>()?;
                Union(UnionFields::try_new(ids, fields).map_err(corrupt)?, mode)
            }
            DICTIONARY => {
                Dictionary(self.data_type(depth + 1)?.into(), self.data_type(depth + 1)?.into())
            }
            RUN_END => RunEndEncoded(self.field(depth)?, self.field(depth)?),
            tag => return Err(unsupported(format!("type {tag}"))),
        };
        if is_possible(&data_type) {
            check_slot(&data_type).map(|()| data_type)
        } else {
            Err(corrupt(format!("{data_type} is not a valid type")))
        }
    }
}
