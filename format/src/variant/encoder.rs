//! Writing one Variant after another in the Parquet encoding, from fields that come in order.
//!
//! The builders of `parquet-variant` take fields in any order, and so hash and sort those of each
//! object, which makes whole documents several times slower to read.

use chrono::{DateTime, NaiveDate};
use dally_memory::Buf;
use parquet_variant::{VariantDecimal4, VariantDecimal8, VariantDecimal16};

use super::VariantType;
use super::validate::{ARRAY, OBJECT, SHORT_STRING};
use crate::values::Interner;

const MICROS_A_DAY: i64 = 86_400_000_000;
const LONGEST_SHORT_STRING: usize = 63;
/// The most bytes that are left for a header beforehand.
const MOST_ROOM: usize = 64;

/// The value and the names of the row in hand.
#[derive(Default)]
pub(super) struct Encoder {
    /// The names of all rows so far.
    pub names: Interner,
    /// For each of those, its id in the last row that had it.
    ids: Vec<u32>,
    /// For each id in this row, the name's number and where it ends in `text`.
    used: Vec<(u32, u32)>,
    text: Vec<u8>,
    value: Vec<u8>,
    /// The members of all open containers: the id of a field's name, and where the value starts.
    members: Vec<(u32, usize)>,
}

/// An object or an array whose members are being written.
pub(super) struct Open {
    start: usize,
    /// Where the first member starts, after the room for the header.
    body: usize,
    first_member: usize,
}

impl Encoder {
    /// Starts an object or an array. If `header_bytes` is guessed right, closing it moves nothing.
    #[inline(always)]
    pub fn open(&mut self, header_bytes: usize) -> Open {
        let start = self.value.len();
        self.value.extend_from_slice(&[0; MOST_ROOM]);
        self.value.truncate(start + header_bytes);
        Open { start, body: self.value.len(), first_member: self.members.len() }
    }

    /// Whether one of [`Self::names`] sorts before another.
    #[inline]
    pub fn is_before(&self, name: u32, other: u32) -> bool {
        self.names.get(name as usize) < self.names.get(other as usize)
    }

    /// The next value is a field of the innermost object. `name` is a number among [`Self::names`].
    #[inline(always)]
    pub fn field(&mut self, name: u32) {
        if self.ids.len() <= name as usize {
            self.ids.resize(self.names.len(), 0);
        }
        let id = &mut self.ids[name as usize];
        if self.used.get(*id as usize).is_none_or(|(owner, _)| *owner != name) {
            *id = self.used.len() as u32;
            self.text.extend_from_slice(self.names.get(name as usize));
            self.used.push((name, self.text.len() as u32));
        }
        self.members.push((*id, self.value.len()));
    }

    /// The next value is an item of the innermost array.
    pub fn item(&mut self) {
        self.members.push((0, self.value.len()));
    }

    /// Gives the bytes of its header.
    #[inline]
    pub fn close_object(&mut self, object: Open) -> usize {
        let ids = self.members[object.first_member..].iter().map(|(id, _)| *id as usize);
        self.close(object, width_of(ids.fold(0, |all, id| all | id)))
    }

    pub fn close_array(&mut self, array: Open) {
        self.close(array, 0);
    }

    /// An array has ids of no width.
    #[inline(always)]
    fn close(&mut self, Open { start, body, first_member }: Open, id_width: usize) -> usize {
        let (members, end) = (&self.members[first_member..], self.value.len());
        let (count, offset_width) = (members.len(), width_of(end - body));
        let (is_large, count_width) = if count > 255 { (1, 4) } else { (0, 1) };
        let size = 1 + count_width + count * id_width + (count + 1) * offset_width;
        if start + size != body {
            let length = start + size + end - body;
            self.value.resize(length.max(end), 0);
            self.value.copy_within(body..end, start + size);
            self.value.truncate(length);
        }
        let header = &mut self.value[start..start + size];
        header[0] = match id_width {
            0 => ARRAY | is_large << 4,
            _ => OBJECT | is_large << 6 | (id_width as u8 - 1) << 4,
        } | (offset_width as u8 - 1) << 2;
        let mut rest = put(&mut header[1..], count_width, [count]);
        rest = put(rest, id_width, members.iter().map(|(id, _)| *id as usize));
        rest = put(rest, offset_width, members.iter().map(|(_, at)| at - body));
        put(rest, offset_width, [end - body]);
        self.members.truncate(first_member);
        size
    }

