//! Finding and reading the manifests of a versioned data set, on a disk or in a store.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use bytes::Bytes;
use dally_format::error::{Error, Result, invalid, over_limit};
use dally_format::limits::MAX_METADATA_BYTES;
use dally_format::metadata::manifest::{
    DATA, DataFile, Manifest, VERSIONS, expect_version, version_named,
};
use dally_names::url::local_path;

use super::DatasetOptions;
use super::listing::not_found;
use super::location::{Location, as_url};

/// How often a reader starts again because a vacuum has removed what was just the latest version.
const MOST_ATTEMPTS: usize = 100;

/// The folder of a versioned data set. Names within it have `/` between their parts.
#[derive(Clone)]
pub enum Log {
    /// On a disk.
    Disk {
        /// For messages.
        given: PathBuf,
        /// In a form that does not depend on the working folder.
        absolute: PathBuf,
    },
    /// In a store.
    #[cfg(feature = "object-store")]
    Store(dally_store::Address),
}

/// A manifest, with all its files.
pub struct Snapshot {
    /// The manifest.
    pub manifest: Manifest,
    /// Those of its list, and then its own.
    pub files: Vec<DataFile>,
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn read_file(path: &Path) -> Result<Option<Bytes>> {
    let mut file = match fs::File::open(path) {
        Err(error) if is_absent(&error) => return Ok(None),
        file => file?,
    };
    if file.metadata()?.len() > MAX_METADATA_BYTES as u64 {
        return Err(over_limit("it passes 1 GiB"));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(Some(bytes.into()))
}

fn versions_in(folder: &Path) -> Result<Vec<u64>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if is_absent(&error) => return Ok(Vec::new()),
        entries => entries?,
    };
    let version = |entry: fs::DirEntry| version_named(entry.file_name().to_str()?);
    Ok(entries.filter_map(|entry| entry.map(version).transpose()).collect::<io::Result<_>>()?)
}

impl Log {
    /// The folder at a path or a URL, which need not exist. Nothing is read.
    pub fn at(folder: &Path, options: &DatasetOptions) -> Result<Self> {
        match as_url(folder) {
            None => Self::on_disk(folder),
            Some(url) if let Some(path) = local_path(url) => Self::on_disk(Path::new(&path)),
            #[cfg(feature = "object-store")]
            Some(url) => dally_store::Address::parse(url, &options.store).map(Self::Store),
            #[cfg(not(feature = "object-store"))]
            Some(url) => Location::url(url, options).and_then(|_| Self::on_disk(folder)),
        }
    }

    pub(super) fn on_disk(folder: &Path) -> Result<Self> {
        Ok(Self::Disk { given: folder.to_owned(), absolute: std::path::absolute(folder)? })
    }

    /// Where a file of the data set is.
    pub(super) fn locate(&self, file: &DataFile) -> Result<Location> {
        let name = format!("{DATA}/{}", file.path);
        Ok(match self {
            Self::Disk { given, absolute } => {
                Location::Path { given: given.join(&name), absolute: absolute.join(&name) }
            }
            #[cfg(feature = "object-store")]
            Self::Store(folder) => Location::Url(folder.join(&name)?),
        })
    }

    /// What errors call something in the folder.
    pub fn name_of(&self, name: &str) -> String {
        format!("{}/{name}", self.to_string().trim_end_matches('/'))
    }

    /// All of a small file, unless there is none.
    pub fn read(&self, name: &str) -> Result<Option<Bytes>> {
        let bytes = match self {
            Self::Disk { absolute, .. } => read_file(&absolute.join(name)),
            #[cfg(feature = "object-store")]
            Self::Store(folder) => folder.join(name)?.get(MAX_METADATA_BYTES as u64),
        };
        bytes.map_err(|error| error.context(format!("cannot read {}", self.name_of(name))))
    }

    /// The number of the latest version, unless there is none.
    pub fn latest(&self) -> Result<Option<u64>> {
        let versions = match self {
            Self::Disk { absolute, .. } => versions_in(&absolute.join(VERSIONS)),
            #[cfg(feature = "object-store")]
            Self::Store(folder) => (folder.join(VERSIONS)?)
                .first_names(|name| version_named(name).is_some())
                .map(|names| names.iter().filter_map(|name| version_named(name)).collect()),
        };
        let failed = |error: Error| error.context(format!("cannot list {self}"));
        Ok(versions.map_err(failed)?.into_iter().max())
    }

    /// As [`Self::latest`], for a data set that must exist.
    pub fn expect_latest(&self) -> Result<u64> {
        self.latest()?.ok_or_else(|| not_found(format!("there is no versioned data set in {self}")))
    }

    /// A version's manifest, unless there is none.
    pub fn manifest(&self, version: u64) -> Result<Option<Manifest>> {
        let name = Manifest::path(version);
        let manifest = self.read(&name)?.map(|bytes| Manifest::of_version(&bytes, version));
        manifest.transpose().map_err(|error| error.context(self.name_of(&name)))
    }

    /// All files of a version, in the order of its rows.
    pub fn files(&self, manifest: &Manifest) -> Result<Vec<DataFile>> {
        let Some(name) = manifest.list_path() else { return manifest.all_files(&[]) };
        let missing = || not_found(format!("{} is missing", self.name_of(&name)));
        let files = manifest.all_files(&self.read(&name)?.ok_or_else(missing)?);
        files.map_err(|error| error.context(self.name_of(&name)))
    }

    /// A version, unless there is none or a vacuum removes it meanwhile.
    pub fn find(&self, version: u64) -> Result<Option<Snapshot>> {
        let Some(manifest) = self.manifest(version)? else { return Ok(None) };
        match self.files(&manifest) {
            Ok(files) => Ok(Some(Snapshot { manifest, files })),
            Err(_) if matches!(self.manifest(version), Ok(None)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The version that is `wanted`, or else the latest, which was just seen to be `latest`.
    pub fn snapshot(&self, wanted: Option<u64>, mut latest: u64) -> Result<Snapshot> {
        if let Some(version) = wanted {
            expect_version(self, version, latest)?;
            let gone = || invalid(format!("version {version} of {self} was removed by a vacuum"));
            return self.find(version)?.ok_or_else(gone);
        }
        for _ in 0..MOST_ATTEMPTS {
            match self.find(latest)? {
                Some(snapshot) => return Ok(snapshot),
                None => latest = self.expect_latest()?,
            }
        }
        Err(not_found(format!("{self} lists version {latest}, but its manifest is missing")))
    }
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disk { given, .. } => given.display().fmt(f),
            #[cfg(feature = "object-store")]
            Self::Store(folder) => folder.fmt(f),
        }
    }
}
