//! Types, and reading a file through the table's.

use std::collections::BTreeMap;
use std::sync::Arc;

use dally::{Scan, Table};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::{CastExpr, Column};

/// A dictionary behaves as its values do.
pub fn unencoded(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data_type { values } else { data_type }
}

/// The fields of a map's keys and values.
pub fn entry_fields(map: &DataType) -> Option<(&Field, &Field)> {
    let DataType::Map(entries, _) = map else { return None };
    let DataType::Struct(pair) = entries.data_type() else { return None };
    let [key, value] = &pair[..] else { return None };
    Some((key, value))
}

/// The columns of `table` that `exprs` use, in its order.
///
/// Text that they only ever cast to views is read as views, which leaves the casts nothing to do.
pub fn used_fields<'a>(
    exprs: impl Iterator<Item = &'a PhysicalExprRef>,
    table: &Schema,
) -> Result<Vec<Field>> {
    let mut is_always_cast = BTreeMap::new();
    for expr in exprs {
        expr.apply(|expr| {
            let cast = expr.downcast_ref::<CastExpr>();
            let cast = cast.filter(|cast| *cast.cast_type() == DataType::Utf8View);
            let Some(column) = cast.map_or(expr, CastExpr::expr).downcast_ref::<Column>() else {
                return Ok(TreeNodeRecursion::Continue);
            };
            *is_always_cast.entry(column.index()).or_insert(true) &= cast.is_some();
            Ok(TreeNodeRecursion::Jump)
        })?;
    }
    let field = |(column, is_always_cast): (usize, bool)| {
        let field = table.field(column).clone();
        let is_text = matches!(field.data_type(), DataType::Utf8 | DataType::LargeUtf8);
        match is_always_cast && is_text && field.extension_type_name().is_none() {
            true => field.with_data_type(DataType::Utf8View),
            false => field,
        }
    };
    Ok(is_always_cast.into_iter().map(field).collect())
}

/// A scan of a file as if it had these columns of the table.
///
/// A `NOT NULL` column may be nullable in the file. It is an error only if a null is read.
pub fn scan_fields<'a>(
    file: &Table,
    fields: impl Iterator<Item = &'a Field>,
) -> dally::Result<Scan> {
    let fields: Vec<_> = fields.map(|field| field.clone().with_nullable(true)).collect();
    dally::internal::scan_as(file, Arc::new(Schema::new(fields)))
}
