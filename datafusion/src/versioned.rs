//! A versioned data set as a table, whose files a manifest names.

use std::sync::Arc;

use async_trait::async_trait;
use dally::internal::manifest::{
    DATA, DataFile, Manifest, VERSIONS, expect_version, version_named,
};
use dally::internal::outcomes;
use dally::{Bytes, ErrorKind};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider, TableProviderFactory};
use datafusion::common::stats::Precision::Exact;
use datafusion::common::{DFSchema, Result, Statistics, config_datafusion_err, plan_err};
use datafusion::datasource::TableType;
use datafusion::datasource::listing::{ListingTableUrl, PartitionedFile};
use datafusion::datasource::listing_table_factory::ListingTableFactory;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::logical_expr::{CreateExternalTable, Expr, TableProviderFilterPushDown};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use crate::error::external;
use crate::format::with_views;
use crate::read::{DallySource, translate};

const VERSION_OPTION: &str = "format.version";
const VIEWS_OPTION: &str = "format.string_views";

/// Makes a versioned data set's table, and leaves any other location to a listing table.
#[derive(Debug)]
pub struct DallyTableFactory;

#[async_trait]
impl TableProviderFactory for DallyTableFactory {
    async fn create(
        &self,
        session: &dyn Session,
        command: &CreateExternalTable,
    ) -> Result<Arc<dyn TableProvider>> {
        for location in &command.locations {
            let folder = Folder::new(session, ListingTableUrl::parse(location)?)?;
            if folder.url.file_extension().is_none_or(|own| own != "dally")
                && folder.latest().await?.is_some()
            {
                return Ok(Arc::new(VersionedTable::new(folder, command).await?));
            }
        }
        ListingTableFactory::new().create(session, command).await
    }
}

#[derive(Debug)]
struct Folder {
    url: ListingTableUrl,
    store: Arc<dyn ObjectStore>,
}

impl Folder {
    fn new(session: &dyn Session, url: ListingTableUrl) -> Result<Self> {
        Ok(Self { store: session.runtime_env().object_store(&url)?, url })
    }

    fn path(&self, name: &str) -> Result<Path> {
        Ok(Path::parse(format!("{}/{name}", self.url.prefix()))?)
    }

    async fn latest(&self) -> Result<Option<u64>> {
        if self.url.get_glob().is_some() {
            return Ok(None);
        }
        let newest = async |latest: Option<u64>, object: ObjectMeta| {
            Ok(latest.max(object.location.filename().and_then(version_named)))
        };
        match self.store.list(Some(&self.path(VERSIONS)?)).try_fold(None, newest).await {
            // A web server lists nothing, and a file has no folders.
            Err(_) if !self.url.is_collection() => Ok(None),
            latest => Ok(latest?),
        }
    }

    async fn read(&self, name: &str) -> Result<Bytes> {
        Ok(self.store.get(&self.path(name)?).await?.bytes().await?)
    }

    async fn manifest(&self, version: Option<u64>) -> Result<Manifest> {
        let (url, latest) = (&self.url, self.latest().await?.unwrap_or(0));
        let version = version.unwrap_or(latest);
        expect_version(url, version, latest).map_err(external)?;
        let name = Manifest::path(version);
        let gone = format!("version {version} of {url}, which a vacuum may have removed");
        let bytes = self.read(&name).await.map_err(|error| error.context(gone))?;
        let manifest = Manifest::of_version(&bytes, version);
        manifest.map_err(|error| external(error.context(format!("{url}{name}"))))
    }

    async fn files(&self, manifest: &Manifest) -> Result<Vec<DataFile>> {
        let list = match manifest.list_path() {
            Some(name) => self.read(&name).await?,
            None => Bytes::new(),
        };
        manifest.all_files(&list).map_err(external)
    }
}

/// Each scan reads one version: the one that was asked for, or else the latest when it is planned.
#[derive(Debug)]
struct VersionedTable {
    folder: Folder,
    version: Option<u64>,
    schema: SchemaRef,
    /// The data set's when the table was made.
    stored: SchemaRef,
}

