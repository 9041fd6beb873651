//! Every cut and every changed byte of files that have every encoding and layout.

use std::panic::{AssertUnwindSafe, catch_unwind};

use dally::{ErrorKind, Table};

use crate::support::golden::Golden;
use crate::support::untrusted::{Subject, Way, query_file, read_file, read_stream};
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
    for Golden { name, bytes, .. } in Golden::all() {
        let subjects = Subject::all(&Table::from_bytes(bytes.clone()).unwrap());
        assert_each_change_is_survived(&name, &bytes, |changed, random| {
            for _ in 0..8 {
                query_file(changed, &random.pick(&subjects), Way(random.bits() as u32));
            }
            read_file(changed)
        });
    }
    let Golden { name, bytes, .. } = Golden::named("stream.blocks");
    let read =
        |changed: &[u8], random: &mut Random| read_stream(changed, Way(random.bits() as u32));
    assert_each_change_is_survived(&name, &bytes, read);
}

/// `read` says whether it could read everything.
fn assert_each_change_is_survived(
    name: &str,
    sound: &[u8],
    read: impl Fn(&[u8], &mut Random) -> bool,
) {
    assert!(read(sound, &mut Random::new(0)), "{name}");
    let is_read = |&place: &usize| {
        let (mut changed, random) = (sound.to_vec(), &mut Random::new(place as u64));
        changed[place] ^= [1 << (place % 8), 0xFF][place / 8 % 2];
        let outcome = catch_unwind(AssertUnwindSafe(|| read(&changed, random)));
        outcome.unwrap_or_else(|_| panic!("{name}: byte {place}"))
    };
    let readable = (0..sound.len()).filter(is_read).count();
    assert!(readable > sound.len() / 10, "{name}: the checksums are in the way");
}
