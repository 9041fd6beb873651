//! Changing a file by copying all that the change does not touch.

mod addition;
mod arrays;
mod deletion;
mod file;
mod matching;
mod removal;
mod stripe;

use std::fmt;
use std::io::Write;
use std::path::Path;

use arrow_array::RecordBatchReader;
use dally_writer::AtomicFile;

pub(crate) use self::addition::Addition;
pub(crate) use self::deletion::{delete_rows, has_unused_values};
pub(crate) use self::removal::Removal;
use crate::{Column, Expr, Result, Table};

/// A change to a file, which makes a new file by copying all that it does not touch.
///
/// The new file has the old one's partitions, indexes and row copy. A row copy holds every column,
/// so it is written anew in each stripe that changes.
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// use dally::{Column, Edit, Table};
///
/// let names = [Column::new("score"), Column::new("dense_features").keys([3, 17])];
/// Edit::drop(names).write_file(&Table::open("features.dally")?, "fewer.dally")?;
/// assert!(Table::open("fewer.dally")?.schema().column_with_name("score").is_none());
/// # Ok::<(), dally::Error>(())
/// ```
#[must_use]
pub struct Edit(Kind);

enum Kind {
    Add(Box<dyn RecordBatchReader + Send>, Option<String>),
    Drop(Vec<Column>),
    Delete(Expr),
}

impl Edit {
    /// Adds the columns of `data`, or replaces the values of those that the table has. If the table
    /// has a map of the same name, each row gets the new entries in place of any with their keys, and
    /// keeps its others.
    ///
    /// Rows are matched `on` a column that both have, or else by position. Each row of `data` must
    /// have a key of its own, which the table has too. The table's other rows stay as they are, and
    /// are null in new columns.
    pub fn add(data: impl RecordBatchReader + Send + 'static, on: Option<&str>) -> Self {
        Self(Kind::Add(Box::new(data), on.map(str::to_owned)))
    }

    /// Drops top-level columns, and keys of top-level maps.
    pub fn drop(names: impl IntoIterator<Item = impl Into<Column>>) -> Self {
        Self(Kind::Drop(names.into_iter().map(Into::into).collect()))
    }

    /// Deletes the rows for which `filter` is true, by writing anew the stripes that have one.
    /// Their values are gone from the file, except that an ordered dictionary goes on listing them.
    pub fn delete(filter: Expr) -> Self {
        Self(Kind::Delete(filter))
    }

    /// Writes the changed table to a path, which may be its own. The file appears whole or not at all.
    pub fn write_file(self, table: &Table, path: impl AsRef<Path>) -> Result<()> {
        self.write_to(table, AtomicFile::create(path)?)?.commit()
    }

    /// Writes it to any sink, and gives that back. After an error, what it holds has no footer.
    pub fn write_to<W: Write>(self, table: &Table, sink: W) -> Result<W> {
        let schema = table.schema();
        match self.0 {
            Kind::Add(data, on) => {
                let addition =
                    Addition::new(&schema, data, on.as_deref(), 1, &|_| Ok(table.clone()))?;
                addition.write_alone(table, sink)
            }
            Kind::Drop(names) => Removal::new(&schema, names)?.write_alone(table, sink),
            Kind::Delete(filter) => delete_rows(table, table.scan().filter(filter), sink),
        }
    }
}

impl fmt::Debug for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Add(data, on) => f.debug_tuple("Add").field(&data.schema()).field(on).finish(),
            Kind::Drop(names) => f.debug_tuple("Drop").field(names).finish(),
            Kind::Delete(filter) => f.debug_tuple("Delete").field(filter).finish(),
        }
    }
}
