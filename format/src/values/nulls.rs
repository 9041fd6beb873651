//! Nulls of any type, although Arrow gives some types none of their own.

use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::{DataType, Field, UnionFields};

use super::child_fields;
use crate::error::{Result, over_limit};

/// Whether Arrow can make `rows` nulls of this type. Where it cannot, it panics.
pub fn can_be_null(data_type: &DataType, rows: usize) -> bool {
    use DataType::*;
    match data_type {
        _ if rows == 0 => true,
        FixedSizeList(item, size) => {
            can_be_null(item.data_type(), rows.saturating_mul(*size as usize))
        }
        RunEndEncoded(ends, values) => {
            let most = if *ends.data_type() == Int16 { i16::MAX.into() } else { i32::MAX };
            rows <= most as usize && can_be_null(values.data_type(), 1)
        }
        Union(fields, _) if fields.is_empty() || rows > i32::MAX as usize => false,
        Struct(_) | Union(..) => {
            child_fields(data_type).iter().all(|child| can_be_null(child.data_type(), rows))
        }
        _ => true,
    }
}

/// An array of `rows` nulls.
pub fn null_array(data_type: &DataType, rows: usize) -> Result<ArrayRef> {
    if !can_be_null(data_type, rows) {
        return Err(over_limit(format!("{data_type} cannot be null in a batch of {rows}")));
    }
    Ok(new_null_array(data_type, rows))
}

/// `field`, able to be null. Run-end arrays and unions keep their nulls in a child.
pub fn with_nulls(field: &Field) -> Field {
    let data_type = match field.data_type() {
        DataType::RunEndEncoded(ends, values) => {
            DataType::RunEndEncoded(ends.clone(), Arc::new(with_nulls(values)))
        }
        DataType::Union(fields, mode) => {
            let holder = null_variant(fields);
            let variants = fields.iter().enumerate().map(|(position, (id, variant))| {
                (
                    id,
                    if position == holder {
                        Arc::new(with_nulls(variant))
                    } else {
                        variant.clone()
                    },
                )
            });
            DataType::Union(variants.collect(), *mode)
        }
        other => other.clone(),
    };
    field.clone().with_data_type(data_type).with_nullable(true)
}

/// The position of the variant that is given a union's missing rows.
pub(super) fn null_variant(fields: &UnionFields) -> usize {
    fields.iter().position(|(_, field)| field.is_nullable()).unwrap_or(0)
}
