//! Whether a file can be read through a schema that is not its own.

use std::collections::HashMap;
use std::mem::discriminant;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Fields};
use dally_format::error::{Error, Result, invalid};
use dally_format::values::null_array;

use super::family::{Family, child_path};
use crate::catalog::Origin;
use crate::types::{entry_fields, list_item, unencoded};

/// How far a file's fields may depart from those that are wanted.
#[derive(Clone, Copy)]
pub(crate) enum Rule<'a> {
    /// From those of this file: only in metadata, in the names that writers give to the items of
    /// lists and maps, and in having no nulls.
    SameAs(&'a str),
    /// Fields are matched by name, and may be missing, extra, or of another width.
    ByName,
}

/// Finds fields by name, with no index for as long as they are where they are expected.
struct Finder<'a> {
    fields: &'a Fields,
    places: Option<HashMap<&'a str, usize>>,
}

impl<'a> Finder<'a> {
    fn new(fields: &'a Fields) -> Self {
        Self { fields, places: None }
    }

    fn find(&mut self, name: &str, expected: usize) -> Option<usize> {
        let fields = self.fields;
        if fields.get(expected).is_some_and(|field| field.name() == name) {
            return Some(expected);
        }
        let named = fields.iter().enumerate().rev().map(|(at, field)| (field.name().as_str(), at));
        self.places.get_or_insert_with(|| named.collect()).get(name).copied()
    }
}

/// Where a file with the `stored` columns has each of those `wanted`. A column that it lacks takes
/// the value that `constant` gives, or null.
pub(crate) fn origins(
    stored: &Fields,
    wanted: &Fields,
    constant: impl Fn(&Field) -> Result<Option<ArrayRef>>,
) -> Result<Arc<[Origin]>> {
    let mut finder = Finder::new(stored);
    let origin = |(place, field): (usize, &Arc<Field>)| match finder.find(field.name(), place) {
        Some(place) => Ok(Origin::Stored(place)),
        None => constant(field)?
            .map_or_else(|| null_array(field.data_type(), 1), Ok)
            .map(Origin::Constant),
    };
    wanted.iter().enumerate().map(origin).collect()
}

impl Rule<'_> {
    /// Fails with the path of the first field that breaks the rule.
    pub fn check(self, stored: &Fields, wanted: &Fields) -> Result<()> {
        self.fields(stored, wanted, "")
    }

    fn mismatch(self, path: &str, here: &str, there: &str) -> Error {
        invalid(match self {
            Self::SameAs(first) => format!(
                "field {path:?} is {here}, but {there} in {first}; \
                 to read files whose schemas differ, ask for a union by name"
            ),
            Self::ByName => format!("field {path:?} is {here}, but {there} in the table's schema"),
        })
    }

    fn fields(self, stored: &Fields, wanted: &Fields, parent: &str) -> Result<()> {
        if stored == wanted {
            return Ok(());
        }
        let (mut finder, is_strict) = (Finder::new(stored), matches!(self, Self::SameAs(_)));
        let mut moved = None;
        for (place, field) in wanted.iter().enumerate() {
            let path = child_path(parent, field.name());
            match finder.find(field.name(), place) {
                Some(found) => {
                    self.field(&stored[found], field, &path)?;
                    moved = moved.or((found != place).then_some((path, found, place)));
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
        let extra = own.find(|(place, field)| finder.find(field.name(), *place).is_none());
        match (extra.map(|(_, field)| field).or(stored.get(wanted.len())), moved) {
            (Some(extra), _) => {
                Err(self.mismatch(&child_path(parent, extra.name()), "present", "missing"))
            }
            (None, Some((path, here, there))) => {
                Err(self.mismatch(&path, &format!("at place {here}"), &format!("at {there}")))
            }
            (None, None) => Ok(()),
        }
    }

    fn field(self, stored: &Field, wanted: &Field, path: &str) -> Result<()> {
        self.data_type(stored.data_type(), wanted.data_type(), path)?;
        if stored.is_nullable() && !wanted.is_nullable() {
            return Err(self.mismatch(path, "nullable", "not nullable"));
        }
        Ok(())
    }

    fn data_type(self, stored: &DataType, wanted: &DataType, path: &str) -> Result<()> {
        use DataType::*;
        let mismatch = || Err(self.mismatch(path, &stored.to_string(), &wanted.to_string()));
        let may_widen = matches!(self, Self::ByName);
        match (stored, wanted) {
            _ if stored == wanted => Ok(()),
            (Struct(stored), Struct(wanted)) => self.fields(stored, wanted, path),
            (Map(stored, is_sorted), Map(wanted, needs_order)) if is_sorted >= needs_order => {
                let Some((stored, wanted)) = entry_fields(stored).zip(entry_fields(wanted)) else {
                    return mismatch();
                };
                self.field(stored.0, wanted.0, &child_path(path, "key"))?;
                self.field(stored.1, wanted.1, &child_path(path, "value"))
            }
            (Map(..), _) => mismatch(),
            (FixedSizeList(_, a), FixedSizeList(_, b)) if a != b => mismatch(),
            _ if let Some((item, wanted_item)) = list_item(stored).zip(list_item(wanted)) => {
                let is_allowed = may_widen || discriminant(stored) == discriminant(wanted);
                if is_allowed { self.field(item, wanted_item, path) } else { mismatch() }
            }
            _ if !may_widen => mismatch(),
            (Null, _) => Ok(()),
            (Dictionary(_, stored), Dictionary(_, wanted)) => self.data_type(stored, wanted, path),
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
