//! The footer's section that lists each partition's segments.

use super::Partitioning;
use super::partitioning::MAX_PARTITIONS;
use crate::cursor::{Cursor, Put};
use crate::error::{Result, corrupt};
use crate::metadata::Footer;

/// Which partition each of a file's stripes belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionIndex {
    /// How the rows were divided.
    pub partitioning: Partitioning,
    /// One for each of the footer's stripes, which are in the order of the file.
    pub owners: Vec<u32>,
}

impl PartitionIndex {
    /// The name of its section in the footer.
    pub const SECTION: &str = "partitions";

    /// For a file with no stripes yet.
    pub fn new(partitioning: Partitioning) -> Self {
        Self { partitioning, owners: Vec::new() }
    }

    /// Adds the section to `footer`.
    pub fn write(&self, footer: &mut Footer) {
        let (Partitioning { rule, keys, count }, mut out) = (&self.partitioning, Vec::new());
        out.varint(*rule);
        out.varint(keys.len() as u64);
        keys.iter().for_each(|key| out.sized(key.as_bytes()));
        out.varint(*count as u64);
        let mut segments: Vec<_> = self.owners.iter().zip(&footer.stripes).collect();
        segments.sort_by_key(|(owner, _)| **owner);
        let mut rest = &segments[..];
        for partition in 0..*count as u32 {
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|(owner, _)| **owner == partition));
            out.varint(own.len() as u64);
            for (_, stripe) in own {
                out.varint(stripe.offset);
                out.varint(stripe.length);
            }
        }
        footer.sections.push((Self::SECTION.to_owned(), out));
    }

    /// The index in `footer`, if it has one. It must list every stripe exactly once.
    pub fn read(footer: &Footer) -> Result<Option<Self>> {
        let mut sections = footer.sections.iter().filter(|(name, _)| name == Self::SECTION);
        let index = match (sections.next(), sections.next()) {
            (None, _) => return Ok(None),
            (Some((_, bytes)), None) => Self::parse(&mut Cursor::new(bytes), footer),
            _ => Err(corrupt("there are two")),
        };
        index.map(Some).map_err(|error| error.context("the partition index"))
    }

    fn parse(from: &mut Cursor, footer: &Footer) -> Result<Self> {
        const NONE: u32 = u32::MAX;
        let (rule, mut keys) = (from.varint()?, Vec::new());
        for _ in 0..from.count(from.left())? {
            let key = str::from_utf8(from.bytes()?).map_err(|_| corrupt("a key is not UTF-8"))?;
            keys.push(key.to_owned());
        }
        let partitioning = Partitioning { rule, keys, count: from.count(MAX_PARTITIONS)? };
        if partitioning.count == 0 || rule < 2 && partitioning.keys.is_empty() != (rule == 0) {
            return Err(corrupt("its rule is impossible"));
        }
        let stripes = &footer.stripes;
        let mut owners = vec![NONE; stripes.len()];
        for partition in 0..partitioning.count as u32 {
            let mut next = 0;
            for _ in 0..from.count(stripes.len())? {
                let (offset, length) = (from.varint()?, from.varint()?);
                let found = stripes.binary_search_by_key(&offset, |stripe| stripe.offset).ok();
                let Some(stripe) = found.filter(|stripe| stripes[*stripe].length == length) else {
                    return Err(corrupt("a segment is not a stripe"));
                };
                if stripe < next || owners[stripe] != NONE {
                    return Err(corrupt("a segment is out of order or listed twice"));
                }
                (owners[stripe], next) = (partition, stripe + 1);
            }
        }
        if owners.contains(&NONE) {
            return Err(corrupt("a stripe is in no partition"));
        }
        if from.left() > 0 {
            return Err(corrupt("bytes follow the last partition"));
        }
        Ok(Self { partitioning, owners })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_schema::Schema;

    use super::*;
    use crate::error::ErrorKind;
    use crate::metadata::StripeEntry;

    /// By the hash of `k` into three: segments (8, 10) and (38, 30), none, and (18, 20).
    const BYTES: [u8; 14] = [1, 1, 1, b'k', 3, 2, 8, 10, 38, 30, 0, 1, 18, 20];

    fn footer(sections: &[&[u8]]) -> Footer {
        let stripe = |(offset, length)| StripeEntry { offset, length, ..StripeEntry::default() };
        Footer {
            summary: Default::default(),
            stripes: [(8, 10), (18, 20), (38, 30)].map(stripe).into(),
            sections: sections
                .iter()
                .map(|bytes| (PartitionIndex::SECTION.to_owned(), bytes.to_vec()))
                .collect(),
            ..Footer::new(Arc::new(Schema::empty())).unwrap()
        }
    }

    #[test]
    fn the_bytes_are_as_specified() {
        let partitioning = Partitioning::by_hash(["k"], 3).unwrap();
        let (index, mut written) =
            (PartitionIndex { partitioning, owners: vec![0, 2, 0] }, footer(&[]));
        index.write(&mut written);
        assert_eq!(written.sections, footer(&[&BYTES]).sections);
        assert_eq!(PartitionIndex::read(&written).unwrap(), Some(index));
    }

    #[test]
    fn an_index_that_does_not_list_each_stripe_once_is_refused() {
        let cuts = (0..BYTES.len()).map(|length| &BYTES[..length]);
        let wrong: [&[u8]; 9] = [
            &[0, 0, 1, 2, 8, 10, 18, 20],
            &[0, 0, 2, 3, 8, 10, 18, 20, 38, 30, 1, 8, 10],
            &[0, 0, 1, 3, 18, 20, 8, 10, 38, 30],
            &[0, 0, 1, 3, 8, 10, 18, 20, 38, 29],
            &[0, 0, 1, 3, 8, 10, 18, 20, 39, 30],
            &[0, 0, 1, 3, 8, 10, 18, 20, 38, 30, 0],
            &[1, 0, 1, 3, 8, 10, 18, 20, 38, 30],
            &[1, 1, 1, 0xFF, 1, 3, 8, 10, 18, 20, 38, 30],
            &[0, 0, 0xFF, 0xFF, 0xFF, 0xFF, 0x0F],
        ];
        for bytes in cuts.chain(wrong) {
            let error = PartitionIndex::read(&footer(&[bytes])).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Corrupt, "{bytes:?}");
        }
        assert!(PartitionIndex::read(&footer(&[&BYTES, &BYTES])).is_err());
    }

    #[test]
    fn segments_under_a_later_rule_can_still_be_found() {
        let index = PartitionIndex::read(&footer(&[&[&[7], &BYTES[1..]].concat()]));
        assert_eq!(index.unwrap().unwrap().owners, [0, 2, 0]);
    }
}
