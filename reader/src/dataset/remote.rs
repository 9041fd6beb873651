//! From URLs to objects.

use std::io;
use std::sync::Arc;

use dally_format::error::{Error, ErrorKind, Result};
use dally_store::{Address, StoreOptions};

use super::listing::{Found, not_found};
use super::location::Location;
use super::log::Log;
use super::pattern::{Pattern, has_extension, has_wildcard};
use super::walk;
use crate::source::ObjectSource;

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

    /// What looks like a folder is asked for its versions first, since a listing of a versioned data
    /// set could take a request for each thousand of its files.
    pub fn find(&mut self, url: &str) -> Result<Found> {
        let address = Address::parse(url, self.options)?;
        let versioned = || match Found::at(Log::Store(address.clone())) {
            // An object may be read by those who may list nothing.
            Err(error) if is_denied(&error) || is_missing(&error) => Ok(None),
            found => found,
        };
        let is_folder = !address.is_web() && !has_wildcard(url) && !has_extension(url);
        if is_folder && let Some(found) = versioned()? {
            return Ok(found);
        }
        match self.list(url, address.clone()) {
            // The listing has come upon manifests.
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                versioned().ok().flatten().ok_or(error)
            }
            locations => locations.map(Found::Files),
        }
    }

    fn list(&mut self, url: &str, address: Address) -> Result<Vec<Location>> {
        let (name, is_web) = (address.to_string(), address.is_web());
        let path = if is_web { url.split('?').next().unwrap_or(url) } else { url };
        if !is_web && has_wildcard(url) {
            let (folder, pattern) = Pattern::split(url)?;
            let locations = matching(&Address::parse(folder, self.options)?, &pattern)?;
            if !locations.is_empty() {
                return Ok(locations);
            }
            let literal = self.object_or_folder(address);
            let unmatched = || not_found(format!("no file matches {name}"));
            return literal.map_err(|error| if is_missing(&error) { unmatched() } else { error });
        }
        if path.ends_with('/') || address.is_root() {
            let locations = matching(&address, &Pattern::default())?;
            let empty = || not_found(format!("there are no .dally files in {name}"));
            return if locations.is_empty() { Err(empty()) } else { Ok(locations) };
        }
        if is_web || self.trusts_extension && has_extension(url) {
            return Ok(vec![Location::Url(address)]);
        }
        self.object_or_folder(address)
    }

    fn object_or_folder(&mut self, address: Address) -> Result<Vec<Location>> {
        let in_folder = || matching(&address, &Pattern::default());
        let otherwise = match ObjectSource::open(&address) {
            Ok(source) if source.object.size() > 0 => {
                self.trusts_extension |= has_extension(address.key());
                return Ok(vec![Location::Object(Arc::new(source))]);
            }
            // Some stores keep an empty object for each folder.
            Ok(source) => Ok(vec![Location::Object(Arc::new(source))]),
            Err(error) if is_missing(&error) => Err(error),
            Err(error) => {
                // A policy that allows `folder/*` denies `folder` itself.
                if is_denied(&error) {
                    match in_folder() {
                        Ok(locations) if !locations.is_empty() => return Ok(locations),
                        Err(unlisted) if !is_denied(&unlisted) => return Err(unlisted),
                        _ => {}
                    }
                }
                self.trusts_extension = true;
                return Err(error);
            }
        };
        let locations = in_folder()?;
        if locations.is_empty() { otherwise } else { Ok(locations) }
    }
}

fn is_denied(error: &Error) -> bool {
    error.io_kind() == Some(io::ErrorKind::PermissionDenied)
}

fn is_missing(error: &Error) -> bool {
    error.io_kind() == Some(io::ErrorKind::NotFound)
}

fn matching(folder: &Address, pattern: &Pattern) -> Result<Vec<Location>> {
    let objects = walk::matching(folder, pattern)?.into_iter();
    Ok(objects.map(|object| Location::Object(Arc::new(ObjectSource::listed(object)))).collect())
}
