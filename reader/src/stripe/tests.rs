//! The stripe's reader alone, with no driver and no source.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use bytes::Bytes;
use dally_format::values::Values;
use dally_memory::Scratch;
use dally_writer::{WriteOptions, Writer};

use super::{Milestone, StripeReader, StripeRows};
use crate::io::{Answer, Machine};
use crate::query::Delivery;
use crate::{Expr, Scan, Table};

fn shuffled() -> impl Iterator<Item = i64> {
    (0..10_000).map(|row| row * 7919 % 10_000)
}

fn file() -> Bytes {
    let column = || -> ArrayRef { Arc::new(Int64Array::from_iter_values(shuffled())) };
    let batch = RecordBatch::try_from_iter([("x", column()), ("y", column())]).unwrap();
    let mut writer = Writer::new(Vec::new(), batch.schema(), WriteOptions::default()).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap().into()
}

/// Answers each need from `file`. Gives the rows, and the name of each answer.
fn drive(file: &Bytes, scan: &Scan) -> (StripeRows, Vec<&'static str>) {
    let run = scan.prepare(Delivery::Decoded).unwrap();
    let (directory, rows) =
        run.stripes(&run.open(0).unwrap().unwrap().view, 0, &[false]).left.remove(0);
    let mut reader = StripeReader::new(run.query.clone(), directory, rows);
    let (mut answers, scratch) = (Vec::new(), &mut Scratch::default());
    loop {
        answers.push(match reader.advance(scratch).unwrap() {
            Answer::Need(read) => {
                let mut assembler = read.assembler();
                let bytes =
                    read.requests.iter().map(|at| file.slice(at.start as usize..at.end as usize));
                let spans = bytes.filter_map(|bytes| assembler.accept(bytes).unwrap());
                reader.receive(spans.collect(), scratch).unwrap();
                "need"
            }
            Answer::Ready(Milestone::WillHold(_)) => "will hold",
            Answer::Ready(Milestone::Filtered(_)) => "filtered",
            Answer::Ready(Milestone::Rows(rows)) => return (*rows, answers),
            Answer::Ready(_) => panic!("no rows passed"),
        });
    }
}

#[test]
fn it_says_what_it_will_hold_before_each_load() {
    let file = file();
    let scan = Table::from_bytes(file.clone()).unwrap().scan().filter(Expr::column("x").lt(5000));
    assert_eq!(drive(&file, &scan).1, ["will hold", "need", "filtered", "will hold", "need"]);
}

#[test]
fn a_filtered_and_projected_column_is_decoded_once() {
    let file = file();
    for bound in [10, 5000, 9900] {
        let scan = Table::from_bytes(file.clone()).unwrap().scan();
        let (mut rows, _) = drive(&file, &scan.filter(Expr::column("x").lt(bound)));

        // Output that was decoded anew would not show this change to the filter's values.
        let Some(Values::Fixed { data, .. }) = &mut rows.columns[0].decoded else {
            panic!("the filter kept nothing");
        };
        data.items_mut::<i64>().iter_mut().for_each(|value| *value = -*value);
        let output = rows.record_batch(0..bound as usize, &mut Scratch::default()).unwrap();
        let expected = Vec::from_iter(shuffled().filter(|x| *x < bound).map(|x| -x));
        assert_eq!(output.column(0).as_primitive::<Int64Type>().values()[..], expected);
    }
}
