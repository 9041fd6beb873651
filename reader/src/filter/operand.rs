//! Paths from a top-level column to the value that a test reads.

use arrow_schema::{DataType, Schema};
use dally_format::error::{Result, invalid};
use dally_format::key::MapKey;
use dally_names::{Name, Resolver};

use super::keys::bind_key;
use crate::expr::Expr;
use crate::expr::literal::Literal;
use crate::expr::node::Node;
use crate::types::unencoded;

/// One move into a nested value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// To a struct's field, by its position.
    Field(usize),
    /// To the value of a map's first entry with this key.
    Key(MapKey),
    /// To whether a map has this key. Always the last step.
    HasKey(MapKey),
}

/// A column, or a value inside one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// The top-level column's position in the schema.
    pub column: usize,
    /// The way down from there.
    pub steps: Vec<Step>,
}

/// An operand with its type, and the expression that named it.
pub(super) struct Path<'a> {
    pub(super) operand: Operand,
    pub(super) data_type: &'a DataType,
    pub(super) expr: &'a Expr,
}

impl<'a> Path<'a> {
    pub(super) fn bind(expr: &'a Expr, schema: &'a Schema, names: &mut Resolver) -> Result<Self> {
        let (parent, name, key) = match expr.node() {
            Node::Column(name) => {
                let column = names.find(schema.fields(), name, None)?;
                let operand = Operand { column, steps: Vec::new() };
                return Ok(Self { operand, data_type: schema.field(column).data_type(), expr });
            }
            // As in DuckDB, `m.k` can name a key and `s['x']` a field.
            Node::Field(parent, name) => {
                (parent, Some(name.clone()), Literal::String(name.text.clone()))
            }
            Node::Key(parent, key @ Literal::String(text)) => {
                (parent, Some(Name::unquoted(text)), key.clone())
            }
            Node::Key(parent, key) | Node::MapContains(parent, key) => (parent, None, key.clone()),
            _ => return Err(invalid(format_args!("expected a column, found {expr}"))),
        };
        let Self { mut operand, data_type, .. } = Self::bind(parent, schema, names)?;
        let (step, data_type) = match (unencoded(data_type), name) {
            (DataType::Struct(fields), Some(name)) => {
                let position = names.find(fields, &name, Some(parent))?;
                (Step::Field(position), fields[position].data_type())
            }
            (DataType::Map(entries, _), _) => {
                let (key, value) = bind_key(entries, &key, parent)?;
                match expr.node() {
                    Node::MapContains(..) => (Step::HasKey(key), &DataType::Boolean),
                    _ => (Step::Key(key), value.data_type()),
                }
            }
            _ => {
                let wanted = if let Node::Field(..) = expr.node() { "struct" } else { "map" };
                return Err(invalid(format_args!(
                    "cannot read {expr}: {parent} is {data_type}, not a {wanted}"
                )));
            }
        };
        operand.steps.push(step);
        Ok(Self { operand, data_type, expr })
    }
}
