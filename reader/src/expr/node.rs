//! The tree inside an [`Expr`], whose depth is bounded so that every walk over it can recurse.

use std::cmp::Ordering;
use std::collections::VecDeque;

use dally_format::error::{Error, invalid};
use dally_names::{Cast, Name};

use super::Expr;
use super::literal::Literal;

pub(crate) const MAX_DEPTH: usize = 64;

pub(crate) fn too_deep() -> Error {
    invalid(format_args!("the filter is nested more than {MAX_DEPTH} levels deep"))
}

#[derive(Clone, PartialEq)]
pub(crate) enum Node {
    Column(Name),
    Field(Expr, Name),
    Key(Expr, Literal),
    Literal(Literal),
    Cast(Expr, Cast),
    Arithmetic(Expr, Operator, Expr),
    Call(Call, Expr),
    Compare(Expr, Comparison, Expr),
    /// `IS NOT DISTINCT FROM`.
    Same(Expr, Expr),
    In(Expr, Vec<Expr>),
    Between(Expr, Expr, Expr),
    /// `IS TRUE`, `IS FALSE`, or for `None`, `IS NULL`.
    Is(Expr, Option<bool>),
    Like {
        text: Expr,
        pattern: String,
        escape: Option<char>,
        fold_case: bool,
    },
    MapContains(Expr, Literal),
    ListContains(Expr, Expr),
    Join(Junction, VecDeque<Expr>),
    Not(Expr),
    /// Replaces a whole tree that passed [`MAX_DEPTH`], since builder methods cannot fail.
    TooDeep,
}

/// A function of one value.
#[derive(Clone, PartialEq)]
pub(crate) enum Call {
    Lower,
    Hash,
    VariantType,
    /// With its regular expression.
    Matches(String),
}

impl Call {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Lower => "lower",
            Self::Hash => "hash",
            Self::VariantType => "variant_type",
            Self::Matches(_) => "regexp_matches",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Junction {
    And,
    Or,
}

impl Junction {
    /// What this becomes under a negation.
    pub(crate) fn dual(self) -> Self {
        if self == Self::And { Self::Or } else { Self::And }
    }

    pub(crate) fn separator(self) -> &'static str {
        if self == Self::And { " AND " } else { " OR " }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// The same comparison with its sides exchanged.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Equal | Self::NotEqual => self,
        }
    }

    pub(crate) fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }

    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }
}

impl Expr {
    pub(super) fn new(node: Node) -> Self {
        let below = match &node {
            Node::Column(_) | Node::Literal(_) => 0,
            Node::Field(inner, _)
            | Node::Key(inner, _)
            | Node::Cast(inner, _)
            | Node::Call(_, inner)
            | Node::Is(inner, _)
            | Node::Like { text: inner, .. }
            | Node::MapContains(inner, _)
            | Node::Not(inner) => inner.depth,
            Node::Compare(left, _, right)
            | Node::Arithmetic(left, _, right)
            | Node::Same(left, right)
            | Node::ListContains(left, right) => left.depth.max(right.depth),
            Node::In(value, list) => list.iter().fold(value.depth, |most, e| most.max(e.depth)),
            Node::Between(value, low, high) => value.depth.max(low.depth).max(high.depth),
            Node::Join(_, parts) => parts.iter().fold(0, |most, part| most.max(part.depth)),
            Node::TooDeep => MAX_DEPTH,
        };
        Self::with_depth(node, below + 1)
    }

    fn with_depth(node: Node, depth: usize) -> Self {
        let node = if depth > MAX_DEPTH { Node::TooDeep } else { node };
        Self { node: Box::new(node), depth: depth.min(MAX_DEPTH + 1) }
    }

    pub(crate) fn node(&self) -> &Node {
        &self.node
    }

    /// Whether this is boolean by its form, whatever the schema.
    pub(crate) fn is_condition(&self) -> bool {
        use Node::*;
        match &*self.node {
            Call(call, _) => matches!(call, self::Call::Matches(_)),
            node => !matches!(
                node,
                Column(_) | Field(..) | Key(..) | Literal(_) | Cast(..) | Arithmetic(..)
            ),
        }
    }

    /// Moves the shorter chain into the longer, so that folds from either side take linear time.
    pub(super) fn join(self, junction: Junction, other: Self) -> Self {
        let parts = |expr: Self| match *expr.node {
            Node::Join(inner, parts) if inner == junction => (expr.depth, parts),
            _ => (expr.depth + 1, VecDeque::from([expr])),
        };
        let ((left_depth, mut left), (right_depth, mut right)) = (parts(self), parts(other));
        let parts = if left.len() >= right.len() {
            left.append(&mut right);
            left
        } else {
            left.into_iter().rev().for_each(|part| right.push_front(part));
            right
        };
        Self::with_depth(Node::Join(junction, parts), left_depth.max(right_depth))
    }
}
