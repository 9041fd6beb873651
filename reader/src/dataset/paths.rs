//! What a list of paths may hold.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// An item of a list of paths, globs and URLs: a string or a path, or a reference to one.
///
/// A `&Path` is itself a list, of its names. They are not items, so that one path cannot be taken
/// for several:
///
/// ```compile_fail,E0277
/// dally::Dataset::open(std::path::Path::new("./events"));
/// ```
#[diagnostic::on_unimplemented(note = "to give one path, put it in brackets: `[path]`")]
pub trait PathOrUrl: AsRef<Path> {}

impl PathOrUrl for str {}

impl PathOrUrl for String {}

impl PathOrUrl for OsString {}

impl PathOrUrl for Path {}

impl PathOrUrl for PathBuf {}

impl<P: PathOrUrl + ?Sized> PathOrUrl for &P {}

pub(super) fn owned(paths: impl IntoIterator<Item = impl PathOrUrl>) -> Vec<PathBuf> {
    paths.into_iter().map(|path| path.as_ref().to_owned()).collect()
}
