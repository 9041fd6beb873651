//! The end of a file: its schema and the list of its stripes.

use std::collections::BTreeSet;
use std::ops::Range;

use arrow_schema::SchemaRef;
use flatbuffers::FlatBufferBuilder;

use super::lookups::{read_subject, subject_args};
use super::{StripeBounds, VERSION, check_features, check_version, fb, parse, schema};
use crate::checksum::{crc32c, verify};
use crate::cursor::Cursor;
use crate::error::{Error, ErrorKind, Result, corrupt, over_limit};
use crate::layout::{Layout, Variants};
use crate::limits::{MAX_METADATA_BYTES, MAX_STRIPE_ROWS};
use crate::lookup::Subject;

/// Starts and ends a file. The line ends show a transfer that treated it as text.
pub const MAGIC: [u8; 8] = *b"DALLY\0\r\n";
/// The footer's length, the version, the checksum of the footer and those two, and the magic.
pub const TRAILER_BYTES: usize = 20;

/// Where a stripe is, and what is needed to start reading it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StripeEntry {
    /// Its start in the file.
    pub offset: u64,
    /// Its length.
    pub length: u64,
    /// Its rows.
    pub rows: u32,
    /// The length of the directory, which ends the stripe.
    pub directory_length: u32,
    /// The length of the header, which ends the directory.
    pub header_length: u32,
    /// The CRC32C of the header, which in turn vouches for every other part.
    pub header_checksum: u32,
    /// The CRC32C of the whole stripe, so that a copy can be checked without decoding.
    pub checksum: u32,
}

impl StripeEntry {
    /// Fails unless the lengths and the count of rows are possible.
    pub fn check(&self) -> Result<()> {
        if self.rows as usize > MAX_STRIPE_ROWS {
            return Err(over_limit(format!("a stripe has more than {MAX_STRIPE_ROWS} rows")));
        }
        if self.directory_length as usize > MAX_METADATA_BYTES {
            return Err(over_limit("a stripe's directory passes 1 GiB"));
        }
        let is_sound = self.rows > 0
            && self.header_length <= self.directory_length
            && u64::from(self.directory_length) <= self.length;
        if is_sound { Ok(()) } else { Err(corrupt("a stripe's entry is impossible")) }
    }

    /// Where it is in the file.
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.length
    }

    /// The last `bytes` of the stripe, counted from its start.
    pub fn tail(&self, bytes: u32) -> Range<u64> {
        self.length - u64::from(bytes)..self.length
    }
}

/// What a file's footer says.
#[derive(Clone, Debug)]
pub struct Footer {
    /// The format version in its trailer.
    pub version: u32,
    /// The table's schema.
    pub schema: SchemaRef,
    /// What each stripe must carry to belong to this schema.
    pub fingerprint: u64,
    /// How the schema's Variants are stored.
    pub variants: Variants,
    /// The stripes, in the order of their rows.
    pub stripes: Vec<StripeEntry>,
    /// Optional data by name, which a reader may ignore.
    pub sections: Vec<(String, Vec<u8>)>,
    /// What it repeats of the stripes.
    pub summary: Summary,
}

/// What a footer repeats of its stripes, so that reads can be planned without opening one.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// Where their bounds are.
    pub bounds: Option<StripeBounds>,
    /// What some stripe has an index of.
    pub indexed: BTreeSet<Subject>,
    /// Whether some stripe has a row copy.
    pub has_row_copy: bool,
}

impl Summary {
    fn read(footer: fb::Footer, data_end: u64) -> Result<Self> {
        let bounds = footer.bounds().map(|bounds| StripeBounds {
            stripes: bounds.stripes() as usize,
            shift: bounds.shift(),
            offset: bounds.pages_offset(),
            page_ends: bounds.page_ends().unwrap_or_default().iter().collect(),
            salt: bounds.salt(),
        });
        let stripes = footer.stripes().unwrap_or_default().len();
        bounds.iter().try_for_each(|bounds| bounds.check(stripes, data_end))?;
        let indexed = footer.indexes().into_iter().flatten().map(read_subject).collect();
        Ok(Self { bounds, indexed, has_row_copy: footer.has_row_copy() })
    }

    /// The fields of a footer that tell of it.
    fn write<'a>(&self, builder: &mut FlatBufferBuilder<'a>) -> fb::FooterArgs<'a> {
        let bounds = self.bounds.as_ref().map(|bounds| {
            let args = fb::StripeBoundsArgs {
                stripes: bounds.stripes as u32,
                shift: bounds.shift,
                pages_offset: bounds.offset,
                page_ends: Some(builder.create_vector(&bounds.page_ends)),
                salt: bounds.salt,
            };
            fb::StripeBounds::create(builder, &args)
        });
        let index = |subject| {
            let args = subject_args(builder, subject);
            fb::Index::create(builder, &args)
        };
        let indexes = Vec::from_iter(self.indexed.iter().map(index));
        let indexes = (!indexes.is_empty()).then(|| builder.create_vector(&indexes));
        fb::FooterArgs { bounds, indexes, has_row_copy: self.has_row_copy, ..Default::default() }
    }
}

impl Footer {
    /// A footer with no stripes yet. Fails if the schema cannot be stored.
    pub fn new(schema: SchemaRef) -> Result<Self> {
        let variants = Variants::ByPath;
        let (_, fingerprint) = schema::write(&schema, variants)?;
        Ok(Self::empty(schema, fingerprint, variants))
    }

