//! Binding what stands on one side of a comparison.

use arrow_schema::{DataType, Field, Schema};
use dally_format::error::{Error, Result, invalid};
use dally_format::variant::VariantType;
use dally_names::{Cast, Name, Resolver};

use super::compute::{
    Arithmetic, Function, Value, check_cast, compile_regex, literal_array, spells_objects,
};
use super::domain::{Domain, Kind};
use super::operand::{InVariant, Operand, Reached, Step};
use super::scalar::literal_of;
use super::twofold::Twofold;
use super::variant::{Form, operand_type};
use crate::expr::Expr;
use crate::expr::literal::Literal;
use crate::expr::node::{Call, Node, Operator, too_deep};
use crate::types::unencoded;

pub(super) enum Term<'a> {
    Literal(Literal),
    Typed(Typed<'a>),
    /// It has a type only once something is asked of it.
    Variant(InVariant, &'a Expr),
    Condition,
}

/// Values of one type, and the expression that named them.
#[derive(Clone)]
pub(super) struct Typed<'a> {
    pub value: Value,
    pub data_type: DataType,
    pub expr: &'a Expr,
}

impl<'a> Typed<'a> {
    /// The values of one type at a Variant's path.
    pub fn in_variant(at: &InVariant, expr: &'a Expr, own: VariantType) -> Self {
        let value = Value::Operand(at.operand(Form::Typed(own)));
        Self { value, data_type: operand_type(own), expr }
    }

    /// Whatever values are at a Variant's path, whose Arrow type depends on the stripe.
    pub fn of_any_type(at: &InVariant, expr: &'a Expr, form: Form) -> Self {
        let data_type = DataType::Struct(Default::default());
        Self { value: Value::Operand(at.operand(form)), data_type, expr }
    }

    /// The arrays at a Variant's path, as lists of their items of one type.
    pub fn items(at: &InVariant, expr: &'a Expr, own: VariantType) -> Self {
        let lists = DataType::List(Field::new_list_field(operand_type(own), true).into());
        Self::of_any_type(at, expr, Form::Shallow).then(Function::Items(own), lists, expr)
    }

    fn then(self, function: Function, data_type: DataType, expr: &'a Expr) -> Self {
        Self { value: Value::Call(function, self.value.into()), data_type, expr }
    }

    pub fn operand(&self) -> Option<&Operand> {
        if let Value::Operand(operand) = &self.value { Some(operand) } else { None }
    }

    pub fn is_null(&self) -> bool {
        unencoded(&self.data_type).is_null()
    }

    pub fn is_text(&self) -> bool {
        Domain::of(&self.data_type).is_some_and(|domain| domain.kind == Kind::Text)
    }

    pub fn described(&self) -> String {
        format!("{} ({})", self.expr, self.data_type)
    }
}

pub(super) fn needs_cast(variant: &Expr) -> Error {
    invalid(format!(
        "{variant} is a Variant: compare it with a literal, or CAST it to a type first"
    ))
}

pub(super) struct Terms<'a> {
    schema: &'a Schema,
    names: Resolver,
    /// Whether the test in hand [suits bytes](super::twofold::suits_bytes).
    pub suits_bytes: bool,
    pub twofold: Vec<Twofold>,
}

