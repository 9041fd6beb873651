//! Where one file has each column of a table: among its own, in its folders' names, or nowhere.

use std::sync::Arc;

use arrow_schema::{FieldRef, Fields};
use dally_format::error::Result;

use super::fit::{Finder, Rule};
use super::hive::{Folders, without};
use crate::file::Origin;

/// The columns of a table of files.
#[derive(Clone, Copy)]
pub(super) struct Columns<'a> {
    pub fields: &'a Fields,
    /// How many of them, from the start, do not come only from folders.
    pub stored: usize,
    /// The keys of all files' folders. A file may store such a column at any position, or lack it.
    pub keys: &'a [String],
    pub rule: Rule<'a>,
}

pub(super) struct Origins {
    pub all: Arc<[Origin]>,
    /// The file's columns that its folders stand in for, and which must therefore agree with them.
    pub replaced: Vec<FieldRef>,
}

impl Columns<'_> {
    /// Fails unless a file with its `own` fields can be read as this table.
    pub fn origins(self, own: &Fields, folders: &Folders) -> Result<Origins> {
        let stored = &self.fields[..self.stored];
        self.rule.check(&without(self.keys, own), &without(self.keys, stored))?;
        let (mut finder, mut replaced) = (Finder::new(own), Vec::new());
        let mut origin = |(column, field): (usize, &FieldRef)| {
            let (name, is_stored) = (field.name(), column < self.stored);
            let Some(position) = finder.find(name, column) else {
                if is_stored && !folders.has(name) && matches!(self.rule, Rule::SameTable { .. }) {
                    return Err(self.rule.mismatch(name, "missing", "present"));
                }
                return folders.value(field).map(Origin::Constant);
            };
            if !self.keys.contains(name) {
                return Ok(Origin::Stored(position));
            }
            // The type of a column that only folders give is a guess, which binds no file.
            let rule = if is_stored { self.rule } else { Rule::ByName };
            let fits = rule.check_column(&own[position], field);
            if !folders.has(name) || is_stored && fits.is_ok() {
                return fits.map(|()| Origin::Stored(position));
            }
            replaced.push(own[position].clone());
            folders.value(field).map(Origin::Constant)
        };
        let all = self.fields.iter().enumerate().map(&mut origin).collect::<Result<_>>()?;
        Ok(Origins { all, replaced })
    }
}

/// Where a file with its `own` fields has each of those `wanted`, which are known to hold them.
pub(super) fn by_name(own: &Fields, wanted: &Fields, folders: &Folders) -> Result<Arc<[Origin]>> {
    let mut finder = Finder::new(own);
    let origin = |(column, field): (usize, &FieldRef)| match finder.find(field.name(), column) {
        Some(position) => Ok(Origin::Stored(position)),
        None => folders.value(field).map(Origin::Constant),
    };
    wanted.iter().enumerate().map(origin).collect()
}
