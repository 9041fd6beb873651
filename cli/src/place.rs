//! Arguments that may be paths, globs or URLs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use dally::StoreOptions;
use dally::internal::manifest::is_data_file;
use dally_store::{Address, is_url};

use crate::format::Format;

pub fn url(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| is_url(text))
}

/// The path of a `file://` URL, and anything else as it is.
pub fn local(path: &Path) -> PathBuf {
    url(path).and_then(dally_store::local_path).map_or_else(|| path.into(), PathBuf::from)
}

/// Whether a file that was listed is the very one that `argument` names.
pub fn is_same(file: &Path, argument: &Path) -> bool {
    name(file) == name(&local(argument))
}

/// Leaves out the query of a web address, which may hold a signature.
pub fn without_query(path: &Path) -> &Path {
    let web = url(path).filter(|url| url.starts_with("http"));
    web.and_then(|url| url.split_once('?')).map_or(path, |(start, _)| Path::new(start))
}

/// For messages, with no secret in it.
pub fn name(path: &Path) -> String {
    let address = url(path).and_then(|url| Address::parse(url, &StoreOptions::default()).ok());
    address.map_or_else(|| without_query(path).display().to_string(), |found| found.to_string())
}

/// The `key=value` folders whose columns a file may lack. One of a versioned data set lacks none.
pub fn keyed_folders(file: &Path) -> Vec<&OsStr> {
    let folders = without_query(file).parent().filter(|_| !is_data_file(file));
    folders.into_iter().flatten().filter(|name| name.as_encoded_bytes().contains(&b'=')).collect()
}

pub fn is_glob(path: &Path) -> bool {
    let text = without_query(path).to_str();
    text.is_some_and(|text| text.contains(['*', '?', '[']))
        && (url(path).is_some() || !path.exists())
}

/// Whether it looks like a file. In a store, it may still prove to be a folder.
pub fn is_one_file(path: &Path) -> bool {
    match url(path) {
        _ if is_glob(path) => false,
        Some(url) => {
            !url.ends_with('/') && (url.starts_with("http") || Format::of_path(path).is_some())
        }
        None => !path.is_dir(),
    }
}
