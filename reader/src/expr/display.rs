//! Expressions as SQL text.

use std::fmt::{self, Display, Formatter};

use super::Expr;
use super::literal::Literal;
use super::node::{Call, Node};

/// Formats the expression as SQL.
impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.node() {
            Node::Column(name) => name.fmt(f),
            // After a bracket, the tokenizer takes `._` for a malformed number.
            Node::Field(parent, name)
                if name.text.starts_with('_') && matches!(parent.node(), Node::Key(..)) =>
            {
                write!(f, "{parent}.{}", name.quoted())
            }
            Node::Field(parent, name) => write!(f, "{}.{name}", Tight(parent)),
            Node::Key(map, key) => write!(f, "{}[{key}]", Tight(map)),
            Node::Literal(literal) => literal.fmt(f),
            Node::Cast(value, cast) => {
                write!(f, "{}({value} AS {})", cast.function(), cast.type_name())
            }
            Node::Arithmetic(left, operator, right) => {
                write!(f, "{} {} {}", Tight(left), operator.symbol(), Tight(right))
            }
            Node::Call(call @ Call::Matches(pattern), text) => {
                write!(f, "{}({text}, {})", call.name(), Literal::String(pattern.clone()))
            }
            Node::Call(call, value) => write!(f, "{}({value})", call.name()),
            Node::Compare(left, comparison, right) => {
                write!(f, "{} {} {}", Tight(left), comparison.symbol(), Tight(right))
            }
            Node::Same(left, right) => {
                write!(f, "{} IS NOT DISTINCT FROM {}", Tight(left), Tight(right))
            }
            Node::In(value, list) => {
                write!(f, "{} IN (", Tight(value))?;
                for (position, item) in list.iter().enumerate() {
                    write!(f, "{}{item}", if position == 0 { "" } else { ", " })?;
                }
                f.write_str(")")
            }
            Node::Between(value, low, high) => {
                write!(f, "{} BETWEEN {} AND {}", Tight(value), Tight(low), Tight(high))
            }
            Node::Is(value, state) => write!(f, "{} IS {}", Tight(value), state_literal(*state)),
            Node::Like { text, pattern, escape, fold_case } => {
                let operator = if *fold_case { "ILIKE" } else { "LIKE" };
                write!(f, "{} {operator} {}", Tight(text), Literal::String(pattern.clone()))?;
                escape.map_or(Ok(()), |c| write!(f, " ESCAPE {}", Literal::String(c.into())))
            }
            Node::MapContains(map, key) => write!(f, "map_contains({map}, {key})"),
            Node::ListContains(list, item) => write!(f, "list_contains({list}, {item})"),
            Node::Join(junction, parts) => {
                parts.iter().enumerate().try_for_each(|(position, part)| {
                    f.write_str(if position == 0 { "" } else { junction.separator() })?;
                    match part.node() {
                        Node::Join(..) => write!(f, "({part})"),
                        _ => part.fmt(f),
                    }
                })
            }
            Node::Not(inner) => match inner.node() {
                Node::Is(value, state) => {
                    write!(f, "{} IS NOT {}", Tight(value), state_literal(*state))
                }
                Node::Same(left, right) => {
                    write!(f, "{} IS DISTINCT FROM {}", Tight(left), Tight(right))
                }
                _ => write!(f, "NOT {}", Tight(inner)),
            },
            Node::TooDeep => f.write_str("<nested too deeply>"),
        }
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "Expr({self})")
    }
}

fn state_literal(state: Option<bool>) -> Literal {
    state.map_or(Literal::Null, Literal::Boolean)
}

/// An operand, in brackets if it has an operator of its own.
struct Tight<'a>(&'a Expr);

impl Display for Tight<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let has_operator = match self.0.node() {
            Node::MapContains(..) | Node::ListContains(..) | Node::Call(..) => false,
            Node::Arithmetic(..) => true,
            _ => self.0.is_condition(),
        };
        if has_operator { write!(f, "({})", self.0) } else { self.0.fmt(f) }
    }
}
