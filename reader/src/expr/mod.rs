//! Filters as callers write them, before they meet a schema.

mod display;
mod from;
mod functions;
pub(crate) mod literal;
pub(crate) mod node;
pub(crate) mod number;
#[cfg(feature = "sql")]
mod sql;
pub(crate) mod temporal;

use std::ops::Not;

use dally_format::key::MapKey;
use dally_names::Name;

use self::literal::Literal;
use self::node::{Comparison, Junction, Node};

/// A condition on rows, or a value inside one.
///
/// Conditions follow SQL: a comparison with null is null, and a row is kept only where the whole
/// condition is true. NaN equals NaN and is above all numbers, and -0 equals 0. Names and types
/// are checked when a scan starts. Rust scalars convert to literals, and `None` to null.
///
/// ```
/// # use dally::Expr;
/// let cafe = Expr::column("tags").key("amenity").eq("cafe");
/// let filter = cafe.and(!Expr::column("place").field("floor").is_in([0, 1]));
/// assert_eq!(filter.to_string(), "tags['amenity'] = 'cafe' AND NOT (place.floor IN (0, 1))");
/// ```
///
/// An expression may nest 64 levels deep; a scan refuses a deeper one. A chain of
/// [`and`](Self::and) or of [`or`](Self::or) is one level, however long.
///
/// Two expressions are equal if they are written alike, whatever they mean.
#[derive(Clone, PartialEq)]
#[must_use]
pub struct Expr {
    node: Box<Node>,
    depth: usize,
}

impl Expr {
    /// The top-level column with exactly this name.
    pub fn column(name: impl Into<String>) -> Self {
        Self::new(Node::Column(Name::exact(name)))
    }

    /// A literal, for the left of a comparison. Elsewhere a Rust scalar can be passed as it is.
    ///
    /// Like a SQL literal, it adapts to the column: `"2024-05-01"` can be compared with a date,
    /// and `0.1` finds the nearest `Float32`.
    pub fn literal(value: impl Into<Self>) -> Self {
        value.into()
    }

    /// The null literal.
    pub fn null() -> Self {
        Self::constant(Literal::Null)
    }

    /// The field of this struct or Variant with exactly this name; null where that is.
    pub fn field(self, name: impl Into<String>) -> Self {
        Self::new(Node::Field(self, Name::exact(name)))
    }

    /// The value of this map's first entry with `key`, or null. Of a Variant, a string names a field
    /// and a number an item, from 0.
    pub fn key(self, key: impl Into<MapKey>) -> Self {
        Self::new(Node::Key(self, key.into().into()))
    }

    /// `self = other`.
    pub fn eq(self, other: impl Into<Self>) -> Self {
        self.compare(Comparison::Equal, other.into())
    }

    /// `self <> other`.
    pub fn not_eq(self, other: impl Into<Self>) -> Self {
        self.compare(Comparison::NotEqual, other.into())
    }

    /// `self < other`.
    pub fn lt(self, other: impl Into<Self>) -> Self {
        self.compare(Comparison::Less, other.into())
    }

    /// `self <= other`.
    pub fn lt_eq(self, other: impl Into<Self>) -> Self {
        self.compare(Comparison::LessOrEqual, other.into())
    }

    /// `self > other`.
    pub fn gt(self, other: impl Into<Self>) -> Self {
        self.compare(Comparison::Greater, other.into())
    }

    /// `self >= other`.
    pub fn gt_eq(self, other: impl Into<Self>) -> Self {
        self.compare(Comparison::GreaterOrEqual, other.into())
    }

    /// Like [`not_eq`](Self::not_eq), but null counts as a value, so the result is never null.
    pub fn is_distinct_from(self, other: impl Into<Self>) -> Self {
        !self.is_not_distinct_from(other)
    }

    /// Like [`eq`](Self::eq), but null counts as a value, so the result is never null.
    pub fn is_not_distinct_from(self, other: impl Into<Self>) -> Self {
        Self::new(Node::Same(self, other.into()))
    }

    /// Whether this equals any of `values`; false if there are none.
    pub fn is_in(self, values: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::new(Node::In(self, values.into_iter().map(Into::into).collect()))
    }

    /// `low <= self AND self <= high`.
    pub fn between(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        Self::new(Node::Between(self, low.into(), high.into()))
    }

    /// `self IS NULL`.
    pub fn is_null(self) -> Self {
        Self::new(Node::Is(self, None))
    }

    /// `self IS NOT NULL`.
    pub fn is_not_null(self) -> Self {
        !self.is_null()
    }

    /// `self IS TRUE`, which is false where this is null.
    pub fn is_true(self) -> Self {
        Self::new(Node::Is(self, Some(true)))
    }

    /// `self IS FALSE`, which is false where this is null.
    pub fn is_false(self) -> Self {
        Self::new(Node::Is(self, Some(false)))
    }

    /// Whether this string matches `pattern`, in which `%` is any text and `_` any one character.
    ///
    /// An `escape` character, if given, makes the character after it stand for itself.
    ///
    /// ```
    /// # use dally::Expr;
    /// let discount = Expr::column("note").like("%50!% off%", Some('!'));
    /// assert_eq!(discount.to_string(), "note LIKE '%50!% off%' ESCAPE '!'");
    /// ```
    pub fn like(self, pattern: impl Into<String>, escape: Option<char>) -> Self {
        Self::new(Node::Like { text: self, pattern: pattern.into(), escape, fold_case: false })
    }

    /// [`like`](Self::like), ignoring case.
    pub fn ilike(self, pattern: impl Into<String>, escape: Option<char>) -> Self {
        Self::new(Node::Like { text: self, pattern: pattern.into(), escape, fold_case: true })
    }

    /// Whether this map has `key`, even with a null value; null where the map is.
    pub fn map_contains(self, key: impl Into<MapKey>) -> Self {
        Self::new(Node::MapContains(self, key.into().into()))
    }

    /// Whether this list has an item equal to the literal `item`; null where the list is.
    pub fn list_contains(self, item: impl Into<Self>) -> Self {
        Self::new(Node::ListContains(self, item.into()))
    }

    /// `self AND other`.
    pub fn and(self, other: Self) -> Self {
        self.join(Junction::And, other)
    }

    /// `self OR other`.
    pub fn or(self, other: Self) -> Self {
        self.join(Junction::Or, other)
    }

    pub(crate) fn constant(literal: Literal) -> Self {
        Self::new(Node::Literal(literal))
    }

    fn compare(self, comparison: Comparison, other: Self) -> Self {
        Self::new(Node::Compare(self, comparison, other))
    }
}

/// `NOT self`, which is null where `self` is.
impl Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        match *self.node {
            Node::Not(inner) if inner.is_condition() => inner,
            _ => Self::new(Node::Not(self)),
        }
    }
}
