//! `dally._native`: the Rust API, as the Python package needs it.
//!
//! Whatever reads, writes or waits runs without the GIL. `dally/_native.pyi` gives the types.

mod added;
mod arrow;
mod batches;
mod blocks;
mod callbacks;
mod columns;
mod damage;
mod dataset;
mod edit;
mod error;
mod exit;
mod expr;
mod guarded;
mod lazy;
mod loader;
mod merge;
mod objects;
mod options;
mod plain;
mod raised;
mod rows;
mod scan;
mod stream;
mod variant;
mod versioned;
mod wait;
mod writer;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        batches::{Batches, LazyBatches},
        blocks::{BlockDecoder, Blocks},
        columns::needs_keys,
        damage::Damage,
        dataset::Dataset,
        edit::{edit, recover},
        error::{ConflictError, CorruptFileError},
        expr::Expr,
        lazy::LazyBatch,
        loader::{Loader, LoaderBatches},
        merge::merge,
        objects::{
            delete_object, folder_takes, is_url, list_objects, local_path, rename_object, url_name,
        },
        plain::plain,
        rows::Rows,
        scan::Scan,
        variant::{from_variant, parse_variants, to_variant},
        versioned::Versioned,
        writer::Writer,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        super::exit::register(module.py())
    }
}
