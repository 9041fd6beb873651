//! The type names of `--schema`.

use std::str::FromStr;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, TimeUnit};

const TYPES: &str = "bool, int8 to int64, uint8 to uint64, float32, float64, decimal(P, S), string, \
                     date, timestamp, timestamptz, list<T>, map<K, V> or struct<name T, ...>";

/// No file holds a deeper type, and the parser recurses.
const MAX_DEPTH: usize = 64;

/// Columns, or paths into JSON objects, with the types that the user gave them.
#[derive(Clone, Debug, Default)]
pub struct DeclaredTypes(Vec<Field>);

impl DeclaredTypes {
    pub fn get(&self, name: &str) -> Option<&DataType> {
        self.0.iter().find(|field| field.name() == name).map(Field::data_type)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|field| field.name().as_str())
    }
}

impl FromStr for DeclaredTypes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_fields(text, 0).map(Self)
    }
}

pub fn list_of(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

pub fn map_of(key: DataType, value: DataType) -> DataType {
    DataType::Map(Field::new_struct("entries", map_entry(&key, &value), false).into(), false)
}

pub fn map_entry(key: &DataType, value: &DataType) -> Fields {
    vec![Field::new("key", key.clone(), false), Field::new("value", value.clone(), true)].into()
}

pub fn timestamp(unit: TimeUnit, zoned: bool) -> DataType {
    DataType::Timestamp(unit, zoned.then(|| Arc::from("UTC")))
}

fn parse_fields(text: &str, depth: usize) -> Result<Vec<Field>, String> {
    let parse_field = |text: &str| {
        let (name, data_type) = match text.strip_prefix('"') {
            Some(rest) => rest.split_once('"'),
            None => text.split_once([' ', ':']),
        }
        .ok_or_else(|| format!("expected a name and a type, found \"{text}\""))?;
        Ok(Field::new(name, parse_type(data_type.trim_start_matches([' ', ':']), depth)?, true))
    };
    split_list(text).into_iter().map(parse_field).collect()
}

fn parse_type(text: &str, depth: usize) -> Result<DataType, String> {
    use DataType::*;
    if depth > MAX_DEPTH {
        return Err(format!("types may be nested at most {MAX_DEPTH} deep"));
    }
    let child = |text| parse_type(text, depth + 1);
    let unknown = || format!("unknown type \"{text}\"; expected {TYPES}");
    let (name, inner) = match text.split_once(['<', '(']) {
        Some((name, rest)) => (name.trim(), rest.strip_suffix(['>', ')']).ok_or_else(unknown)?),
        None => (text, ""),
    };
    Ok(match (name.to_ascii_lowercase().as_str(), split_list(inner).as_slice()) {
        ("bool" | "boolean", [""]) => Boolean,
        ("int8", [""]) => Int8,
        ("int16", [""]) => Int16,
        ("int32", [""]) => Int32,
        ("int64" | "int", [""]) => Int64,
        ("uint8", [""]) => UInt8,
        ("uint16", [""]) => UInt16,
        ("uint32", [""]) => UInt32,
        ("uint64", [""]) => UInt64,
        ("float32", [""]) => Float32,
        ("float64" | "double", [""]) => Float64,
        ("string" | "text", [""]) => Utf8,
        ("date", [""]) => Date32,
        ("timestamp", [""]) => timestamp(TimeUnit::Microsecond, false),
        ("timestamptz", [""]) => timestamp(TimeUnit::Microsecond, true),
        ("decimal", [precision, scale]) => match (precision.parse(), scale.parse::<u8>()) {
            (Ok(precision @ 1..=38), Ok(scale)) if scale <= precision => {
                Decimal128(precision, scale as i8)
            }
            _ => return Err(format!("{text} needs 1 to 38 digits, and a scale within them")),
        },
        ("list", [item]) => list_of(child(item)?),
        ("map", [key, value]) => match child(key)? {
            key if key.is_integer() || key == Utf8 => map_of(key, child(value)?),
            _ => return Err(format!("the keys of {text} must be strings or integers")),
        },
        ("struct", _) => Struct(parse_fields(inner, depth + 1)?.into()),
        _ => return Err(unknown()),
    })
}

/// Splits at the commas outside brackets and quotes.
fn split_list(text: &str) -> Vec<&str> {
    let (mut depth, mut in_quotes) = (0, false);
    let is_separator = |c| {
        match c {
            '"' => in_quotes = !in_quotes,
            '<' | '(' if !in_quotes => depth += 1,
            '>' | ')' if !in_quotes => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && !in_quotes
    };
    text.split(is_separator).map(str::trim).collect()
}
