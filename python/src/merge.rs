//! Merging files, to a path or a URL.

use std::io::Write;
use std::path::PathBuf;

use dally::AtomicSink;
use dally::Merge;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::options::{Options, open_table};
use crate::raised::Raised;

#[pyfunction]
pub fn merge(inputs: Vec<PathBuf>, output: PathBuf, options: &Bound<'_, PyDict>) -> PyResult<()> {
    let (py, options) = (options.py(), Options::new(options)?);
    let store = options.store()?;
    let reaching = store.clone();
    let mut merge = Merge::new(inputs, move |path| open_table(path, false, &reaching));
    merge = options.apply(merge, "buffer_bytes", Merge::buffer_bytes)?;
    if options.take("rewrite")? == Some(true) {
        merge = merge.rewrite(options.writing()?);
    }
    merge = options.apply(merge, "metadata", dally::internal::with_metadata)?;
    options.finish()?;
    let write = |sink: &mut dyn Write| merge.write_to(sink).map(drop);
    py.detach(|| Raised::new().write(AtomicSink::create(output, &store), write))
}
