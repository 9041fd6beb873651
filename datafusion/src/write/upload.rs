//! Objects that appear together, or not at all.

use std::mem;
use std::sync::Arc;

use dally::Bytes;
use datafusion::common::runtime::JoinSet;
use datafusion::error::{DataFusionError, Result};
use futures::{StreamExt, stream};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt, PutPayload, PutPayloadMut};
use tokio::runtime::Handle;

use super::destination::Destination;
use crate::error::lost_task;

const COMMITS_AT_ONCE: usize = 16;
/// Of the first size. Fewer of the larger ones are held at once.
const PARTS_IN_FLIGHT: usize = 8;

/// An object that nobody sees until it is committed. Dropping it, as a cancelled query does,
/// aborts it in the background.
pub struct Upload {
    destination: Destination,
    path: Path,
    buffer: PutPayloadMut,
    parts_sent: usize,
    /// `None` until the first part is full, and again once it is committed or aborted.
    multipart: Option<Multipart>,
}

struct Multipart {
    upload: Box<dyn MultipartUpload>,
    in_flight: JoinSet<object_store::Result<()>>,
}

impl Multipart {
    async fn wait_for_all_but(&mut self, parts: usize) -> Result<()> {
        while self.in_flight.len() > parts {
            self.in_flight.join_next().await.transpose().map_err(lost_task)?.transpose()?;
        }
        Ok(())
    }

    async fn complete(&mut self, rest: PutPayload) -> Result<()> {
        if rest.content_length() > 0 {
            self.in_flight.spawn(self.upload.put_part(rest));
        }
        self.wait_for_all_but(0).await?;
        Ok(self.upload.complete().await.map(drop)?)
    }

    /// The failure that led here matters more than one to clean up.
    async fn abort(mut self) {
        self.in_flight.shutdown().await;
        _ = self.upload.abort().await;
    }
}

impl Upload {
    pub fn new(destination: Destination, path: Path) -> Self {
        Self { destination, path, buffer: PutPayloadMut::new(), parts_sent: 0, multipart: None }
    }

    /// Returns how many bytes that was.
    pub async fn send(&mut self, pieces: Vec<Bytes>) -> Result<u64> {
        let bytes = pieces.iter().map(|piece| piece.len() as u64).sum();
        for mut piece in pieces {
            while !piece.is_empty() {
                let room = self.part_bytes() - self.buffer.content_length();
                self.buffer.push(piece.split_to(room.min(piece.len())));
                if self.buffer.content_length() == self.part_bytes() {
                    self.send_part().await.map_err(|error| self.explain(error))?;
                }
            }
        }
        Ok(bytes)
    }

    fn part_bytes(&self) -> usize {
        self.destination.part_bytes(self.parts_sent)
    }

    async fn send_part(&mut self) -> Result<()> {
        let growth = self.part_bytes() / self.destination.part_bytes(0);
        let multipart = match self.multipart.take() {
            Some(multipart) => multipart,
            None => Multipart {
                upload: self.destination.store.put_multipart(&self.path).await?,
                in_flight: JoinSet::new(),
            },
        };
        let multipart = self.multipart.insert(multipart);
        let part = mem::take(&mut self.buffer).freeze();
        multipart.in_flight.spawn(multipart.upload.put_part(part));
        self.parts_sent += 1;
        multipart.wait_for_all_but((PARTS_IN_FLIGHT - 1) / growth).await
    }

    fn explain(&self, error: DataFusionError) -> DataFusionError {
        if self.part_bytes() == self.destination.part_bytes(0) {
            return error;
        }
        error.context(
            "the upload failed after its parts had grown; if the store wants equal parts, raise \
             datafusion.execution.objectstore_writer_buffer_size",
        )
    }

    pub async fn abort(mut self) {
        if let Some(multipart) = self.multipart.take() {
            multipart.abort().await;
        }
    }

    async fn commit(mut self) -> Result<Path> {
        let rest = mem::take(&mut self.buffer).freeze();
        match self.multipart.take() {
            None => _ = self.destination.store.put(&self.path, rest).await?,
            Some(mut multipart) => {
                if let Err(error) = multipart.complete(rest).await {
                    multipart.abort().await;
                    return Err(self.explain(error));
                }
            }
        }
        Ok(self.path.clone())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let (Some(multipart), Ok(runtime)) = (self.multipart.take(), Handle::try_current()) {
            runtime.spawn(multipart.abort());
        }
    }
}

/// Commits all uploads, or removes them again if one fails. Several files always have new names.
pub async fn commit_all(store: Arc<dyn ObjectStore>, uploads: Vec<Upload>) -> Result<()> {
    // In a task of its own, so that cancelling the query cannot stop it half-way.
    let committing = tokio::spawn(async move {
        let commits = stream::iter(uploads).map(Upload::commit).buffered(COMMITS_AT_ONCE);
        let outcomes: Vec<_> = commits.collect().await;
        if outcomes.iter().any(Result::is_err) {
            for path in outcomes.iter().flatten() {
                _ = store.delete(path).await;
            }
        }
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
    });
    committing.await.map_err(lost_task)?
}
