//! What a stripe's header says of its indexes and its row copy.

use std::ops::Range;

use flatbuffers::{FlatBufferBuilder, WIPOffset};

use super::directory::Frame;
use super::directory_writer::entry;
use super::{fb, parse};
use crate::checksum::{SEAL_BYTES, verify};
use crate::error::{Result, corrupt};
use crate::extents::Extents;
use crate::lookup::{Index, Subject};
use crate::stream::Stream;

/// What a stripe has for finding and fetching a few rows.
#[derive(Clone, Debug, Default)]
pub struct Lookups {
    /// Its indexes.
    pub indexes: Vec<Index>,
    /// Its rows once more, in blocks.
    pub row_copy: Option<RowCopy>,
}

/// Where the parts of a [row copy](crate::row_copy) are.
#[derive(Clone, Debug, Default)]
pub struct RowCopy {
    /// The bodies of all bands.
    pub blocks: Range<u64>,
    /// How many blocks those have.
    pub block_count: u32,
    /// The decoded size of all rows.
    pub weight: u64,
    /// The common values.
    pub pool: Stream,
    /// The list of bands, which follows the pool and the bands' heads.
    pub bands: Range<u64>,
    /// The CRC32C of that list.
    pub bands_checksum: u32,
}

impl RowCopy {
    /// Where all of it is.
    pub fn range(&self) -> Range<u64> {
        self.blocks.start..self.bands.end
    }

    /// All but the blocks.
    pub fn guide(&self) -> Range<u64> {
        self.blocks.end..self.bands.end
    }

    pub(super) fn read(&self, extents: &Extents, frame: Frame) -> Result<Vec<Stream>> {
        // A copy, since what is verified once must not lie in a mapping.
        let bytes = extents.get(&self.bands)?.to_vec();
        verify(&bytes, self.bands_checksum, "the list of bands")?;
        let listed = parse::<fb::Bands>(&bytes, "the list of bands")?.streams().unwrap_or_default();
        let bands: Vec<_> =
            listed.iter().map(|one| frame.stream(one, &[])).collect::<Result<_>>()?;
        let rows: u64 = bands.iter().map(|band| u64::from(band.rows)).sum();
        if rows != u64::from(frame.rows) || !bands.iter().all(Stream::exists) {
            return Err(corrupt("the bands do not have their stripe's rows"));
        }
        Ok(bands)
    }
}

/// The list of a row copy's bands.
pub fn write_bands(bands: &[Stream]) -> Vec<u8> {
    let mut builder = FlatBufferBuilder::new();
    let streams = Vec::from_iter(bands.iter().map(|band| entry(band, &mut Vec::new())));
    let args = fb::BandsArgs { streams: Some(builder.create_vector(&streams)) };
    let root = fb::Bands::create(&mut builder, &args);
    builder.finish_minimal(root);
    builder.finished_data().to_vec()
}

pub(super) fn read_subject(index: fb::Index) -> Subject {
    Subject { node: index.node() as usize, key: index.key().map(|key| key.bytes().to_vec()) }
}

pub(super) fn subject_args<'a>(
    builder: &mut FlatBufferBuilder<'a>,
    subject: &Subject,
) -> fb::IndexArgs<'a> {
    let key = subject.key.as_ref().map(|key| builder.create_vector(key));
    fb::IndexArgs { node: subject.node as u32, key, ..Default::default() }
}

impl Lookups {
    pub(super) fn read(header: fb::StripeHeader, frame: Frame, nodes: usize) -> Result<Self> {
        let index = |index: fb::Index| {
            let (pages, length, subject) =
                (index.pages(), index.page_length(), read_subject(index));
            if pages == 0 || length as usize <= SEAL_BYTES || subject.node >= nodes {
                return Err(corrupt("an index's entry is impossible"));
            }
            let range = frame.range(index.offset(), u64::from(pages) * u64::from(length))?;
            Ok(Index { subject, range, pages, salt: index.salt() })
        };
        let row_copy = |copy: fb::RowCopy| {
            let blocks = frame.range(copy.blocks_offset(), copy.blocks_length())?;
            let bands = frame.range(copy.bands_offset(), copy.bands_length().into())?;
            let pool = copy.pool().map_or(Ok(Stream::default()), |pool| frame.stream(pool, &[]))?;
            if bands.start < blocks.end || copy.blocks() == 0 || nodes == 0 {
                return Err(corrupt("the row copy's entry is impossible"));
            }
            let (block_count, weight, bands_checksum) =
                (copy.blocks(), copy.weight(), copy.bands_checksum());
            Ok(RowCopy { blocks, block_count, weight, pool, bands, bands_checksum })
        };
        Ok(Self {
            indexes: header.indexes().into_iter().flatten().map(index).collect::<Result<_>>()?,
            row_copy: header.row_copy().map(row_copy).transpose()?,
        })
    }

    /// The fields of a header that tell of them.
    pub(super) fn write<'a>(
        &self,
        builder: &mut FlatBufferBuilder<'a>,
    ) -> fb::StripeHeaderArgs<'a> {
        let index = |index: &Index| {
            let args = fb::IndexArgs {
                offset: index.range.start,
                pages: index.pages,
                page_length: index.page_length() as u32,
                salt: index.salt,
                ..subject_args(builder, &index.subject)
            };
            fb::Index::create(builder, &args)
        };
        let indexes: Vec<WIPOffset<_>> = self.indexes.iter().map(index).collect();
        let indexes = (!indexes.is_empty()).then(|| builder.create_vector(&indexes));
        let row_copy = self.row_copy.as_ref().map(|copy| {
            let pool = entry(&copy.pool, &mut Vec::new());
            let args = fb::RowCopyArgs {
                blocks_offset: copy.blocks.start,
                blocks_length: copy.blocks.end - copy.blocks.start,
                blocks: copy.block_count,
                weight: copy.weight,
                pool: copy.pool.exists().then_some(&pool),
                bands_offset: copy.bands.start,
                bands_length: (copy.bands.end - copy.bands.start) as u32,
                bands_checksum: copy.bands_checksum,
            };
            fb::RowCopy::create(builder, &args)
        });
        fb::StripeHeaderArgs { indexes, row_copy, ..Default::default() }
    }
}
