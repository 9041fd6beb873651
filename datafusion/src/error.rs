//! Errors on their way to DataFusion.

use datafusion::common::runtime::SpawnedTask;
use datafusion::error::{DataFusionError, Result};
use tokio::task::JoinError;

/// Keeps the error whole, so that a caller can downcast it and ask for its kind.
pub fn external(error: dally::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub fn lost_task(error: JoinError) -> DataFusionError {
    DataFusionError::ExecutionJoin(Box::new(error))
}

/// Runs a call that waits on storage or on Dally's threads, away from the runtime's workers.
pub async fn blocking<T: Send + 'static>(
    call: impl FnOnce() -> dally::Result<T> + Send + 'static,
) -> Result<T> {
    SpawnedTask::spawn_blocking(call).join_unwind().await.map_err(lost_task)?.map_err(external)
}
