//! Random schemas over every Arrow type, and shorthands for fixed ones.

use std::sync::Arc;

use dally::arrow::datatypes::DataType::{self, *};
use dally::arrow::datatypes::{Field, IntervalUnit, Schema, TimeUnit, UnionFields, UnionMode};

use super::Random;

const INTEGERS: [DataType; 8] = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
const STRINGS: [DataType; 6] = [Utf8, LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView];
const UNITS: [TimeUnit; 4] =
    [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];

pub fn map_of(key: DataType, value: DataType) -> DataType {
    let fields = vec![Field::new("key", key, false), Field::new("value", value, true)];
    Map(Arc::new(Field::new_struct("entries", fields, false)), false)
}

pub fn list_of(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

pub fn struct_of<const N: usize>(fields: [(&str, DataType); N]) -> DataType {
    Struct(fields.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect())
}

pub fn dictionary_of(key: DataType, value: DataType) -> DataType {
    Dictionary(Box::new(key), Box::new(value))
}

/// The key and value fields of a map type.
pub fn map_fields(data_type: &DataType) -> (&Field, &Field) {
    match data_type {
        Map(entries, _) => match entries.data_type() {
            Struct(fields) => (&fields[0], &fields[1]),
            other => panic!("map entries of type {other}"),
        },
        other => panic!("{other} is not a map"),
    }
}

/// Whether a row of this type can be null in itself, which a union's cannot.
pub fn takes_null(data_type: &DataType) -> bool {
    match data_type {
        Union(..) => false,
        RunEndEncoded(_, values) => values.is_nullable() && takes_null(values.data_type()),
        _ => true,
    }
}

/// Makes random types.
pub struct Types<'a> {
    pub random: &'a mut Random,
    /// Whether siblings may share a name, which then cannot be used in a query.
    pub repeat_names: bool,
}

impl Types<'_> {
    pub fn schema(&mut self, columns: usize) -> Schema {
        let schema = Schema::new(self.fields("c", columns, 3));
        match self.random.chance(0.3) {
            true => schema.with_metadata([("origin", "größe\0"), ("", "")]),
            false => schema,
        }
    }

    fn fields(&mut self, prefix: &str, count: usize, depth: usize) -> Vec<Field> {
        let field = |index| {
            let name = match self.repeat_names && self.random.chance(0.3) {
                true => self.random.pick(&["twin", "twin", "", "a.b[0]"]).to_owned(),
                false => format!("{prefix}{index}"),
            };
            let nullable = self.random.chance(0.7);
            self.field(&name, nullable, depth)
        };
        (0..count).map(field).collect()
    }

    pub fn field(&mut self, name: &str, nullable: bool, depth: usize) -> Field {
        let field = Field::new(name, self.data_type(nullable, depth), nullable)
            .with_dict_is_ordered(self.random.chance(0.25));
        match self.random.range(0..12) {
            0 => field.with_metadata([("unit", "m/s")]),
            1 => field.with_metadata([
                ("ARROW:extension:name", "example.opaque"),
                ("ARROW:extension:metadata", "{\"version\":1}"),
            ]),
            _ => field,
        }
    }

    /// A type that can do without logical nulls unless it is `nullable`.
    fn data_type(&mut self, nullable: bool, depth: usize) -> DataType {
        let Some(below) = depth.checked_sub(1) else { return self.scalar(nullable) };
        // Nesting thins out with depth, so that most leaves have enough values for many chunks.
        if self.random.chance([0.7, 0.55, 0.3][below.min(2)]) {
            return self.scalar(nullable);
        }
        match self.random.range(0..16) {
            0..5 => self.map(below),
            5..8 => {
                let count = self.random.pick(&[0, 1, 2, 2, 3, 3, 4]);
                let mut fields = self.fields("f", count, below);
                if self.random.chance(0.3) {
                    fields.push(Field::new("m", self.map(below.saturating_sub(1)), true));
                }
                Struct(fields.into())
            }
            8..12 => {
                let (name, nullable) =
                    (self.random.pick(&["item", "element"]), self.random.chance(0.7));
                let item = Arc::new(self.field(name, nullable, below));
                match self.random.range(0..6) {
                    0 | 1 => List(item),
                    2 => LargeList(item),
                    3 => ListView(item),
                    4 => self.random.pick(&[LargeListView(item.clone()), FixedSizeList(item, 0)]),
                    _ => FixedSizeList(item, self.random.range(1..4)),
                }
            }
            12 | 13 => dictionary_of(self.random.pick(&INTEGERS), self.data_type(nullable, below)),
            14 => {
                let (ends, values) = self.random.pick(&[("run_ends", "values"), ("ends", "v")]);
                let ends = Field::new(ends, self.random.pick(&[Int16, Int32, Int64]), false);
                let values_nullable = nullable || self.random.chance(0.5);
                let values = self.field(values, nullable, below).with_nullable(values_nullable);
                RunEndEncoded(Arc::new(ends), Arc::new(values))
            }
            _ => {
                let mut ids = vec![0, 1, 2, 5, 127];
                self.random.shuffle(&mut ids);
                ids.truncate(self.random.range(1..4));
                let variant = |id| self.field(&format!("u{id}"), nullable, below);
                let fields: Vec<_> = ids.iter().map(variant).collect();
                let mode = self.random.pick(&[UnionMode::Sparse, UnionMode::Dense]);
                Union(UnionFields::try_new(ids, fields).unwrap(), mode)
            }
        }
    }

    pub fn map(&mut self, depth: usize) -> DataType {
        let names = self.random.pick(&[["entries", "key", "value"], ["key_value", "k", "v"]]);
        let key = match self.random.range(0..12) {
            0..4 => self.random.pick(&INTEGERS),
            4..6 => Utf8,
            6..10 => self.random.pick(&STRINGS),
            10 => FixedSizeBinary(self.random.pick(&[0, 1, 3, 16])),
            _ => self.data_type(false, depth.min(1)),
        };
        let nullable = self.random.chance(0.7);
        let fields = vec![Field::new(names[1], key, false), self.field(names[2], nullable, depth)];
        Map(Arc::new(Field::new_struct(names[0], fields, false)), self.random.chance(0.1))
    }

    fn scalar(&mut self, nullable: bool) -> DataType {
        let random = &mut *self.random;
        let unit = random.pick(&UNITS);
        match random.range(0..22) {
            0..5 => random.pick(&INTEGERS),
            5..9 => random.pick(&[Float16, Float32, Float32, Float64, Float64]),
            9..14 => random.pick(&STRINGS),
            14 => FixedSizeBinary(random.pick(&[0, 1, 3, 4, 8, 16, 33])),
            15 | 16 => {
                let (decimal, digits): (fn(u8, i8) -> DataType, u8) = match random.range(0..4) {
                    0 => (Decimal32, 9),
                    1 => (Decimal64, 18),
                    2 => (Decimal128, 38),
                    _ => (Decimal256, 76),
                };
                let precision = random.pick(&[3, digits / 2, digits, digits]);
                decimal(precision, random.pick(&[0, 2, 3, -2]))
            }
            17 => Timestamp(unit, random.pick(&[None, Some("UTC".into()), Some("+05:30".into())])),
            18 => {
                let time = if unit <= TimeUnit::Millisecond { Time32(unit) } else { Time64(unit) };
                random.pick(&[Date32, Date64, time, Duration(unit)])
            }
            19 => Interval(random.pick(&[
                IntervalUnit::YearMonth,
                IntervalUnit::DayTime,
                IntervalUnit::MonthDayNano,
            ])),
            20 if nullable && random.chance(0.5) => Null,
            _ => Boolean,
        }
    }
}
