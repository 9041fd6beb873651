//! Every cut and every changed byte of files that have every encoding and layout.

use dally::{ErrorKind, Table};

use crate::support::golden::Golden;
use crate::support::{Rows, error_of, untrusted};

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
    let stream = Golden::named("stream.blocks");
    for Golden { name, bytes, .. } in Golden::all().into_iter().chain([stream]) {
        let read = |bytes: Vec<u8>| match name.ends_with(".blocks") {
            true => untrusted::read_stream(&bytes),
            false => untrusted::read_file(bytes),
        };
        assert!(read(bytes.to_vec()), "{name}");
        for place in 0..bytes.len() {
            let mut changed = bytes.to_vec();
            changed[place] ^= [1 << (place % 8), 0xFF][place / 8 % 2];
            let outcome = std::panic::catch_unwind(|| read(changed));
            assert!(outcome.is_ok(), "{name}: byte {place}");
        }
    }
}
