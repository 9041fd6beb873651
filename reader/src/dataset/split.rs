//! Pieces of a data set that other processes can read.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use bytes::{Buf, BufMut};
use dally_format::checksum::crc32c;
use dally_format::error::{Result, invalid, unsupported};
use dally_format::metadata::{StripeEntry, schema};

use super::files::Files;
use super::hive::Folders;
use super::member::{Commons, Member};
use super::place::{Locator, Place};
use super::{Dataset, DatasetOptions};
use crate::file::Identity;

const MAGIC: &[u8] = b"DALLYSPLIT";
const VERSION: u8 = 1;

/// Neighbouring stripes of one file, with all that is needed to read them as part of their data set.
///
/// It holds no store settings, but it does hold the file's path or whole URL. A password or a signed
/// query in that URL is in [`to_bytes`](Self::to_bytes) as plain text, so guard those bytes.
#[derive(Clone, PartialEq, Eq)]
pub struct Split {
    name: String,
    locator: Locator,
    identity: Identity,
    is_remote: bool,
    stripes: Range<usize>,
    rows: u64,
    bytes: u64,
    folders: Folders,
    /// The data set's, in its stored form, which all its splits share.
    schema: Arc<[u8]>,
    stored_columns: usize,
}

/// Cuts `stripes` into as many runs as `target` bytes go into them, as evenly as they allow.
fn divide(stripes: &[StripeEntry], target: u64) -> Vec<Range<usize>> {
    let total: u128 = stripes.iter().map(|stripe| u128::from(stripe.length)).sum();
    let target = u128::from(target.max(1));
    let count = ((total + target / 2) / target).max(1);
    let (mut runs, mut before, mut last) = (Vec::<Range<usize>>::new(), 0, None);
    for (place, stripe) in stripes.iter().enumerate() {
        // A stripe goes to the share in which its middle lies.
        let share = (before + u128::from(stripe.length) / 2) * count / total.max(1);
        before += u128::from(stripe.length);
        match runs.last_mut() {
            Some(run) if last == Some(share) => run.end = place + 1,
            _ => runs.push(place..place + 1),
        }
        last = Some(share);
    }
    runs
}

pub(super) fn splits(files: &Files, target: u64) -> Result<Vec<Split>> {
    let schema: Arc<[u8]> = schema::write(&files.schema)?.0.into();
    let of_files = files.describe(|member, file| {
        files.check(member, file)?;
        let own = member.stripes_of(file);
        let stripes = &file.footer.stripes[own.clone()];
        let split = |run: Range<usize>| Split {
            name: member.name.clone(),
            locator: member.place.locator(),
            identity: file.identity,
            is_remote: files.is_remote,
            stripes: own.start + run.start..own.start + run.end,
            rows: stripes[run.clone()].iter().map(|stripe| u64::from(stripe.rows)).sum(),
            bytes: stripes[run].iter().map(|stripe| stripe.length).sum(),
            folders: member.folders.clone(),
            schema: schema.clone(),
            stored_columns: files.stored.fields().len(),
        };
        Ok(divide(stripes, target).into_iter().map(split).collect::<Vec<_>>())
    })?;
    Ok(of_files.into_iter().flatten().collect())
}

impl Split {
    /// The file, as [`Dataset::files`] names it.
    pub fn file(&self) -> &str {
        &self.name
    }

    /// Which of the file's stripes.
    pub fn stripes(&self) -> Range<usize> {
        self.stripes.clone()
    }

    /// How many rows.
    pub fn num_rows(&self) -> u64 {
        self.rows
    }

    /// How many bytes the stripes take in the file.
    pub fn num_bytes(&self) -> u64 {
        self.bytes
    }

    /// A data set of only these rows, with the schema and the folder columns of the whole.
    ///
    /// Nothing is read until it is scanned, and a scan fails if the file has been replaced. Of the
    /// `options`, only those that say how to reach the file apply.
    pub fn open(&self, options: DatasetOptions) -> Result<Dataset> {
        let schema: SchemaRef = schema::read(&self.schema)?.0.into();
        let stored = schema.fields().iter().take(self.stored_columns).cloned();
        let place = Place::from_locator(&self.locator, &options)?;
        let mut member = Member::new(place, self.folders.clone());
        (member.stripes, member.identity) = (Some(self.stripes()), self.identity.into());
        member.name.clone_from(&self.name);
        Ok(Dataset(Arc::new(Files {
            members: vec![member],
            commons: Commons::new(options),
            counters: Arc::default(),
            stored: Arc::new(Schema::new(stored.collect::<Vec<_>>())),
            schema,
            unites_by_name: true,
            is_remote: self.is_remote,
            stripes_a_file: self.stripes.len(),
        })))
    }

