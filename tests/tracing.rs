//! The spans of a scan. A process has one subscriber, so this is a program of its own.

#![cfg(feature = "tracing")]

use std::collections::BTreeSet;
use std::sync::Mutex;

use dally::{Expr, Table, WriteOptions, Writer};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// Each span's name and its parent's. Its id is its position, from 1.
static SPANS: Mutex<Vec<(&str, Option<&str>)>> = Mutex::new(Vec::new());

struct Recorder;

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "dally"
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut spans = SPANS.lock().unwrap();
        let parent = span.parent().map(|id| spans[id.into_u64() as usize - 1].0);
        spans.push((span.metadata().name(), parent));
        Id::from_u64(spans.len() as u64)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn the_work_of_every_thread_lies_within_its_scans_span() {
    let (batch, options) = (dally_manual::batch(), WriteOptions::default().stripe_rows(50));
    let mut writer = Writer::new(Vec::new(), batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    let table = Table::from_bytes(writer.finish().unwrap()).unwrap();

    tracing::subscriber::set_global_default(Recorder).unwrap();
    let batches = table.scan().filter(Expr::column("id").lt(120)).batches().unwrap();
    assert_eq!(batches.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 120);

    let spans = BTreeSet::from_iter(SPANS.lock().unwrap().iter().copied());
    let within = ["open", "stripe", "read", "decode"].map(|name| (name, Some("scan")));
    assert_eq!(spans, BTreeSet::from_iter(within.into_iter().chain([("scan", None)])));
}
