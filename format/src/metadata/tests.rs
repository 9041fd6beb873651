//! Metadata that is refused: what later versions may write, and what is too large.

use arrow_schema::Schema;
use flatbuffers::FlatBufferBuilder;

use super::{
    Directory, FlatEntry, Footer, MAGIC, NodeEntry, StripeEntry, fb, schema, write_directory,
};
use crate::checksum::crc32c;
use crate::error::{ErrorKind, Result};
use crate::extents::Extents;
use crate::limits::MAX_METADATA_BYTES;

fn footer(version: u32, features: &[&str]) -> Result<()> {
    let mut builder = FlatBufferBuilder::new();
    let features = Vec::from_iter(features.iter().map(|name| builder.create_string(name)));
    let args =
        fb::FooterArgs {
            required_features: Some(builder.create_vector(&features)),
            schema: Some(builder.create_vector(
                &schema::write(&Schema::empty(), crate::layout::Variants::ByPath)?.0,
            )),
            ..Default::default()
        };
    let root = fb::Footer::create(&mut builder, &args);
    builder.finish_minimal(root);
    let mut bytes = builder.finished_data().to_vec();
    bytes.extend([bytes.len() as u32, version].map(u32::to_le_bytes).concat());
    bytes.extend(crc32c(&bytes).to_le_bytes());
    bytes.extend(MAGIC);
    Footer::read(&bytes, 1000).map(drop)
}

/// It has a section that no version knows.
fn header(version: u32, features: &[&str]) -> Result<()> {
    let mut builder = FlatBufferBuilder::new();
    let features = Vec::from_iter(features.iter().map(|name| builder.create_string(name)));
    let (name, data) = (builder.create_string("sort index"), builder.create_vector(&[7u8]));
    let section = fb::SectionArgs { name: Some(name), data: Some(data) };
    let section = fb::Section::create(&mut builder, &section);
    let args = fb::StripeHeaderArgs {
        version,
        rows: 1,
        required_features: Some(builder.create_vector(&features)),
        sections: Some(builder.create_vector(&[section])),
        ..Default::default()
    };
    let root = fb::StripeHeader::create(&mut builder, &args);
    builder.finish_minimal(root);
    let (bytes, mut extents) = (builder.finished_data(), Extents::default());
    extents.extend([(0, bytes.to_vec().into())]);
    let entry = StripeEntry {
        length: bytes.len() as u64,
        rows: 1,
        header_length: bytes.len() as u32,
        header_checksum: crc32c(bytes),
        ..StripeEntry::default()
    };
    Directory::read(&entry, &extents, 0, 0).map(drop)
}

#[test]
fn later_versions_and_required_features_are_refused_by_name() {
    for read in [footer, header] {
        read(1, &[]).and(read(2, &[])).unwrap();
        for (outcome, name) in [(read(3, &[]), "version 3"), (read(1, &["sealed"]), "\"sealed\"")] {
            let error = outcome.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            assert!(error.to_string().contains(name), "{error}");
        }
    }
}

#[test]
fn metadata_that_no_reader_would_take_is_not_written() {
    let footer = |bytes| {
        let mut footer = Footer::new(Schema::empty().into())?;
        footer.sections.push(("large".into(), vec![0; bytes]));
        footer.write().map(drop)
    };
    let directory = |bytes| {
        let keys = vec![(vec![0; bytes], Default::default())];
        let flat = Some(Box::new(FlatEntry { keys, ..FlatEntry::default() }));
        write_directory(
            (&[NodeEntry { flat, ..NodeEntry::default() }], &Default::default()),
            0,
            1,
            0,
        )
        .map(drop)
    };
    for (write, name) in [(footer as fn(_) -> _, "footer"), (directory, "directory")] {
        write(1 << 20).unwrap();
        let error = write(MAX_METADATA_BYTES).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(error.to_string().contains(&format!("{name} would pass 1 GiB")), "{error}");
    }
}
