//! The form in which text is given out.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};

/// The Arrow type that a scan gives text, wherever it lies: in columns, struct fields, list items,
/// and the keys and values of maps.
///
/// Binary values keep their types. So do extension types, and whatever lies within a dictionary,
/// a run-end type or a union.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strings {
    /// `Utf8`, or `LargeUtf8` where the file has that. Every row has its own copy.
    Plain,
    /// `Utf8View`. A string that the file holds once is not copied for each row, so a batch may
    /// keep the dictionaries of its stripe alive.
    View,
    /// `Dictionary(Int32, Utf8)`, whose values are distinct. Batches share a dictionary where the
    /// file has one.
    Dictionary,
}

impl Strings {
    /// `field` with its text in this form.
    pub(crate) fn field(self, field: &FieldRef) -> FieldRef {
        use DataType::*;
        let data_type = match (field.data_type(), self) {
            _ if field.extension_type_name().is_some() => return field.clone(),
            (Utf8View, Self::Plain) => Utf8,
            (Utf8 | LargeUtf8, Self::View) => Utf8View,
            (Utf8 | LargeUtf8 | Utf8View, Self::Dictionary) => {
                Dictionary(Int32.into(), Utf8.into())
            }
            (List(item), _) => List(self.field(item)),
            (LargeList(item), _) => LargeList(self.field(item)),
            (ListView(item), _) => ListView(self.field(item)),
            (LargeListView(item), _) => LargeListView(self.field(item)),
            (FixedSizeList(item, size), _) => FixedSizeList(self.field(item), *size),
            (Map(entries, is_sorted), _) => Map(self.field(entries), *is_sorted),
            (Struct(fields), _) => Struct(fields.iter().map(|one| self.field(one)).collect()),
            _ => return field.clone(),
        };
        Arc::new(Field::clone(field).with_data_type(data_type))
    }
}
