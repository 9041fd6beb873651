//! Arrow schemas as bytes.
//!
//! Names and types come first and metadata after, so that the fingerprint can leave metadata out.
//! Arrow's own IPC form would take ten times the space, and cannot nest dictionaries directly.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, IntervalUnit, Metadata, Schema, TimeUnit};
use arrow_schema::{UnionFields, UnionMode};

use crate::cursor::{Cursor, Put};
use crate::error::{Result, corrupt, invalid, over_limit, unsupported};
use crate::limits::{MAX_DEPTH, MAX_FIELDS, MAX_WEIGHT};
use crate::values::child_fields;

/// The types that have no parameters, by tag.
static SIMPLE: [DataType; 32] = {
    use {DataType::*, IntervalUnit::*, TimeUnit::*};
    [
        Null,
        Boolean,
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        Utf8,
        LargeUtf8,
        Utf8View,
        Binary,
        LargeBinary,
        BinaryView,
        Date32,
        Date64,
        Time32(Second),
        Time32(Millisecond),
        Time64(Microsecond),
        Time64(Nanosecond),
        Duration(Second),
        Duration(Millisecond),
        Duration(Microsecond),
        Duration(Nanosecond),
        Interval(YearMonth),
        Interval(DayTime),
        Interval(MonthDayNano),
    ]
};
const UNITS: [TimeUnit; 4] =
    [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];

const TIMESTAMP: u8 = 32;
const DECIMAL: u8 = 33;
const FIXED_BINARY: u8 = 34;
const LIST: u8 = 35;
const LARGE_LIST: u8 = 36;
const LIST_VIEW: u8 = 37;
const LARGE_LIST_VIEW: u8 = 38;
const FIXED_LIST: u8 = 39;
const STRUCT: u8 = 40;
const MAP: u8 = 41;
const UNION: u8 = 42;
const DICTIONARY: u8 = 43;
const RUN_END: u8 = 44;

const NULLABLE: usize = 1;
const ORDERED: usize = 2;

fn fingerprint(structure: &[u8]) -> u64 {
    crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Nvme, structure)
}

/// Whether Arrow can hold an array of this type, its children aside.
fn is_possible(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        FixedSizeBinary(size) | FixedSizeList(_, size) => *size >= 0,
        Map(entries, _) => match entries.data_type() {
            Struct(pair) => pair.len() == 2 && !entries.is_nullable() && !pair[0].is_nullable(),
            _ => false,
        },
        Dictionary(keys, _) => keys.is_dictionary_key_type(),
        RunEndEncoded(ends, _) => ends.data_type().is_run_ends_type(),
        _ => true,
    }
}

/// What even a null of this type takes in Arrow: its bytes, and at least one for each item.
fn slot_weight(data_type: &DataType) -> usize {
    use DataType::*;
    match data_type {
        FixedSizeBinary(size) => *size as usize,
        FixedSizeList(item, size) => {
            slot_weight(item.data_type()).max(1).saturating_mul(*size as usize)
        }
        Struct(_) | Union(..) | RunEndEncoded(..) => {
            let children = child_fields(data_type).into_iter();
            children.map(|child| slot_weight(child.data_type())).fold(0, usize::saturating_add)
        }
        other => other.primitive_width().unwrap_or(0),
    }
}

/// Sizes in a type multiply, so that a few bytes of schema could ask for any amount of memory.
fn check_slot(data_type: &DataType) -> Result<()> {
    if slot_weight(data_type) > MAX_WEIGHT {
        return Err(over_limit(format!("one value of {data_type} passes 2 GiB")));
    }
    Ok(())
}

/// Counts fields and depth against the limits.
#[derive(Default)]
struct Tally {
    fields: usize,
}

impl Tally {
    fn enter(&mut self, depth: usize) -> Result<()> {
        self.expect(1)?;
        self.fields += 1;
        if depth > MAX_DEPTH {
            return Err(over_limit(format!("a type is nested more than {MAX_DEPTH} levels deep")));
        }
        Ok(())
    }

    /// Refuses too long a list of fields before any work is done on it.
    fn expect(&self, more: usize) -> Result<()> {
        if more > MAX_FIELDS - self.fields {
            return Err(over_limit(format!("the schema has more than {MAX_FIELDS} fields")));
        }
        Ok(())
    }
}

/// The stored form of `schema`, and its fingerprint.
pub fn write(schema: &Schema) -> Result<(Vec<u8>, u64)> {
    let mut writer = Writer::default();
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
        self.out.push(
            (NULLABLE * usize::from(field.is_nullable()) + ORDERED * usize::from(is_ordered)) as u8,
        );
        self.metadata(field.metadata());
        self.data_type(field.data_type(), depth)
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

/// The schema in `bytes`, and its fingerprint.
pub fn read(bytes: &[u8]) -> Result<(Schema, u64)> {
    let mut notes = Cursor::new(bytes);
    let structure = notes.bytes()?;
    let mut reader = Reader { from: Cursor::new(structure), notes, tally: Tally::default() };
    let metadata = reader.metadata()?;
    Ok((Schema::new_with_metadata(reader.fields(0)?, metadata), fingerprint(structure)))
}

struct Reader<'a> {
    from: Cursor<'a>,
    notes: Cursor<'a>,
    tally: Tally,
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
        let (name, flags) = (text(&mut self.from)?, self.from.count(NULLABLE | ORDERED)?);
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
