//! Variants that no writer would store, and bytes that no writer should take.

use std::sync::Arc;

use dally::arrow::datatypes::DataType::{self, Binary};
use dally::arrow::datatypes::{Field, Schema};
use dally::internal::variant::encoding::Variant;
use dally::internal::variant::variant_field;
use dally::{ErrorKind, MapLayout, Result, Scan, Table, WriteOptions};
use dally_format::layout::Variants;

use crate::support::batches::{file_of, whole};
use crate::support::documents::Document::{self, *};
use crate::support::documents::{documents, numbered, variants_of_bytes};
use crate::support::forgery::{Forgery, file_of_variants_as_structs};
use crate::support::golden::Golden;
use crate::support::untrusted::{PATH_COLUMNS, PATH_FILTERS, Subject, Way, query_file, read_file};
use crate::support::value::map;
use crate::support::write::LAYOUTS;
use crate::support::{Dataset, Random, Rows, Value, error_of, for_seeds, sql};

const FILES: [&str; 6] = [
    "variants.dally",
    "variant_buckets.dally",
    "variant_lists.dally",
    "variant_repeats.dally",
    "variant_lookups.dally",
    "field_statistics.dally",
];

/// A stored key and its value.
type Entry = (Vec<u8>, Vec<u8>);

fn entry(key: &[u8], value: &[u8]) -> Entry {
    (key.into(), value.into())
}

/// A file whose Variant `v` has just these entries, in its only row.
fn with_entries(entries: &[Entry], layout: MapLayout) -> Forgery {
    let parts = ["key", "value"].map(|name| Field::new(name, Binary, false));
    let stored = DataType::Map(Field::new_struct("entries", parts.to_vec(), false).into(), false);
    let row = map(entries.iter().cloned().map(|(k, v)| (Value::Bytes(k), Value::Bytes(v))));
    let data = Dataset::of([("v", stored, vec![row])]);
    let mut file = Forgery::of(&data.file(WriteOptions::default().maps(layout)));
    file.footer.schema = Arc::new(Schema::new(vec![variant_field("v")]));
    file.footer.variants = Variants::ByPath;
    file
}

type Query = Box<dyn Fn(Scan) -> Scan>;

/// Every column and filter of `path`.
fn queries_of(path: &str) -> impl Iterator<Item = Query> {
    let select = |text: String| -> Query { Box::new(move |scan| scan.columns([&text])) };
    let filter = |text: String| -> Query { Box::new(move |scan| scan.filter(sql(&text))) };
    let columns = PATH_COLUMNS.map(|text| select(text.replace('@', path)));
    columns.into_iter().chain(PATH_FILTERS.map(|text| filter(text.replace('@', path))))
}

/// [`Rows`] has checked the arrays and the Variants of a success.
#[track_caller]
fn is_read(outcome: Result<Rows>) -> bool {
    let Err(error) = outcome else { return true };
    assert!(
        matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Limit) || is_cast(&error),
        "{error:?}"
    );
    false
}

fn is_cast(error: &dally::Error) -> bool {
    error.to_string().contains("cast")
}

/// Changes, adds or drops a few bytes. Small numbers are likelier, as tags and lengths are small.
fn mutate(random: &mut Random, bytes: &mut Vec<u8>) {
    for _ in 0..random.pick(&[1, 1, 2, 4]) {
        let (place, any) = (random.range(0..=bytes.len()), random.bits() as u8);
        let byte = random.pick(&[any, any % 4, any % 24, (any % 24) << 2, 0xFF]);
        match random.range(0..8) {
            0 => bytes.truncate(place),
            1 => bytes.insert(place, byte),
            _ if place == bytes.len() => {}
            2 => drop(bytes.remove(place)),
            3 => bytes[place] ^= 1 << (any % 8),
            _ => bytes[place] = byte,
        }
    }
}

fn array_entry(key: &[u8], array: &Document) -> Entry {
    let (metadata, value) = array.bytes();
    entry(key, &[metadata, value].concat())
}

/// An array of one object with two nulls, whose names have these ids among `x` and `y`.
fn item_with_ids([first, second]: [u8; 2]) -> Entry {
    let object = [2, 2, first, second, 0, 1, 2, 0, 0];
    entry(b"a\0\x11", &[&b"\x01\x02\0\x01\x02xy"[..], &[3, 1, 0, 9], &object].concat())
}

#[test]
fn sound_entries_give_their_document() {
    assert!(with_entries(&[item_with_ids([0, 1])], MapLayout::Plain).read(|scan| scan).is_ok());
    let array = Array(vec![Null, Document::object([("k", Integer(1))])]);
    let entries = [
        entry(b"a\0\x10", b""),
        entry(b"a\0b\xC0\0\x03", &7_i64.to_le_bytes()),
        array_entry(b"c\0\x11", &array),
    ];
    let expected = Document::object([("a", Document::object([("b\0", Integer(7))])), ("c", array)]);
    let found = with_entries(&entries, MapLayout::Plain).read(|scan| scan);
    assert_eq!(found.unwrap(), Rows::of([vec![expected.into()]]));
    // Its streams would be of bytes, where those of a Variant have types.
    let flat = with_entries(&entries, MapLayout::Flat).read(|scan| scan);
    assert_eq!(error_of(flat).kind(), ErrorKind::Corrupt);
}

