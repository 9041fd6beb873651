//! Every cut and every changed byte of files that have every encoding and layout.

use std::sync::Mutex;
use std::thread;

use dally::{BlockScan, ErrorKind, Table};

use crate::support::forgery::{assert_changed_file_is_survived, assert_changes_are_survived};
use crate::support::golden::{Golden, STREAMS};
use crate::support::structures::{Structure, is_refused};
use crate::support::untrusted::{Way, read_stream};
use crate::support::{Random, Rows, error_of};

#[test]
#[ignore = "slow"]
fn each_cut_and_each_flip_gives_an_error_or_the_right_rows_and_fails_verifying() {
    for Golden { name, bytes, rows, .. } in Golden::all() {
        for place in 0..bytes.len() {
            let cut = error_of(Table::from_bytes(bytes.slice(..place)));
            assert_eq!(cut.kind(), ErrorKind::Corrupt, "{name}: cut to {place}");

            let (mut damaged, case) = (bytes.to_vec(), format!("{name}: byte {place}"));
            damaged[place] ^= 1 << (place % 8);
            let Ok(table) = Table::from_bytes(damaged) else { continue };
            assert!(!table.verify().unwrap().is_empty(), "{case}");
            match Rows::read(&table.scan().threads(1)) {
                Ok(found) => found.assert_is(&rows, &case),
                Err(error) => assert_eq!(error.kind(), ErrorKind::Corrupt, "{case}: {error}"),
            }
        }
    }
}

#[test]
#[ignore = "slow"]
fn each_changed_byte_behind_right_checksums_gives_an_error_or_valid_arrays() {
    let left = Mutex::new(Vec::from_iter(Golden::all()));
    let next = || left.lock().unwrap().pop();
    let sweep = || {
        while let Some(Golden { name, bytes, .. }) = next() {
            // The time grows with the square of the size, and smaller files have the same structures.
            let step = if bytes.len() > 20_000 { 7 } else { 1 };
            assert_changed_file_is_survived(&name, &bytes, (0..bytes.len()).step_by(step));
        }
    };
    thread::scope(|scope| {
        scope.spawn(sweep);
        sweep();
    });
    let read =
        |changed: &[u8], random: &mut Random| read_stream(changed, Way(random.bits() as u32));
    for Golden { name, bytes, .. } in STREAMS.map(Golden::named) {
        assert_changes_are_survived(&name, &bytes, 0..bytes.len(), read);
    }
}

#[test]
#[ignore = "slow"]
fn each_cut_and_each_flip_of_a_block_stream_gives_an_error_or_the_right_rows() {
    for Golden { name, bytes, schema, rows } in STREAMS.map(Golden::named) {
        let read = |bytes: &[u8]| Rows::collect(&schema, BlockScan::new().threads(1).read(bytes)?);
        for place in 0..bytes.len() {
            assert!(read(&bytes[..place]).is_err(), "{name}: cut to {place}");
            let mut damaged = bytes.to_vec();
            damaged[place] ^= 1 << (place % 8);
            is_refused(read(&damaged), &rows, &format!("{name}: byte {place}"));
        }
    }
}

#[test]
#[ignore = "slow"]
fn each_byte_of_each_structure_is_flipped_and_forged_under_a_read_that_uses_it() {
    for structure in Structure::all() {
        structure.assert_damage_is_noticed(usize::MAX);
        structure.assert_forgery_is_survived(usize::MAX);
    }
}
