//! Each structure that format 2 added: where it lies in a golden file, and a read that depends on it.
//!
//! A scan of a whole file passes over many of them, such as indexes and the row copy.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use dally::{Bytes, ErrorKind, ReadFrom, Result, Scan, Table, recover_from};
use dally_format::error::corrupt;
use dally_format::metadata::landmarks::MARK_BYTES;
use dally_format::metadata::{FlatMap, RowCopy};
use dally_format::stream::Stream;

use super::forgery::Forgery;
use super::golden::Golden;
use super::layout::Stripe;
use super::untrusted::unchecked;
use super::{Rows, sql};

pub struct Structure {
    name: String,
    file: Bytes,
    places: Vec<u64>,
    read: Box<dyn Fn(Bytes) -> Result<Rows>>,
}

/// Ranges of a file's first stripe.
type Find = fn(&Stripe) -> Vec<Range<u64>>;
type Query = fn(Scan) -> Scan;

const IN_STRIPES: [(&str, &str, Find, Query); 21] = [
    ("the entry of the row copy", "row_copy", header, from_copy),
    ("blocks", "row_copy", |own| vec![copy(own).blocks.clone()], from_copy),
    ("the pool", "row_copy", |own| parts(&copy(own).pool), from_copy),
    ("the heads and the list of bands", "bands", |own| vec![copy(own).guide()], few_from_copy),
    ("the blocks of several bands", "bands", |own| vec![copy(own).blocks.clone()], few_from_copy),
    ("a row copy of Variants", "variant_lookups", |own| vec![copy(own).range()], from_copy),
    ("the entries of indexes", "unusual_indexes", header, |scan| {
        scan.filter(sql("runs = 'first' OR m[''] = 'y' OR s.n = 3"))
    }),
    ("indexes", "indexes", indexes, |scan| {
        let filter = "id BETWEEN 1 AND 16 OR x = 99 OR kind = 'c' OR m['user'] = 1";
        scan.columns(["id"]).filter(sql(filter).or(sql("map_contains(m, 'rare')")))
    }),
    ("indexes of paths", "variant_lookups", indexes, |scan| {
        scan.filter(sql("v.id IN (12, 'u15') OR v.in.x = 11"))
    }),
    ("key lists", "key_lists", key_lists, |scan| scan),
    ("key lists that guide a few rows", "sparse_keys", key_lists, few),
    ("the pages that key lists name", "sparse_keys", key_pages, few),
    ("key lists of Variants", "variant_lists", key_lists, |scan| scan),
    ("repeated rows", "repeated_rows", |own| parts(&flat(own).codes), |scan| scan),
    (
        "repeated rows in a filter",
        "repeated_rows",
        |own| parts(&flat(own).codes),
        |scan| scan.filter(sql("slots[2] > 1")),
    ),
    ("the streams of paths", "variants", key_streams, |scan| {
        scan.columns(["v, v.t17[0].b::INT AS b"])
    }),
    ("the pages of paths", "variants", key_pages, |scan| {
        scan.columns(["v.mixed, v.t4"]).filter(sql("v.t3 > 0 OR v.mixed = 'é'"))
    }),
    ("the buckets of a Variant", "variant_buckets", data, |scan| {
        scan.columns(["v.rare::VARCHAR, v.n"]).filter(sql("v.rare IS NOT NULL"))
    }),
    ("digits", "digits", data, few),
    ("overlapping lists", "windows", data, few),
    ("dictionaries of lists", "repeated_lists", data, few),
];

fn from_copy(scan: Scan) -> Scan {
    scan.row_range(0..150).read_from(ReadFrom::RowCopy)
}

fn few(scan: Scan) -> Scan {
    scan.rows([1, 21, 44])
}

fn few_from_copy(scan: Scan) -> Scan {
    scan.rows([1, 400, 799]).read_from(ReadFrom::RowCopy)
}

fn copy(stripe: &Stripe) -> &RowCopy {
    stripe.lookups().row_copy.as_ref().unwrap()
}

fn flat(stripe: &Stripe) -> FlatMap {
    stripe.flat_map(0).unwrap()
}

fn parts(stream: &Stream) -> Vec<Range<u64>> {
    vec![stream.body.clone(), stream.head.clone()]
}

fn header(stripe: &Stripe) -> Vec<Range<u64>> {
    vec![stripe.header()]
}

/// All but the header.
fn data(stripe: &Stripe) -> Vec<Range<u64>> {
    std::iter::once(0..stripe.header().start).collect()
}

fn indexes(stripe: &Stripe) -> Vec<Range<u64>> {
    stripe.lookups().indexes.iter().map(|index| index.range.clone()).collect()
}

fn key_lists(stripe: &Stripe) -> Vec<Range<u64>> {
    parts(&flat(stripe).key_lists.unwrap().stream)
}

