//! The files of a data set, as a scan sees them.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, FieldRef, Schema, SchemaRef};
use dally_format::blocks::{PartitionIndex, Partitioning};
use dally_format::error::{ErrorKind, Result, invalid};
use dally_format::metadata::manifest::FileBounds;
use dally_format::values::child_fields;

use super::fit::{ASK_FOR_UNION, Finder, Rule};
use super::hive::{self, Folders, with_folder_columns};
use super::listing::Found;
use super::location::Location;
use super::log::Log;
use super::meaning::{ENUM_KEYS, has_enum};
use super::member::{Member, Shared};
use super::origins::{Columns, Origins};
use super::{DatasetOptions, listing, unify, unify_schemas};
use crate::catalog::{Catalog, OpenFile, metadata_workers};
use crate::expr::Expr;
use crate::fetch::Scope;
use crate::file::{FileMetadata, FileView};
use crate::io::Counters;
use crate::source::AnySource;
use crate::table::Table;

pub(super) struct Files {
    pub members: Arc<[Member]>,
    pub shared: Arc<Shared>,
    pub counters: Arc<Counters>,
    pub schema: SchemaRef,
    /// How many columns, from the start, do not come only from folders.
    pub stored_columns: usize,
    /// The first file whose footer is sound.
    pub first: usize,
    /// The keys of all folders.
    pub keys: Vec<String>,
    /// The columns that have their names.
    pub folder_columns: Vec<usize>,
    pub unites_by_name: bool,
    pub is_remote: bool,
    pub stripes_a_file: usize,
    /// What was listed. A split and a version have none.
    pub paths: Vec<PathBuf>,
    /// The versioned data set, and which of its versions this is.
    pub version: Option<(Log, u64)>,
}

/// That of a versioned data set among other paths. It may have columns that none of its files has.
struct ManifestSchema {
    first_file: usize,
    folder: String,
    schema: SchemaRef,
}

impl Files {
    pub fn open(paths: &[PathBuf], options: DatasetOptions) -> Result<Self> {
        let found = listing::find_each(paths, &options).collect::<Result<Vec<_>>>()?;
        if let [Found::Versioned(log, latest)] = &found[..] {
            return Self::of_version(log, log.snapshot(options.version, *latest)?, options);
        }
        if let Some(version) = options.version {
            return Err(invalid(format!(
                "cannot read version {version}: the one path must be a versioned data set's folder"
            )));
        }
        let (mut locations, mut manifests) = (Vec::new(), Vec::new());
        for found in found {
            let (own, version) = found.locations()?;
            manifests.extend(version.map(|(log, snapshot)| ManifestSchema {
                first_file: locations.len(),
                folder: log.to_string(),
                schema: snapshot.manifest.schema,
            }));
            locations.extend(own);
        }
        let member = |location: Location| {
            let folders = options.reads_folder_names.then(|| location.folders());
            Member::new(location, folders.unwrap_or_else(Folders::default))
        };
        let members: Arc<[_]> = locations.into_iter().map(member).collect();
        let (unites_by_name, counters) = (options.unites_by_name, Arc::<Counters>::default());
        let shared = Arc::new(Shared::new(options));
        let (first, file) = first_sound(&members, &shared, &Scope::counting_in(&counters))?;
        let mut files = Self {
            is_remote: file.profile.is_remote
                || members.iter().any(|one| one.location.is_in_store()),
            schema: file.footer.schema.clone(),
            stored_columns: 0,
            stripes_a_file: file.footer.stripes.len(),
            keys: hive::keys(members.iter().map(|member| &member.folders)),
            folder_columns: Vec::new(),
            first,
            members,
            shared,
            counters,
            unites_by_name,
            paths: paths.to_vec(),
            version: None,
        };
        drop(file);
        let stored = match unites_by_name {
            true => files.union(&manifests)?,
            false => files.with_widest_dictionaries()?,
        };
        for ManifestSchema { folder, schema, .. } in manifests.iter().filter(|_| !unites_by_name) {
            let [own, wanted] =
                [schema, &stored].map(|one| hive::without(&files.keys, one.fields()));
            files.rule().check(&own, &wanted).map_err(|error| error.context(folder))?;
        }
        files.stored_columns = stored.fields().len();
        files.schema = with_folder_columns(&stored, files.members.iter().map(|one| &one.folders));
        files.folder_columns = columns_named(&files.schema, &files.keys);
        Ok(files)
    }

