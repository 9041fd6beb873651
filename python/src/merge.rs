//! Merging files, to a path or a URL.

use std::io::Write;
use std::path::PathBuf;

use dally::internal::{InputFile, merge_of};
use dally::{AtomicSink, DatasetOptions, Merge, StoreOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::OrRaise;
use crate::options::{Options, open_table};
use crate::raised::Raised;

/// A path, and whether it is known to be one file.
pub type Named = (PathBuf, bool);

pub fn input_files(paths: Vec<Named>, store: &StoreOptions) -> dally::Result<Vec<InputFile>> {
    let options = DatasetOptions::default().store(store.clone());
    let files = |(path, is_file): Named| match is_file {
        true => Ok(vec![InputFile::plain(path)]),
        false => InputFile::find(&[path], &options).remove(0),
    };
    Ok(paths.into_iter().map(files).collect::<dally::Result<Vec<_>>>()?.concat())
}

#[pyfunction]
pub fn merge(inputs: Vec<Named>, output: PathBuf, options: &Bound<'_, PyDict>) -> PyResult<()> {
    let (py, options) = (options.py(), Options::new(options)?);
    let store = options.store()?;
    let reaching = store.clone();
    let inputs = py.detach(|| input_files(inputs, &store)).or_raise()?;
    let mut merge =
        merge_of(inputs, move |file| file.open(|path| open_table(path, false, &reaching)));
    merge = options.apply(merge, "buffer_bytes", Merge::buffer_bytes)?;
    if options.take("rewrite")? == Some(true) {
        merge = merge.rewrite(options.writing()?);
    }
    merge = options.apply(merge, "metadata", dally::internal::with_metadata)?;
    options.finish()?;
    let write = |sink: &mut dyn Write| merge.write_to(sink).map(drop);
    py.detach(|| Raised::new().write(AtomicSink::create(output, &store), write))
}
