//! URLs, and what a Spark job needs of an object store to commit its files.

use dally::internal::{self, Address};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::OrRaise;
use crate::options::Options;
use crate::wait::blocking;

fn address(url: &str, options: &Bound<'_, PyDict>) -> PyResult<Address> {
    Address::parse(url, &Options::new(options)?.store()?).or_raise()
}

#[pyfunction]
pub fn is_url(text: &str) -> bool {
    internal::is_url(text)
}

#[pyfunction]
pub fn local_path(url: &str) -> Option<String> {
    internal::local_path(url)
}

#[pyfunction]
pub fn folder_takes(path: &str) -> bool {
    internal::folder_takes(path)
}

/// As a data set names it, without any password or query.
#[pyfunction]
pub fn url_name(url: &str) -> PyResult<String> {
    Ok(Address::parse(url, &dally::StoreOptions::default()).or_raise()?.to_string())
}

/// The paths, from `url`, of all objects under it.
#[pyfunction]
pub fn list_objects(url: &str, options: &Bound<'_, PyDict>) -> PyResult<Vec<String>> {
    let folder = address(url, options)?;
    let objects = blocking(options.py(), true, move || folder.list())?;
    Ok(objects.into_iter().map(|(path, _)| path).collect())
}

#[pyfunction]
pub fn rename_object(url: &str, target: &str, options: &Bound<'_, PyDict>) -> PyResult<()> {
    let (object, target) = (address(url, options)?, address(target, options)?);
    options.py().detach(|| object.rename(&target)).or_raise()
}

#[pyfunction]
pub fn delete_object(url: &str, options: &Bound<'_, PyDict>) -> PyResult<()> {
    let object = address(url, options)?;
    options.py().detach(|| object.delete()).or_raise()
}
