//! Rebuilding files that were cut off or damaged.

use std::fs;

use dally::arrow::datatypes::DataType::{Binary, Int64};
use dally::internal::stripe_ranges;
use dally::{
    Bytes, ErrorKind, FileWriter, Recovered, Result, Table, WriteOptions, recover, recover_from,
};
use dally_format::metadata::landmarks::MARK_BYTES;

use crate::support::golden::Golden;
use crate::support::value::column;
use crate::support::write::stripes_of;
use crate::support::{Dataset, Random, Rows, Value, assert_fails};

/// Three stripes of ten rows.
fn data() -> Dataset {
    let random = &mut Random::new(1);
    Dataset::of([("x", Int64, column((0..30).map(|_| random.bits() as i64)))])
}

fn recovered(file: impl Into<Bytes>) -> Result<(Recovered, Rows)> {
    let mut out = Vec::new();
    let recovered = recover_from(file.into(), &mut out)?;
    let table = Table::from_bytes(out).unwrap();
    assert!(table.verify().unwrap().is_empty() && table.num_rows() == recovered.num_rows());
    Ok((recovered, Rows::read(&table.scan()).unwrap()))
}

#[test]
fn a_file_that_is_cut_anywhere_gives_its_whole_stripes() {
    let (data, file) = (data(), data().file(stripes_of(10).row_copy(true)));
    let stripes = stripe_ranges(&Table::from_bytes(file.clone()).unwrap());
    let ends = Vec::from_iter(stripes.iter().map(|stripe| stripe.end + MARK_BYTES as u64));
    for length in 0..file.len() as u64 {
        let cut = file.slice(..length as usize);
        assert!(Table::from_bytes(cut.clone()).is_err(), "{length}");
        if length < stripes[0].start {
            assert_fails(recovered(cut), &["cannot be recovered", "schema at its start"]);
            continue;
        }
        let (whole, (found, rows)) =
            (ends.partition_point(|end| *end <= length), recovered(cut).unwrap());
        rows.assert_is(&data.all().take(0..10 * whole), &format!("{length} bytes"));
        let start = whole.checked_sub(1).map_or(stripes[0].start, |last| ends[last]);
        let lost =
            Vec::from_iter(found.losses().iter().map(|loss| (loss.byte_range(), loss.num_rows())));
        assert_eq!(lost, Vec::from_iter((start < length).then_some((start..length, None))));
        assert!(!found.had_footer() && found.num_stripes() == whole);
    }
}

#[test]
fn a_flipped_byte_costs_at_most_its_stripe_and_is_reported() {
    let (data, file) = (data(), data().file(stripes_of(10)));
    let stripes = stripe_ranges(&Table::from_bytes(file.clone()).unwrap());
    for has_footer in [true, false] {
        for place in stripes[0].start..stripes[2].end {
            let mut damaged = file[..file.len() - usize::from(!has_footer)].to_vec();
            damaged[place as usize] ^= 1;
            let stripe = stripes.partition_point(|stripe| stripe.start <= place) - 1;
            let is_inside = stripes[stripe].contains(&place);
            let is_lost = is_inside || !has_footer;
            let (found, rows) = recovered(damaged).unwrap();
            rows.assert_is(
                &data.all().take((0..30).filter(|row| !is_lost || row / 10 != stripe)),
                "rows",
            );
            let loss = found.losses().iter().find(|loss| loss.byte_range().contains(&place));
            assert_eq!(
                loss.map(|loss| loss.num_rows()),
                is_lost.then_some(is_inside.then_some(10))
            );
            assert_eq!(found.had_footer(), has_footer);
        }
    }
}

#[test]
fn the_stripes_of_a_file_within_a_row_are_not_taken_for_rows() {
    let inner = Dataset::of([("file", Binary, vec![Value::Bytes(b"inner".into())])]);
    let random = &mut Random::new(2);
    // Among noise it is stored as it is.
    let noise = (0..50_000).flat_map(|_| random.bits().to_le_bytes());
    let value =
        Value::Bytes(inner.file(WriteOptions::default()).into_iter().chain(noise).collect());
    let outer = Dataset::of([("file", Binary, vec![value])]);
    let file = outer.file(WriteOptions::default());
    assert_eq!(file.windows(8).filter(|bytes| bytes == b"DALLYS\r\n").count(), 2);
    recovered(file.slice(..file.len() - 1)).unwrap().1.assert_is(&outer.all(), "outer");
    assert_eq!(recovered(file.slice(..file.len() / 2)).unwrap().1.count, 0);
}

#[test]
fn a_sound_file_of_either_format_is_recovered_whole_but_format_1_needs_its_footer() {
    for Golden { name, bytes, rows, .. } in Golden::all() {
        let (found, own) = recovered(bytes).unwrap();
        own.assert_is(&rows, &name);
        assert!(found.had_footer() && found.losses().is_empty());
    }
    let old = Golden::named("lists.dally").bytes;
    let error = recovered(old.slice(..old.len() - 1)).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Corrupt && error.to_string().contains("format 2"),
        "{error}"
    );
}

#[test]
fn every_golden_file_of_format_2_is_recovered_without_its_footer() {
    for Golden { name, bytes, rows, .. } in Golden::of_version(2) {
        let (found, own) = recovered(bytes.slice(..bytes.len() - 1)).unwrap();
        own.assert_is(&rows, &name);
        assert!(!found.had_footer());
    }
}

#[test]
fn a_writer_that_syncs_its_stripes_loses_only_the_open_one() {
    let (data, folder) = (data(), tempfile::tempdir().unwrap());
    let [path, unfinished] = ["t.dally", "t.dally.unfinished"].map(|name| folder.path().join(name));
    let create =
        || FileWriter::create(&path, data.schema.clone(), stripes_of(10).sync_stripes(true));
    let mut writer = create().unwrap();
    writer.write(&data.batches[0].slice(0, 25)).unwrap();
    // The writer is still open, so this is what a kill would leave.
    assert_eq!(recovered(fs::read(&unfinished).unwrap()).unwrap().1, data.all().take(0..20));
    drop(writer);
    assert_fails(create(), &["t.dally.unfinished", "recover"]);
    assert_fails(recover(&unfinished, &unfinished), &["another output"]);
    assert!(recover(&unfinished, &path).unwrap().losses().is_empty());
    assert_eq!(Table::open(&path).unwrap().num_rows(), 20);

    fs::remove_file(&unfinished).unwrap();
    let mut writer = create().unwrap();
    writer.write(&data.batches[0]).unwrap();
    writer.finish().unwrap();
    assert!(fs::read(&path).unwrap() == data.file(stripes_of(10)) && !unfinished.exists());
}
