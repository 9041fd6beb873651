//! A plain model of Variants, made and read with the `parquet-variant` crate alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use dally::arrow::array::cast::AsArray;
use dally::arrow::array::{Array, ArrayRef, BinaryArray, Int64Array, RecordBatch, StructArray};
use dally::arrow::buffer::NullBuffer;
use dally::arrow::datatypes::{DataType, Field, Schema};
use dally::internal::variant::encoding::{
    ObjectFieldBuilder, Uuid, Variant, VariantBuilder, VariantBuilderExt, VariantDecimal16,
};
use dally::internal::variant::{is_variant, variant_field};

use super::{Random, Value};

/// Values that are equal by the Variant specification are equal here.
#[derive(Clone, Debug, PartialEq)]
pub enum Document {
    Null,
    Boolean(bool),
    Integer(i64),
    /// Its digits and its scale.
    Decimal(i128, u8),
    Float(f32),
    Double(f64),
    Text(String),
    /// Any other scalar, as the bytes of its Variant value.
    Other(Vec<u8>),
    Array(Vec<Document>),
    Object(BTreeMap<String, Document>),
}

use Document::*;

pub const NAMES: [&str; 8] = ["a", "b", "a.b", "", "ab", "é", "a\0", "\u{1}"];

impl Document {
    pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Object(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    /// A value of each scalar type that has no variant of its own here.
    pub fn others() -> Vec<Self> {
        let timed = [(11, 4), (12, 8), (13, 8), (17, 8), (18, 8), (19, 8)];
        let timed = timed.map(|(id, width)| [&[id << 2, 7, 1][..], &[0; 6][..width - 2]].concat());
        let others = [Variant::Binary(b"\xFFa"), Variant::Uuid(Uuid::from_u128(7))];
        timed.into_iter().map(Other).chain(others.iter().map(Self::of)).collect()
    }

    /// A value for each type of entry, in the order of their numbers. Most vary with `n`.
    pub fn of_each_type(n: i64) -> [Self; 21] {
        let timed = |id: u8, width: usize, number: i64| {
            Other([&[id << 2][..], &number.to_le_bytes()[..width]].concat())
        };
        let items = |item: fn(i64) -> Self| Array((n..=n + n % 3).map(item).collect());
        let inner = Self::object([("b", Integer(n)), ("a", Array(vec![Text("x".into()), Null]))]);
        [
            Null,
            Boolean(n % 3 == 0),
            Integer((n - 3) << (n % 4 * 12)),
            Decimal(i128::from(n - 3) << (n % 3 * 40), (n % 4) as u8),
            Float((n - 3) as f32 / 4.0),
            Double((n - 3) as f64 / 8.0),
            Text("é".repeat([0, 1, 2, 40][n as usize % 4])),
            Self::of(&Variant::Binary(&[0xFF, 0, n as u8])),
            Self::of(&Variant::Uuid(Uuid::from_u128(1 << 120 | n as u128))),
            timed(11, 4, n - 3),
            timed(17, 8, n * 1000),
            timed(12, 8, n - 3),
            timed(13, 8, n - 4),
            timed(18, 8, n - 5),
            timed(19, 8, n - 6),
            Self::object((n % 2 == 0).then_some(("in", Integer(n)))),
            Array(if n % 4 == 3 { Vec::new() } else { vec![inner, Double(0.5)] }),
            items(|n| Integer(n - 3)),
            items(|n| Float(n as f32 / 2.0)),
            items(|n| Double(n as f64 / 2.0)),
            items(|n| Text("ab".repeat(n as usize % 3))),
        ]
    }

    /// One of a few scalars of the type with this number.
    pub fn scalar(random: &mut Random, kind: u64) -> Self {
        let small = random.range(-2..6_i64);
        match kind % 9 {
            0 => Null,
            1 => Boolean(small > 1),
            2 => Integer(random.pick(&[small, small, 300, 1 << 40])),
            3 => Decimal((25 * small).into(), random.pick(&[0, 1, 2])),
            4 => Float(small as f32 / 2.0),
            5 => Double(small as f64 / 2.0),
            6 | 7 => {
                Text(random.pick(&["", "3", "Ab", "ab", " 4 ", "1.5", &"long ".repeat(20)]).into())
            }
            _ => random.pick(&Self::others()),
        }
    }

    /// Most values at one path have one type, which `habit` chooses, and a share of `strays` do not.
    pub fn random(random: &mut Random, (habit, strays): (u64, f64), depth: usize) -> Self {
        let kind = if random.chance(strays) { random.bits() } else { habit } >> 20;
        let within =
            |index: usize| ((habit ^ index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15), strays);
        match (depth, kind % 7) {
            (0, _) if !random.chance(strays) => {}
            (..3, 0 | 1) => {}
            (..3, 2) => {
                let item = |_| Self::random(random, within(99), depth + 1);
                return Array((0..(habit % 2 + kind % 3)).map(item).collect());
            }
            _ => return Self::scalar(random, kind / 7),
        }
        let mut fields = Vec::new();
        for (index, name) in NAMES.into_iter().enumerate() {
            if random.chance([0.9, 0.6, 0.2, 0.02][index / 2]) {
                fields.push((name, Self::random(random, within(index + 1), depth + 1)));
            }
        }
        Self::object(fields)
    }

    fn of(variant: &Variant) -> Self {
        match variant {
            Variant::Null => Null,
            Variant::Int8(_) | Variant::Int16(_) | Variant::Int32(_) | Variant::Int64(_) => {
                Integer(variant.as_int64().unwrap())
            }
            Variant::Decimal4(own) => Decimal(own.integer().into(), own.scale()),
            Variant::Decimal8(own) => Decimal(own.integer().into(), own.scale()),
            Variant::Decimal16(own) => Decimal(own.integer(), own.scale()),
            Variant::Float(number) => Float(*number),
            Variant::Double(number) => Double(*number),
            Variant::BooleanTrue | Variant::BooleanFalse => {
                Boolean(*variant == Variant::BooleanTrue)
            }
            Variant::String(_) | Variant::ShortString(_) => {
                Text(variant.as_string().unwrap().into())
            }
            Variant::List(list) => Array(list.iter().map(|item| Self::of(&item)).collect()),
            Variant::Object(own) => {
                Self::object(own.iter().map(|(name, field)| (name, Self::of(&field))))
            }
            other => Other(VariantBuilder::new().with_value(other.clone()).finish().1),
        }
    }

    fn write(&self, out: &mut impl VariantBuilderExt) {
        match self {
            Null => out.append_value(Variant::Null),
            Boolean(value) => out.append_value(*value),
            Integer(value) => out.append_value(*value),
            Decimal(digits, scale) => {
                out.append_value(VariantDecimal16::try_new(*digits, *scale).unwrap())
            }
            Float(value) => out.append_value(*value),
            Double(value) => out.append_value(*value),
            Text(value) => out.append_value(&**value),
            Other(bytes) => out.append_value(Variant::try_new(&[1, 0, 0], bytes).unwrap()),
            Array(items) => {
                let mut list = out.new_list();
                items.iter().for_each(|item| item.write(&mut list));
                list.finish();
            }
            Object(fields) => {
                let mut object = out.new_object();
                for (name, field) in fields.iter().rev() {
                    field.write(&mut ObjectFieldBuilder::new(name, &mut object));
                }
                object.finish();
            }
        }
    }

    /// Its metadata and its value.
    pub fn bytes(&self) -> (Vec<u8>, Vec<u8>) {
        let mut builder = VariantBuilder::new();
        self.write(&mut builder);
        builder.finish()
    }
}

impl From<Document> for Value {
    fn from(document: Document) -> Self {
        let (metadata, value) = document.bytes();
        Self::Struct(vec![Self::Bytes(metadata), Self::Bytes(value)])
    }
}

/// Gives each Variant that is stored by path one spelling, so that equal values have equal bytes.
pub fn respell(field: &Field, value: &mut Value) {
    let (DataType::Struct(fields), Value::Struct(parts)) = (field.data_type(), &mut *value) else {
        return;
    };
    if !is_variant(field) {
        return fields.iter().zip(parts).for_each(|(field, part)| respell(field, part));
    }
    let part = |name| match &parts[fields.find(name).unwrap().0] {
        Value::Bytes(bytes) => &bytes[..],
        other => panic!("the {name} of a Variant is {other:?}"),
    };
    *value = Document::of(&Variant::try_new(part("metadata"), part("value")).unwrap()).into();
}

/// An array from the metadata and the value of each row.
pub fn variants_of_bytes(rows: &[Option<(Vec<u8>, Vec<u8>)>]) -> ArrayRef {
    let DataType::Struct(fields) = variant_field("").data_type().clone() else { unreachable!() };
    let parts = rows.iter().map(|row| row.clone().unwrap_or_default());
    let (metadata, values): (Vec<_>, Vec<_>) = parts.unzip();
    let parts = [metadata, values].map(|part| Arc::new(BinaryArray::from_iter_values(part)) as _);
    let nulls = NullBuffer::from_iter(rows.iter().map(Option::is_some));
    Arc::new(StructArray::new(fields, parts.into(), Some(nulls)))
}

pub fn variants(rows: &[Option<Document>]) -> ArrayRef {
    variants_of_bytes(&Vec::from_iter(rows.iter().map(|row| row.as_ref().map(Document::bytes))))
}

/// The columns `id`, which numbers the rows, and `v`.
pub fn numbered(variants: ArrayRef) -> RecordBatch {
    let schema = Schema::new(vec![Field::new("id", DataType::Int64, false), variant_field("v")]);
    let ids = Arc::new(Int64Array::from_iter_values(0..variants.len() as i64));
    RecordBatch::try_new(schema.into(), vec![ids, variants]).unwrap()
}

pub fn documents(array: &dyn Array) -> Vec<Option<Document>> {
    let part =
        |name| arrow_cast::cast(array.as_struct().column_by_name(name).unwrap(), &DataType::Binary);
    let (metadata, values) = (part("metadata").unwrap(), part("value").unwrap());
    let document = |row| {
        let [metadata, value] = [&metadata, &values].map(|part| part.as_binary::<i32>().value(row));
        Document::of(&Variant::try_new(metadata, value).unwrap())
    };
    (0..array.len()).map(|row| array.is_valid(row).then(|| document(row))).collect()
}
