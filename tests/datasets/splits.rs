//! Pieces of a data set, read as another process would.

use dally::arrow::datatypes::DataType::{Int32, Utf8};
use dally::{Dataset, DatasetOptions, Split};
use tempfile::tempdir;

use crate::files::{ids, put, small, span, striped, try_ids};
use crate::gate::Gate;
use crate::support::value::column;
use crate::support::write::stripes_of;
use crate::support::{self, Rows, assert_fails, sql};

pub fn sent(split: &Split) -> Split {
    let received = Split::from_bytes(&split.to_bytes()).unwrap();
    assert_eq!(&received, split);
    received
}

#[test]
fn splits_are_of_about_equal_size_and_cover_every_row() {
    let files = [0..100, 100..100, 100..131, 131..133].map(|rows| striped(rows, 1, 8 << 10));
    let (dataset, gate) = Gate::open(files);
    let stripe_bytes = dataset.splits(0).unwrap()[0].num_bytes();
    let splits = dataset.splits(15 * stripe_bytes).unwrap();
    let rows = Vec::from_iter(splits.iter().map(Split::num_rows));
    assert_eq!(rows.len(), 7 + 2 + 1);
    assert!(rows[..9].iter().all(|rows| (14..=16).contains(rows)), "{rows:?}");

    let mut all = Vec::new();
    for split in &splits {
        gate.change(|state| state.requests.clear());
        let own = ids(&sent(split).open(gate.options()).unwrap().scan());
        assert_eq!((own.len() as u64, own.len()), (split.num_rows(), split.stripes().len()));
        assert_eq!(gate.state().files_read(), [crate::files::number_of(split.file())].into());
        all.extend(own);
    }
    assert_eq!(all, span(0..133));
    assert_eq!(dataset.splits(0).unwrap().len(), 133);
    assert_eq!(dataset.splits(u64::MAX).unwrap().len(), 3);
}

#[test]
fn a_split_has_the_schema_and_folders_of_its_data_set() {
    let root = tempdir().unwrap();
    let old = support::Dataset::of([("note", Utf8, column(["a"])), ("id", Int32, column([9]))]);
    let gone = put(root.path(), "n=1/a.dally", &small(0..2));
    put(root.path(), "n=x/a.dally", &old.file(stripes_of(10)));
    let options = DatasetOptions::default().union_by_name(true);
    let dataset = Dataset::open_with([root.path()], options).unwrap();
    let (all, splits) = (Rows::read(&dataset.scan()).unwrap(), dataset.splits(1).unwrap());
    let open = |at: usize| sent(&splits[at]).open(DatasetOptions::default()).unwrap();

    assert_eq!(Rows::read(&open(0).scan()).unwrap(), all.take(0..2));
    std::fs::remove_file(gone).unwrap();
    assert_eq!(open(1).schema(), dataset.schema());
    assert_eq!(Rows::read(&open(1).scan()).unwrap(), all.take(2..3));
    assert_eq!(ids(&open(0).scan().filter(sql("n = 'x'"))), span(0..0));
}

#[test]
fn a_split_notices_a_replaced_file() {
    let root = tempdir().unwrap();
    let (old, new) = (small(1..2), small(2..3));
    assert_eq!(old.len(), new.len());
    let split = Dataset::open([put(root.path(), "a.dally", &old)]).unwrap().splits(1).unwrap();
    put(root.path(), "a.dally", &new);
    let dataset = sent(&split[0]).open(DatasetOptions::default()).unwrap();
    assert_fails(try_ids(&dataset.scan()), &["a.dally", "replaced"]);
}

#[test]
fn a_damaged_split_is_refused() {
    let bytes = Gate::open([small(0..1)]).0.splits(1).unwrap()[0].to_bytes();
    for at in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1;
        assert_fails(Split::from_bytes(&flipped), &["not a Dally split"]);
        assert_fails(Split::from_bytes(&bytes[..at]), &["not a Dally split"]);
    }
}

#[test]
fn the_splits_of_a_file_read_its_footer_once_between_them() {
    let root = tempdir().unwrap();
    let path = put(root.path(), "a.dally", &striped(0..600, 1, 8));
    let splits = Dataset::open([&path]).unwrap().splits(1).unwrap();
    let open = |split| sent(split).open(DatasetOptions::default()).unwrap();
    let bytes_to_count = |split| {
        let piece = open(split);
        assert_eq!(piece.scan().count().unwrap(), 1);
        piece.io_stats().total().bytes_read()
    };
    let bytes = Vec::from_iter(splits.iter().map(bytes_to_count));
    assert!(bytes[0] > 20_000 && bytes[1..].iter().all(|bytes| *bytes <= 4096), "{bytes:?}");
    assert_eq!(ids(&open(&splits[599]).scan()), [599]);

    put(root.path(), "a.dally", &striped(1..601, 1, 8));
    assert_fails(try_ids(&open(&splits[0]).scan()), &["a.dally", "replaced"]);
}
