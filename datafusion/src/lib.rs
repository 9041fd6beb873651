//! Reads and writes [Dally](dally) files from DataFusion.
//!
//! After [`register`], a session knows `CREATE EXTERNAL TABLE ... STORED AS DALLY`, `COPY ... TO`
//! and `INSERT INTO`. A scan reads only the columns, struct fields, map keys and Variant paths
//! that the query names, and only for the rows that pass its filters.
//!
//! To build a `ListingTable` yourself, give it a [`DallyFormat`].

mod error;
mod format;
mod key_literals;
mod options;
mod read;
mod variant;
mod versioned;
mod write;

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::prelude::SessionContext;

pub use self::format::DallyFormat;
pub use self::options::DallyFormatFactory;

/// Adds the `DALLY` format to a session, for files that end in `.dally` and for versioned data sets.
///
/// It also gives the literal in `m[7]` or `m['k']` the type of the map's keys, in all the session's
/// tables. DataFusion alone refuses `m[7]` unless the keys are `BIGINT`.
///
/// And it adds `variant_get(v, path [, type])` and `try_variant_get`, which read a path of a Variant,
/// unless the session has functions of those names.
pub fn register(context: &SessionContext) -> Result<()> {
    let state = context.state_ref();
    let mut state = state.write();
    state.register_file_format(Arc::new(DallyFormatFactory::default()), true)?;
    state.table_factories_mut().insert("DALLY".into(), Arc::new(versioned::DallyTableFactory));
    for function in variant::functions() {
        if !state.scalar_functions().contains_key(function.name()) {
            state.register_udf(function.into())?;
        }
    }
    state.register_function_rewrite(Arc::new(key_literals::KeyLiterals))
}

/// Runs the example in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/datafusion.md")]
struct Manual;
