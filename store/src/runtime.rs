//! The runtime on which requests run.

use std::io;
use std::sync::mpsc;

use dally_format::error::{Error, Result};
use dally_memory::PerProcess;
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

/// Enough to decrypt what a fast network delivers.
const MOST_THREADS: usize = 8;

/// Work on Dally's runtime, which stops if this is dropped.
pub(crate) struct Started<T> {
    result: mpsc::Receiver<T>,
    task: AbortHandle,
}

impl<T> Started<T> {
    pub fn wait(self) -> Result<T> {
        let stopped = |_| io::Error::other("the store's client stopped with a panic").into();
        self.result.recv().map_err(stopped)
    }
}

impl<T> Drop for Started<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Runs `work` on Dally's runtime and waits for it. Unlike `block_on`, this is allowed on a thread
/// of another runtime.
pub(crate) fn wait_for<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T> {
    start(work)?.wait()
}

pub(crate) fn start<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<Started<T>> {
    static RUNTIME: PerProcess<Result<Runtime>> = PerProcess::new();
    let build = || {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(dally_runtime::cores().min(MOST_THREADS)).thread_name("dally-store");
        Ok(builder.enable_all().build()?)
    };
    let (sender, result) = mpsc::sync_channel(1);
    let runtime = RUNTIME.get(build).as_ref().map_err(Error::clone)?;
    let task = runtime.spawn(async move { sender.send(work.await).is_ok() }).abort_handle();
    Ok(Started { result, task })
}