    /// Writes the value of an entry, or gives `None` if that is malformed or no scalar. Numbers take
    /// the narrowest form that holds them.
    #[inline(always)]
    pub fn scalar(&mut self, variant_type: VariantType, bytes: &[u8]) -> Option<()> {
        use VariantType as Type;
        let long = || bytes.try_into().ok().map(i64::from_le_bytes);
        // The numbers are the specification's for its primitive types.
        let (primitive, payload) = match (variant_type, bytes) {
            (Type::String, _) if !bytes.is_ascii() && str::from_utf8(bytes).is_err() => None?,
            (Type::String, _) if bytes.len() <= LONGEST_SHORT_STRING => {
                self.value.push(SHORT_STRING | (bytes.len() as u8) << 2);
                self.value.extend_from_slice(bytes);
                return Some(());
            }
            (Type::String | Type::Binary, _) => {
                let primitive = if variant_type == Type::String { 16 } else { 15 };
                self.value.push(primitive << 2);
                self.value.extend((bytes.len() as u32).to_le_bytes());
                self.value.extend_from_slice(bytes);
                return Some(());
            }
            (Type::Decimal, [digits @ .., scale]) => return self.decimal(digits, *scale),
            (Type::Null, []) => (0, bytes),
            (Type::Boolean, [byte @ (0 | 1)]) => {
                self.value.push((2 - byte) << 2);
                return Some(());
            }
            (Type::Integer, _) => match long()? {
                number if i8::try_from(number).is_ok() => (3, &bytes[..1]),
                number if i16::try_from(number).is_ok() => (4, &bytes[..2]),
                number if i32::try_from(number).is_ok() => (5, &bytes[..4]),
                _ => (6, bytes),
            },
            (Type::Double, _) if bytes.len() == 8 => (7, bytes),
            (Type::Date, _) => {
                let days = i32::from_le_bytes(bytes.try_into().ok()?);
                NaiveDate::from_epoch_days(days).and(Some((11, bytes)))?
            }
            (Type::Timestamp | Type::TimestampNtz, _) => {
                DateTime::from_timestamp_micros(long()?)?;
                (if variant_type == Type::Timestamp { 12 } else { 13 }, bytes)
            }
            (Type::Float, _) if bytes.len() == 4 => (14, bytes),
            (Type::Time, _) if (0..MICROS_A_DAY).contains(&long()?) => (17, bytes),
            (Type::TimestampNanos, _) if bytes.len() == 8 => (18, bytes),
            (Type::TimestampNtzNanos, _) if bytes.len() == 8 => (19, bytes),
            (Type::Uuid, _) if bytes.len() == 16 => (20, bytes),
            _ => return None,
        };
        self.value.push(primitive << 2);
        self.value.extend_from_slice(payload);
        Some(())
    }

    fn decimal(&mut self, bytes: &[u8], scale: u8) -> Option<()> {
        let digits = i128::from_le_bytes(bytes.try_into().ok()?);
        let short = || VariantDecimal4::try_new(digits.try_into().ok()?, scale).ok();
        let medium = || VariantDecimal8::try_new(digits.try_into().ok()?, scale).ok();
        let (primitive, width) = (short().and(Some((8, 4))))
            .or_else(|| medium().and(Some((9, 8))))
            .or_else(|| VariantDecimal16::try_new(digits, scale).ok().and(Some((10, 16))))?;
        self.value.extend([primitive << 2, scale]);
        self.value.extend_from_slice(&bytes[..width]);
        Some(())
    }

    /// Appends the row's metadata and its value, and starts the next row.
    pub fn finish_row(&mut self, [metadata, value]: &mut [Buf; 2]) {
        let ends = self.used.iter().map(|(_, end)| *end as usize);
        write_metadata(ends, &self.text, metadata);
        value.extend(&self.value);
        self.used.clear();
        self.text.clear();
        self.value.clear();
    }
}

/// Appends a dictionary of the names that have these `ends` in `text`.
pub(super) fn write_metadata(
    ends: impl ExactSizeIterator<Item = usize>,
    text: &[u8],
    out: &mut Buf,
) {
    const VERSION: u8 = 1;
    let (count, width) = (ends.len(), width_of(text.len().max(ends.len())));
    out.push(VERSION | (width as u8 - 1) << 6);
    put(put(out.grow((count + 2) * width), width, [count, 0]), width, ends);
    out.extend(text);
}

/// The bytes that a number needs. More than four arise only in a batch that is then refused.
#[inline(always)]
fn width_of(number: usize) -> usize {
    (number | 1).ilog2().min(31) as usize / 8 + 1
}

/// Writes numbers of one width at the start of `out`, and gives the rest of it.
#[inline(always)]
fn put(mut out: &mut [u8], width: usize, numbers: impl IntoIterator<Item = usize>) -> &mut [u8] {
    for number in numbers {
        let (own, rest) = out.split_at_mut(width);
        match own {
            [] => {}
            [byte] => *byte = number as u8,
            [low, high] => [*low, *high] = (number as u16).to_le_bytes(),
            _ => own.copy_from_slice(&number.to_le_bytes()[..width]),
        }
        out = rest;
    }
    out
}
