//! Whether a file can be read through a schema that is not its own.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, Fields};
use dally_format::error::{Error, Result, invalid};

use super::family::{Family, child_path};
use super::meaning::{describe_extension, extensions_agree};
use crate::types::{are_synonyms, entry_fields, list_item, unencoded};

/// What a data set or a conversion advises where a file is not the same table as the first.
pub(super) const ASK_FOR_UNION: &str =
    "to read files whose schemas differ, ask for a union by name";

/// How far a file's fields may depart from those that are wanted.
#[derive(Clone, Copy)]
pub(super) enum Rule<'a> {
    /// They mean the same table as those of the `first` file: they have the same names in the same
    /// order, and their types differ only in how Arrow holds the values.
    SameTable {
        first: &'a str,
        /// What an error advises.
        remedy: &'a str,
        /// Whether the wanted fields can still be widened, to allow nulls or unsorted maps.
        may_widen: bool,
    },
    /// Fields are matched by name, and may be missing, extra, or of another width.
    ByName,
}

/// Finds fields by name, with no index for as long as they are where they are expected.
pub(super) struct Finder<'a> {
    fields: &'a Fields,
    positions: Option<HashMap<&'a str, usize>>,
}

impl<'a> Finder<'a> {
    pub fn new(fields: &'a Fields) -> Self {
        Self { fields, positions: None }
    }

    pub fn find(&mut self, name: &str, expected: usize) -> Option<usize> {
        let fields = self.fields;
        if fields.get(expected).is_some_and(|field| field.name() == name) {
            return Some(expected);
        }
        let named = fields.iter().enumerate().rev().map(|(at, field)| (field.name().as_str(), at));
        self.positions.get_or_insert_with(|| named.collect()).get(name).copied()
    }
}

impl Rule<'_> {
    /// Fails with the path of the first field that breaks the rule.
    pub fn check(self, stored: &Fields, wanted: &Fields) -> Result<()> {
        self.fields(stored, wanted, "")
    }

    /// As [`check`](Self::check), for one column.
    pub fn check_column(self, stored: &Field, wanted: &Field) -> Result<()> {
        self.field(stored, wanted, wanted.name())
    }

    /// Whether the wanted fields must hold the file's values as they are.
    fn is_final(self) -> bool {
        !matches!(self, Self::SameTable { may_widen: true, .. })
    }

    pub fn mismatch(self, path: &str, here: &str, there: &str) -> Error {
        invalid(match self {
            Self::SameTable { first, remedy, .. } => {
                format!("field {path:?} is {here}, but {there} in {first}; {remedy}")
            }
            Self::ByName => format!("field {path:?} is {here}, but {there} in the table's schema"),
        })
    }

    fn fields(self, stored: &Fields, wanted: &Fields, parent: &str) -> Result<()> {
        if stored == wanted {
            return Ok(());
        }
        let (mut finder, is_strict) = (Finder::new(stored), matches!(self, Self::SameTable { .. }));
        let mut moved = None;
        for (position, field) in wanted.iter().enumerate() {
            let path = child_path(parent, field.name());
            match finder.find(field.name(), position) {
                Some(found) => {
                    self.field(&stored[found], field, &path)?;
                    moved = moved.or((found != position).then_some((path, found, position)));
                }
                None if is_strict => return Err(self.mismatch(&path, "missing", "present")),
                None if field.is_nullable() => {}
                None => return Err(self.mismatch(&path, "missing", "not nullable")),
            }
        }
        if !is_strict {
            return Ok(());
        }
        let mut finder = Finder::new(wanted);
        let mut own = stored.iter().enumerate();
        let extra = own.find(|(position, field)| finder.find(field.name(), *position).is_none());
        match (extra.map(|(_, field)| field).or(stored.get(wanted.len())), moved) {
            (Some(extra), _) => {
                Err(self.mismatch(&child_path(parent, extra.name()), "present", "missing"))
            }
            (None, Some((path, here, there))) => {
                Err(self.mismatch(&path, &format!("at position {here}"), &format!("at {there}")))
            }
            (None, None) => Ok(()),
        }
    }

    fn field(self, stored: &Field, wanted: &Field, path: &str) -> Result<()> {
        self.data_type(stored.data_type(), wanted.data_type(), path)?;
        self.extension(stored, wanted, path)?;
        if self.is_final() && stored.is_nullable() && !wanted.is_nullable() {
            return Err(self.mismatch(path, "nullable", "not nullable"));
        }
        Ok(())
    }

    fn extension(self, stored: &Field, wanted: &Field, path: &str) -> Result<()> {
        let are_named = stored.extension_type_name().and(wanted.extension_type_name()).is_some();
        let source = match self {
            _ if extensions_agree(stored, wanted) => return Ok(()),
            Self::SameTable { first, .. } => first,
            Self::ByName if are_named => "the table's schema",
            // A schema that an engine declares has no metadata, and a union has compared its files.
            Self::ByName => return Ok(()),
        };
        let (here, there) = (describe_extension(stored), describe_extension(wanted));
        Err(invalid(format!("field {path:?} is {here}, but {there} in {source}")))
    }

    fn data_type(self, stored: &DataType, wanted: &DataType, path: &str) -> Result<()> {
        use DataType::*;
        let mismatch = || Err(self.mismatch(path, &stored.to_string(), &wanted.to_string()));
        match (stored, wanted) {
            _ if are_synonyms(stored, wanted) => Ok(()),
            (Struct(stored), Struct(wanted)) => self.fields(stored, wanted, path),
            (Map(stored, is_sorted), Map(wanted, needs_order))
                if is_sorted >= needs_order || !self.is_final() =>
            {
                let Some((stored, wanted)) = entry_fields(stored).zip(entry_fields(wanted)) else {
                    return mismatch();
                };
                self.field(stored.0, wanted.0, &child_path(path, "key"))?;
                self.field(stored.1, wanted.1, &child_path(path, "value"))
            }
            (Map(..), _) => mismatch(),
            (FixedSizeList(_, a), FixedSizeList(_, b)) if a != b => mismatch(),
            _ if let Some((item, wanted_item)) = list_item(stored).zip(list_item(wanted)) => {
                self.field(item, wanted_item, path)
            }
            (Dictionary(_, stored), Dictionary(_, wanted)) => self.data_type(stored, wanted, path),
            _ if !matches!(self, Self::ByName) => mismatch(),
            (Null, _) => Ok(()),
            (Dictionary(..) | RunEndEncoded(..), _) => {
                self.data_type(unencoded(stored), wanted, path)
            }
            (_, Dictionary(_, wanted)) if !wanted.is_nested() => {
                self.data_type(stored, wanted, path)
            }
            _ if Family::of(stored) == Family::of(wanted) => Ok(()),
            _ => mismatch(),
        }
    }
}
