//! Keyword arguments as Dally's settings.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use dally::internal::{is_url, local_path};
use dally::{KeysAs, MapKey, MapLayout, StoreOptions, Strings, Table, WriteOptions};
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyString};

/// Those that have not been taken yet. `None` stands for the default.
pub struct Options<'py>(RefCell<Vec<(String, Bound<'py, PyAny>)>>);

impl<'py> Options<'py> {
    pub fn new(options: &Bound<'py, PyDict>) -> PyResult<Self> {
        let named = options.iter().map(|(name, value)| Ok((name.extract()?, value)));
        named.collect::<PyResult<_>>().map(RefCell::new).map(Self)
    }

    pub fn take<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let given = self.0.borrow_mut().extract_if(.., |option| option.0 == name).next();
        let value = given.map(|option| option.1).filter(|value| !value.is_none());
        value.map(|value| argument(name, &value)).transpose()
    }

    /// Passes the option, if it was given, to a builder's method.
    pub fn apply<B, T: FromPyObjectOwned<'py>>(
        &self,
        builder: B,
        name: &str,
        set: impl FnOnce(B, T) -> B,
    ) -> PyResult<B> {
        Ok(match self.take(name)? {
            Some(value) => set(builder, value),
            None => builder,
        })
    }

    /// The first of `choices` is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> PyResult<T> {
        Ok(self.given_choice(name, choices)?.unwrap_or(choices[0].1))
    }

    pub fn given_choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> PyResult<Option<T>> {
        let Some(given) = self.take::<String>(name)? else { return Ok(None) };
        let chosen = choices.iter().find(|choice| choice.0 == given);
        chosen.map(|choice| Some(choice.1)).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
            PyValueError::new_err(format!("{name} must be one of {names:?}, not {given:?}"))
        })
    }

    /// One string or several.
    fn texts(&self, name: &str) -> PyResult<Vec<String>> {
        match self.take::<Bound<'py, PyAny>>(name)? {
            Some(one) if one.is_instance_of::<PyString>() => Ok(vec![argument(name, &one)?]),
            Some(several) => argument(name, &several),
            None => Ok(Vec::new()),
        }
    }

    pub fn function(&self, name: &str) -> PyResult<Option<Py<PyAny>>> {
        let given = self.take::<Bound<'py, PyAny>>(name)?;
        if given.as_ref().is_some_and(|given| !given.is_callable()) {
            return Err(PyTypeError::new_err(format!("{name} must be a function")));
        }
        Ok(given.map(Bound::unbind))
    }

    pub fn keys_as(&self) -> PyResult<KeysAs> {
        use KeysAs::{Columns, Map, Struct};
        self.choice("keys_as", &[("map", Map), ("struct", Struct), ("columns", Columns)])
    }

    pub fn strings(&self) -> PyResult<Option<Strings>> {
        use Strings::{Dictionary, Plain, View};
        self.given_choice(
            "strings",
            &[("plain", Plain), ("view", View), ("dictionary", Dictionary)],
        )
    }

    pub fn store(&self) -> PyResult<StoreOptions> {
        let set = |store: StoreOptions, (key, value): (String, Bound<'py, PyAny>)| {
            // `True` is spelt `true` there.
            let flag = value.extract::<bool>().map(|flag| flag.to_string());
            Ok(store.set(key, flag.or_else(|_| value.str()?.extract())?))
        };
        self.pairs("storage_options")?.into_iter().try_fold(StoreOptions::default(), set)
    }

    pub fn writing(&self) -> PyResult<WriteOptions> {
        let mut writing = self.tuning()?(WriteOptions::default());
        writing = self.apply(writing, "memory", WriteOptions::memory)?;
        writing = self.apply(writing, "row_copy", WriteOptions::row_copy)?;
        Ok(writing.index(self.texts("index")?).sort_by(self.texts("sort_by")?))
    }

    /// Sets those of a writer's options that a versioned data set leaves to each writer.
    pub fn tuning(&self) -> PyResult<impl Fn(WriteOptions) -> WriteOptions + Send + Sync + use<>> {
        use MapLayout::{Auto, Flat, Plain};
        let maps = self.choice("maps", &[("auto", Auto), ("flat", Flat), ("plain", Plain)])?;
        let (rows, threads) = (self.take("stripe_rows")?, self.take("threads")?.unwrap_or(0));
        let any_key_order = self.take("any_key_order")?.unwrap_or(false);
        let (compact, mut groups) = (self.take("compact")?.unwrap_or(false), Vec::new());
        for (map, own) in self.pairs("key_groups")? {
            for keys in argument::<Vec<Vec<Bound<'py, PyAny>>>>("key_groups", &own)? {
                groups.push((map.clone(), keys.iter().map(map_key).collect::<PyResult<Vec<_>>>()?));
            }
        }
        Ok(move |options: WriteOptions| {
            let options = options.maps(maps).any_key_order(any_key_order).compact(compact);
            let options =
                rows.into_iter().fold(options.threads(threads), WriteOptions::stripe_rows);
            groups.iter().fold(options, |options, (map, keys)| options.key_group(map, keys))
        })
    }

    fn pairs(&self, name: &str) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
        let mapping = self.take::<Bound<'py, pyo3::types::PyMapping>>(name)?;
        mapping.map_or(Ok(Vec::new()), |mapping| argument(name, mapping.items()?.as_any()))
    }

    /// Refuses any that are left.
    pub fn finish(self) -> PyResult<()> {
        let unknown = |(name, _)| PyTypeError::new_err(format!("there is no option '{name}'"));
        self.0.into_inner().into_iter().next().map_or(Ok(()), |option| Err(unknown(option)))
    }
}

/// Converts `value`, with its name in any error.
pub fn argument<'py, T: FromPyObjectOwned<'py>>(
    name: &str,
    value: &Bound<'py, PyAny>,
) -> PyResult<T> {
    value.extract::<T>().map_err(|error| {
        let (py, error): (_, PyErr) = (value.py(), error.into());
        if error.is_instance_of::<PyOverflowError>(py) {
            return PyValueError::new_err(format!("{name} has a negative or too large number"));
        }
        PyTypeError::new_err(format!("{name}: {}", error.value(py)))
    })
}

/// Python's booleans are numbers too, so a mask would pass for rows 0 and 1.
pub fn row_numbers<'py, T: FromPyObjectOwned<'py>>(rows: &Bound<'py, PyAny>) -> PyResult<Vec<T>> {
    if rows.get_item(0).is_ok_and(|first| first.is_instance_of::<PyBool>()) {
        return Err(PyTypeError::new_err("rows must be row numbers, not a mask of booleans"));
    }
    argument("rows", rows)
}

pub fn map_key(key: &Bound<'_, PyAny>) -> PyResult<MapKey> {
    if let Ok(text) = key.cast::<PyString>() {
        return Ok(text.to_str()?.into());
    }
    if let Ok(bytes) = key.cast::<PyBytes>() {
        return Ok(bytes.as_bytes().into());
    }
    argument("a map key", key).map(MapKey::Integer)
}

/// The text of `path`, if it is a URL that needs the network.
pub fn remote_url(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| is_url(text) && local_path(text).is_none())
}

pub fn open_table(path: &Path, mmap: bool, store: &StoreOptions) -> dally::Result<Table> {
    if let Some(url) = remote_url(path) {
        return Table::open_url(url, store);
    }
    let path = path.to_str().and_then(local_path).map_or(path.to_owned(), PathBuf::from);
    if mmap { Table::open_mmap(path) } else { Table::open(path) }
}
