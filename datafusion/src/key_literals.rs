//! Gives the literal in `m[key]` the type of the map's keys, which DataFusion requires.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::config::ConfigOptions;
use datafusion::functions::core::getfield::GetFieldFunc;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{Expr, ExprSchemable};

use crate::read::{entry_fields, unencoded};

#[derive(Debug)]
pub struct KeyLiterals;

impl FunctionRewrite for KeyLiterals {
    fn name(&self) -> &str {
        "dally_key_literals"
    }

    fn rewrite(
        &self,
        mut expr: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        let is_changed = retype(&mut expr, schema).is_some();
        Ok(Transformed::new_transformed(expr, is_changed))
    }
}

/// Changes only what would otherwise fail, and never a key's value.
fn retype(expr: &mut Expr, schema: &DFSchema) -> Option<()> {
    let Expr::ScalarFunction(call) = expr else { return None };
    let [map, Expr::Literal(key, _)] = &mut call.args[..] else { return None };
    let map = call.func.inner().is::<GetFieldFunc>().then(|| map.get_type(schema))?.ok()?;
    let (given, wanted) = (key.data_type(), unencoded(entry_fields(&map)?.0.data_type()));
    let both = |is: fn(&DataType) -> bool| is(&given) && is(wanted);
    let is_alike = both(DataType::is_integer) || both(DataType::is_string);
    *key = (is_alike && given != *wanted).then(|| key.cast_to(wanted))?.ok()?;
    Some(())
}
