//! Finding damage, and reading around it.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use dally::arrow::datatypes::DataType::{Int64, Utf8};
use dally::{
    Bytes, Damage, ErrorKind, IoMode, MapLayout, Merge, Scan, Source, Table, WriteOptions,
};

use crate::support::forgery::{Forgery, NULLS};
use crate::support::golden::Golden;
use crate::support::layout::Stripe;
use crate::support::types::{map_of, struct_of};
use crate::support::untrusted::unchecked;
use crate::support::value::{column, map};
use crate::support::write::stripes_of;
use crate::support::{Dataset, Random, Rows, Value, error_of, sql};

const STRIPE_ROWS: usize = 1000;

/// Three stripes of numbers that are stored as they are, so that each can be found in the file.
fn data() -> Dataset {
    let (random, rows) = (&mut Random::new(3), 0..3 * STRIPE_ROWS as i64);
    let mut noise = || random.bits() as i64;
    let x = column(rows.clone().map(|_| noise()));
    let m = column(rows.clone().map(|_| map([("a", noise()), ("b", noise())])));
    Dataset::of([("id", Int64, column(rows)), ("x", Int64, x), ("m", map_of(Utf8, Int64), m)])
}

fn with_damaged(data: &Dataset, values: &[&Value]) -> Table {
    let mut file = data.file(stripes_of(STRIPE_ROWS).maps(MapLayout::Flat)).to_vec();
    for value in values {
        let Value::Int(number) = value else { unreachable!() };
        let place = file.windows(8).position(|bytes| bytes == (*number as i64).to_le_bytes());
        file[place.unwrap()] ^= 1;
    }
    Table::from_bytes(file).unwrap()
}

fn skipping(scan: Scan) -> (Scan, Arc<Mutex<Vec<Damage>>>) {
    let reports = Arc::<Mutex<Vec<_>>>::default();
    let own = reports.clone();
    (scan.skip_damaged(move |damage| own.lock().unwrap().push(damage)), reports)
}

#[test]
fn each_fault_is_named_by_stripe_column_and_key() {
    let data = data();
    let of_key = |row: usize, key: &str| data.columns[2][row].get(&key.into()).unwrap();
    let faults = [of_key(10, "b"), &data.columns[1][2500], of_key(2500, "a"), of_key(2999, "b")];
    let found = with_damaged(&data, &faults).verify().unwrap();
    let place = |one: &Damage| {
        let key = one.key().map_or(String::new(), |key| format!("[{key}]"));
        format!("{} {}{key}", one.stripe().unwrap(), one.column().unwrap())
    };
    let mut places = Vec::from_iter(found.iter().map(place));
    places.sort();
    assert_eq!(places, ["0 m['b']", "2 m['a']", "2 m['b']", "2 x"]);
    assert_eq!(
        found[0].to_string(),
        "bytes in memory: stripe 0: column \"m\": key 'b': damaged file: bad checksum in chunk 0"
    );
}

#[test]
fn a_map_within_a_struct_is_named_by_its_fields() {
    let (plain, maps) = (data(), map_of(Utf8, Int64));
    let pair = |(x, m): (&Value, &Value)| Value::Struct(vec![x.clone(), m.clone()]);
    let inner = plain.columns[1].iter().zip(&plain.columns[2]).map(pair);
    let outer = column(inner.map(|inner| Value::Struct(vec![inner])));
    let data_type = struct_of([("resource", struct_of([("x", Int64), ("tags", maps)]))]);
    let data = Dataset::of([("span", data_type, outer)]);
    let fault = plain.columns[2][10].get(&"b".into()).unwrap();
    let [found] = &with_damaged(&data, &[fault]).verify().unwrap()[..] else { panic!() };
    assert_eq!((found.column(), found.key()), (Some("span"), Some(&"b".into())));
    assert_eq!(found.fields(), ["resource", "tags"]);
    let place = "column \"span\": field \"resource\": field \"tags\": key 'b'";
    assert!(found.to_string().contains(place), "{found}");
}

/// The slow tests flip every byte of every golden file.
#[test]
fn verifying_notices_a_flip_of_any_byte() {
    for name in ["flat_maps.dally", "partitioned.dally", "repeated_rows.dally"] {
        let file = Golden::named(name).bytes;
        for place in (0..file.len()).step_by(3) {
            let mut damaged = file.to_vec();
            damaged[place] ^= 1 << (place % 8);
            if let Ok(table) = Table::from_bytes(damaged) {
                assert!(!table.verify().unwrap().is_empty(), "{name}: byte {place}");
            }
        }
    }
}

#[test]
fn verifying_notices_bytes_that_no_stripe_or_two_stripes_hold() {
    let file = Golden::named("reordered.dally").bytes;
    let (mut repeated, mut later) = (Forgery::of(&file), Forgery::of(&file));
    repeated.footer.stripes.push(repeated.footer.stripes[0]);
    later.bytes.extend(b"a later section's own");
    let unexplained = later.file().unwrap();
    for damaged in [[&file[..], &file].concat(), repeated.file().unwrap(), unexplained] {
        let found = Table::from_bytes(damaged).unwrap().verify().unwrap();
        assert!(found.len() == 1 && found[0].to_string().contains("stripe"), "{found:?}");
    }
    later.footer.sections.push(("bloom filters".into(), Vec::new()));
    assert!(Table::from_bytes(later.file().unwrap()).unwrap().verify().unwrap().is_empty());
}

/// What `verify` says of a file of one stripe, as if its checksums were right.
fn faults_behind_checksums(file: Vec<u8>) -> Vec<String> {
    let table = Table::from_bytes(file).unwrap();
    unchecked(|| table.verify()).unwrap().iter().map(Damage::to_string).collect()
}

