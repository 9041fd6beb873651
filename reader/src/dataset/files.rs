//! The files of a data set, as a scan sees them.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::SchemaRef;
use dally_format::blocks::{PartitionIndex, Partitioning};
use dally_format::error::{Error, Result};

use super::fit::{Rule, origins};
use super::hive::{Folders, with_folder_columns};
use super::member::{Commons, Member};
use super::place::Place;
use super::{DatasetOptions, listing, unify_schemas};
use crate::background;
use crate::catalog::{Catalog, FileView};
use crate::file::OpenFile;
use crate::io::Counters;

/// Where all footers are needed, how many remote ones are read at once.
const FOOTERS_AT_ONCE: usize = 20;

pub(super) struct Files {
    pub members: Vec<Member>,
    pub commons: Commons,
    pub counters: Arc<Counters>,
    pub schema: SchemaRef,
    /// The start of `schema`: the columns that do not come only from folders.
    pub stored: SchemaRef,
    pub unites_by_name: bool,
    pub is_remote: bool,
    pub stripes_a_file: usize,
}

impl Files {
    pub fn open(paths: &[PathBuf], options: DatasetOptions) -> Result<Self> {
        let member = |place: Place| {
            let folders = options.reads_folder_names.then(|| place.folders());
            Member::new(place, folders.unwrap_or_else(Folders::default))
        };
        let members: Vec<_> = listing::list(paths, &options)?.into_iter().map(member).collect();
        let (unites_by_name, counters) = (options.unites_by_name, Arc::<Counters>::default());
        let commons = Commons::new(options);
        let first = members[0].describe(&commons, &counters)?;
        let mut files = Self {
            is_remote: first.profile.is_remote || members.iter().any(|one| one.place.is_in_store()),
            schema: first.footer.schema.clone(),
            stored: first.footer.schema.clone(),
            stripes_a_file: first.footer.stripes.len(),
            members,
            commons,
            counters,
            unites_by_name,
        };
        drop(first);
        if unites_by_name {
            let schemas = files.describe(|_, file| Ok(file.footer.schema.clone()))?;
            let names = files.members.iter().map(|member| member.name.as_str());
            files.stored = unify_schemas(&names.zip(schemas).collect::<Vec<_>>())?;
        }
        files.schema = with_folder_columns(&files.stored, files.members.iter().map(|m| &m.folders));
        Ok(files)
    }

    /// Something from the footer of each file.
    pub fn describe<T: Send>(
        &self,
        read: impl Fn(&Member, &OpenFile) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        background::each(&self.members, self.footers_at_once(), |member| {
            read(member, &*member.describe(&self.commons, &self.counters)?)
        })
    }

    pub fn footers_at_once(&self) -> usize {
        if self.is_remote { FOOTERS_AT_ONCE } else { 1 }
    }

    /// That of the first file.
    pub fn partitioning(&self) -> Result<Option<Partitioning>> {
        let first = &self.members[0];
        let index = PartitionIndex::read(&first.describe(&self.commons, &self.counters)?.footer);
        Ok(index.map_err(|error| error.context(&first.name))?.map(|index| index.partitioning))
    }

    /// Fails unless `file` can be read through the data set's schema.
    pub fn check(&self, member: &Member, file: &OpenFile) -> Result<()> {
        let first = &self.members[0].name;
        let rule = if self.unites_by_name { Rule::ByName } else { Rule::SameAs(first) };
        let checked = rule.check(file.footer.schema.fields(), self.stored.fields());
        checked.map_err(|error| error.context(&member.name))
    }
}

impl Catalog for Files {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn files(&self) -> usize {
        self.members.len()
    }

    fn name(&self, file: usize) -> String {
        self.members[file].source_name()
    }

    fn stripes_a_file(&self) -> usize {
        self.stripes_a_file.max(1)
    }

    fn is_remote(&self) -> bool {
        self.is_remote
    }

    fn counters(&self) -> &Arc<Counters> {
        &self.counters
    }

    fn constant(&self, file: usize, column: usize) -> Option<ArrayRef> {
        let field = (column >= self.stored.fields().len()).then(|| self.schema.field(column))?;
        let value = self.members[file].folders.value(field).ok()?;
        Some(value.unwrap_or_else(|| new_null_array(field.data_type(), 1)))
    }

    fn open(&self, file: usize, counters: &Counters) -> Result<FileView> {
        let member = &self.members[file];
        let file = member.open(&self.commons, counters)?;
        let (own, wanted) = (file.footer.schema.fields(), self.schema.fields());
        let found = (!Arc::ptr_eq(&file.footer.schema, &self.schema)).then(|| {
            self.check(member, &file)?;
            origins(own, wanted, |field| member.folders.value(field))
                .map_err(|error: Error| error.context(&member.name))
        });
        Ok(FileView {
            stripes: member.stripes_of(&file).collect(),
            origins: found.transpose()?,
            file,
        })
    }

    fn rows(&self) -> Result<Vec<u64>> {
        self.describe(|member, file| {
            let stripes = &file.footer.stripes[member.stripes_of(file)];
            Ok(stripes.iter().map(|stripe| u64::from(stripe.rows)).sum())
        })
    }
}
