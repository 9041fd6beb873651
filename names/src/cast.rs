//! Casts, and the names that SQL has for the types that they convert to.

use std::fmt;

use arrow_schema::{DataType, IntervalUnit, TimeUnit};

/// A conversion to a scalar type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cast {
    /// The type of the result.
    pub to: DataType,
    /// Whether a value that cannot be converted becomes null, and not an error.
    pub is_try: bool,
}

/// Each type with its names. Messages use the first.
fn named_types() -> [(DataType, &'static [&'static str]); 22] {
    use {DataType::*, TimeUnit::*};
    [
        (Boolean, &["BOOLEAN", "BOOL"]),
        (Int8, &["TINYINT"]),
        (Int16, &["SMALLINT"]),
        (Int32, &["INTEGER", "INT"]),
        (Int64, &["BIGINT"]),
        (Decimal128(38, 0), &["HUGEINT", "UHUGEINT"]),
        (UInt8, &["UTINYINT"]),
        (UInt16, &["USMALLINT"]),
        (UInt32, &["UINTEGER"]),
        (UInt64, &["UBIGINT"]),
        (Decimal128(18, 3), &["DECIMAL", "NUMERIC"]),
        (Float32, &["FLOAT", "REAL", "FLOAT4"]),
        (Float64, &["DOUBLE", "FLOAT8", "DOUBLE PRECISION"]),
        (Utf8, &["VARCHAR", "TEXT", "STRING"]),
        (Binary, &["BLOB", "BYTEA", "BINARY", "VARBINARY"]),
        (FixedSizeBinary(16), &["UUID"]),
        (Date32, &["DATE"]),
        (Time64(Microsecond), &["TIME"]),
        (Timestamp(Microsecond, None), &["TIMESTAMP", "DATETIME", "TIMESTAMP WITHOUT TIME ZONE"]),
        (Timestamp(Nanosecond, None), &["TIMESTAMP_NS"]),
        (Timestamp(Microsecond, Some("UTC".into())), &["TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"]),
        (Interval(IntervalUnit::MonthDayNano), &["INTERVAL"]),
    ]
}

/// The type that SQL means by `INT` or `decimal(10, 2)`.
pub fn sql_type(text: &str) -> Option<DataType> {
    let (name, digits) = text.split_once('(').map_or((text, None), |(a, b)| (a, Some(b)));
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ").to_ascii_uppercase();
    let (data_type, names) =
        named_types().into_iter().find(|(_, names)| names.contains(&&*name))?;
    let Some(digits) = digits else { return Some(data_type) };
    let digits = digits.trim_end().strip_suffix(')').filter(|_| names[0] == "DECIMAL")?;
    let (precision, scale) = digits.split_once(',').unwrap_or((digits, "0"));
    match (precision.trim().parse().ok()?, scale.trim().parse().ok()?) {
        (precision @ ..=38, scale @ 0..=76) => Some(DataType::Decimal128(precision, scale)),
        (precision @ ..=76, scale @ 0..=76) => Some(DataType::Decimal256(precision, scale)),
        _ => None,
    }
}

impl Cast {
    /// `CAST` or `TRY_CAST`.
    pub fn function(&self) -> &'static str {
        if self.is_try { "TRY_CAST" } else { "CAST" }
    }

    /// What SQL calls its type, or else what Arrow does.
    pub fn type_name(&self) -> impl fmt::Display {
        fmt::from_fn(|f| match &self.to {
            DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
                write!(f, "DECIMAL({precision},{scale})")
            }
            other => match named_types().into_iter().find(|(own, _)| own == other) {
                Some((_, names)) => f.write_str(names[0]),
                None => write!(f, "{other}"),
            },
        })
    }
}