fn key_pages(stripe: &Stripe) -> Vec<Range<u64>> {
    vec![flat(stripe).all_pages()]
}

fn key_streams(stripe: &Stripe) -> Vec<Range<u64>> {
    stripe.keys(&flat(stripe)).iter().flat_map(|(_, stream)| parts(stream)).collect()
}

fn golden(name: &str) -> Bytes {
    Golden::named(&format!("{name}.dally")).bytes
}

/// Whether the damage was noticed. If not, the rows must be right.
#[track_caller]
pub fn is_refused(outcome: Result<Rows>, expected: &Rows, damage: &str) -> bool {
    match &outcome {
        Ok(rows) => rows.assert_is(expected, damage),
        Err(error) => assert!(
            matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Unsupported),
            "{damage}: {error:?}"
        ),
    }
    outcome.is_err()
}

impl Structure {
    pub fn all() -> Vec<Self> {
        let in_stripe = |(name, file, find, query): (&str, &str, Find, Query)| {
            let file = golden(file);
            let stripe = &Stripe::all(&file)[0];
            let places = find(stripe).into_iter().flatten().map(|at| stripe.offset + at);
            Self::scanned(name, file, places.collect(), query)
        };
        let others = [Self::stripe_bounds(), Self::field_statistics(), Self::landmarks()];
        IN_STRIPES.into_iter().map(in_stripe).chain(others).collect()
    }

    fn scanned(name: &str, file: Bytes, places: Vec<u64>, query: Query) -> Self {
        let read = move |file| Rows::read(&query(Table::from_bytes(file)?.scan().threads(1)));
        Self { name: name.into(), file, places, read: Box::new(read) }
    }

    fn stripe_bounds() -> Self {
        let file = golden("stripe_bounds");
        let places = Forgery::of(&file).footer.summary.bounds.unwrap().range().collect();
        Self::scanned("the bounds of stripes", file, places, |scan| {
            scan.filter(sql("a > '1' AND b < '7' AND c > '1' AND d < '7'"))
        })
    }

    fn field_statistics() -> Self {
        let file = golden("field_statistics");
        let stripe = &Stripe::all(&file)[0];
        let (_, stream) = stripe.keys(&flat(stripe)).pop().unwrap();
        let start = (0..file.len()).find(|at| file[*at..].starts_with(&stream.fields)).unwrap();
        // Those of the first two fields.
        let places = (start as u64..).take(30).collect();
        Self::scanned("the statistics of fields", file, places, |scan| {
            scan.columns(["m['a'].text"]).filter(sql("m['b'].n > 100 AND m['b'].x > 50"))
        })
    }

    /// They are read by recovering a file that ends with its last mark.
    fn landmarks() -> Self {
        let file = golden("partitioned_lookups");
        let stripes = Forgery::of(&file).footer.stripes;
        let marks = stripes.iter().flat_map(|own| (own.range().end..).take(MARK_BYTES));
        let places = Vec::from_iter((0..stripes[0].offset).chain(marks));
        let read = |file: Bytes| {
            let mut saved = Vec::new();
            match recover_from(file, &mut saved)?.losses() {
                [] => Rows::read(&Table::from_bytes(saved)?.scan().threads(1)),
                [loss, ..] => Err(corrupt(loss)),
            }
        };
        let file = file.slice(..=places[places.len() - 1] as usize);
        Self { name: "the prologue and the marks".into(), file, places, read: Box::new(read) }
    }

    /// Reads the file with one byte changed, for up to `most` of the structure's. Some change must
    /// `matter`, or the read does not depend on the structure.
    fn sweep(&self, most: usize, matters: impl Fn(Bytes, &Rows, &str) -> bool) {
        let sound = (self.read)(self.file.clone()).unwrap();
        assert_ne!(sound.count, 0, "{}", self.name);
        let places = self.places.iter().step_by(self.places.len().div_ceil(most));
        let mattered = places.enumerate().filter(|&(turn, &place)| {
            let mut changed = self.file.to_vec();
            changed[place as usize] ^= [1 << (place % 8), 0xFF][turn / 3 % 2];
            matters(changed.into(), &sound, &format!("{}: byte {place}", self.name))
        });
        assert_ne!(mattered.count(), 0, "no change to {} mattered", self.name);
    }

    /// A changed byte gives an error or the right rows.
    pub fn assert_damage_is_noticed(&self, most: usize) {
        self.sweep(most, |file, sound, case| is_refused((self.read)(file), sound, case));
    }

    /// Behind right checksums it gives an error or valid arrays, which [`Rows`] checks.
    pub fn assert_forgery_is_survived(&self, most: usize) {
        self.sweep(most, |file, sound, case| {
            let outcome = catch_unwind(AssertUnwindSafe(|| unchecked(|| (self.read)(file))));
            !outcome.unwrap_or_else(|_| panic!("{case}")).is_ok_and(|rows| rows == *sound)
        });
    }
}
