//! A column, or a part of one, as callers write it.

use std::fmt;

use dally_format::key::MapKey;

use crate::Name;

/// A column to read, or a part of one.
///
/// Several parts of one column come back as one column, where it was first named.
///
/// ```
/// # use dally::Column;
/// let columns = [
///     Column::new("id"),
///     Column::new("user").field("country"),
///     Column::new("features").keys([1, 2]),
/// ];
/// assert_eq!(columns.map(|c| c.to_string()), ["id", "user.country", "features[1,2]"]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Column {
    pub(crate) root: Selector,
    pub(crate) parts: Vec<Part>,
}

/// A column or a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// By its name.
    Name(Name),
    /// By its position.
    Index(usize),
}

/// One step into a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// As in `s.x`.
    Field(Selector),
    /// As in `m[1,2]`.
    Keys(Vec<MapKey>),
}

impl Column {
    /// The top-level column with exactly this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { root: Selector::Name(Name::exact(name)), parts: Vec::new() }
    }

    /// The top-level column at `index`, which tells apart columns that share a name.
    pub fn at(index: usize) -> Self {
        Self { root: Selector::Index(index), parts: Vec::new() }
    }

    /// Keeps only the field with exactly this name, of a struct or of the structs in a list.
    pub fn field(self, name: impl Into<String>) -> Self {
        self.then(Part::Field(Selector::Name(Name::exact(name))))
    }

    /// Keeps only the field at `index`, of a struct or of the structs in a list.
    pub fn field_at(self, index: usize) -> Self {
        self.then(Part::Field(Selector::Index(index)))
    }

    /// Keeps only these keys of a map, with their whole values. Of a struct, strings name fields.
    pub fn keys(self, keys: impl IntoIterator<Item = impl Into<MapKey>>) -> Self {
        self.then(Part::Keys(keys.into_iter().map(Into::into).collect()))
    }

    fn then(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }
}

/// The top-level column that `column` names, and the steps from there.
pub fn parts_of(column: &Column) -> (&Selector, &[Part]) {
    (&column.root, &column.parts)
}

/// The path of `column` as far as its first `parts` parts.
pub fn prefix_of(column: &Column, parts: usize) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        write!(f, "{}", column.root)?;
        column.parts[..parts].iter().try_for_each(|part| match part {
            Part::Field(field) => write!(f, ".{field}"),
            Part::Keys(keys) => {
                let keys: Vec<_> = keys.iter().map(MapKey::to_string).collect();
                write!(f, "[{}]", keys.join(","))
            }
        })
    })
}

/// Formats the column as it is written in a list of columns, with `#2` for an index.
impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        prefix_of(self, self.parts.len()).fmt(f)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Index(index) => write!(f, "#{index}"),
        }
    }
}