#[test]
fn verifying_notices_each_index_that_leaves_out_a_row() {
    for name in ["indexes", "unusual_indexes", "variant_lookups"] {
        let table = Table::from_bytes(Golden::named(&format!("{name}.dally")).bytes).unwrap();
        let file = Merge::tables([table.stripes([0]).unwrap()]).write_to(Vec::new()).unwrap();
        let (stripe, mut noticed) = (Stripe::all(&file.clone().into()).remove(0), 0);
        for index in &stripe.lookups().indexes {
            // Zeros are a page that lists nothing.
            let start = (stripe.offset + index.range.end - index.page_length()) as usize;
            let (mut forged, is_empty) = (file.clone(), file[start + 2] == 0);
            forged[start..][..index.page_length() as usize].fill(0);
            let faults = faults_behind_checksums(forged);
            assert_eq!(faults.len(), usize::from(!is_empty), "{name}: {:?}", index.subject);
            assert!(
                faults.iter().all(|one| one.contains("index of") && one.contains("leaves out row"))
            );
            noticed += faults.len();
        }
        assert!(noticed >= 3, "{name}");
    }
}

#[test]
fn verifying_notices_an_index_that_names_the_wrong_rows() {
    let [file, other] = [[7, 8], [8, 7]].map(|ids| {
        Dataset::of([("id", Int64, column(ids))]).file(WriteOptions::default().index(["id"]))
    });
    let stripe = &Stripe::all(&file)[0];
    let (range, mut forged) = (stripe.lookups().indexes[0].range.clone(), Forgery::of(&file));
    forged.put(range.start, &other[(stripe.offset + range.start) as usize..][..range.count()]);
    let faults = faults_behind_checksums(forged.file().unwrap());
    assert!(faults.len() == 1 && faults[0].contains("the index of id"), "{faults:?}");
}

#[test]
fn verifying_notices_bounds_and_zones_that_are_not_true() {
    const GREATEST: i64 = 0x0707_0707_0707;
    let numbers = || (0..5000).map(|row| GREATEST - 4999 + row);
    let data = Dataset::of([("x", Int64, column(numbers()))]);
    let maps =
        Dataset::of([("m", map_of(Utf8, Int64), column(numbers().map(|n| map([("k", n)]))))]);
    for (data, causes) in [
        (&data, &["the zone from row 4096", "with its bounds", "beside the footer"][..]),
        (
            &maps,
            &[
                "the zone from row 4096",
                "key 'k': damaged file: its values disagree with its bounds",
            ],
        ),
    ] {
        // The greatest value stands as it is in the zones, the directory and the bounds of stripes.
        let file = data.file(WriteOptions::default().maps(MapLayout::Flat));
        let places = (0..file.len()).filter(|at| file[*at..].starts_with(&GREATEST.to_le_bytes()));
        let places = Vec::from_iter(places);
        assert_eq!(places.len(), causes.len());
        for (place, cause) in places.into_iter().zip(causes) {
            let mut forged = file.to_vec();
            forged[place] -= 1;
            let faults = faults_behind_checksums(forged);
            assert!(faults.len() == 1 && faults[0].contains(cause), "{cause}: {faults:?}");
        }
    }
    let mut forged = Forgery::of(&data.file(WriteOptions::default()));
    forged.set(0, NULLS, 1);
    assert!(faults_behind_checksums(forged.file().unwrap())[0].contains("count of nulls"));
}

#[test]
fn a_stripe_that_is_damaged_near_its_end_gives_no_rows_and_one_report() {
    let data = data();
    let table = with_damaged(&data, &[&data.columns[1][1999]]);
    let sound = data.all().take((0..1000).chain(2000..3000));
    for io in [IoMode::Deferred, IoMode::Eager] {
        for read in [Rows::read, Rows::read_lazily] {
            let (scan, reports) = skipping(table.scan().io(io).batch_rows(100));
            read(&scan).unwrap().assert_is(&sound, "all but one stripe");
            let [report] = &reports.lock().unwrap()[..] else { panic!("not one report") };
            assert_eq!((report.stripe(), report.num_rows()), (Some(1), 1000));
            assert!(report.to_string().contains("stripe 1: column \"x\""), "{report}");
        }
    }
    let (scan, _) = skipping(table.scan());
    assert_eq!(scan.count().unwrap(), 2000);
    assert_eq!(Rows::read(&scan.clone().limit(1500)).unwrap(), sound.take(0..1500));
    assert_eq!(error_of(scan.take(&[0])).kind(), ErrorKind::InvalidInput);
    assert_eq!(error_of(Rows::read(&table.scan())).kind(), ErrorKind::Corrupt);
}

#[test]
fn only_damage_that_a_scan_meets_skips_a_stripe() {
    let data = data();
    let table = with_damaged(&data, &[&data.columns[1][1999]]);
    let (scan, reports) = skipping(table.scan().columns(["id", "m"]));
    assert_eq!((Rows::read(&scan).unwrap().count, reports.lock().unwrap().len()), (3000, 0));
    let filtered = scan.filter(sql("x <> 0"));
    assert_eq!((Rows::read(&filtered).unwrap().count, reports.lock().unwrap().len()), (2000, 1));
}

/// Gives only the end of its file.
struct Failing(Bytes);

impl Source for Failing {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let is_end = ranges[0].end == self.size()?;
        if is_end { self.0.read(ranges) } else { Err(io::ErrorKind::TimedOut.into()) }
    }
}

#[test]
fn a_failed_read_is_not_damage() {
    let table = Table::from_source(Failing(data().file(stripes_of(STRIPE_ROWS)))).unwrap();
    assert_eq!(error_of(table.verify()).kind(), ErrorKind::Io);
    assert_eq!(error_of(Rows::read(&skipping(table.scan()).0)).kind(), ErrorKind::Io);
}
