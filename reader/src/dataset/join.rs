//! One table of files whose schemas are all known beforehand, as in a merge or a conversion.
//!
//! The rules are a data set's, but no file's schema is preferred: the table's holds them all.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Fields, Metadata, Schema, SchemaRef};
use dally_format::error::{Result, invalid};

use super::engine::scan_through;
use super::fit::{ASK_FOR_UNION, Rule};
use super::hive::{self, Folders, with_folder_columns};
use super::origins;
use super::unify::{common_metadata, dictionary_orders, unify_schemas};
use crate::column::{conform, in_column, repeat};
use crate::file::Origin;
use crate::scan::Scan;
use crate::table::Table;

/// What `key=value` folders mean to a [`Joiner`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FolderUse {
    /// Nothing.
    Ignore,
    /// They give a file the values of a column that it lacks and another file stores.
    Fill,
    /// They also add the columns that no file stores.
    Add,
}

/// Gathers the schemas of some files, in order.
pub struct Joiner {
    unites_by_name: bool,
    folder_use: FolderUse,
    remedy: &'static str,
    files: Vec<File>,
    /// So that thousands of files need not each hold their own.
    schemas: HashMap<(Fields, Vec<bool>), SchemaRef>,
    /// The first file's, or in a union what all agree on.
    metadata: Option<Metadata>,
}

struct File {
    name: String,
    schema: SchemaRef,
    folders: Folders,
}

impl Joiner {
    /// Unless it `unites_by_name`, the files must mean the same table.
    pub fn new(unites_by_name: bool, folder_use: FolderUse) -> Self {
        let (files, schemas, metadata) = Default::default();
        Self { unites_by_name, folder_use, remedy: ASK_FOR_UNION, files, schemas, metadata }
    }

    /// What an error advises if they do not.
    #[must_use]
    pub fn remedy(self, remedy: &'static str) -> Self {
        Self { remedy, ..self }
    }

    /// Adds the file with this path or URL.
    pub fn add(&mut self, name: &str, schema: &Schema) {
        let metadata = self.metadata.get_or_insert_with(|| schema.metadata().clone());
        if self.unites_by_name {
            *metadata = common_metadata([&*metadata, schema.metadata()].into_iter());
        }
        let fields = schema.fields();
        let shared = self.schemas.entry((fields.clone(), dictionary_orders(fields)));
        let schema = shared.or_insert_with(|| Schema::new(fields.clone()).into()).clone();
        let folders = (self.folder_use != FolderUse::Ignore).then(|| Folders::of(name));
        self.files.push(File { name: name.into(), schema, folders: folders.unwrap_or_default() });
    }

    /// Fails with the first file and field that do not belong.
    pub fn finish(self) -> Result<Joined> {
        let folders = self.files.iter().map(|file| &file.folders);
        let keys = hive::keys(folders.clone());
        if !self.unites_by_name {
            self.check_same_table(&keys)?;
        }
        let named = self.files.iter().map(|file| (file.name.as_str(), file.schema.clone()));
        let fields = unify_schemas(&named.collect::<Vec<_>>())?.fields().clone();
        let metadata = self.metadata.clone().unwrap_or_default();
        let mut schema = Arc::new(Schema::new_with_metadata(fields, metadata));
        if self.folder_use == FolderUse::Add {
            schema = with_folder_columns(&schema, folders);
        }
        Ok(Joined { schema, files: self.files })
    }

    fn check_same_table(&self, keys: &[String]) -> Result<()> {
        let first = self.files.first().ok_or_else(|| invalid("there is no file to read"))?;
        let same = |first| Rule::SameTable { first, remedy: self.remedy, may_widen: true };
        let wanted = hive::without(keys, first.schema.fields());
        for file in self.files.iter().filter(|file| !Arc::ptr_eq(&file.schema, &first.schema)) {
            let checked =
                same(&first.name).check(&hive::without(keys, file.schema.fields()), &wanted);
            checked.map_err(|error| error.context(&file.name))?;
        }
        for key in keys {
            let stores = |file: &&File| file.schema.column_with_name(key).is_some();
            let Some(storing) = self.files.iter().find(stores) else { continue };
            if let Some(file) =
                self.files.iter().find(|file| !file.folders.has(key) && !stores(file))
            {
                let error = same(&storing.name).mismatch(key, "missing", "present");
                return Err(error.context(&file.name));
            }
        }
        Ok(())
    }
}

/// The table that some files make. They are numbered in the order in which they were added.
pub struct Joined {
    schema: SchemaRef,
    files: Vec<File>,
}

impl Joined {
    /// The table's schema.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// A scan of `table`, which is this `file` or a part of it, with the table's schema.
    pub fn scan(&self, file: usize, table: &Table) -> Result<Scan> {
        // A file of a versioned data set may lack some of the schema that it was added with.
        Ok(scan_through(table, self.schema.clone(), self.origins(file, &table.schema())?))
    }

    /// What gives a batch of this `file` the table's schema. That fails if a value would change.
    pub fn converter(
        &self,
        file: usize,
    ) -> Result<impl Fn(RecordBatch) -> Result<RecordBatch> + Send + use<>> {
        let own = &self.files[file].schema;
        Ok(converter(own.clone(), self.schema.clone(), self.origins(file, own)?))
    }

    fn origins(&self, file: usize, schema: &Schema) -> Result<Arc<[Origin]>> {
        let (File { name, folders, .. }, fields) = (&self.files[file], self.schema.fields());
        let origins = origins::by_name(schema.fields(), fields, folders);
        origins.map_err(|error| error.context(name))
    }
}

/// What gives a batch of its `own` schema another, whose columns have these `origins`.
pub(super) fn converter(
    own: SchemaRef,
    schema: SchemaRef,
    origins: Arc<[Origin]>,
) -> impl Fn(RecordBatch) -> Result<RecordBatch> + Send {
    move |batch: RecordBatch| {
        let found = batch.schema_ref().fields().iter().map(|field| field.name());
        if !found.eq(own.fields().iter().map(|field| field.name())) {
            return Err(invalid("its columns changed while it was being read"));
        }
        let columns = origins.iter().zip(schema.fields()).map(|(origin, field)| {
            let column = match origin {
                Origin::Stored(position) => {
                    conform(batch.column(*position).clone(), field.data_type())
                }
                Origin::Constant(value) => repeat(value, batch.num_rows()),
            };
            column.map_err(|error| in_column(field, error))
        });
        let columns = columns.collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
    }
}
