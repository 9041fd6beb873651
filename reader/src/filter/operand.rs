//! Paths from a top-level column to the value that a test reads.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Schema};
use dally_format::error::{Result, invalid};
use dally_format::key::MapKey;
use dally_format::variant::is_variant;
use dally_names::{Name, Resolver};

use super::keys::bind_key;
use super::variant::{Form, VariantRead};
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
    /// To the values at a path of a Variant. Always the last step.
    Variant(Arc<VariantRead>),
}

/// A column, or a value inside one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// The top-level column's position in the schema.
    pub column: usize,
    /// The way down from there.
    pub steps: Vec<Step>,
}

/// What a column's name and the fields and keys after it lead to.
pub(super) enum Reached<'a> {
    Typed(Operand, &'a DataType),
    /// With the fields of the struct that the Variant is in Arrow.
    Variant(InVariant, &'a Fields),
}

/// A path in the Variant that an operand is.
#[derive(Clone)]
pub(crate) struct InVariant {
    pub variant: Operand,
    pub read: VariantRead,
}

impl InVariant {
    /// The operand that gives its values in this form.
    pub fn operand(&self, form: Form) -> Operand {
        let (mut operand, mut read) = (self.variant.clone(), self.read.clone());
        read.form = form;
        operand.steps.push(Step::Variant(read.into()));
        operand
    }
}

impl<'a> Reached<'a> {
    fn of(operand: Operand, field: &'a Field) -> Self {
        match field.data_type() {
            DataType::Struct(fields) if is_variant(field) => {
                Self::Variant(InVariant { variant: operand, read: VariantRead::default() }, fields)
            }
            other => Self::Typed(operand, other),
        }
    }

    pub(super) fn bind(expr: &Expr, schema: &'a Schema, names: &mut Resolver) -> Result<Self> {
        let (parent, name, key) = match expr.node() {
            Node::Column(name) => {
                let column = names.find(schema.fields(), name, None)?;
                return Ok(Self::of(Operand { column, steps: Vec::new() }, schema.field(column)));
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
        let (mut operand, data_type) = match Self::bind(parent, schema, names)? {
            Self::Typed(operand, data_type) => (operand, data_type),
            Self::Variant(at, fields) => {
                return Ok(Self::Variant(within_variant(at, expr, &key)?, fields));
            }
        };
        let (step, field) = match (unencoded(data_type), name) {
            (DataType::Struct(fields), Some(name)) => {
                let position = names.find(fields, &name, Some(parent))?;
                (Step::Field(position), &fields[position])
            }
            (DataType::Map(entries, _), _) => {
                let (key, value) = bind_key(entries, &key, parent)?;
                if let Node::MapContains(..) = expr.node() {
                    operand.steps.push(Step::HasKey(key));
                    return Ok(Self::Typed(operand, &DataType::Boolean));
                }
                (Step::Key(key), value)
            }
            _ => {
                let wanted = if let Node::Field(..) = expr.node() { "struct" } else { "map" };
                return Err(invalid(format_args!(
                    "cannot read {expr}: {parent} is {data_type}, not a {wanted}"
                )));
            }
        };
        operand.steps.push(step);
        Ok(Self::of(operand, field))
    }
}

/// Where `expr` leads from `at`, by the `key` in it.
fn within_variant(mut at: InVariant, expr: &Expr, key: &Literal) -> Result<InVariant> {
    let moved = match (expr.node(), key) {
        (Node::MapContains(..), _) => Err(invalid("a Variant has a path where that IS NOT NULL")),
        (_, Literal::String(name)) => at.read.push(&name.into()),
        _ => match key.to_string().parse() {
            Ok(index) => at.read.push(&MapKey::Integer(index)),
            Err(_) => Err(invalid(format!("{key} names no field, and no item from 0 on"))),
        },
    };
    moved.map(|()| at).map_err(|error| error.context(format!("cannot read {expr}")))
}