    /// The name and the schema of each file, except those whose failure `is_left_to_scans`.
    fn schemas<'a>(
        &'a self,
        is_left_to_scans: fn(ErrorKind) -> bool,
    ) -> Result<Vec<(&'a str, SchemaRef)>> {
        let schema = |(member, file): (&'a Member, Result<Arc<FileMetadata>>)| match file {
            Err(error) if is_left_to_scans(error.kind()) => None,
            file => Some(file.map(|file| (member.name.as_str(), file.footer.schema.clone()))),
        };
        self.describe_all().filter_map(schema).collect()
    }

    fn union(&self, manifests: &[ManifestSchema]) -> Result<SchemaRef> {
        let mut schemas = self.schemas(|kind| kind == ErrorKind::Corrupt)?;
        for own in manifests.iter().rev() {
            schemas.insert(own.first_file.min(schemas.len()), (&own.folder, own.schema.clone()));
        }
        unify_schemas(&schemas)
    }

    /// The first file's schema. Only if it has narrow dictionary keys or an enum are the other
    /// footers read, since a later file may have values that those have no room for.
    fn with_widest_dictionaries(&self) -> Result<SchemaRef> {
        let fields = self.schema.fields();
        let may_grow = |field: &FieldRef| has_narrow_keys(field.data_type()) || has_enum(field);
        if self.members.len() == 1 || !fields.iter().any(may_grow) {
            return Ok(self.schema.clone());
        }
        let mut schemas = self.schemas(|_| true)?;
        schemas.dedup_by(|(_, one), (_, other)| Arc::ptr_eq(one, other));
        let mut finders = Vec::from_iter(schemas.iter().map(|(_, own)| Finder::new(own.fields())));
        let widen = |(column, field): (usize, &FieldRef)| {
            if !may_grow(field) {
                return Ok(field.clone());
            }
            let namesakes = schemas.iter().zip(&mut finders).filter_map(|((name, own), finder)| {
                Some((*name, &own.fields()[finder.find(field.name(), column)?]))
            });
            let alike = namesakes.filter(|(_, own)| self.rule().check_column(own, field).is_ok());
            let widest = unify::field(&alike.collect::<Vec<_>>(), false, field.name())?;
            let is_same = widest.data_type() == field.data_type()
                && ENUM_KEYS
                    .iter()
                    .all(|key| widest.metadata().get(key) == field.metadata().get(key));
            Ok(if is_same { field.clone() } else { widest })
        };
        let fields = fields.iter().enumerate().map(widen).collect::<Result<Vec<_>>>()?;
        Ok(Arc::new(Schema::new_with_metadata(fields, self.schema.metadata().clone())))
    }

    /// Each file, with its metadata.
    pub fn describe_all(&self) -> impl Iterator<Item = (&Member, Result<Arc<FileMetadata>>)> {
        let (members, shared, scope) =
            (self.members.clone(), self.shared.clone(), Scope::counting_in(&self.counters));
        let (workers, files) = (metadata_workers(&scope, self.is_remote), 0..members.len());
        self.members
            .iter()
            .zip(workers.map(files, move |file| members[file].describe(&shared, &scope)))
    }

    /// That of the first file.
    pub fn partitioning(&self) -> Result<Option<Partitioning>> {
        let Some(first) = self.members.get(self.first) else { return Ok(None) };
        let file = first.describe(&self.shared, &Scope::counting_in(&self.counters))?;
        let index = PartitionIndex::read(&file.footer);
        Ok(index.map_err(|error| error.context(&first.name))?.map(|index| index.partitioning))
    }

    fn rule(&self) -> Rule<'_> {
        if self.unites_by_name {
            return Rule::ByName;
        }
        let first = &self.members[self.first].name;
        Rule::SameTable { first, remedy: ASK_FOR_UNION, may_widen: false }
    }

    /// `file` through the data set's schema, and its own columns that folders' values stand for.
    fn view(&self, member: &Member, file: Arc<FileMetadata>) -> Result<(FileView, Vec<FieldRef>)> {
        let (label, stripes) = (member.name.as_str().into(), member.stripes_of(&file).collect());
        if Arc::ptr_eq(&file.footer.schema, &self.schema) {
            return Ok((FileView { file, label, stripes, origins: None }, Vec::new()));
        }
        let Origins { all, replaced } = self.origins(member, &file)?;
        Ok((FileView { file, label, stripes, origins: Some(all) }, replaced))
    }

    /// Fails unless `file` can be read through the data set's schema.
    pub fn origins(&self, member: &Member, file: &FileMetadata) -> Result<Origins> {
        let (fields, stored) = (self.schema.fields(), self.stored_columns);
        let columns = Columns { fields, stored, keys: &self.keys, rule: self.rule() };
        let origins = columns.origins(file.footer.schema.fields(), &member.folders);
        origins.map_err(|error| error.context(&member.name))
    }
}

