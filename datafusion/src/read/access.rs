//! Expressions that name a column or a part of one: `c`, `s.x`, `m['k']`.

use dally::MapKey;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::functions::core::getfield::GetFieldFunc;
use datafusion::physical_expr::expressions::{Column, Literal};
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr};

use super::schema::{entry_types, unencoded};

pub enum Step<'a> {
    Field(&'a str),
    Key(MapKey),
}

/// A column, and as many steps into it as Dally takes in the way that DataFusion does.
pub struct Access<'a> {
    pub column: &'a Column,
    pub steps: Vec<Step<'a>>,
    /// The type at the end of the steps.
    pub data_type: &'a DataType,
    /// Whether the expression has no further steps.
    pub is_complete: bool,
}

impl<'a> Access<'a> {
    pub fn of(expr: &'a PhysicalExprRef, schema: &'a Schema) -> Option<Self> {
        let call = ScalarFunctionExpr::try_downcast_func::<GetFieldFunc>(expr.as_ref());
        let (root, names) = call.map_or(Some((expr, &[][..])), |call| call.args().split_first())?;
        let column = root.downcast_ref::<Column>()?;
        let names: Vec<_> = names.iter().map(literal).collect::<Option<_>>()?;
        let mut data_type = schema.fields().get(column.index())?.data_type();
        let mut steps = Vec::new();
        for name in &names {
            let Some((step, inner)) = step(data_type, name) else { break };
            steps.push(step);
            data_type = inner;
        }
        Some(Self { column, is_complete: steps.len() == names.len(), steps, data_type })
    }

    /// The steps that narrow what is read. A key's value is read whole.
    pub fn narrowing_steps(&self) -> &[Step<'a>] {
        let key = self.steps.iter().position(|step| matches!(step, Step::Key(_)));
        &self.steps[..key.map_or(self.steps.len(), |key| key + 1)]
    }
}

pub fn literal(expr: &PhysicalExprRef) -> Option<&ScalarValue> {
    expr.downcast_ref::<Literal>().map(Literal::value)
}

fn step<'a>(outer: &'a DataType, name: &'a ScalarValue) -> Option<(Step<'a>, &'a DataType)> {
    let (step, inner) = if let DataType::Struct(fields) = outer {
        let name = name.try_as_str()??;
        let mut named = fields.iter().filter(|field| field.name() == name);
        let (Some(field), None) = (named.next(), named.next()) else { return None };
        (Step::Field(name), field.data_type())
    } else {
        let (keys, values) = entry_types(outer)?;
        // A key of another type is left to DataFusion, which refuses it.
        let key = (unencoded(keys) == unencoded(&name.data_type())).then(|| map_key(name))??;
        (Step::Key(key), values)
    };
    has_own_nulls(inner).then_some((step, inner))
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
