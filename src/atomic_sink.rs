//! A file on a disk or in a store that appears whole or not at all.

use std::io::{self, Write};
use std::path::Path;

use dally_format::error::{Result, invalid};
use dally_format::metadata::manifest::refuse_immutable;
use dally_store::{StoreOptions, Upload, is_url};
use dally_writer::{AtomicFile, WriteOptions, syncs_stripes};

/// A sink for a path or a URL, at which the file appears whole or not at all.
///
/// Give it to a [`Writer`](crate::Writer), a [`PartitionedWriter`](crate::PartitionedWriter) or a
/// merge, and [`commit`](Self::commit) it when they give it back. Until then an old file stays in
/// place, and if the sink is dropped, what was written is discarded.
///
/// ```
/// # let (_folder, batch) = (dally_manual::enter_samples(), dally_manual::batch());
/// use dally::{AtomicSink, StoreOptions, Table, WriteOptions, Writer};
///
/// // Or a URL, such as "s3://bucket/copy.dally".
/// let sink = AtomicSink::create("copy.dally", &StoreOptions::default())?;
/// let mut writer = Writer::new(sink, batch.schema(), WriteOptions::default())?;
/// writer.write(&batch)?;
/// let sink = writer.finish()?;
/// assert!(Table::open("copy.dally").is_err());
///
/// sink.commit()?;
/// assert_eq!(Table::open("copy.dally")?.num_rows(), batch.num_rows() as u64);
/// # Ok::<(), dally::Error>(())
/// ```
#[must_use = "the file appears only when it is committed"]
#[derive(Debug)]
pub struct AtomicSink(Target);

#[derive(Debug)]
enum Target {
    File(AtomicFile),
    /// With the name that errors give it.
    Object(Box<Upload>, String),
}

impl AtomicSink {
    /// Starts a file at a path or a URL. A path makes no use of `store`.
    pub fn create(target: impl AsRef<Path>, store: &StoreOptions) -> Result<Self> {
        Self::for_writer(target, store, &WriteOptions::default())
    }

    /// As [`create`](Self::create), for a writer that may [sync its
    /// stripes](WriteOptions::sync_stripes). A store cannot keep a part of a file, so it refuses that.
    #[doc(hidden)]
    pub fn for_writer(
        target: impl AsRef<Path>,
        store: &StoreOptions,
        options: &WriteOptions,
    ) -> Result<Self> {
        let target = target.as_ref();
        let Some(url) = target.to_str().filter(|text| is_url(text)) else {
            return Ok(Self(Target::File(AtomicFile::for_writer(target, options)?)));
        };
        if let Some(path) = dally_store::local_path(url) {
            return Ok(Self(Target::File(AtomicFile::for_writer(path, options)?)));
        }
        if syncs_stripes(options) {
            return Err(invalid("stripes can be synced only to a local file, not to a store"));
        }
        let upload = Upload::create(url, store)?;
        let name = upload.address().to_string();
        refuse_immutable(name.as_ref())
            .map_err(|error| error.context(format!("cannot write {name}")))?;
        Ok(Self(Target::Object(Box::new(upload), name)))
    }

    /// Syncs the file or completes the upload, and puts it in place.
    pub fn commit(self) -> Result<()> {
        match self.0 {
            Target::File(file) => file.commit(),
            Target::Object(upload, name) => upload.commit().map_err(|error| error.context(name)),
        }
    }

    fn sink(&mut self) -> &mut dyn Write {
        match &mut self.0 {
            Target::File(file) => file,
            Target::Object(upload, _) => upload,
        }
    }
}

impl Write for AtomicSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sink().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink().flush()
    }
}
