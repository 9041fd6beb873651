//! Naming a column of a lazy batch.

use arrow_schema::Schema;
use dally_format::error::{Result, invalid};
use dally_names::{Name, Resolver};

/// A column of a batch: its index as a `usize`, or its name as a string.
pub trait ColumnIndex: sealed::Find {}

pub(super) mod sealed {
    use super::{Resolver, Result, Schema};

    /// Shared by the names of one call, so that many of them are found through an index.
    #[derive(Default)]
    pub struct Names(pub(super) Resolver);

    pub trait Find {
        fn find_among(&self, schema: &Schema, names: &mut Names) -> Result<usize>;

        fn find(&self, schema: &Schema) -> Result<usize> {
            self.find_among(schema, &mut Names::default())
        }
    }
}

impl ColumnIndex for usize {}

impl sealed::Find for usize {
    fn find_among(&self, schema: &Schema, _: &mut sealed::Names) -> Result<usize> {
        let count = schema.fields().len();
        let missing =
            || invalid(format!("there is no column {self} in a batch of {count} columns"));
        (*self < count).then_some(*self).ok_or_else(missing)
    }
}

impl ColumnIndex for str {}

impl sealed::Find for str {
    fn find_among(&self, schema: &Schema, names: &mut sealed::Names) -> Result<usize> {
        names.0.find(schema.fields(), &Name::exact(self), None)
    }
}

impl ColumnIndex for String {}

impl sealed::Find for String {
    fn find_among(&self, schema: &Schema, names: &mut sealed::Names) -> Result<usize> {
        str::find_among(self, schema, names)
    }
}

impl<C: ColumnIndex + ?Sized> ColumnIndex for &C {}

impl<C: ColumnIndex + ?Sized> sealed::Find for &C {
    fn find_among(&self, schema: &Schema, names: &mut sealed::Names) -> Result<usize> {
        C::find_among(self, schema, names)
    }
}