    pub(super) fn empty(schema: SchemaRef, fingerprint: u64, variants: Variants) -> Self {
        let (stripes, sections, summary) = Default::default();
        Self { version: VERSION, schema, fingerprint, variants, stripes, sections, summary }
    }

    /// The nodes of its schema.
    pub fn layout(&self) -> Layout {
        Layout::new(&self.schema, self.variants)
    }

    /// A footer for some of its stripes that lie elsewhere, and so without sections or bounds.
    pub fn with_stripes(&self, stripes: Vec<StripeEntry>) -> Self {
        let (schema, own) = (self.schema.clone(), &self.summary);
        let summary = Summary { bounds: None, indexed: own.indexed.clone(), ..*own };
        Self { stripes, summary, ..Self::empty(schema, self.fingerprint, self.variants) }
    }

    /// The footer and the trailer.
    pub fn write(&self) -> Result<Vec<u8>> {
        let (schema, _) = schema::write(&self.schema, self.variants)?;
        let sections: usize =
            self.sections.iter().map(|(name, data)| name.len() + data.len()).sum();
        if schema.len() + sections + 64 * (self.stripes.len() + 16) > MAX_METADATA_BYTES {
            return Err(over_limit("the footer would pass 1 GiB"));
        }
        let mut builder = FlatBufferBuilder::new();
        let stripe = |entry: &StripeEntry| {
            let StripeEntry { offset, length, rows, directory_length, .. } = *entry;
            let StripeEntry { header_length, header_checksum, checksum, .. } = *entry;
            fb::Stripe::new(
                offset,
                length,
                rows,
                directory_length,
                header_length,
                header_checksum,
                checksum,
            )
        };
        let section = |(name, data): &(String, Vec<u8>)| {
            let (name, data) = (builder.create_string(name), builder.create_vector(data));
            fb::Section::create(
                &mut builder,
                &fb::SectionArgs { name: Some(name), data: Some(data) },
            )
        };
        let sections: Vec<_> = self.sections.iter().map(section).collect();
        let args = fb::FooterArgs {
            schema: Some(builder.create_vector(&schema)),
            stripes: Some(builder.create_vector_from_iter(self.stripes.iter().map(stripe))),
            sections: Some(builder.create_vector(&sections)),
            ..self.summary.write(&mut builder)
        };
        let footer = fb::Footer::create(&mut builder, &args);
        builder.finish_minimal(footer);
        let mut bytes = builder.finished_data().to_vec();
        bytes.extend((bytes.len() as u32).to_le_bytes());
        bytes.extend(self.version.to_le_bytes());
        bytes.extend(crc32c(&bytes).to_le_bytes());
        bytes.extend(MAGIC);
        Ok(bytes)
    }

    /// The length of footer and trailer, from the last bytes of a file of `size`.
    pub fn length(tail: &[u8], size: u64) -> Result<usize> {
        let Some(trailer) = tail.last_chunk::<TRAILER_BYTES>().filter(|end| end.ends_with(&MAGIC))
        else {
            let cause = match tail {
                [] => "not a Dally file: it is empty",
                [.., b'P', b'A', b'R', b'1'] => "not a Dally file but a Parquet file",
                [.., b'A', b'R', b'R', b'O', b'W', b'1'] => "not a Dally file but an Arrow file",
                _ => "not a Dally file, or one that is cut short",
            };
            return Err(Error::new(ErrorKind::Corrupt, cause));
        };
        let length = Cursor::new(trailer).u32()? as usize;
        // No checksum has vouched for the length yet, so damage is the likelier cause.
        if length > MAX_METADATA_BYTES {
            return Err(corrupt(format!("a footer of {length} bytes passes 1 GiB")));
        }
        if (length + TRAILER_BYTES + MAGIC.len()) as u64 > size {
            return Err(corrupt(format!("a footer of {length} bytes does not fit")));
        }
        Ok(length + TRAILER_BYTES)
    }

    /// Reads the last [`Self::length`] bytes of a file of `size`.
    pub fn read(bytes: &[u8], size: u64) -> Result<Self> {
        let length = bytes.len() - TRAILER_BYTES;
        let mut trailer = Cursor::new(&bytes[length + 4..]);
        let (version, checksum) = (trailer.u32()?, trailer.u32()?);
        verify(&bytes[..length + 8], checksum, "the footer")?;
        check_version(version)?;
        let footer = parse::<fb::Footer>(&bytes[..length], "the footer")?;
        check_features(footer.required_features())?;
        let (schema, fingerprint, variants) =
            schema::read(footer.schema().unwrap_or_default().bytes())?;
        let data_end = size - bytes.len() as u64;
        let stripe = |stripe: &fb::Stripe| {
            let entry = StripeEntry {
                offset: stripe.offset(),
                length: stripe.length(),
                rows: stripe.rows(),
                directory_length: stripe.directory_length(),
                header_length: stripe.header_length(),
                header_checksum: stripe.header_checksum(),
                checksum: stripe.checksum(),
            };
            if entry.offset.saturating_add(entry.length) > data_end {
                return Err(corrupt("a stripe lies outside the file"));
            }
            entry.check().map(|()| entry)
        };
        let section = |section: fb::Section| {
            let data = section.data().unwrap_or_default().bytes();
            (section.name().unwrap_or_default().to_owned(), data.to_vec())
        };
        Ok(Self {
            version,
            schema: schema.into(),
            fingerprint,
            variants,
            stripes: footer.stripes().into_iter().flatten().map(stripe).collect::<Result<_>>()?,
            sections: footer.sections().into_iter().flatten().map(section).collect(),
            summary: Summary::read(footer, data_end)?,
        })
    }
}
