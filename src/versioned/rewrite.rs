//! Replacing some files of a version, and carrying that over to a later one.

use std::collections::{HashMap, HashSet};

use arrow_schema::{Schema, SchemaRef};
use dally_format::metadata::manifest::{DataFile, Manifest};

use super::commit::conflict;
use super::storage::Storage;
use crate::Result;

/// What takes a file's place, unless it stays.
pub(super) type Fate = Option<Vec<DataFile>>;

/// The fate of each file that a change has seen. Files never change, so it holds in any later version.
#[derive(Default)]
pub(super) struct Rewrite {
    fates: HashMap<String, Fate>,
    schema: Option<SchemaRef>,
}

impl Rewrite {
    /// The files of `head` afterwards, and whether any was replaced. `decide` gives the fates of those
    /// that it has not seen yet.
    pub fn apply(
        &mut self,
        (storage, head): (&Storage, &Manifest),
        decide: impl FnOnce(&[DataFile]) -> Result<Vec<Fate>>,
    ) -> Result<(Vec<DataFile>, bool)> {
        if self.schema.get_or_insert_with(|| head.schema.clone()).fields() != head.schema.fields() {
            return Err(conflict(storage, "another writer has changed the schema"));
        }
        let files = storage.files(head)?;
        let present: HashSet<&String> = files.iter().map(|file| &file.path).collect();
        let is_lost = |(path, fate): &(&String, &Fate)| fate.is_some() && !present.contains(path);
        if let Some((path, _)) = self.fates.iter().find(is_lost) {
            return Err(conflict(storage, format!("another writer has replaced the file {path}")));
        }
        let unseen = files.iter().filter(|file| !self.fates.contains_key(&file.path));
        let unseen = Vec::from_iter(unseen.cloned());
        let fates = decide(&unseen)?;
        self.fates.extend(unseen.into_iter().map(|file| file.path).zip(fates));
        let after = |file: DataFile| self.fates[&file.path].clone().unwrap_or_else(|| vec![file]);
        let files = files.into_iter().flat_map(after).collect();
        Ok((files, self.fates.values().any(Option::is_some)))
    }

    /// Whether `file` is one that stays, and not one that takes another's place.
    pub fn leaves(&self, file: &DataFile) -> bool {
        self.fates.contains_key(&file.path)
    }
}

/// What gives a file's entry in a data set with the schema `old` its entry in one with the `new`.
pub(super) fn moving(old: &Schema, new: &Schema) -> impl Fn(&DataFile) -> DataFile + use<> {
    let positions = new.fields().iter().enumerate();
    let positions: HashMap<_, _> =
        positions.map(|(at, field)| ((field.name(), field.data_type()), at)).collect();
    let positions = Vec::from_iter(
        old.fields().iter().map(|field| positions.get(&(field.name(), field.data_type())).copied()),
    );
    move |file| DataFile { bounds: file.bounds.moved(&positions), ..file.clone() }
}
