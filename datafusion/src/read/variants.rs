//! Calls of `variant_get` that a scan can answer.

use dally::internal::variant::is_variant;
use datafusion::arrow::datatypes::Schema;
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr};

use super::access::{Access, literal};
use crate::variant::{Lookup, VariantGet};

/// A lookup in a Variant that is a column, or a part of one.
pub struct VariantAccess<'a> {
    pub variant: Access<'a>,
    pub lookup: Lookup,
}

impl<'a> VariantAccess<'a> {
    pub fn of(expr: &'a PhysicalExprRef, schema: &'a Schema) -> Option<Self> {
        let call = expr.downcast_ref::<ScalarFunctionExpr>()?;
        if call.fun().inner().downcast_ref::<VariantGet>()?.is_strict(call.args().len()) {
            return None;
        }
        let (input, rest) = call.args().split_first()?;
        let mut lookup = Lookup::parse(rest.iter().map(literal)).ok()?;
        if let Some(Self { variant, lookup: first }) = Self::of(input, schema) {
            lookup.path.splice(..0, first.path);
            return Some(Self { variant, lookup });
        }
        let variant = Access::of(input, schema)?;
        (variant.is_complete && is_variant(variant.field)).then_some(Self { variant, lookup })
    }
}
