//! Parquet's logical types that Arrow has no data type for, as the metadata of a field.
//!
//! They become Arrow's canonical extension types where there is one. The `parquet` crate does some
//! of this behind features, but not for a file that carries an Arrow schema.

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field};
use parquet::basic::{ConvertedType, LogicalType};
use parquet::schema::types::BasicTypeInfo;

use crate::nested::value_type;

pub const UUID: &str = "arrow.uuid";
pub const JSON: &str = "arrow.json";
const VARIANT: &str = "arrow.parquet.variant";

const NAME_KEY: &str = "PARQUET:logical_type";
const CRS_KEY: &str = "PARQUET:crs";
const EDGES_KEY: &str = "PARQUET:edges";
/// Marks the Variant that holds whole rows of JSON.
pub const WHOLE_ROW_KEY: &str = "dally:whole_row";
/// The column that `--variant .` makes.
pub const WHOLE_ROW: &str = "doc";
/// The `parquet` crate's writer looks for this key itself.
pub const UTC_KEY: &str = "adjusted_to_utc";

/// `field` as the extension type `name`, unless it is one already.
fn with_extension(mut field: Field, name: &str) -> Field {
    let is_dictionary = matches!(field.data_type(), DataType::Dictionary(..));
    if field.extension_type_name().is_none() && !is_dictionary {
        field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY, name);
        field.metadata_mut().insert(EXTENSION_TYPE_METADATA_KEY, "");
    }
    field
}

/// Records that the struct `field` is read from a Variant. DuckDB refuses a whole Arrow table in
/// which a shredded one has the extension type.
pub fn record_variant(mut field: Field) -> Field {
    if !is_shredded(&field) {
        return with_extension(field, VARIANT);
    }
    field.metadata_mut().insert(NAME_KEY, "VARIANT");
    field
}

fn is_shredded(field: &Field) -> bool {
    let DataType::Struct(parts) = field.data_type() else { return false };
    ["metadata", "typed_value"].iter().all(|name| parts.find(name).is_some())
}

/// Records in `field` the logical type of the Parquet column that it is read from.
pub fn record(mut field: Field, column: &BasicTypeInfo) -> Field {
    let mut set = |key: &str, value: Option<String>| {
        field.metadata_mut().extend(value.map(|value| (key, value)));
    };
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Uuid), _) => return with_extension(field, UUID),
        (_, ConvertedType::JSON) => return with_extension(field, JSON),
        (_, ConvertedType::ENUM) => set(NAME_KEY, Some("ENUM".into())),
        (_, ConvertedType::BSON) => set(NAME_KEY, Some("BSON".into())),
        (Some(LogicalType::Time(time)), _) if time.is_adjusted_to_u_t_c => {
            set(UTC_KEY, Some(String::new()));
        }
        (Some(LogicalType::Geometry(geometry)), _) => {
            set(NAME_KEY, Some("GEOMETRY".into()));
            set(CRS_KEY, geometry.crs.clone());
        }
        (Some(LogicalType::Geography(geography)), _) => {
            set(NAME_KEY, Some("GEOGRAPHY".into()));
            set(CRS_KEY, geography.crs.clone());
            set(EDGES_KEY, geography.algorithm.map(|edges| edges.to_string()));
        }
        _ => {}
    }
    field
}

/// The logical type that the metadata of `field` asks for, if its data type suits that.
pub fn recall(field: &Field) -> Option<LogicalType> {
    use DataType::*;
    let get = |key| field.metadata().get(key).cloned();
    match (value_type(field.data_type()), field.extension_type_name()) {
        (FixedSizeBinary(16), Some(UUID)) => Some(LogicalType::Uuid),
        (Utf8 | LargeUtf8 | Utf8View, Some(JSON)) => Some(LogicalType::Json),
        (Struct(_), Some(VARIANT)) => Some(LogicalType::variant(Some(1))),
        (Struct(_), _) if get(NAME_KEY)? == "VARIANT" && is_shredded(field) => {
            Some(LogicalType::variant(Some(1)))
        }
        (Binary | LargeBinary | BinaryView, _) => match get(NAME_KEY)?.as_str() {
            "ENUM" => Some(LogicalType::Enum),
            "BSON" => Some(LogicalType::Bson),
            "GEOMETRY" => Some(LogicalType::geometry(get(CRS_KEY))),
            "GEOGRAPHY" => {
                let edges = get(EDGES_KEY).and_then(|edges| edges.parse().ok());
                Some(LogicalType::geography(get(CRS_KEY), edges))
            }
            _ => None,
        },
        _ => None,
    }
}
