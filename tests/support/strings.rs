//! The forms in which a scan gives text, and what each promises.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_data::ArrayData;
use dally::arrow::array::{Array, StringArray};
use dally::arrow::datatypes::DataType::{self, *};
use dally::arrow::datatypes::{Field, FieldRef};
use dally::{Scan, Strings};

use super::Random;
use super::types::dictionary_of;

pub const FORMS: [Strings; 3] = [Strings::Plain, Strings::View, Strings::Dictionary];

fn in_form(field: &FieldRef, form: Strings) -> FieldRef {
    let inner = |field| in_form(field, form);
    let data_type = match field.data_type() {
        same if field.metadata().contains_key("ARROW:extension:name") => same.clone(),
        LargeUtf8 if form == Strings::Plain => LargeUtf8,
        Utf8 | LargeUtf8 | Utf8View => text_type(form),
        List(item) => List(inner(item)),
        LargeList(item) => LargeList(inner(item)),
        ListView(item) => ListView(inner(item)),
        LargeListView(item) => LargeListView(inner(item)),
        FixedSizeList(item, size) => FixedSizeList(inner(item), *size),
        Map(entries, is_sorted) => Map(inner(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        same => same.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

pub fn text_type(form: Strings) -> DataType {
    match form {
        Strings::Plain => Utf8,
        Strings::View => Utf8View,
        _ => dictionary_of(Int32, Utf8),
    }
}

/// `scan` with its text in this form. Checks that nothing else of its schema changes.
#[track_caller]
pub fn with_strings(scan: &Scan, form: Strings) -> Scan {
    let (written, scan) = (scan.schema().unwrap(), scan.clone().strings(form));
    let expected = written.fields().iter().map(|field| in_form(field, form));
    assert_eq!(scan.schema().unwrap().fields(), &expected.collect());
    scan
}

pub fn with_random_strings(random: &mut Random, scan: Scan) -> Scan {
    let forms = [None, None, Some(Strings::Plain), Some(Strings::View), Some(Strings::Dictionary)];
    random.pick(&forms).map(|form| with_strings(&scan, form)).unwrap_or(scan)
}

/// Checks that `array` is valid, and that no dictionary of the kind that a scan makes has repeats.
#[track_caller]
pub fn assert_valid(array: &dyn Array) {
    let mut arrays: Vec<ArrayData> = vec![array.to_data()];
    arrays[0].validate_full().unwrap();
    while let Some(array) = arrays.pop() {
        if *array.data_type() == text_type(Strings::Dictionary) {
            let values = StringArray::from(array.child_data()[0].clone());
            assert_eq!(values.iter().collect::<HashSet<_>>().len(), values.len(), "repeats");
        }
        arrays.extend_from_slice(array.child_data());
    }
}
