//! Arrow schemas as bytes.
//!
//! Names and types come first and metadata after, so that the fingerprint can leave metadata out.
//! Arrow's own IPC form would take ten times the space, and cannot nest dictionaries directly.

mod reader;
mod writer;

use arrow_schema::{DataType, IntervalUnit, TimeUnit};
pub use reader::read;
pub use writer::write;

use crate::error::{Result, over_limit};
use crate::layout::Variants;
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
const BY_PATH: usize = 4;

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
