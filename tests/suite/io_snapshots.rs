//! The reads of the main scenarios, so that one more read shows as a readable difference.

use std::collections::BTreeMap;
use std::fmt::Write;

use dally::internal::inspect::column_ranges;
use dally::internal::stripe_ranges;
use dally::{IoMode, KeysAs, Scan, SourceProfile, Table};

use crate::features::{FILE, has_label};
use crate::support::rows::drain;
use crate::support::source::{Log, LoggingSource};
use crate::support::sql;

/// A line for each batched read: its stripe, its requests, and its bytes by column.
fn describe(log: &Log) -> String {
    let table = Table::from_bytes(FILE.clone()).unwrap();
    let (stripes, streams, schema) =
        (stripe_ranges(&table), column_ranges(&table).unwrap().concat(), table.schema());
    let mut lines = Vec::new();
    for ranges in &log.loads {
        let (mut columns, mut rest) = (BTreeMap::<usize, u64>::new(), 0);
        for range in ranges {
            rest += range.end - range.start;
            for (stream, column) in &streams {
                let shared =
                    range.end.min(stream.end).saturating_sub(range.start.max(stream.start));
                *columns.entry(*column).or_default() += shared;
                rest -= shared;
            }
        }
        let stripe = stripes.iter().position(|stripe| stripe.contains(&(ranges[0].end - 1)));
        let mut line = stripe.map_or("  the end ".into(), |stripe| format!("  stripe {stripe}"));
        write!(line, " {:>3} requests:", ranges.len()).unwrap();
        let named = columns
            .into_iter()
            .map(|(column, bytes)| (schema.field(column).name().as_str(), bytes));
        for (name, bytes) in named.chain([("metadata", rest)]).filter(|(_, bytes)| *bytes > 0) {
            write!(line, " {name} {bytes}").unwrap();
        }
        lines.push((stripe, line + "\n"));
    }
    // Stripes are read at the same time, but the reads of one come in order.
    lines.sort_by_key(|(stripe, _)| *stripe);
    lines.into_iter().map(|(_, line)| line).collect()
}

fn scenarios(profile: &SourceProfile) -> String {
    const RARE: &str = "labels['rare'] IS NOT NULL";
    type Scenario = (&'static str, fn(Scan));
    let all: [Scenario; 10] = [
        ("everything", |scan| _ = drain(&scan)),
        ("counting", |scan| _ = scan.count().unwrap()),
        ("two keys", |scan| _ = drain(&scan.columns(["dense[1,6]"]).keys_as(KeysAs::Struct))),
        ("a rare label", |scan| _ = drain(&scan.filter(sql(RARE)))),
        ("a rare label, eagerly", |scan| _ = drain(&scan.filter(sql(RARE)).io(IoMode::Eager))),
        ("a rare label, by a predicate", |scan| {
            _ = drain(&scan.predicate(["labels", "dense"], has_label("rare")))
        }),
        ("half of the rows", |scan| _ = drain(&scan.filter(sql("labels['half'] IS NOT NULL")))),
        ("one row", |scan| _ = scan.take(&[5000]).unwrap()),
        ("the first ten rows", |scan| _ = drain(&scan.limit(10))),
        ("one lazy column", |scan| {
            scan.lazy_batches().unwrap().for_each(|one| _ = one.unwrap().column("dense"))
        }),
    ];
    let mut text = format!(
        "opening\n{}",
        describe(&LoggingSource::open_with(&FILE, profile.clone()).1.take_log())
    );
    for (name, run) in all {
        let (table, source) = LoggingSource::open_with(&FILE, profile.clone());
        source.take_log();
        run(table.scan());
        write!(text, "\n{name}\n{}", describe(&source.take_log())).unwrap();
    }
    text
}

#[test]
fn on_a_disk() {
    insta::assert_snapshot!(scenarios(&SourceProfile::local()));
}

#[test]
fn on_an_object_store() {
    insta::assert_snapshot!(scenarios(&SourceProfile::remote()));
}
