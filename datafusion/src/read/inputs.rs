//! The least of a table that some expressions need.

use std::collections::HashMap;
use std::sync::Arc;

use dally::{KeysAs, MapKey, Scan};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::{Column, LambdaVariable, lit};

use super::access::{Access, Step};
use super::variants::VariantAccess;
use crate::error::external;

pub struct Inputs {
    /// What to ask of a scan that gives chosen keys as a struct.
    pub columns: Vec<dally::Column>,
    /// The same expressions, over the batches that it then gives.
    pub exprs: Vec<PhysicalExprRef>,
}

impl Inputs {
    /// `exprs` refer to `table`, and `scan` has the columns that they use.
    pub fn of(exprs: &[PhysicalExprRef], table: &Schema, scan: &Scan) -> Result<Self> {
        let (mut columns, mut places) = (Vec::new(), HashMap::new());
        let (mut lookups, mut lookup_places) = (Vec::new(), HashMap::new());
        for expr in exprs {
            expr.apply(|expr| {
                if let Some(VariantAccess { variant, lookup }) = VariantAccess::of(expr, table) {
                    lookup_places.entry(expr.clone()).or_insert_with(|| {
                        let column = lookup.column(selection(&variant, table));
                        lookups.push(column.alias(unused_name(lookups.len(), table)));
                        lookups.len() - 1
                    });
                    return Ok(TreeNodeRecursion::Jump);
                }
                let Some(access) = Access::of(expr, table) else {
                    return Ok(TreeNodeRecursion::Continue);
                };
                // Columns come back in the order of first mention.
                let next = places.len();
                places.entry(access.column.index()).or_insert(next);
                columns.push(selection(&access, table));
                Ok(TreeNodeRecursion::Jump)
            })?;
        }
        // Each is a column of its own, after the others.
        columns.extend(lookups);
        let narrowed = scan.clone().select(columns.clone()).keys_as(KeysAs::Struct);
        let narrowed = narrowed.schema().map_err(external)?;
        let rebind = |expr: PhysicalExprRef| {
            // A lambda's variables are numbered after the columns, of which there may now be more.
            if let Some(variable) = expr.downcast_ref::<LambdaVariable>() {
                let index = variable.index() + narrowed.fields().len();
                let field = variable.field().clone();
                return Ok(Transformed::yes(Arc::new(LambdaVariable::new(index, field)) as _));
            }
            if let Some(place) = lookup_places.get(&expr).map(|place| places.len() + place) {
                let column = Arc::new(Column::new(narrowed.field(place).name(), place));
                return Ok(Transformed::new(column as _, true, TreeNodeRecursion::Jump));
            }
            let Some(access) = Access::of(&expr, table) else { return Ok(Transformed::no(expr)) };
            let rebound = rebound(&expr, &access, places[&access.column.index()], &narrowed)?;
            Ok(Transformed::new(rebound, true, TreeNodeRecursion::Jump))
        };
        let exprs = exprs.iter().map(|expr| expr.clone().transform_down(rebind).data());
        Ok(Self { columns, exprs: exprs.collect::<Result<_>>()? })
    }
}

fn unused_name(number: usize, table: &Schema) -> String {
    let mut name = format!("path {number}");
    while table.fields().find(&name).is_some() {
        name.push('_');
    }
    name
}

fn selection(access: &Access, table: &Schema) -> dally::Column {
    let root = dally::Column::new(table.field(access.column.index()).name());
    access.steps.iter().fold(root, |column, step| match step {
        Step::Field(name) => column.field(*name),
        Step::Key(key) => column.keys([key.clone()]),
    })
}

/// The same access to the column at `place`. Unless its map is also read whole, a key is now a field.
fn rebound(
    expr: &PhysicalExprRef,
    access: &Access,
    place: usize,
    narrowed: &Schema,
) -> Result<PhysicalExprRef> {
    let column: PhysicalExprRef = Arc::new(Column::new(narrowed.field(place).name(), place));
    let mut arguments: Vec<_> = expr.children().into_iter().cloned().collect();
    let [root, names @ ..] = &mut arguments[..] else { return Ok(column) };
    *root = column;
    let mut outer = Some(narrowed.field(place).data_type());
    for (step, name) in access.steps.iter().zip(names) {
        let Some(DataType::Struct(fields)) = outer else { break };
        let field = match step {
            Step::Field(field) => field.to_string(),
            Step::Key(MapKey::String(key)) => key.clone(),
            Step::Key(number) => number.to_string(),
        };
        outer = fields.find(&field).map(|(_, field)| field.data_type());
        *name = lit(field);
    }
    expr.clone().with_new_children(arguments)
}