/// A damaged footer is left to the scans that reach it, which may skip it, unless all are damaged.
fn first_sound(
    members: &[Member],
    shared: &Shared,
    scope: &Scope,
) -> Result<(usize, Arc<FileMetadata>)> {
    let mut damage = None;
    for (number, member) in members.iter().enumerate() {
        match member.describe(shared, scope) {
            Ok(file) => return Ok((number, file)),
            Err(error) if error.kind() == ErrorKind::Corrupt => damage = damage.or(Some(error)),
            Err(error) => return Err(error),
        }
    }
    Err(damage.unwrap_or_else(|| invalid("a data set needs at least one file")))
}

pub(super) fn columns_named(schema: &Schema, names: &[String]) -> Vec<usize> {
    names.iter().filter_map(|name| Some(schema.column_with_name(name)?.0)).collect()
}

/// Whether a dictionary within the type has keys of 8 or 16 bits, which a batch can outgrow.
fn has_narrow_keys(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(keys, values) => {
            keys.primitive_width() < Some(4) || has_narrow_keys(values)
        }
        other => child_fields(other).iter().any(|child| has_narrow_keys(child.data_type())),
    }
}

/// Fails unless every row of the file's own `column` has the value of its folder. Statistics
/// usually settle that without reading the column.
fn check_against_folder(member: &Member, own: &OpenFile, column: &FieldRef) -> Result<()> {
    let (name, file) = (column.name(), &member.name);
    let value = member.folders.value(column).map_err(|error| error.context(file))?;
    let differs = Expr::column(name).is_distinct_from(Expr::scalar(&value)?);
    let table = Table::of(own.clone());
    // Damage is for the scan that reads it to report.
    let scan = table.scan().select([]).filter(differs).skip_damaged(drop);
    if scan.threads(1).limit(1).count()? == 0 {
        return Ok(());
    }
    Err(invalid(format!(
        "{file}: the column {name:?} has values other than its folder's; {ASK_FOR_UNION}"
    )))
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

    fn opens_promptly(&self) -> bool {
        !self.is_remote && self.shared.options.opener.is_none()
    }

    fn counters(&self) -> &Arc<Counters> {
        &self.counters
    }

    fn folder_columns(&self) -> &[usize] {
        &self.folder_columns
    }

    fn constant(&self, file: usize, column: usize) -> Option<ArrayRef> {
        let (member, field) = (&self.members[file], self.schema.field(column));
        let folders = member.listed.as_ref().map_or(&member.folders, |listed| &listed.partition);
        // A file that has no such folder may store the column.
        let is_binding = member.listed.is_some() || column >= self.stored_columns;
        (is_binding && folders.has(field.name())).then(|| folders.value(field).ok())?
    }

    fn bounds(&self, file: usize) -> Option<&FileBounds> {
        self.members[file].listed.as_ref().map(|listed| &listed.bounds)
    }

    fn known(&self, file: usize) -> Option<FileView> {
        let member = &self.members[file];
        let (view, replaced) = self.view(member, member.known()?).ok()?;
        replaced.is_empty().then_some(view)
    }

    fn open(&self, file: usize, scope: &Scope) -> Result<OpenFile> {
        let member = &self.members[file];
        let (file, source) = member.open(&self.shared, scope)?;
        let ((view, replaced), source) = (self.view(member, file)?, AnySource::Blocking(source));
        let own = OpenFile { view: FileView { origins: None, ..view.clone() }, source };
        replaced.iter().try_for_each(|column| check_against_folder(member, &own, column))?;
        Ok(OpenFile { view, ..own })
    }

    fn version(&self) -> Option<u64> {
        self.version.as_ref().map(|(_, version)| *version)
    }

    fn at_version(&self, version: u64) -> Result<Arc<dyn Catalog>> {
        Ok(Arc::new(self.other_version(version)?))
    }

    fn knows_rows(&self) -> bool {
        self.version.is_some()
    }

    fn rows(&self, file: usize, scope: &Scope) -> Result<u64> {
        let member = &self.members[file];
        if let Some(listed) = &member.listed {
            return Ok(listed.rows);
        }
        let file = member.describe(&self.shared, scope)?;
        Ok(file.footer.stripes[member.stripes_of(&file)]
            .iter()
            .map(|one| u64::from(one.rows))
            .sum())
    }
}