#[test]
fn forged_keys_types_and_values_are_errors() {
    let decimal = |digits: i128, scale: u8| [&digits.to_le_bytes()[..], &[scale]].concat();
    // Both items of each array are the next array, so there are 2^40 values.
    let shared = (0..40)
        .fold(vec![0], |inner: Vec<u8>, _| [&[3, 2, 0, 0, inner.len() as u8], &inner[..]].concat());
    let deep = (0..20_000).fold(vec![0], |inner: Vec<u8>, _| {
        [&[15, 1, 0, 0, 0, 0], &(inner.len() as u32).to_le_bytes()[..], &inner[..]].concat()
    });
    let objects = (1..3000).map(|depth| entry(&[b"a\0".repeat(depth), vec![16]].concat(), b""));
    let cases = [
        ("an empty key", vec![entry(b"", b"")]),
        ("the type 0", vec![entry(b"a\0\0", b"")]),
        ("the type 22", vec![entry(b"a\0\x16", b"")]),
        ("a name without its end", vec![entry(b"a\x01", b"")]),
        ("a name that is not UTF-8", vec![entry(b"\xFF\0\x01", b"")]),
        ("a field without its object", vec![entry(b"a\0b\0\x01", b"")]),
        ("a field of a scalar", vec![entry(b"a\0\x01", b""), entry(b"a\0b\0\x01", b"")]),
        ("a field beside a scalar", vec![entry(b"\x01", b""), entry(b"a\0\x01", b"")]),
        ("a field twice", vec![entry(b"a\0\x01", b""), entry(b"a\0\x07", b"x")]),
        ("objects without end", objects.collect()),
        ("an empty boolean", vec![entry(b"a\0\x02", b"")]),
        ("a short integer", vec![entry(b"a\0\x03", &[1; 7])]),
        ("a long double", vec![entry(b"a\0\x06", &[1; 9])]),
        ("a scale of 200", vec![entry(b"a\0\x04", &decimal(1, 200))]),
        ("39 digits", vec![entry(b"a\0\x04", &decimal(i128::MIN, 0))]),
        ("a string that is not UTF-8", vec![entry(b"a\0\x07", b"\xFF")]),
        ("a date beyond the calendar", vec![entry(b"a\0\x0A", &i32::MAX.to_le_bytes())]),
        ("a time before the day", vec![entry(b"a\0\x0B", &(-1_i64).to_le_bytes())]),
        ("a timestamp beyond the calendar", vec![entry(b"a\0\x0C", &i64::MAX.to_le_bytes())]),
        ("an array of no bytes", vec![entry(b"a\0\x11", b"")]),
        ("an array that is cut", vec![entry(b"a\0\x11", &[1, 0, 0, 3, 2, 0, 1])]),
        (
            "an array whose items overlap",
            vec![entry(b"a\0\x11", &[vec![1, 0, 0], shared].concat())],
        ),
        ("an array that is an object", vec![entry(b"a\0\x11", &[1, 0, 0, 2, 0, 0])]),
        ("an item's field without a name", vec![item_with_ids([0, 2])]),
        ("an item's field twice", vec![item_with_ids([1, 1])]),
        ("an item's fields out of order", vec![item_with_ids([1, 0])]),
        ("arrays without end", vec![entry(b"a\0\x11", &[vec![1, 0, 0], deep].concat())]),
        ("a part of an item", vec![entry(b"a\0\x12", &[1; 12])]),
        ("an item that passes its array", vec![entry(b"a\0\x15", b"\x05ab")]),
        ("an item that is not UTF-8", vec![entry(b"a\0\x15", b"\x01\xFF")]),
    ];
    let mut accepted = Vec::new();
    for (case, entries) in cases {
        println!("{case}");
        let file = with_entries(&entries, MapLayout::Plain);
        accepted.extend(is_read(file.read(|scan| scan)).then_some(case));
        // A query need not look at what is wrong.
        for query in queries_of("v.a").step_by(if entries.len() > 9 { 12 } else { 1 }) {
            is_read(file.read(query));
        }
    }
    assert_eq!(accepted, [""; 0]);
}

