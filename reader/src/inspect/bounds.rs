//! Checking that the bounds beside a footer repeat what each stripe's directory says.

use std::hash::{DefaultHasher, Hash, Hasher};

use dally_format::error::{Result, corrupt};
use dally_format::extents::Extents;
use dally_format::metadata::Directory;
use dally_format::statistics::Statistics;

use crate::file::FileMetadata;
use crate::io::{Purpose, Read};
use crate::table::Table;

/// A digest for each stripe that has bounds. They are stored by node but checked by stripe, and
/// would take many times their bytes if all were kept decoded.
#[derive(Default)]
pub(super) struct RepeatedBounds(Vec<u64>);

fn add(entry: Option<Statistics>, digest: &mut DefaultHasher) {
    entry.map(|own| (own.nulls, own.bounds)).hash(digest);
}

impl RepeatedBounds {
    /// Checks and decodes every page.
    pub fn read(table: &Table) -> Result<Self> {
        let file = &table.view.file;
        let bounds = file.footer.summary.bounds.as_ref().filter(|own| !own.range().is_empty());
        let Some(bounds) = bounds else { return Ok(Self::default()) };
        let read = Read::new(vec![(bounds.range(), Purpose::Metadata)], 0, &file.profile);
        let mut extents = Extents::default();
        extents.extend(table.fetcher().read(read)?);
        let mut digests = vec![DefaultHasher::new(); bounds.stripes];
        for node in 0..file.layout.nodes() {
            let entries = bounds.read(&extents, node)?.0.into_iter();
            entries.zip(&mut digests).for_each(|(entry, digest)| add(entry, digest));
        }
        Ok(Self(digests.iter().map(Hasher::finish).collect()))
    }

    /// For a stripe that `file` holds in memory.
    pub fn compare(&self, file: &FileMetadata, stripe: usize, directory: &Directory) -> Result<()> {
        let Some(repeated) = self.0.get(stripe) else { return Ok(()) };
        let (extents, mut digest) = (file.known(stripe), DefaultHasher::new());
        for node in 0..file.layout.nodes() {
            let stream = directory.page(&extents, Directory::page_of(node))?.dictionary(node)?;
            add(stream.exists().then(|| stream.statistics()), &mut digest);
        }
        if digest.finish() != *repeated {
            return Err(corrupt("the bounds beside the footer differ from those in its directory"));
        }
        Ok(())
    }
}
