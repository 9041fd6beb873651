//! Casts, arithmetic and functions.

use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use arrow_schema::DataType;
use dally_names::Cast;

use super::Expr;
use super::node::{Call, Node, Operator};

impl Expr {
    /// `CAST(self AS to)`, for a scalar type. The scan fails at a value that cannot be converted, and
    /// names it and its row.
    ///
    /// ```
    /// # use dally::Expr;
    /// use dally::arrow::datatypes::DataType;
    ///
    /// let slow = (Expr::column("attrs").key("ms").cast(DataType::Float64) / 1000).gt(2);
    /// assert_eq!(slow.to_string(), "(CAST(attrs['ms'] AS DOUBLE) / 1000) > 2");
    /// ```
    pub fn cast(self, to: DataType) -> Self {
        Self::new(Node::Cast(self, Cast { to, is_try: false }))
    }

    /// As [`cast`](Self::cast), but such a value becomes null.
    pub fn try_cast(self, to: DataType) -> Self {
        Self::new(Node::Cast(self, Cast { to, is_try: true }))
    }

    /// Whether this string starts with `prefix`.
    pub fn starts_with(self, prefix: &str) -> Self {
        let escaped = ["\\", "%", "_"].iter().fold(prefix.to_owned(), |text, special| {
            text.replace(special, &format!("\\{special}"))
        });
        let escape = (escaped != prefix).then_some('\\');
        self.like(escaped + "%", escape)
    }

    /// Whether some part of this string matches a regular expression.
    pub fn regexp_matches(self, pattern: impl Into<String>) -> Self {
        Self::new(Node::Call(Call::Matches(pattern.into()), self))
    }

    /// This string in lower case.
    pub fn lower(self) -> Self {
        Self::new(Node::Call(Call::Lower, self))
    }

    /// A `UInt64` that depends only on this value, and is the same in every release. It is never null.
    /// Equal integers of any width have one hash, which is also the one that partitions rows.
    ///
    /// ```
    /// # use dally::Expr;
    /// let training = (Expr::column("user_id").hash() % 10).lt(8);
    /// ```
    pub fn hash(self) -> Self {
        Self::new(Node::Call(Call::Hash, self))
    }

    /// The name of the type of this Variant, such as `integer` or `object`. It is `null` for JSON's
    /// null, and is itself null where the path is missing.
    pub fn variant_type(self) -> Self {
        Self::new(Node::Call(Call::VariantType, self))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $operator:ident),*) => {$(
        impl<T: Into<Expr>> $name<T> for Expr {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                Self::new(Node::Arithmetic(self, Operator::$operator, other.into()))
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);

impl Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1
    }
}