    /// A form to send to another process, for [`from_bytes`](Self::from_bytes).
    pub fn to_bytes(&self) -> Vec<u8> {
        let (kind, location) = match &self.locator {
            Locator::Path(path) => (0, path.as_os_str().as_encoded_bytes()),
            Locator::Own(name) => (1, name.as_bytes()),
            Locator::Url(url) => (2, url.as_bytes()),
        };
        let mut out = [MAGIC, &[VERSION, kind, self.is_remote.into()]].concat();
        let Identity { size, checksum } = self.identity;
        let counts =
            [self.stripes.start, self.stripes.end, self.stored_columns, self.folders.0.len()];
        let numbers = [size, checksum.into(), self.rows, self.bytes].into_iter();
        numbers.chain(counts.map(|count| count as u64)).for_each(|number| out.put_u64_le(number));
        for bytes in [self.name.as_bytes(), location, &self.schema] {
            put_sized(&mut out, bytes);
        }
        for (key, value) in &self.folders.0 {
            put_sized(&mut out, key.as_bytes());
            out.put_u8(value.is_some().into());
            put_sized(&mut out, value.as_deref().unwrap_or_default().as_bytes());
        }
        out.put_u32_le(crc32c(&out));
        out
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let wrong = || invalid("these bytes are not a Dally split, or one that is damaged");
        let (body, checksum) = bytes.split_last_chunk().ok_or_else(wrong)?;
        let is_sound = crc32c(body) == u32::from_le_bytes(*checksum);
        match body.strip_prefix(MAGIC).filter(|_| is_sound).ok_or_else(wrong)? {
            [VERSION, rest @ ..] => Self::read(rest).ok_or_else(wrong),
            _ => Err(unsupported("this split")),
        }
    }

    fn read(mut from: &[u8]) -> Option<Self> {
        let from = &mut from;
        let (kind, is_remote) = (from.try_get_u8().ok()?, from.try_get_u8().ok()? != 0);
        let mut number = || from.try_get_u64_le().ok();
        let identity = Identity { size: number()?, checksum: number()?.try_into().ok()? };
        let (rows, bytes) = (number()?, number()?);
        let mut count = || usize::try_from(number()?).ok();
        let (stripes, stored_columns, folders) = (count()?..count()?, count()?, count()?);
        let name = take_text(from)?;
        let locator = match kind {
            0 => Locator::Path(to_path(take_sized(from)?)?),
            1 => Locator::Own(take_text(from)?),
            2 => Locator::Url(take_text(from)?),
            _ => return None,
        };
        let schema = take_sized(from)?.into();
        let folder = |_| {
            let (key, has_value) = (take_text(from)?, from.try_get_u8().ok()? != 0);
            Some((key, has_value.then_some(take_text(from)?)))
        };
        let folders = Folders((0..folders).map(folder).collect::<Option<_>>()?);
        (!stripes.is_empty()).then_some(Self {
            name,
            locator,
            identity,
            is_remote,
            stripes,
            rows,
            bytes,
            folders,
            schema,
            stored_columns,
        })
    }
}

fn put_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    out.put_u64_le(bytes.len() as u64);
    out.put_slice(bytes);
}

fn take_sized<'a>(from: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(from.try_get_u64_le().ok()?).ok()?;
    from.split_off(..length)
}

fn take_text(from: &mut &[u8]) -> Option<String> {
    str::from_utf8(take_sized(from)?).ok().map(str::to_owned)
}

#[cfg(unix)]
fn to_path(bytes: &[u8]) -> Option<PathBuf> {
    Some(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into())
}

#[cfg(not(unix))]
fn to_path(bytes: &[u8]) -> Option<PathBuf> {
    str::from_utf8(bytes).ok().map(PathBuf::from)
}

impl fmt::Debug for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut split = f.debug_struct("Split");
        split.field("file", &self.name).field("stripes", &self.stripes);
        split.field("rows", &self.rows).field("bytes", &self.bytes).finish_non_exhaustive()
    }
}
