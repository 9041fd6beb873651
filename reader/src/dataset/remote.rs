//! Files in object stores.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use dally_format::error::{Error, Result};
use dally_store::{Address, Object, StoreOptions};
use dally_threads::lock;

use super::listing::not_found;
use super::pattern::{Pattern, has_extension, has_wildcard};
use super::place::Place;
use super::walk;
use crate::file::REMOTE_TAIL_BYTES;
use crate::{Source, SourceProfile};

/// One version of an object.
pub(crate) struct ObjectSource {
    pub object: Object,
    /// What came with the answer to opening it, until the footer is read.
    tail: Mutex<Option<Bytes>>,
}

impl ObjectSource {
    pub fn open(address: &Address) -> Result<Self> {
        let opened = Object::open(address, REMOTE_TAIL_BYTES);
        let (object, tail) =
            opened.map_err(|error| error.context(format!("cannot open {address}")))?;
        Ok(Self { object, tail: Mutex::new(tail) })
    }
}

impl Source for ObjectSource {
    fn size(&self) -> io::Result<u64> {
        Ok(self.object.size())
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let (tail, size) = (lock(&self.tail).take(), self.object.size());
        match (tail, ranges) {
            (Some(tail), [range])
                if range.end == size && size - range.start == tail.len() as u64 =>
            {
                Ok(vec![tail])
            }
            _ => self.object.read(ranges).map_err(io::Error::other),
        }
    }

    fn profile(&self) -> SourceProfile {
        SourceProfile::remote()
    }

    fn name(&self) -> String {
        self.object.address().to_string()
    }
}

/// Tells objects from folders, which a store's URLs do not.
pub(super) struct Lister<'a> {
    options: &'a StoreOptions,
    /// Once one `.dally` URL has proved to be an object, or the store has failed to say, the others
    /// are not asked about.
    trusts_extension: bool,
}

impl<'a> Lister<'a> {
    pub fn new(options: &'a StoreOptions) -> Self {
        Self { options, trusts_extension: false }
    }

    pub fn list(&mut self, url: &str) -> Result<Vec<Place>> {
        let address = Address::parse(url, self.options)?;
        let (name, is_web) = (address.to_string(), address.is_web());
        let path = if is_web { url.split('?').next().unwrap_or(url) } else { url };
        if !is_web && has_wildcard(url) {
            let (folder, pattern) = Pattern::split(url)?;
            let places = matching(&Address::parse(folder, self.options)?, &pattern)?;
            if !places.is_empty() {
                return Ok(places);
            }
            let literal = self.object_or_folder(address);
            let unmatched = || not_found(format!("no file matches {name}"));
            return literal.map_err(|error| if is_missing(&error) { unmatched() } else { error });
        }
        if path.ends_with('/') || address.is_root() {
            let places = matching(&address, &Pattern::default())?;
            let empty = || not_found(format!("there are no .dally files in {name}"));
            return if places.is_empty() { Err(empty()) } else { Ok(places) };
        }
        if is_web || self.trusts_extension && has_extension(url) {
            return Ok(vec![Place::Url(address)]);
        }
        self.object_or_folder(address)
    }

    fn object_or_folder(&mut self, address: Address) -> Result<Vec<Place>> {
        let otherwise = match ObjectSource::open(&address) {
            Ok(source) if source.object.size() > 0 => {
                self.trusts_extension |= has_extension(address.key());
                return Ok(vec![Place::Object(Arc::new(source))]);
            }
            // Some stores keep an empty object for each folder.
            Ok(source) => Ok(vec![Place::Object(Arc::new(source))]),
            Err(error) if is_missing(&error) => Err(error),
            Err(error) => {
                self.trusts_extension = true;
                return Err(error);
            }
        };
        let places = matching(&address, &Pattern::default())?;
        if places.is_empty() { otherwise } else { Ok(places) }
    }
}

fn is_missing(error: &Error) -> bool {
    error.io_kind() == Some(io::ErrorKind::NotFound)
}

fn matching(folder: &Address, pattern: &Pattern) -> Result<Vec<Place>> {
    let source = |object| ObjectSource { object, tail: Mutex::default() };
    let objects = walk::matching(folder, pattern)?.into_iter();
    Ok(objects.map(|object| Place::Object(Arc::new(source(object)))).collect())
}
