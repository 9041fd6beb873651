//! Cutting a block stream's bytes into its head and its checked blocks.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use dally_format::blocks::head::{self, PREFIX_BYTES, damaged};
use dally_format::checksum::is_sound;
use dally_format::error::{Error, Result};
use dally_format::metadata::{Footer, StripeEntry};
use dally_memory::Buf;

use super::held::slice;
use crate::catalog::OpenFile;
use crate::file::{FileMetadata, FileView};
use crate::io::Span;
use crate::source::{AnySource, Source};
use crate::table::Table;

/// A length is only a claim until its bytes have come, so no more than this is set aside for it.
const MOST_RESERVED_BYTES: u64 = 64 << 20;

#[derive(Default)]
enum Stage {
    #[default]
    Prefix,
    /// With its length.
    Head(usize),
    /// With how many have come.
    Blocks(Footer, usize),
}

#[derive(Default)]
pub(super) struct Assembler {
    stage: Stage,
    /// The start of the next part.
    partial: Buf,
    ready: Vec<(StripeEntry, Bytes)>,
}

impl Assembler {
    pub fn has_head(&self) -> bool {
        matches!(self.stage, Stage::Blocks(..))
    }

    /// The bytes that the next part still lacks, or `None` if the stream is whole.
    pub fn missing(&self) -> Option<u64> {
        let length = match &self.stage {
            Stage::Prefix => PREFIX_BYTES as u64,
            Stage::Head(length) => *length as u64,
            Stage::Blocks(footer, done) => footer.stripes.get(*done)?.length,
        };
        Some(length - self.partial.len() as u64)
    }

    /// Takes the next bytes. A part that lies whole within them is not copied.
    pub fn push(&mut self, mut bytes: Bytes) -> Result<()> {
        while !bytes.is_empty() {
            let surplus = || damaged("bytes follow its last block, so a block may be repeated");
            let missing = self.missing().ok_or_else(surplus)?;
            let part = bytes.split_to(missing.min(bytes.len() as u64) as usize);
            if self.partial.is_empty() && part.len() as u64 == missing {
                self.accept(part)?;
                continue;
            }
            self.partial.reserve(missing.min(MOST_RESERVED_BYTES) as usize);
            self.partial.extend(&part);
            self.accept_if_whole()?;
        }
        Ok(())
    }

    /// Reads the next part, or much of it if it is very large, and says how many bytes.
    pub fn read_from(&mut self, reader: &mut impl Read) -> Result<usize> {
        let wanted = self.missing().unwrap_or(0).min(MOST_RESERVED_BYTES) as usize;
        match reader.read_exact(self.partial.grow(wanted)) {
            Ok(()) => self.accept_if_whole().map(|()| wanted),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(self.cut_short()),
            Err(error) => Err(Error::from(error).context("cannot read the block stream")),
        }
    }

    fn accept_if_whole(&mut self) -> Result<()> {
        if self.missing() != Some(0) {
            return Ok(());
        }
        let part = std::mem::take(&mut self.partial).into_bytes();
        self.accept(part)
    }

    fn accept(&mut self, part: Bytes) -> Result<()> {
        match &mut self.stage {
            Stage::Prefix => self.stage = Stage::Head(head::read_prefix(&part)?),
            Stage::Head(_) => self.stage = Stage::Blocks(head::read(&part)?, 0),
            Stage::Blocks(footer, done) => {
                let (entry, all) = (footer.stripes[*done], footer.stripes.len());
                *done += 1;
                if !is_sound(&part, entry.checksum) {
                    let causes = "it is damaged, or a block was dropped, repeated or moved";
                    return Err(damaged(format!(
                        "bad checksum in block {done} of {all}: {causes}"
                    )));
                }
                self.ready.push((entry, part));
            }
        }
        Ok(())
    }

    /// The error for a stream that ends here.
    pub fn cut_short(&self) -> Error {
        damaged(match &self.stage {
            Stage::Blocks(footer, done) => {
                format!("it is cut short: only {done} of {} blocks came", footer.stripes.len())
            }
            _ => "it is cut short before the end of its head".to_owned(),
        })
    }

    pub fn has_blocks(&self) -> bool {
        !self.ready.is_empty()
    }

    /// A table of the blocks that have come since the last call, once the head has.
    pub fn take_table(&mut self) -> Option<Table> {
        let Stage::Blocks(footer, _) = &self.stage else { return None };
        let footer = footer.with_stripes(self.ready.iter().map(|(entry, _)| *entry).collect());
        let spans = self.ready.drain(..).map(|(entry, bytes)| (entry.offset, bytes));
        let source = Blocks(spans.collect());
        let view = FileView::whole(
            FileMetadata::new(source.name(), source.profile(), footer.into()).into(),
        );
        Some(Table::of(OpenFile { view, source: AnySource::Blocking(Arc::new(source)) }))
    }
}

/// Consecutive blocks as a source. No read spans two stripes.
struct Blocks(Vec<Span>);

impl Source for Blocks {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.last().map_or(0, |(start, bytes)| start + bytes.len() as u64))
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let read = |range| slice(&self.0, range).ok_or(io::ErrorKind::UnexpectedEof.into());
        ranges.iter().map(read).collect()
    }

    fn is_prompt(&self) -> bool {
        true
    }

    fn name(&self) -> String {
        "block stream".to_owned()
    }
}
