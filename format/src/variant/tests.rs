//! Dally's encoder against the builders of `parquet-variant`.

use arrow_array::cast::AsArray;
use chrono::{DateTime, NaiveDate, NaiveTime};
use parquet_variant::{
    ObjectBuilder, Uuid, Variant, VariantBuilder, VariantDecimal4, VariantDecimal8,
    VariantDecimal16,
};

use super::{Path, Shredder, assemble, variant_field};

/// `write` must give fields in order and numbers in their narrowest form, as Dally does.
#[track_caller]
fn assert_same_bytes(write: impl Fn(&mut ObjectBuilder<()>)) {
    let mut builder = VariantBuilder::new();
    let mut object = builder.new_object();
    write(&mut object);
    object.finish();
    let (metadata, value) = builder.finish();
    let given = Variant::try_new(&metadata, &value).unwrap();
    // A row before it leaves other ids for the same names.
    let mut builder = VariantBuilder::new();
    builder.new_object().with_field("b", 1).with_field("z", 2).finish();
    let other = builder.finish();
    let mut shredder = Shredder::default();
    for row in [&Variant::new(&other.0, &other.1), &given, &given] {
        shredder.push(Some(row)).unwrap();
    }
    let (map, field) = (shredder.into_array().unwrap(), variant_field(""));
    let found = assemble(map.as_map(), &Path::default(), field.data_type()).unwrap();
    for row in 1..3 {
        let part = |at: usize| found.as_struct().column(at).as_binary::<i32>().value(row);
        assert!(part(1) == value, "the values differ");
        let names = Variant::try_new(part(0), part(1)).unwrap().metadata().clone();
        assert!(names.iter().eq(given.metadata().iter()), "the names differ");
    }
}

#[test]
fn scalars_have_the_bytes_of_the_crate_alone_and_in_arrays() {
    let (at, long) = (DateTime::from_timestamp(-86_401, 5000).unwrap(), "é".repeat(32));
    let scalars: [Variant; _] = [
        Variant::Null,
        true.into(),
        false.into(),
        i8::MIN.into(),
        i8::MAX.into(),
        128_i16.into(),
        i16::MIN.into(),
        (-32_769_i32).into(),
        i32::MAX.into(),
        (1_i64 << 31).into(),
        i64::MIN.into(),
        VariantDecimal4::try_new(-999_999_999, 9).unwrap().into(),
        VariantDecimal8::try_new(1_000_000_000, 0).unwrap().into(),
        VariantDecimal8::try_new(-1, 10).unwrap().into(),
        VariantDecimal16::try_new(-(10_i128.pow(18)), 38).unwrap().into(),
        1.5_f32.into(),
        (-0.0_f64).into(),
        "".into(),
        "x".repeat(63).leak()[..].into(),
        long.as_str().into(),
        Variant::Binary(b"\xFF\0"),
        Variant::Uuid(Uuid::from_u128(7)),
        NaiveDate::MIN.into(),
        NaiveTime::from_hms_micro_opt(23, 59, 59, 999_999).unwrap().into(),
        Variant::TimestampMicros(at),
        Variant::TimestampNtzMicros(at.naive_utc()),
        Variant::TimestampNanos(at),
        Variant::TimestampNtzNanos(at.naive_utc()),
    ];
    for scalar in scalars {
        println!("{scalar:?}");
        assert_same_bytes(|object| {
            object.insert("a", scalar.clone());
            object.new_list("b").with_value(scalar.clone()).with_value(scalar.clone()).finish();
            let mut mixed = object.new_list("c");
            mixed.new_object().with_field("a", scalar.clone()).with_field("d", ()).finish();
            mixed.new_list().finish();
            mixed.finish();
            object.new_object("d").with_field("b", scalar.clone()).finish();
            object.new_object("e").finish();
        });
    }
}

#[test]
fn counts_ids_and_offsets_of_every_width_have_the_bytes_of_the_crate() {
    for count in [255, 256, 257, 65_537] {
        assert_same_bytes(|object| {
            (0..count).for_each(|n| object.insert(&format!("a long name {n:06}"), ()));
            let mut list = object.new_list("b");
            (0..count).for_each(|_| list.append_value(1_i8));
            list.finish();
        });
    }
    for bytes in [250, 251, 65_530, 65_531, 1 << 24] {
        assert_same_bytes(|object| object.insert("a", Variant::Binary(&vec![7; bytes])));
    }
}

#[test]
fn names_are_ordered_by_their_own_bytes() {
    let names = ["", "\0", "\0\0", "\u{1}", "a", "a\0", "a\0b", "same start", "same start\0", "é"];
    assert_same_bytes(|object| names.iter().for_each(|name| object.insert(name, ())));
}
