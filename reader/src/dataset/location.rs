//! Where a file of a data set is, and how to reach it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use dally_format::error::{Error, Result, invalid};
use dally_names::url::is_url;
#[cfg(feature = "object-store")]
use dally_store::Address;

use super::DatasetOptions;
use super::hive::Folders;
#[cfg(feature = "object-store")]
use crate::source::ObjectSource;
use crate::source::{FileSource, MmapSource, Source};

pub(super) enum Location {
    /// As it was given, and in a form that does not depend on the working folder.
    Path { given: PathBuf, absolute: PathBuf },
    /// A name for the caller's opener.
    Own(String),
    #[cfg(feature = "object-store")]
    Url(Address),
    #[cfg(feature = "object-store")]
    Object(Arc<ObjectSource>),
}

/// A location in a form that another process can use.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Locator {
    Path(PathBuf),
    Own(String),
    Url(String),
}

/// If this has not changed, a file's footer need not be read again.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
    inode: u64,
}

impl Stamp {
    fn of(path: &Path) -> Self {
        let Ok(found) = fs::metadata(path) else { return Self::default() };
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(&found);
        #[cfg(not(unix))]
        let inode = 0;
        Self { size: found.len(), modified: found.modified().ok(), inode }
    }
}

/// The text of `path`, if it starts with a scheme and `://`.
pub(super) fn as_url(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| is_url(text))
}

impl Location {
    pub fn path(path: &Path) -> Result<Self> {
        Ok(Self::Path { given: path.to_owned(), absolute: std::path::absolute(path)? })
    }

    #[cfg(feature = "object-store")]
    pub fn url(url: &str, options: &DatasetOptions) -> Result<Self> {
        Address::parse(url, &options.store).map(Self::Url)
    }

    #[cfg(not(feature = "object-store"))]
    pub fn url(url: &str, _: &DatasetOptions) -> Result<Self> {
        let url = dally_format::error::without_secrets(url);
        Err(invalid(format!("cannot open {url}: URLs need Dally's `object-store` feature")))
    }

    pub fn name(&self) -> String {
        match self {
            Self::Path { given, .. } => given.display().to_string(),
            Self::Own(name) => name.clone(),
            #[cfg(feature = "object-store")]
            Self::Url(address) => address.to_string(),
            #[cfg(feature = "object-store")]
            Self::Object(source) => source.name(),
        }
    }

    /// What opens it again: unlike its name, with any secret and any byte that is not UTF-8.
    pub fn path_or_url(&self) -> PathBuf {
        match (self, self.locator()) {
            (Self::Path { given, .. }, _) => given.clone(),
            (_, Locator::Path(path)) => path,
            (_, Locator::Own(text) | Locator::Url(text)) => text.into(),
        }
    }

    pub fn folders(&self) -> Folders {
        match self {
            Self::Path { .. } | Self::Own(_) => Folders::of(&self.name()),
            #[cfg(feature = "object-store")]
            Self::Url(address) => Folders::of(address.key()),
            #[cfg(feature = "object-store")]
            Self::Object(source) => Folders::of(source.object.address().key()),
        }
    }

    pub fn is_in_store(&self) -> bool {
        !matches!(self, Self::Path { .. } | Self::Own(_))
    }

    pub fn locator(&self) -> Locator {
        match self {
            Self::Path { absolute, .. } => Locator::Path(absolute.clone()),
            Self::Own(name) => Locator::Own(name.clone()),
            #[cfg(feature = "object-store")]
            Self::Url(address) => Locator::Url(address.url()),
            #[cfg(feature = "object-store")]
            Self::Object(source) => Locator::Url(source.object.address().url()),
        }
    }

    pub fn from_locator(locator: &Locator, options: &DatasetOptions) -> Result<Self> {
        match locator {
            Locator::Path(path) => Self::path(path),
            Locator::Own(name) => Ok(Self::Own(name.clone())),
            Locator::Url(url) => Self::url(url, options),
        }
    }

    pub fn connect(&self, options: &DatasetOptions) -> Result<(Arc<dyn Source>, Stamp)> {
        match self {
            Self::Path { absolute, .. } => {
                let stamp = Stamp::of(absolute);
                if options.maps_files {
                    return Ok((Arc::new(MmapSource::open(absolute)?), stamp));
                }
                Ok((Arc::new(FileSource::open(absolute)?), stamp))
            }
            Self::Own(name) => {
                let connect = || {
                    let opener = options.opener.as_ref();
                    let source =
                        opener.ok_or_else(|| invalid("the options have no opener"))?(name)?;
                    let size = source.size()?;
                    Ok((source, Stamp { size, ..Stamp::default() }))
                };
                connect().map_err(|error: Error| error.context(format!("cannot open {name}")))
            }
            #[cfg(feature = "object-store")]
            Self::Url(address) => Ok((Arc::new(ObjectSource::open(address)?), Stamp::default())),
            #[cfg(feature = "object-store")]
            Self::Object(source) => Ok((source.clone(), Stamp::default())),
        }
    }
}