#[test]
fn mutated_entries_give_an_error_or_valid_variants() {
    let widths = [0, 1, 8, 17, 4, 8, 3, 3, 16, 4, 8, 8, 8, 8, 8, 0, 0, 16, 8, 16, 2];
    for_seeds(1, |random| {
        let mut read = 0;
        for _ in 0..500 {
            let kind = random.range(1..=21_u8);
            let mut entries = vec![
                array_entry(b"a\0\x11", &Document::of_each_type(2)[16]),
                entry(b"b\0\x10", b""),
                entry(&[b"b\0in\0", &[kind][..]].concat(), &vec![0; widths[kind as usize - 1]]),
            ];
            let (at, path) = random.pick(&[(0, "v.a"), (0, "v.a"), (1, "v.b"), (2, "v.b['in']")]);
            let (key, value) = &mut entries[at];
            let part = if random.chance(0.25) { key } else { value };
            mutate(random, part);
            println!("{entries:?}");
            let file = with_entries(&entries, MapLayout::Plain);
            read += usize::from(is_read(file.read(|scan| scan)));
            for query in queries_of(path).filter(|_| random.chance(0.2)) {
                is_read(file.read(query));
            }
        }
        assert!((25..475).contains(&read), "{read} were read");
    });
}

/// Queries that failed on a sound file would show nothing of a changed one.
#[test]
fn the_queries_for_changed_files_succeed_on_sound_ones() {
    let scan = Table::from_bytes(Golden::named(FILES[0]).bytes).unwrap().scan();
    for query in queries_of("v.mixed").chain(queries_of("v.t17")).chain(queries_of("s.v")) {
        Rows::read(&query(scan.clone())).unwrap();
    }
    let random = &mut Random::new(0);
    for Golden { name, bytes, .. } in FILES.map(Golden::named) {
        for subject in Subject::all(&Table::from_bytes(bytes.clone()).unwrap()) {
            let good = (0..50).filter(|_| query_file(&bytes, &subject, Way(random.bits() as u32)));
            assert!(good.count() > 35, "{name}: column {}", subject.column);
        }
    }
}

/// Unlike a flipped bit, these often turn a type or a length into another that is valid.
#[test]
fn overwritten_bytes_give_an_error_or_valid_variants() {
    let files = FILES.map(Golden::named).map(|Golden { name, bytes, .. }| {
        (Subject::all(&Table::from_bytes(bytes.clone()).unwrap()), name, bytes)
    });
    for_seeds(150, |random| {
        let (subjects, name, sound) = &files[random.pick(&[0, 0, 0, 1, 2, 3, 4, 5])];
        let mut changed = sound.to_vec();
        for _ in 0..random.pick(&[2, 6, 12]) {
            let (place, any) = (random.range(0..sound.len()), random.bits() as u8);
            changed[place] = random.pick(&[any, any % 23, sound[place].wrapping_add(1), 0xC0]);
        }
        println!("{name}");
        let subject = &subjects[if random.chance(0.7) { 0 } else { 1 % subjects.len() }];
        for _ in 0..12 {
            query_file(&changed, subject, Way(random.bits() as u32));
        }
        read_file(&changed);
    });
}

fn mutated_variant(random: &mut Random) -> (Vec<u8>, Vec<u8>) {
    let mut any = || {
        let values = Document::of_each_type(random.range(0..12));
        random.pick(&values)
    };
    let inner = Document::object([("in", any()), ("é", any())]);
    let fields = [("a", any()), ("b", Array(vec![inner.clone(), any()])), ("c", inner)];
    let (mut metadata, mut value) = Document::object(fields).bytes();
    let part = if random.chance(0.25) { &mut metadata } else { &mut value };
    mutate(random, part);
    println!("{metadata:?} {value:?}");
    (metadata, value)
}

#[test]
fn the_writer_refuses_mutated_bytes_or_keeps_their_value() {
    for_seeds(1, |random| {
        let mut written = 0;
        for _ in 0..1500 {
            let (metadata, value) = mutated_variant(random);
            let batch = numbered(variants_of_bytes(&[Some((metadata.clone(), value.clone()))]));
            let options = WriteOptions::default().threads(1).maps(random.pick(&LAYOUTS));
            let Ok(file) = file_of(&batch, options) else { continue };
            assert!(Variant::try_new(&metadata, &value).is_ok());
            let found = whole(&Table::from_bytes(file).unwrap().scan().threads(1)).unwrap();
            // As text, since a NaN does not equal itself.
            let [found, given] =
                [found, batch].map(|own| format!("{:?}", documents(own.column(1))));
            assert_eq!(found, given);
            written += 1;
        }
        assert!((150..1350).contains(&written), "{written} were written");
    });
}

/// Release 0.1.0 stored whatever it was given.
#[test]
fn paths_of_mutated_bytes_in_a_struct_give_an_error_or_valid_variants() {
    for_seeds(1, |random| {
        let mut read = 0;
        for _ in 0..200 {
            let batch = numbered(variants_of_bytes(&[Some(mutated_variant(random))]));
            let file = file_of_variants_as_structs(&batch, WriteOptions::default().threads(1));
            let scan = Table::from_bytes(file).unwrap().scan().threads(1);
            assert_eq!(whole(&scan).unwrap(), batch);
            let path = random.pick(&["v.a", "v.b", "v.c"]);
            for query in queries_of(path).filter(|_| random.chance(0.2)) {
                read += usize::from(Rows::read(&query(scan.clone().columns(["id"]))).is_ok());
            }
            read += usize::from(scan.map_keys("v").is_ok());
        }
        assert!((100..1100).contains(&read), "{read} were read");
    });
}
