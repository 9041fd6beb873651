//! From paths, folders, globs and URLs to files.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use dally_format::error::{Error, Result, invalid};
use dally_format::metadata::manifest::VERSIONS;
use dally_names::url::local_path;

use super::DatasetOptions;
use super::location::{Location, as_url};
use super::log::{Log, Snapshot};
use super::pattern::{ANY_FILE, Pattern, Progress, has_wildcard};

pub(super) type Version = (Log, Snapshot);

/// What one path stands for.
pub(super) enum Found {
    /// They are sorted within a folder or a glob.
    Files(Vec<Location>),
    /// With the number of its latest version.
    Versioned(Log, u64),
}

impl Found {
    /// Its files, and the version that they make if it is a versioned data set.
    pub fn locations(self) -> Result<(Vec<Location>, Option<Version>)> {
        match self {
            Self::Files(locations) => Ok((locations, None)),
            Self::Versioned(log, latest) => {
                let snapshot = log.snapshot(None, latest)?;
                let locations = snapshot.files.iter().map(|file| log.locate(file));
                Ok((locations.collect::<Result<_>>()?, Some((log, snapshot))))
            }
        }
    }

    /// The versioned data set at `log`, if there is one.
    pub fn at(log: Log) -> Result<Option<Self>> {
        Ok(log.latest()?.map(|latest| Self::Versioned(log, latest)))
    }
}

/// To pass over it would lose its rows without a word.
pub(super) fn nested(folder: impl std::fmt::Display) -> Error {
    invalid(format!("{folder} is a versioned data set, so name that folder itself"))
}

/// What each path stands for, which is found out as it is asked for.
pub(super) fn find_each(
    paths: &[PathBuf],
    options: &DatasetOptions,
) -> impl Iterator<Item = Result<Found>> {
    #[cfg(feature = "object-store")]
    let mut remote = super::remote::Lister::new(&options.store);
    paths.iter().map(move |path| match as_url(path) {
        _ if options.opener.is_some() => {
            Ok(Found::Files(vec![Location::Own(path.to_string_lossy().into())]))
        }
        None => list_local(path),
        Some(url) if let Some(path) = local_path(url) => list_local(Path::new(&path)),
        #[cfg(feature = "object-store")]
        Some(url) => remote.find(url),
        #[cfg(not(feature = "object-store"))]
        Some(url) => Ok(Found::Files(vec![Location::url(url, options)?])),
    })
}

pub(super) fn not_found(message: String) -> Error {
    io::Error::new(io::ErrorKind::NotFound, message).into()
}

fn list_local(path: &Path) -> Result<Found> {
    let (name, glob) = (path.display(), path.to_str().filter(|text| has_wildcard(text)));
    let (folder, pattern, if_empty) = match (fs::metadata(path), glob) {
        (Ok(found), _) if found.is_dir() => {
            if let Some(versioned) = Found::at(Log::on_disk(path)?)? {
                return Ok(versioned);
            }
            (path, Pattern::default(), format!("there are no .dally files in {name}"))
        }
        (Ok(_), _) => return Ok(Found::Files(vec![Location::path(path)?])),
        (Err(_), Some(glob)) => {
            let (folder, pattern) = Pattern::split(glob)?;
            (Path::new(folder), pattern, format!("no file matches {name}"))
        }
        (Err(error), None) => return Err(Error::from(error).context(format!("cannot open {name}"))),
    };
    let mut walk = Walk { pattern: &pattern, around: Vec::new(), files: Vec::new() };
    if openable(folder).is_dir() {
        walk.folder(folder, &pattern.start())?;
    }
    if walk.files.is_empty() {
        return Err(not_found(if_empty));
    }
    // By bytes, as a store lists them.
    walk.files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    walk.files.iter().map(|file| Location::path(file)).collect::<Result<_>>().map(Found::Files)
}

fn openable(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

struct Walk<'a> {
    pattern: &'a Pattern,
    /// The folders that it is in, since a link may lead back to one.
    around: Vec<PathBuf>,
    files: Vec<PathBuf>,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path, progress: &Progress) -> Result<()> {
        let open = openable(folder);
        let failed = |error| Error::from(error).context(format!("cannot list {}", open.display()));
        let real = fs::canonicalize(open).map_err(failed)?;
        if self.around.contains(&real) {
            return Ok(());
        }
        self.around.push(real);
        for entry in fs::read_dir(open).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let (kind, name) = (entry.file_type().map_err(failed)?, entry.file_name());
            let (path, name) = (folder.join(&name), name.to_string_lossy());
            if kind.is_dir() || kind.is_symlink() && path.is_dir() {
                let is_log = name == VERSIONS && self.pattern.takes(progress, ANY_FILE);
                if is_log && Log::on_disk(open)?.latest()?.is_some() {
                    return Err(nested(open.display()));
                }
                let inside = self.pattern.enter(progress, &name);
                if !inside.is_empty() {
                    self.folder(&path, &inside)?;
                }
            } else if self.pattern.takes(progress, &name) {
                self.files.push(path);
            }
        }
        self.around.pop();
        Ok(())
    }
}
