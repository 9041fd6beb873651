//! One version of a versioned data set as a table, and what its writer needs of the reader.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use dally_format::error::{Result, invalid};
use dally_format::extents::Extents;
use dally_format::metadata::manifest::{DataFile, FileBounds};
use dally_format::statistics::Order;

use super::files::Files;
use super::hive::Folders;
use super::log::{Log, Snapshot};
use super::member::{Member, Shared};
use super::{Dataset, DatasetOptions};
use crate::blocks::RawStripes;
use crate::expr::Expr;
use crate::file::Identity;
use crate::filter::Outcome;
use crate::query::{bounded_nodes, is_stored_as, stripe_statistics};
use crate::table::Table;

/// A manifest has the bounds of this many columns of a file, so that it stays small for a wide table.
const BOUNDED_COLUMNS: usize = 100;

/// What a manifest says of a member.
pub(super) struct Listed {
    pub rows: u64,
    pub bounds: FileBounds,
    /// The values of its partition, which the file holds as well.
    pub partition: Folders,
}

fn member(log: &Log, file: DataFile) -> Result<Member> {
    let mut member = Member::new(log.locate(&file)?, Folders::default());
    member.identity = Identity { size: file.bytes, checksum: file.checksum }.into();
    let (rows, partition) = (file.rows, Folders::of(&file.path));
    member.listed = Some(Listed { rows, bounds: file.bounds, partition });
    Ok(member)
}

impl Files {
    /// Opens no file.
    pub fn of_version(log: &Log, snapshot: Snapshot, options: DatasetOptions) -> Result<Self> {
        let Snapshot { manifest, files } = snapshot;
        let mut own = Self::listed(log, manifest.schema, files, options)?;
        own.version = Some((log.clone(), manifest.version));
        Ok(own)
    }

    /// Another version of the same data set. Its reads count with these, if its columns are numbered alike.
    pub fn other_version(&self, version: u64) -> Result<Self> {
        let (log, _) =
            self.version.as_ref().ok_or_else(|| invalid("it is not a versioned data set"))?;
        let snapshot = log.snapshot(Some(version), log.expect_latest()?)?;
        let mut other = Self::of_version(log, snapshot, self.shared.options.clone())?;
        if self.schema.fields().starts_with(other.schema.fields()) {
            other.counters = self.counters.clone();
        }
        Ok(other)
    }

    fn listed(
        log: &Log,
        schema: SchemaRef,
        files: Vec<DataFile>,
        options: DatasetOptions,
    ) -> Result<Self> {
        let stripes: u64 = files.iter().map(|file| file.stripes.min(1 << 20)).sum();
        let members = files.into_iter().map(|file| member(log, file));
        let members: Arc<[Member]> = members.collect::<Result<_>>()?;
        Ok(Self {
            shared: Arc::new(Shared::new(options).expecting(&schema)?),
            counters: Arc::default(),
            stored_columns: schema.fields().len(),
            schema,
            first: 0,
            keys: Vec::new(),
            folder_columns: Vec::new(),
            unites_by_name: true,
            is_remote: !matches!(log, Log::Disk { .. }),
            stripes_a_file: (stripes / members.len().max(1) as u64) as usize,
            members,
            paths: Vec::new(),
            version: None,
        })
    }
}

impl Log {
    /// Opens a file of the data set, which must be the one that its manifest describes.
    pub fn open(&self, file: &DataFile) -> Result<Table> {
        member(self, file.clone())?.table()
    }

    /// The entry for the file that was just written at `path`, in a data set with this schema.
    pub fn describe(&self, path: String, schema: &Schema) -> Result<DataFile> {
        let file = DataFile { path, ..DataFile::default() };
        let table = Member::new(self.locate(&file)?, Folders::default()).table()?;
        let Identity { size, checksum } = table.view.file.identity;
        let bounds = bounds(&table, schema).map_err(|error| error.context(&file.path))?;
        let (rows, stripes) = (table.num_rows(), table.num_stripes() as u64);
        Ok(DataFile { bytes: size, checksum, rows, stripes, bounds, ..file })
    }
}

/// For each of `files`, whether all its rows pass `filter` or none, if its entry can tell.
pub fn outcomes(
    schema: &SchemaRef,
    files: Vec<DataFile>,
    filter: &Expr,
) -> Result<Vec<Option<bool>>> {
    // No file is opened, so they need be in no folder.
    let nowhere = Log::Disk { given: PathBuf::new(), absolute: PathBuf::new() };
    let files = Files::listed(&nowhere, schema.clone(), files, DatasetOptions::default())?;
    let outcomes = Dataset(Arc::new(files)).scan().filter(filter.clone()).file_outcomes()?;
    let verdict = |outcome| (outcome != Outcome::Unknown).then_some(outcome == Outcome::Always);
    Ok(outcomes.into_iter().map(verdict).collect())
}

/// The bounds of a whole file, from those of its stripes that lie beside its footer.
fn bounds(table: &Table, schema: &Schema) -> Result<FileBounds> {
    let (file, mut all) = (&table.view.file, FileBounds::default());
    let (own, stripes) = (&file.footer.schema, &file.footer.stripes);
    let pages = file.footer.summary.bounds.as_ref().filter(|pages| pages.stripes == stripes.len());
    let Some(pages) = pages else { return Ok(all) };
    let mut extents = Extents::default();
    extents.extend([(pages.range().start, RawStripes(table.clone()).read_range(pages.range())?)]);
    let bounded = schema.fields().iter().enumerate().filter_map(|(column, field)| {
        let order = Order::of(field.data_type())?;
        let node = file.layout.column(own, own.column_with_name(field.name())?.0);
        let nodes = bounded_nodes(&node).filter(|_| is_stored_as(&node, field.data_type()))?;
        Some((column, order, nodes))
    });
    for (column, order, nodes) in bounded.take(BOUNDED_COLUMNS) {
        let read = nodes.map(|node| pages.read(&extents, node)).collect::<Result<Vec<_>>>()?;
        let of_stripe = |stripe: usize| stripe_statistics(&read, stripe, stripes[stripe].rows);
        if let Some(each) = (0..stripes.len()).map(of_stripe).collect::<Option<Vec<_>>>() {
            all.add(column, &each, order);
        }
    }
    Ok(all)
}
