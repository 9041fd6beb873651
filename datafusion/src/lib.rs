//! Reads and writes [Dally](dally) files from DataFusion.
//!
//! After [`register`], a session knows `CREATE EXTERNAL TABLE ... STORED AS DALLY`, `COPY ... TO`
//! and `INSERT INTO`. A scan reads only the columns, struct fields and map keys that the query
//! names, and only for the rows that pass its filters.
//!
//! To build a `ListingTable` yourself, give it a [`DallyFormat`].

mod error;
mod format;
mod key_literals;
mod options;
mod read;
mod write;

use std::sync::Arc;

use datafusion::datasource::listing_table_factory::ListingTableFactory;
use datafusion::error::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::prelude::SessionContext;

pub use self::format::DallyFormat;
pub use self::options::DallyFormatFactory;

/// Adds the `DALLY` format to a session, for files that end in `.dally`.
///
/// It also gives the literal in `m[7]` or `m['k']` the type of the map's keys, in all the session's
/// tables. DataFusion alone refuses `m[7]` unless the keys are `BIGINT`.
pub fn register(context: &SessionContext) -> Result<()> {
    let state = context.state_ref();
    let mut state = state.write();
    state.register_file_format(Arc::new(DallyFormatFactory::default()), true)?;
    state.table_factories_mut().insert("DALLY".into(), Arc::new(ListingTableFactory::new()));
    state.register_function_rewrite(Arc::new(key_literals::KeyLiterals))
}

/// Runs the example in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/datafusion.md")]
struct Manual;