impl VersionedTable {
    async fn new(folder: Folder, command: &CreateExternalTable) -> Result<Self> {
        let (url, options) = (&folder.url, &command.options);
        if command.locations.len() > 1 || !command.table_partition_cols.is_empty() {
            return plan_err!(
                "{url} is a versioned data set, so name it alone and without PARTITIONED BY"
            );
        }
        let is_for_others = |key: &&String| ![VERSION_OPTION, VIEWS_OPTION].contains(&key.as_str());
        if let Some(key) =
            options.keys().filter(is_for_others).find(|key| key.starts_with("format."))
        {
            return plan_err!(
                "a versioned data set takes the options version and string_views, not {key}"
            );
        }
        let refuse =
            |name: &str| config_datafusion_err!("cannot set '{name}' to '{}'", options[name]);
        let version = options
            .get(VERSION_OPTION)
            .map(|text| text.parse().map_err(|_| refuse(VERSION_OPTION)));
        let views = options
            .get(VIEWS_OPTION)
            .map(|text| text.to_lowercase().parse().map_err(|_| refuse(VIEWS_OPTION)));
        let version = version.transpose()?;
        let stored = folder.manifest(version).await?.schema;
        let schema = match views.transpose()? {
            _ if !command.schema.fields().is_empty() => command.schema.inner().clone(),
            Some(true) => with_views(&stored),
            _ => stored.clone(),
        };
        Ok(Self { folder, version, schema, stored })
    }

    /// Leaves out the files whose entries show that none of their rows passes.
    fn pruned(
        &self,
        session: &dyn Session,
        (schema, files): (&SchemaRef, Vec<DataFile>),
        filters: &[Expr],
    ) -> Result<Vec<DataFile>> {
        let (table, mut all) =
            (DFSchema::try_from(self.schema.clone())?, dally::Expr::literal(true));
        for filter in filters {
            // Dally would compare in the stored type, which a declared one may round.
            let is_as_stored = |name: &str| {
                let own =
                    |schema: &SchemaRef| Some(schema.column_with_name(name)?.1.data_type().clone());
                own(schema) == own(&self.schema) || own(&with_views(schema)) == own(&self.schema)
            };
            let condition = session.create_physical_expr(filter.clone(), &table)?;
            if filter.column_refs().iter().all(|column| is_as_stored(column.name()))
                && let Some(translation) = translate(&condition, &self.schema)
            {
                all = all.and(translation.filter);
            }
        }
        let outcomes = match outcomes(schema, files.clone(), &all) {
            // DataFusion still applies a filter that Dally cannot bind to these types.
            Err(error) if error.kind() == ErrorKind::InvalidInput => return Ok(files),
            outcomes => outcomes.map_err(external)?,
        };
        let kept = files.into_iter().zip(outcomes).filter(|(_, passes)| *passes != Some(false));
        Ok(kept.map(|(file, _)| file).collect())
    }
}

#[async_trait]
impl TableProvider for VersionedTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (url, manifest) = (&self.folder.url, self.folder.manifest(self.version).await?);
        let has = |schema: &SchemaRef, name: &str| schema.column_with_name(name).is_some();
        let mut names = self.schema.fields().iter().map(|field| field.name());
        if let Some(name) =
            names.find(|name| has(&self.stored, name) && !has(&manifest.schema, name))
        {
            return plan_err!("{url} has lost the column {name:?}; create its table again");
        }
        let files =
            self.pruned(session, (&manifest.schema, self.folder.files(&manifest).await?), filters)?;
        let rows: u64 = files.iter().map(|file| file.rows).sum();
        let listed = |file: &DataFile| {
            Ok(PartitionedFile::new_from_meta(ObjectMeta {
                location: self.folder.path(&format!("{DATA}/{}", file.path))?,
                last_modified: Default::default(),
                size: file.bytes,
                e_tag: None,
                version: None,
            }))
        };
        let files = FileGroup::new(files.iter().map(listed).collect::<Result<_>>()?);
        let source = DallySource::new(TableSchema::builder(self.schema.clone()).build());
        let config =
            FileScanConfigBuilder::new(url.object_store(), Arc::new(source.in_session(session)))
                .with_file_groups(files.split_files(session.config().target_partitions()))
                .with_statistics(
                    Statistics::new_unknown(&self.schema).with_num_rows(Exact(rows as usize)),
                )
                .with_projection_indices(projection.map(<[usize]>::to_vec))?
                .with_limit(limit)
                .build();
        Ok(match rows {
            0 => Arc::new(EmptyExec::new(config.projected_schema()?)),
            _ => DataSourceExec::from_data_source(config),
        })
    }
}
