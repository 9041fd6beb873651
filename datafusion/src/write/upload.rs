//! Objects that appear together, or not at all.

use std::sync::Arc;

use dally::Bytes;
use datafusion::error::Result;
use futures::{StreamExt, stream};
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use tokio::io::AsyncWriteExt;
use tokio::runtime::Handle;

use crate::error::lost_task;

const COMMITS_AT_ONCE: usize = 16;

/// An object that nobody sees until it is committed. Dropping it, as a cancelled query does,
/// aborts it in the background.
pub struct Upload {
    path: Path,
    /// `None` once it is committed or aborted.
    writer: Option<BufWriter>,
}

impl Upload {
    pub fn new(store: Arc<dyn ObjectStore>, path: Path, part_bytes: usize) -> Self {
        Self { writer: Some(BufWriter::with_capacity(store, path.clone(), part_bytes)), path }
    }

    /// Returns how many bytes that was.
    pub async fn send(&mut self, pieces: Vec<Bytes>) -> Result<u64> {
        let bytes = pieces.iter().map(|piece| piece.len() as u64).sum();
        if let Some(writer) = &mut self.writer {
            for piece in pieces {
                writer.put(piece).await?;
            }
        }
        Ok(bytes)
    }

    /// The failure that led here matters more than one to clean up.
    pub async fn abort(mut self) {
        if let Some(mut writer) = self.writer.take() {
            _ = writer.abort().await;
        }
    }

    async fn commit(mut self) -> Result<Path> {
        if let Some(mut writer) = self.writer.take() {
            writer.shutdown().await?;
        }
        Ok(self.path.clone())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let (Some(mut writer), Ok(runtime)) = (self.writer.take(), Handle::try_current()) {
            runtime.spawn(async move { writer.abort().await });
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
