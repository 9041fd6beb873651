//! Small things that an embedding program writes without thinking.

use std::error::Error as _;
use std::fmt;

use dally::arrow::datatypes::DataType::{FixedSizeBinary, Int64};
use dally::{Column, Error, Expr, MapKey, Merge, Source, Table, Writer};
use dally_format::metadata::landmarks::MARK_BYTES;

use crate::features::{DATA, FILE, ROWS};
use crate::support::rows::drain;
use crate::support::value::column;
use crate::support::write::stripes_of;
use crate::support::{Dataset, Value, error_of};

fn table() -> Table {
    let boxed: Box<dyn Source> = Box::new(FILE.clone());
    Table::from_source(boxed).unwrap()
}

#[test]
fn batches_become_arrows_own_reader() {
    let reader = table().scan().batches().unwrap().into_reader();
    assert_eq!(reader.schema(), DATA.schema);
    assert_eq!(reader.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), ROWS);
}

#[test]
fn expressions_parse_and_compare() {
    let parsed: Expr = "a < 1 AND b = 'x'".parse().unwrap();
    assert!(parsed == Expr::parse("(a < 1) and b = 'x'").unwrap());
    assert!(parsed != "a < 2 AND b = 'x'".parse().unwrap());
    assert!("a <".parse::<Expr>().is_err());
}

#[test]
fn byte_arrays_are_literals() {
    let ids = [b"abcd", b"efgh"].map(|id| Value::Bytes(id.to_vec()));
    let scan =
        Dataset::of([("id", FixedSizeBinary(4), ids.into())]).table(Default::default()).scan();
    assert_eq!(drain(&scan.clone().filter(Expr::column("id").eq(b"efgh"))), 1);
    assert_eq!(drain(&scan.filter(Expr::column("id").is_in([*b"abcd", [0; 4]]))), 1);
}

#[test]
fn listed_keys_choose_columns() {
    let keys = table().map_keys("labels").unwrap();
    assert_eq!((keys[0].key().as_str(), keys[0].key().as_integer()), (Some("half"), None));
    assert_eq!(
        (MapKey::from(7).as_integer(), MapKey::from(b"k").as_bytes()),
        (Some(7), Some(&b"k"[..]))
    );
    assert_eq!(
        Column::new("labels").keys(keys.iter().map(|one| one.key())).to_string(),
        "labels['half','rare']"
    );
}

#[test]
fn a_predicates_own_error_stays_the_source() {
    let scan = table().scan().predicate(["id"], |_| Err(Error::external(fmt::Error)));
    assert!(error_of(scan.count()).source().unwrap().is::<fmt::Error>());
}

#[test]
fn a_writer_counts_its_bytes_and_takes_metadata_that_a_rewrite_keeps() {
    let data = Dataset::of([("x", Int64, column(0..250))]);
    let mut writer = Writer::new(Vec::new(), data.schema.clone(), stripes_of(100)).unwrap();
    writer.write(&data.batches[0]).unwrap();
    let written = writer.bytes_written();
    writer.insert_metadata("offset", "249");
    let table = Table::from_bytes(writer.finish().unwrap()).unwrap();
    assert_eq!(written, dally::internal::stripe_ranges(&table)[1].end + MARK_BYTES as u64);

    let merge = Merge::tables([table.clone(), table]);
    for merge in [merge.clone(), merge.rewrite(stripes_of(1000))] {
        let merged = Table::from_bytes(merge.write_to(Vec::new()).unwrap()).unwrap();
        assert_eq!(merged.schema().metadata().get("offset").map(String::as_str), Some("249"));
    }
}
