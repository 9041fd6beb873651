//! The `parquet` crate's side of the peer benchmark.

mod encodings;
mod filter;
mod local;
#[path = "../../../src/network.rs"]
mod network;
#[path = "../../../src/bin/worker/protocol.rs"]
mod protocol;
mod read;
mod remote;
mod store;
mod write;

use std::path::Path;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;

use network::Network;
use protocol::{Engine, Output};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Parquet;

impl Engine for Parquet {
    type Query = read::Query;
    type ReadOptions = read::Options;
    type WriteOptions = write::Options;

    fn read(
        &self,
        path: &Path,
        query: &read::Query,
        options: &read::Options,
        output: &mut Output,
    ) -> Result<()> {
        match options.round_trip_ms.map(|ms| Network::new(ms, options.connections)) {
            Some(network) => remote::read(path, &network, query, options, output),
            None => local::read(path, query, options, output),
        }
    }

    fn write(&self, path: &Path, table: &[RecordBatch], options: &write::Options) -> Result<()> {
        write::write(path, table, options)
    }
}

fn main() -> Result<()> {
    let threads = std::env::args().nth(1).context("usage: dally-peers THREADS")?.parse()?;
    rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
    protocol::serve(&Parquet)
}
