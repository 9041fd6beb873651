//! Expressions that name a column or a part of one: `c`, `s.x`, `m['k']`.

use dally::MapKey;
use dally::internal::variant::is_variant;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::functions::core::getfield::GetFieldFunc;
use datafusion::physical_expr::expressions::{Column, Literal};
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr};

use super::schema::{entry_fields, unencoded};

pub enum Step<'a> {
    Field(&'a str),
    Key(MapKey),
}

/// A column, and as many steps into it as Dally takes in the way that DataFusion does.
pub struct Access<'a> {
    pub column: &'a Column,
    pub steps: Vec<Step<'a>>,
    /// What the steps lead to.
    pub field: &'a Field,
    /// Whether the expression has no further steps.
    pub is_complete: bool,
}

impl<'a> Access<'a> {
    pub fn of(expr: &'a PhysicalExprRef, schema: &'a Schema) -> Option<Self> {
        let call = ScalarFunctionExpr::try_downcast_func::<GetFieldFunc>(expr.as_ref());
        let (root, names) = call.map_or(Some((expr, &[][..])), |call| call.args().split_first())?;
        let column = root.downcast_ref::<Column>()?;
        let names: Vec<_> = names.iter().map(literal).collect::<Option<_>>()?;
        let mut field: &Field = schema.fields().get(column.index())?;
        let mut steps = Vec::new();
        for name in &names {
            let Some((step, inner)) = step(field, name) else { break };
            steps.push(step);
            field = inner;
        }
        Some(Self { column, is_complete: steps.len() == names.len(), steps, field })
    }
}

pub fn literal(expr: &PhysicalExprRef) -> Option<&ScalarValue> {
    expr.downcast_ref::<Literal>().map(Literal::value)
}

fn step<'a>(outer: &'a Field, name: &'a ScalarValue) -> Option<(Step<'a>, &'a Field)> {
    // DataFusion means a field of the struct, where Dally would follow a path.
    if is_variant(outer) {
        return None;
    }
    let (step, inner) = if let DataType::Struct(fields) = outer.data_type() {
        let name = name.try_as_str()??;
        let mut named = fields.iter().filter(|field| field.name() == name);
        let (Some(field), None) = (named.next(), named.next()) else { return None };
        (Step::Field(name), field.as_ref())
    } else {
        let (keys, values) = entry_fields(outer.data_type())?;
        // A key of another type is left to DataFusion, which refuses it.
        let key = (unencoded(keys.data_type()) == unencoded(&name.data_type()))
            .then(|| map_key(name))??;
        (Step::Key(key), values)
    };
    has_own_nulls(inner.data_type()).then_some((step, inner))
}

/// The other types keep their nulls among their values, and may change to make room for one.
pub fn has_own_nulls(data_type: &DataType) -> bool {
    !matches!(data_type, DataType::Null | DataType::Union(..) | DataType::RunEndEncoded(..))
}

fn map_key(value: &ScalarValue) -> Option<MapKey> {
    if !value.data_type().is_integer() {
        return Some(value.try_as_str()??.into());
    }
    let Ok(ScalarValue::Decimal128(number, ..)) = value.cast_to(&DataType::Decimal128(20, 0))
    else {
        return None;
    };
    number.map(MapKey::Integer)
}
