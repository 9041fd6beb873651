//! A column, or a part of one, as callers write it.

use std::fmt;

use arrow_schema::{DataType, Field};
use dally_format::error::Result;
use dally_format::key::MapKey;
use dally_format::variant::{Path, is_variant};

use crate::{Cast, Name, Resolver};

/// A column to read, or a part of one.
///
/// Several parts of one column come back as one column, where it was first named. A part that has an
/// [alias](Self::alias) or a [cast](Self::cast), or is a path in a Variant, is a column of its own.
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
    /// The innermost first.
    pub(crate) casts: Vec<Cast>,
    pub(crate) alias: Option<String>,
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
    /// As in `m[*]`.
    AllKeys,
    /// As in `m[LIKE 'a!_%' ESCAPE '!']`.
    KeysLike(String, Option<char>),
}

impl Part {
    /// The one field that it names, if it follows a struct. As in a filter, `s['x']` is `s.x`.
    pub fn as_field(&self) -> Option<Selector> {
        match self {
            Self::Field(selector) => Some(selector.clone()),
            Self::Keys(keys) if let [MapKey::String(name)] = &keys[..] => {
                Some(Selector::Name(Name::unquoted(name)))
            }
            _ => None,
        }
    }
}

impl Column {
    /// The top-level column with exactly this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self::of(Selector::Name(Name::exact(name)))
    }

    /// The top-level column at `index`, which tells apart columns that share a name.
    pub fn at(index: usize) -> Self {
        Self::of(Selector::Index(index))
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

    /// Keeps all keys of a map. Unlike the map's name alone, this makes a struct of them where the
    /// scan asks for one.
    pub fn all_keys(self) -> Self {
        self.then(Part::AllKeys)
    }

    /// Keeps the text keys of a map that match `pattern`, which is as in SQL's `LIKE`.
    pub fn keys_like(self, pattern: impl Into<String>, escape: Option<char>) -> Self {
        self.then(Part::KeysLike(pattern.into(), escape))
    }

    /// Makes it a column of its own with this name. If it names one field or one key, the column holds
    /// that value itself.
    pub fn alias(self, name: impl Into<String>) -> Self {
        Self { alias: Some(name.into()), ..self }
    }

    /// Converts the one value that it names. The scan fails at a value that cannot be converted.
    pub fn cast(mut self, to: DataType) -> Self {
        self.casts.push(Cast { to, is_try: false });
        self
    }

    /// As [`cast`](Self::cast), but such a value becomes null.
    pub fn try_cast(mut self, to: DataType) -> Self {
        self.casts.push(Cast { to, is_try: true });
        self
    }

    pub(crate) fn of(root: Selector) -> Self {
        Self { root, parts: Vec::new(), casts: Vec::new(), alias: None }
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

/// The casts of `column`, the innermost first.
pub fn casts_of(column: &Column) -> &[Cast] {
    &column.casts
}

/// The name that `column` has after `AS`.
pub fn alias_of(column: &Column) -> Option<&str> {
    column.alias.as_deref()
}

/// Whether the `rest` of the parts of `column` name a field of the struct that a Variant `field` is
/// in Arrow, and no path. That is so for a bare `v.value`, which release 0.1.0 accepted.
pub fn names_variant_bytes(column: &Column, field: &Field, rest: &[Part]) -> bool {
    let (DataType::Struct(fields), [Part::Field(selector)]) = (field.data_type(), rest) else {
        return false;
    };
    is_variant(field)
        && (column.casts.is_empty() && column.alias.is_none())
        && column.parts.iter().all(|part| matches!(part, Part::Field(_)))
        && Resolver::default().select(fields, selector, None).is_ok()
}

/// The bytes of a Variant's [`Path`], as its names are written after the Variant's and a dot.
pub fn path_text(path: &[u8]) -> Result<String> {
    let names = Path::names(path).map(|name| Ok(Name::exact(name?).to_string()));
    Ok(names.collect::<Result<Vec<_>>>()?.join("."))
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
            Part::AllKeys => f.write_str("[*]"),
            Part::KeysLike(pattern, None) => write!(f, "[LIKE {}]", MapKey::from(pattern)),
            Part::KeysLike(pattern, Some(escape)) => {
                let [pattern, escape] = [pattern, &escape.to_string()].map(MapKey::from);
                write!(f, "[LIKE {pattern} ESCAPE {escape}]")
            }
        })
    })
}

/// Formats the column as it is written in a list of columns, with `#2` for an index.
impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.casts.iter().rev().try_for_each(|cast| write!(f, "{}(", cast.function()))?;
        prefix_of(self, self.parts.len()).fmt(f)?;
        self.casts.iter().try_for_each(|cast| write!(f, " AS {})", cast.type_name()))?;
        self.alias.iter().try_for_each(|alias| write!(f, " AS {}", Name::exact(alias)))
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
