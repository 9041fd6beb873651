//! Reading a file's footer, in one read or two.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use dally_format::error::Result;
use dally_format::metadata::{Footer, MAGIC};
use dally_memory::Scratch;

use super::{FileMetadata, Identity};
use crate::cost::CostModel;
use crate::io::{Answer, Machine, Purpose, Read, Span};
use crate::profile::SourceProfile;

/// Reads a guess at the file's end, and then whatever of the footer lies before that.
pub(crate) struct FooterReader {
    name: String,
    profile: SourceProfile,
    size: u64,
    /// A footer that need not be read again, if the file still has this identity.
    known: Option<(Identity, Arc<Footer>)>,
    /// What has been read, from the end backwards.
    pieces: Vec<Bytes>,
}

impl FooterReader {
    pub fn new(name: String, profile: SourceProfile, size: u64) -> Self {
        Self { name, profile, size, known: None, pieces: Vec::new() }
    }

    pub fn knowing(self, known: Option<(Identity, Arc<Footer>)>) -> Self {
        Self { known, ..self }
    }

    /// The bytes between these two distances from the end.
    fn need(&self, far: u64, near: u64) -> Answer<FileMetadata> {
        let wanted = vec![(self.size.saturating_sub(far)..self.size - near, Purpose::Metadata)];
        Answer::Need(Read::new(wanted, 0, &self.profile))
    }
}

impl Machine for FooterReader {
    type Output = FileMetadata;

    fn advance(&mut self, _: &mut Scratch) -> Result<Answer<FileMetadata>> {
        if self.pieces.is_empty() && self.size > 0 {
            return Ok(self.need(CostModel(&self.profile).tail_bytes(), 0));
        }
        let (size, tail) = (self.size, self.pieces.first().cloned().unwrap_or_default());
        let length = Footer::length(&tail, size)?;
        let checksum = (&tail[tail.len() - MAGIC.len() - size_of::<u32>()..]).get_u32_le();
        let identity = Identity { size, checksum };
        let footer = match (&self.known, tail.len().checked_sub(length), self.pieces.get(1)) {
            (Some((known, footer)), ..) if *known == identity => footer.clone(),
            (_, Some(before), _) => Footer::read(&tail[before..], size)?.into(),
            (_, None, Some(start)) => Footer::read(&[&start[..], &tail[..]].concat(), size)?.into(),
            (_, None, None) => return Ok(self.need(length as u64, tail.len() as u64)),
        };
        let mut file = FileMetadata::new(self.name.clone(), self.profile.clone(), footer);
        file.identity = identity;
        Ok(Answer::Ready(file.holding((size - tail.len() as u64, tail))))
    }

    fn receive(&mut self, spans: Vec<Span>, _: &mut Scratch) -> Result<()> {
        self.pieces.extend(spans.into_iter().map(|(_, bytes)| bytes));
        Ok(())
    }
}
