//! Files that no writer would make.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use dally::arrow::array::RecordBatch;
use dally::arrow::datatypes::{DataType, Field, Schema};
use dally::{Bytes, Result, Scan, Table, WriteOptions};
use dally_format::checksum::crc32c;
use dally_format::extents::Extents;
use dally_format::layout::Variants;
use dally_format::metadata::{Directory, Footer, MAGIC, schema};
use dally_format::stream::Stream;

use super::batches::file_of;
use super::untrusted::{Subject, Way, query_file, read_file, unchecked};
use super::{Random, Rows};

/// Places in a stream's entry, from `dally.fbs`.
pub const ROWS: usize = 32;
pub const WEIGHT: usize = 36;
pub const NULLS: usize = 44;

pub fn varint(number: usize) -> Vec<u8> {
    match number {
        ..0x80 => vec![number as u8],
        _ => [vec![number as u8 | 0x80], varint(number >> 7)].concat(),
    }
}

fn place_of(part: &[u8], file: &[u8]) -> usize {
    file.windows(part.len()).position(|bytes| bytes == part).unwrap()
}

/// A file with right checksums and no rows, whose schema has this structure and no metadata.
pub fn file_of_structure(structure: &[u8]) -> Vec<u8> {
    let wanted = [&varint(structure.len()), structure, &vec![0; structure.len()]].concat();
    let roomy = Schema::new(vec![Field::new("x".repeat(wanted.len()), DataType::Null, true)]);
    let stored = schema::write(&roomy, Variants::ByPath).unwrap().0;
    let mut footer = Footer::new(roomy.into()).unwrap().write().unwrap();
    let (start, end) = (place_of(&stored, &footer), footer.len() - MAGIC.len() - 4);
    footer[start..][..wanted.len()].copy_from_slice(&wanted);
    let checksum = crc32c(&footer[..end]);
    footer[end..][..4].copy_from_slice(&checksum.to_le_bytes());
    [&MAGIC[..], &footer].concat()
}

/// A file as release 0.1.0 stored it, whose Variant columns are the structs that they are in Arrow.
pub fn file_of_variants_as_structs(batch: &RecordBatch, options: WriteOptions) -> Bytes {
    let bare =
        |own: &Arc<Field>| Field::new(own.name(), own.data_type().clone(), own.is_nullable());
    let schema = Schema::new(Vec::from_iter(batch.schema().fields().iter().map(bare)));
    let structs = RecordBatch::try_new(schema.into(), batch.columns().into()).unwrap();
    let mut file = Forgery::of(&file_of(&structs, options).unwrap());
    (file.footer.schema, file.footer.variants) = (batch.schema(), Variants::AsStructs);
    file.file().unwrap().into()
}

/// A file whose footer and first stripe can be changed at will.
pub struct Forgery {
    /// All that comes before the footer.
    pub bytes: Vec<u8>,
    pub footer: Footer,
}

impl Forgery {
    pub fn of(file: &[u8]) -> Self {
        let size = file.len() as u64;
        let (bytes, end) = file.split_at(file.len() - Footer::length(file, size).unwrap());
        Self { bytes: bytes.to_vec(), footer: Footer::read(end, size).unwrap() }
    }

    pub fn stream(&self, node: usize) -> Stream {
        let (stripe, nodes) = (&self.footer.stripes[0], self.footer.layout().nodes());
        let mut extents = Extents::default();
        extents.extend([(0, self.bytes[stripe.offset as usize..].to_vec().into())]);
        let directory = Directory::read(stripe, &extents, self.footer.fingerprint, nodes).unwrap();
        let page = unchecked(|| directory.page(&extents, Directory::page_of(node))).unwrap();
        page.dictionary(node).unwrap()
    }

    /// Overwrites the stripe's bytes from `offset`.
    pub fn put(&mut self, offset: u64, bytes: &[u8]) {
        let start = (self.footer.stripes[0].offset + offset) as usize;
        self.bytes[start..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Overwrites a field of a node's entry.
    pub fn set(&mut self, node: usize, field: usize, value: u32) {
        let Stream { body, head, .. } = self.stream(node);
        let entry = place_of(&[body.start, head.start].map(u64::to_le_bytes).concat(), &self.bytes);
        self.bytes[entry + field..][..4].copy_from_slice(&value.to_le_bytes());
    }

    pub fn file(&self) -> Result<Vec<u8>> {
        Ok([self.bytes.clone(), self.footer.write()?].concat())
    }

    /// Reads it as if all its checksums were right.
    pub fn read(&self, query: impl FnOnce(Scan) -> Scan) -> Result<Rows> {
        let table = Table::from_bytes(self.file()?)?;
        unchecked(|| Rows::read(&query(table.scan().threads(1))))
    }
}

/// Changes the byte at each of `places` behind its checksums, and queries the file.
pub fn assert_changed_file_is_survived(
    name: &str,
    sound: &Bytes,
    places: impl ExactSizeIterator<Item = usize>,
) {
    let subjects = Subject::all(&Table::from_bytes(sound.clone()).unwrap());
    assert_changes_are_survived(name, sound, places, |changed, random| {
        for _ in 0..8 {
            query_file(changed, &random.pick(&subjects), Way(random.bits() as u32));
        }
        read_file(changed)
    });
}

/// `read` says whether it could read everything.
pub fn assert_changes_are_survived(
    name: &str,
    sound: &[u8],
    places: impl ExactSizeIterator<Item = usize>,
    read: impl Fn(&[u8], &mut Random) -> bool,
) {
    assert!(read(sound, &mut Random::new(0)), "{name}");
    let is_read = |&place: &usize| {
        let (mut changed, random) = (sound.to_vec(), &mut Random::new(place as u64));
        changed[place] ^= [1 << (place % 8), 0xFF][place / 8 % 2];
        let outcome = catch_unwind(AssertUnwindSafe(|| read(&changed, random)));
        outcome.unwrap_or_else(|_| panic!("{name}: byte {place}"))
    };
    let (count, readable) = (places.len(), places.filter(is_read).count());
    assert!(readable > count / 10, "{name}: the checksums are in the way");
}
