//! Writing all the files of one statement.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use async_trait::async_trait;
use dally::WriteOptions;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::{JoinSet, SpawnedTask};
use datafusion::common::{Result, not_impl_err};
use datafusion::datasource::file_format::write::demux::DemuxedStreamReceiver;
use datafusion::datasource::file_format::write::get_writer_schema;
use datafusion::datasource::physical_plan::{FileSink, FileSinkConfig};
use datafusion::datasource::sink::DataSink;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use object_store::ObjectStore;
use tokio::sync::mpsc::Receiver;

use super::destination::Destination;
use super::encoder::Encoder;
use super::upload::{Upload, commit_all};
use crate::error::lost_task;

#[derive(Debug)]
pub struct DallySink {
    config: FileSinkConfig,
    /// Without the partition columns, unless they are kept.
    file_schema: SchemaRef,
    options: WriteOptions,
}

impl DallySink {
    pub fn new(config: FileSinkConfig, options: WriteOptions) -> Result<Self> {
        if config.insert_op != InsertOp::Append {
            return not_impl_err!("{} on a Dally table, which only grows", config.insert_op);
        }
        let file_schema = get_writer_schema(&config);
        // Bad options fail now, before the query has run.
        Encoder::new(file_schema.clone(), options.clone())?;
        Ok(Self { config, file_schema, options })
    }
}

/// Returns how many rows. DataFusion watches `size` to tell when to start another file.
async fn write_file(
    mut encoder: Encoder,
    mut batches: Receiver<RecordBatch>,
    upload: &mut Upload,
    size: &AtomicU64,
) -> Result<u64> {
    let mut rows = 0;
    while let Some(batch) = batches.recv().await {
        rows += batch.num_rows() as u64;
        let pieces;
        (encoder, pieces) = encoder.write(batch).await?;
        size.fetch_add(upload.send(pieces).await?, Relaxed);
    }
    upload.send(encoder.finish().await?).await?;
    Ok(rows)
}

#[async_trait]
impl FileSink for DallySink {
    fn config(&self) -> &FileSinkConfig {
        &self.config
    }

    async fn spawn_writer_tasks_and_join(
        &self,
        context: &Arc<TaskContext>,
        dealer: SpawnedTask<Result<()>>,
        mut files: DemuxedStreamReceiver,
        store: Arc<dyn ObjectStore>,
    ) -> Result<u64> {
        let part_bytes =
            context.session_config().options().execution.objectstore_writer_buffer_size;
        let destination = Destination::new(store, part_bytes);
        let mut writers = JoinSet::new();
        while let Some((file, batches)) = files.recv().await {
            let encoder = Encoder::new(self.file_schema.clone(), self.options.clone())?;
            let mut upload = Upload::new(destination.clone(), file.path);
            writers.spawn(async move {
                (write_file(encoder, batches, &mut upload, &file.size).await, upload)
            });
        }
        let (mut total, mut uploads) = (Ok(0), Vec::new());
        while let Some(done) = writers.join_next().await {
            let (rows, upload) = done.map_err(lost_task)?;
            total = total.and_then(|total| rows.map(|rows| total + rows));
            uploads.push(upload);
        }
        // A file's rows also end when the query fails, which only the dealer knows.
        let dealt = dealer.join_unwind().await.map_err(lost_task)?;
        match total.and_then(|total| dealt.map(|()| total)) {
            Ok(total) => commit_all(destination.store, uploads).await.map(|()| total),
            Err(error) => {
                futures::future::join_all(uploads.into_iter().map(Upload::abort)).await;
                Err(error)
            }
        }
    }
}

#[async_trait]
impl DataSink for DallySink {
    fn schema(&self) -> &SchemaRef {
        self.config.output_schema()
    }

    async fn write_all(
        &self,
        rows: SendableRecordBatchStream,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        FileSink::write_all(self, rows, context).await
    }
}

impl DisplayAs for DallySink {
    fn fmt_as(&self, style: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = self.config.table_paths.first().map_or("", |url| url.as_str());
        match style {
            DisplayFormatType::TreeRender => write!(f, "format=dally\nfile={target}"),
            _ => write!(f, "DallySink(target={target})"),
        }
    }
}
