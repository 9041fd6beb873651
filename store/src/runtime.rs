//! The runtime on which requests run.

use std::io;
use std::sync::mpsc;

use dally_format::error::{Error, Result};
use dally_memory::PerProcess;
use tokio::runtime::{Builder, Runtime};

/// Enough to decrypt what a fast network delivers.
const MOST_THREADS: usize = 8;

/// Runs `work` on Dally's runtime and waits for it. Unlike `block_on`, this is allowed on a thread
/// of another runtime.
pub(crate) fn wait_for<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T> {
    static RUNTIME: PerProcess<Result<Runtime>> = PerProcess::new();
    let start = || {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(dally_runtime::cores().min(MOST_THREADS)).thread_name("dally-store");
        Ok(builder.enable_all().build()?)
    };
    let (sender, receiver) = mpsc::sync_channel(1);
    let runtime = RUNTIME.get(start).as_ref().map_err(Error::clone)?;
    runtime.spawn(async move { sender.send(work.await).is_ok() });
    receiver.recv().map_err(|_| io::Error::other("the store's client stopped with a panic").into())
}
