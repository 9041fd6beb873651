//! Files whose checksums are right and whose contents are not, or whose types Arrow balks at.

use std::sync::Arc;

use dally::arrow::datatypes::DataType::{self, Int16, Int32, Int64, RunEndEncoded, Union, Utf8};
use dally::arrow::datatypes::{Field, Schema, UnionFields, UnionMode};
use dally::{ErrorKind, KeysAs, MapLayout, Table, WriteOptions};

use crate::support::forgery::{
    Forgery, assert_changed_file_is_survived, assert_changes_are_survived,
};
use crate::support::golden::Golden;
use crate::support::structures::Structure;
use crate::support::types::{list_of, map_of, struct_of};
use crate::support::untrusted::unchecked;
use crate::support::value::map;
use crate::support::{Dataset, Random, Value, assert_says, error_of, for_seeds, sql};

/// A file with one column `x`, whose footer claims another type for it.
fn retyped(stored: DataType, values: Vec<Value>, claimed: DataType) -> Forgery {
    let data = Dataset::of([("x", stored, values)]);
    let mut file = Forgery::of(&data.file(WriteOptions::default().maps(MapLayout::Flat)));
    file.footer.schema = Arc::new(Schema::new(vec![Field::new("x", claimed, true)]));
    file
}

/// Arrow panics if it is asked for a null of one of these.
fn types_without_nulls() -> [DataType; 3] {
    let nothing = Union(UnionFields::empty(), UnionMode::Sparse);
    let (ends, values) = (Field::new("ends", Int16, false), Field::new("values", Int32, true));
    let runs = RunEndEncoded(ends.into(), values.into());
    [
        struct_of([("u", nothing.clone())]),
        nothing,
        DataType::new_fixed_size_list(runs, 40_000, true),
    ]
}

#[test]
fn an_absent_key_of_a_type_without_nulls_is_an_error() {
    for values in types_without_nulls() {
        let file = retyped(map_of(Utf8, Int64), vec![map([("a", 1)])], map_of(Utf8, values));
        for outcome in [
            file.read(|scan| scan.columns(["x['b']"]).keys_as(KeysAs::Struct)),
            file.read(|scan| scan.filter(sql("x['b'] IS NULL"))),
        ] {
            let error = error_of(outcome);
            assert_eq!(error.kind(), ErrorKind::Limit);
            assert_says(&error, &["cannot be null"]);
        }
    }
}

#[test]
fn a_filter_on_a_type_without_nulls_is_an_error() {
    let [_, nothing, _] = types_without_nulls();
    let lists = vec![Value::List(vec![Value::Null]), Value::Null];
    let file =
        retyped(list_of(DataType::Null), lists, DataType::new_fixed_size_list(nothing, 1, true));
    let error = error_of(file.read(|scan| scan.select([]).filter(sql("x IS NULL"))));
    assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
}

/// The slow tests change every byte of every golden file.
#[test]
fn changed_bytes_of_the_latest_layouts_give_an_error_or_valid_arrays() {
    let files = Golden::of_version(2);
    for_seeds(1, |random| {
        for Golden { name, bytes, .. } in &files {
            let places = (0..40).map(|_| random.range(0..bytes.len()));
            assert_changed_file_is_survived(name, bytes, places);
        }
    });
}

/// The slow tests change every byte of each.
#[test]
fn forged_bytes_of_each_structure_give_an_error_or_valid_arrays() {
    Structure::all().iter().for_each(|structure| structure.assert_forgery_is_survived(40));
}

#[test]
fn verifying_forged_bytes_gives_faults_or_an_error() {
    for name in ["unusual_indexes", "variant_lookups", "sorted", "stripe_bounds"] {
        let sound = Golden::named(&format!("{name}.dally")).bytes;
        // Several stripes would be verified on other threads, where checksums count.
        let verify = |file: &[u8]| Table::from_bytes(file.to_vec())?.stripes([0])?.verify();
        let is_sound = |file: &[u8], _: &mut Random| {
            unchecked(|| verify(file)).is_ok_and(|found| found.is_empty())
        };
        let places = (0..sound.len()).step_by(sound.len() / 150);
        assert_changes_are_survived(name, &sound, places, is_sound);
    }
}