impl<'a> Terms<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self { schema, names: Resolver::default(), suits_bytes: false, twofold: Vec::new() }
    }

    /// What a column's name and the steps after it lead to, in the test in hand.
    fn reach(&mut self, expr: &Expr) -> Result<Reached<'a>> {
        let reached = Reached::bind(expr, self.schema, &mut self.names)?;
        let (parent, name, is_field) = match (&reached, expr.node()) {
            _ if !self.suits_bytes => return Ok(reached),
            (Reached::Variant(..), Node::Field(parent, name)) => (parent, name.clone(), true),
            (Reached::Variant(..), Node::Key(parent, Literal::String(text))) => {
                (parent, Name::unquoted(text), false)
            }
            _ => return Ok(reached),
        };
        if let Reached::Variant(at, fields) = Reached::bind(parent, self.schema, &mut self.names)?
            && at.read == Default::default()
            && let [position] = self.names.matches(fields, &name)[..]
        {
            let (mut operand, variant) = (at.variant, parent.to_string());
            self.twofold.push(Twofold {
                column: operand.column,
                variant,
                name: name.text,
                is_field,
            });
            if is_field {
                operand.steps.push(Step::Field(position));
                return Ok(Reached::Typed(operand, fields[position].data_type()));
            }
        }
        Ok(reached)
    }

    pub fn bind(&mut self, expr: &'a Expr) -> Result<Term<'a>> {
        let computed = match expr.node() {
            Node::TooDeep => return Err(too_deep()),
            Node::Literal(literal) => return Ok(Term::Literal(literal.clone())),
            Node::Column(_) | Node::Field(..) | Node::Key(..) | Node::MapContains(..) => {
                return Ok(match self.reach(expr)? {
                    Reached::Variant(at, _) => Term::Variant(at, expr),
                    Reached::Typed(operand, data_type) => {
                        let (value, data_type) = (Value::Operand(operand), data_type.clone());
                        Term::Typed(Typed { value, data_type, expr })
                    }
                });
            }
            Node::Cast(input, cast) => Some(self.cast(expr, input, cast)?),
            Node::Call(call, input) => self.call(expr, call, input)?,
            Node::Arithmetic(left, operator, right) => {
                self.arithmetic(expr, *operator, [left, right])?
            }
            _ => return Ok(Term::Condition),
        };
        let Some(computed) = computed else { return Ok(Term::Literal(Literal::Null)) };
        let mut operands = Vec::new();
        computed.value.collect_operands(&mut operands);
        if !operands.is_empty() {
            return Ok(Term::Typed(computed));
        }
        // A literal can be held against statistics.
        let constant = computed.value.evaluate(&|_| unreachable!("it has no operands"))?;
        literal_of(&constant).map(Term::Literal)
    }

    /// The input of a function. `in_variant` says what that takes of a Variant.
    fn input(
        &mut self,
        expr: &'a Expr,
        in_variant: impl FnOnce(&InVariant) -> Option<Typed<'a>>,
    ) -> Result<Typed<'a>> {
        match self.bind(expr)? {
            Term::Typed(typed) => Ok(typed),
            Term::Variant(at, _) => in_variant(&at).ok_or_else(|| needs_cast(expr)),
            Term::Literal(literal) => {
                let array = literal_array(&literal)?;
                Ok(Typed {
                    data_type: array.data_type().clone(),
                    value: Value::Literal(array),
                    expr,
                })
            }
            Term::Condition => {
                Err(invalid(format!("nothing can be computed from the condition {expr}")))
            }
        }
    }

    fn cast(&mut self, expr: &'a Expr, input: &'a Expr, cast: &Cast) -> Result<Typed<'a>> {
        let mut is_variant = false;
        let form = if spells_objects(&cast.to) { Form::AnyType } else { Form::Shallow };
        let input = self.input(input, |at| {
            is_variant = true;
            Some(Typed::of_any_type(at, input, form))
        })?;
        check_cast(input.expr, (!is_variant).then_some(&input.data_type), cast)?;
        if *unencoded(&input.data_type) == cast.to {
            return Ok(Typed { expr, ..input });
        }
        Ok(input.then(Function::Cast(cast.clone()), cast.to.clone(), expr))
    }

    /// `None` if the result is always null.
    fn call(&mut self, expr: &'a Expr, call: &Call, input: &'a Expr) -> Result<Option<Typed<'a>>> {
        let mut is_variant = false;
        let input = self.input(input, |at| {
            is_variant = true;
            match call {
                Call::Hash => None,
                Call::VariantType => Some(Typed::of_any_type(at, input, Form::Shallow)),
                _ => Some(Typed::in_variant(at, input, VariantType::String)),
            }
        })?;
        let wrong =
            |wanted| invalid(format!("{} needs {wanted}, not {}", call.name(), input.described()));
        let (function, data_type) = match call {
            Call::Hash if Domain::of(&input.data_type).is_none() => return Err(wrong("a scalar")),
            Call::Hash => (Function::Hash, DataType::UInt64),
            _ if input.is_null() => return Ok(None),
            Call::VariantType if is_variant => (Function::TypeName, DataType::Utf8),
            Call::VariantType => return Err(wrong("a Variant")),
            _ if !input.is_text() => return Err(wrong("a string")),
            Call::Lower => (Function::Lower, DataType::LargeUtf8),
            Call::Matches(pattern) => {
                (Function::Matches(compile_regex(pattern)?), DataType::Boolean)
            }
        };
        Ok(Some(input.then(function, data_type, expr)))
    }

    /// `None` if the result is always null.
    fn arithmetic(
        &mut self,
        expr: &'a Expr,
        operator: Operator,
        [left, right]: [&'a Expr; 2],
    ) -> Result<Option<Typed<'a>>> {
        let (left, right) = (self.input(left, |_| None)?, self.input(right, |_| None)?);
        if left.is_null() || right.is_null() {
            return Ok(None);
        }
        let Some(arithmetic) = Arithmetic::new(operator, [&left.data_type, &right.data_type])
        else {
            let (symbol, left, right) = (operator.symbol(), left.described(), right.described());
            return Err(invalid(format!("{symbol} needs numbers, not {left} and {right}")));
        };
        let data_type = arithmetic.data_type().map_err(|error| error.context(expr))?;
        let with = |side, literal, other: Value| {
            Value::Call(Function::WithLiteral(arithmetic.clone(), side, literal), other.into())
        };
        let value = match (left.value, right.value) {
            (other, Value::Literal(literal)) => with(1, literal, other),
            (Value::Literal(literal), other) => with(0, literal, other),
            (left, right) => Value::Arithmetic(arithmetic, [left, right].into()),
        };
        Ok(Some(Typed { value, data_type, expr }))
    }
}
