//! Text in the form that was asked for, from files that differ and from columns that none holds.

use dally::arrow::datatypes::DataType::{self, *};
use dally::{Dataset, DatasetOptions, KeysAs, Scan};
use tempfile::tempdir;

use crate::files::{in_memory, put, small};
use crate::support::rows::assert_scan;
use crate::support::strings::{FORMS, with_strings};
use crate::support::types::{dictionary_of, list_of, map_of, struct_of};
use crate::support::value::{column, map};
use crate::support::write::{LAYOUTS, stripes_of};
use crate::support::{self, Rows, Value, sql};

/// Each form gives what `scan` does, forwards, backwards and taken from all files.
#[track_caller]
fn assert_forms(scan: &Scan) -> Rows {
    let all = Rows::read(scan).unwrap();
    for scan in FORMS.map(|form| with_strings(scan, form)) {
        assert_scan(&scan, &all);
        let backwards = all.take((0..all.count).rev());
        Rows::read(&scan.clone().reverse(true)).unwrap().assert_is(&backwards, "reversed");
        Rows::taken(&scan, (0..all.count).rev()).unwrap().assert_is(&backwards, "taken");
    }
    all
}

#[test]
fn files_of_drifting_types_give_one_form() {
    let words = || (0..40).map(|row| Value::from(["a word that is not short", "b", ""][row % 3]));
    let columns = |text: DataType, key: DataType| {
        [
            ("text", text.clone(), column(words())),
            ("list", list_of(text.clone()), column(words().map(|one| Value::List(vec![one])))),
            (
                "s",
                struct_of([("x", text.clone())]),
                column(words().map(|one| Value::Struct(vec![one]))),
            ),
            ("m", map_of(key, text), column(words().map(|one| map([(one.clone(), one)])))),
        ]
    };
    for layout in LAYOUTS {
        let options = || stripes_of(30).maps(layout);
        let types = [
            (Utf8, Utf8View),
            (Utf8View, LargeUtf8),
            (LargeUtf8, Utf8),
            (dictionary_of(Int8, Utf8), Utf8),
        ];
        let files =
            types.map(|(text, key)| support::Dataset::of(columns(text, key)).file(options()));
        let other = Value::Struct(column([1]));
        let bare = support::Dataset::of([("s", struct_of([("y", Int8)]), vec![other])]);
        let mut files = [&files[..], &[bare.file(options())]].concat();
        let same = in_memory(&files[..3], DatasetOptions::default()).unwrap().scan();
        assert_eq!(assert_forms(&same).columns[0], vec![column(words()); 3].concat());
        for _ in 0..2 {
            let scan =
                in_memory(&files, DatasetOptions::default().union_by_name(true)).unwrap().scan();
            assert_eq!(assert_forms(&scan).count, 161);
            for form in [KeysAs::Map, KeysAs::Struct] {
                assert_forms(&scan.clone().columns(["m['b','z']", "s.x"]).keys_as(form));
            }
            let filtered = scan.filter(sql("m['b'] = 'b' AND text = 'b'"));
            let expected = Rows::read(&filtered).unwrap();
            assert_eq!(expected.count, 52);
            FORMS
                .into_iter()
                .for_each(|form| assert_scan(&with_strings(&filtered, form), &expected));
            files.reverse();
        }
    }
}

#[test]
fn folder_values_and_file_names_take_the_form() {
    let root = tempdir().unwrap();
    let cities = ["a city with a long name", "__HIVE_DEFAULT_PARTITION__", "Oslo"];
    for (id, city) in (0..).step_by(3).zip(cities) {
        put(root.path(), &format!("city={city}/part.dally"), &small(id..id + 3));
    }
    let scan = Dataset::open([root.path()]).unwrap().scan().file_names("file");
    assert_eq!(assert_forms(&scan).columns.len(), 4);
    for form in FORMS {
        let oslo = with_strings(&scan, form).filter(sql("city = 'Oslo' OR id = 3"));
        let found = Rows::read(&oslo).unwrap();
        assert_eq!(found.columns[2], column([Some("Oslo"), Some("Oslo"), Some("Oslo"), None]));
    }
}
