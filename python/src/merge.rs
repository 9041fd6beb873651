//! Merging files, to a path or a URL.

use std::io::{self, Write};
use std::path::PathBuf;

use dally::AtomicSink;
use dally::Merge;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::OrRaise;
use crate::options::{Options, open_table};
use crate::wait::Signals;

/// Fails at Ctrl-C.
struct Watched {
    output: AtomicSink,
    signals: Signals,
    raised: Option<PyErr>,
}

impl Write for Watched {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.raised = self.raised.take().or_else(|| self.signals.check().err());
        if self.raised.is_some() {
            return Err(io::Error::other("interrupted"));
        }
        self.output.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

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
    py.detach(|| {
        let output = AtomicSink::create(output, &store).or_raise()?;
        let mut sink = Watched { output, signals: Signals::new(), raised: None };
        let merged = merge.write_to(&mut sink).map(drop);
        sink.raised.map_or_else(|| merged.and_then(|()| sink.output.commit()).or_raise(), Err)
    })
}
