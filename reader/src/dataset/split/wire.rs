//! A split as bytes.

use std::path::PathBuf;

use bytes::{Buf, BufMut};
use dally_format::checksum::crc32c;
use dally_format::error::{Result, invalid, unsupported};

use super::Split;
use crate::dataset::hive::Folders;
use crate::dataset::location::Locator;
use crate::file::Identity;

const MAGIC: &[u8] = b"DALLYSPLIT";
const VERSION: u8 = 1;

impl Split {
    /// A form to send to another process, for [`from_bytes`](Self::from_bytes). It is not for
    /// keeping, as another release of Dally may refuse it.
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
