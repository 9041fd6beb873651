//! The file format, as a listing table sees it.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use dally::WriteOptions;
use dally::internal::{manifest::is_data_file, unify_schemas};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::{Result, Statistics, not_impl_err, plan_err};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::file_format::{FileFormat, ensure_unique_field_names};
use datafusion::datasource::physical_plan::{FileScanConfig, FileSinkConfig, FileSource};
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::physical_expr::LexRequirement;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectMeta, ObjectStore};

use crate::error::external;
use crate::read::{DallySource, Storage, statistics, trusted_statistics};
use crate::write::DallySink;

pub(crate) const EXTENSION: &str = "dally";

/// Dally's files as a DataFusion [`FileFormat`], for `ListingOptions`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DallyFormat {
    pub(crate) write_options: WriteOptions,
    string_views: bool,
}

impl DallyFormat {
    /// How `INSERT INTO` and `COPY` write each file.
    pub fn with_write_options(self, write_options: WriteOptions) -> Self {
        Self { write_options, ..self }
    }

    /// Whether an inferred schema has views for its text and binary columns. By default it has the
    /// types that were written.
    pub fn with_string_views(self, string_views: bool) -> Self {
        Self { string_views, ..self }
    }
}

pub(crate) fn with_views(schema: &Schema) -> SchemaRef {
    let viewed = |field: &FieldRef| {
        let view = match field.data_type() {
            // An extension type prescribes its storage.
            _ if field.extension_type_name().is_some() => return field.clone(),
            DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
            DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
            _ => return field.clone(),
        };
        Arc::new(Field::clone(field).with_data_type(view))
    };
    let fields: Vec<_> = schema.fields().iter().map(viewed).collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

fn storage(session: &dyn Session, store: &Arc<dyn ObjectStore>) -> Storage {
    Storage::new(store.clone(), Some(session.runtime_env().cache_manager.get_file_metadata_cache()))
}

#[async_trait]
impl FileFormat for DallyFormat {
    fn get_ext(&self) -> String {
        EXTENSION.into()
    }

    fn get_ext_with_compression(&self, compression: &FileCompressionType) -> Result<String> {
        if compression.is_compressed() {
            return plan_err!("a Dally file cannot be compressed as a whole");
        }
        Ok(self.get_ext())
    }

    fn compression_type(&self) -> Option<FileCompressionType> {
        None
    }

    async fn infer_schema(
        &self,
        session: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        objects: &[ObjectMeta],
    ) -> Result<SchemaRef> {
        // Columns come in the order in which they first appear, and listings have none.
        let mut objects: Vec<_> = objects.iter().collect();
        objects.sort_by_key(|object| &object.location);
        let storage = &storage(session, store);
        let read = async |object: &ObjectMeta| storage.open(object).await.map(|file| file.schema());
        let reads: Vec<_> = objects.iter().map(|object| read(object)).collect();
        let width = session.config_options().execution.meta_fetch_concurrency.get();
        let schemas: Vec<_> = stream::iter(reads).buffered(width).try_collect().await?;
        let names = objects.iter().map(|object| object.location.as_ref());
        let schema = unify_schemas(&names.zip(schemas).collect::<Vec<_>>()).map_err(external)?;
        ensure_unique_field_names(&schema, &mut HashSet::new())?;
        Ok(if self.string_views { with_views(&schema) } else { schema })
    }

    async fn infer_stats(
        &self,
        session: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        schema: SchemaRef,
        object: &ObjectMeta,
    ) -> Result<Statistics> {
        statistics(storage(session, store).open(object).await?, &object.location, &schema).await
    }

    async fn create_physical_plan(
        &self,
        session: &dyn Session,
        mut config: FileScanConfig,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if config.expr_adapter_factory.is_some() {
            return not_impl_err!("Dally matches schemas by name, and takes no expression adapter");
        }
        let files = Vec::from_iter(config.file_groups.iter().flat_map(|group| group.iter()));
        // Several could be of different versions.
        let versioned = files.iter().find(|file| is_data_file(file.path().as_ref().as_ref()));
        if let Some(file) = versioned.filter(|_| files.len() > 1) {
            return plan_err!("{} belongs to a versioned data set; name that folder", file.path());
        }
        if let Some(source) = config.file_source.downcast_ref::<DallySource>() {
            config.file_source = Arc::new(source.in_session(session));
        }
        Ok(DataSourceExec::from_data_source(trusted_statistics(config)))
    }

    async fn create_writer_physical_plan(
        &self,
        input: Arc<dyn ExecutionPlan>,
        _: &dyn Session,
        config: FileSinkConfig,
        order: Option<LexRequirement>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let sink = DallySink::new(config, self.write_options.clone())?;
        Ok(Arc::new(DataSinkExec::new(input, Arc::new(sink), order)))
    }

    fn file_source(&self, schema: TableSchema) -> Arc<dyn FileSource> {
        Arc::new(DallySource::new(schema))
    }
}
