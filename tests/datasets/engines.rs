//! What `dally::internal` offers to query engines.

use std::fs::{self, File};
use std::sync::mpsc;

use dally::arrow::array::BooleanArray;
use dally::arrow::datatypes::DataType::*;
use dally::internal::inspect::summarize;
use dally::internal::{StripeEvent, file_source, observed, parse_key_groups, with_predicate};
use dally::{Column, Table};

use crate::files::{ids, put, small, span, striped};
use crate::support::value::{column, values_of};
use crate::support::write::stripes_of;
use crate::support::{Dataset, assert_fails, sql};

#[test]
fn a_summary_gives_only_bounds_that_are_values() {
    let long = "z".repeat(60);
    let table = Dataset::of([
        ("signed", Int16, column([Some(300), Some(1), None, None, Some(-2), Some(255)])),
        ("unsigned", UInt16, column([40_000, 300, 511, 512, 257, 256])),
        ("short", Utf8View, column(["b", "c", "", "d", "da", "a"])),
        ("long", Utf8, column(["a", "b", "c", "d", "e", &long])),
        ("float", Float64, column([0.0, -0.0, 1.0, 2.0, 3.0, 4.0])),
    ]);
    let summaries = summarize(&table.table(stripes_of(2)).scan()).unwrap();
    let nulls: Vec<_> = summaries.iter().map(|summary| summary.nulls).collect();
    assert_eq!(nulls, [2, 0, 0, 0, 0].map(Some));
    let bounds: Vec<_> = summaries.iter().map(|one| one.bounds.as_deref().map(values_of)).collect();
    let known = [column([-2, 300]), column([256, 40_000]), column(["", "da"])];
    assert_eq!(bounds[..3], known.map(Some));
    assert_eq!(bounds[3..], [None, None]);
}

#[test]
fn an_observer_hears_of_pruned_stripes_and_deferred_bytes() {
    let table = Table::from_bytes(striped(0..30, 10, 1000)).unwrap();
    let (scan, (sender, events)) = (table.scan().filter(sql("id = 15")), mpsc::channel());
    let deferred_bytes = scan.explain().unwrap().columns()[1].stored_bytes();
    assert!(deferred_bytes >= 10_000);
    assert_eq!(ids(&observed(scan.prefetch(0), move |event| sender.send(event).unwrap())), [15]);
    let opened = StripeEvent::Opened { deferred_bytes };
    let events: Vec<_> = events.try_iter().collect();
    assert_eq!(events, [StripeEvent::Pruned, StripeEvent::Pruned, opened]);
}

#[test]
fn a_typed_predicate_sees_only_its_columns() {
    let scan = Table::from_bytes(small(0..4)).unwrap().scan();
    let scan = with_predicate(scan, vec![Column::new("blob")], |batch| {
        assert_eq!(batch.schema().fields().len(), 1);
        Ok(BooleanArray::from(vec![false, true, false, true]))
    });
    assert_eq!(ids(&scan), [1, 3]);
}

#[test]
fn an_open_file_is_read_without_its_path() {
    let folder = tempfile::tempdir().unwrap();
    let path = put(folder.path(), "a.dally", &small(0..4));
    let source = file_source(File::open(&path).unwrap(), "a".into());
    fs::remove_file(path).unwrap();
    assert_eq!(ids(&Table::from_source(source).unwrap().scan()), span(0..4));
}

#[test]
fn key_groups_are_written_as_columns_are() {
    let groups = parse_key_groups("f[3, 17], request.\"odd name\"['a,b']").unwrap();
    let expected = [("f", vec![3.into(), 17.into()]), ("request.odd name", vec!["a,b".into()])];
    assert_eq!(groups, expected.map(|(map, keys)| (map.to_owned(), keys)));
    assert_fails(parse_key_groups("f[3],id"), &["id is not a map's name and its keys"]);
}
