//! What format version 1 wrote keeps opening, and what a later one may add is handled.

use dally::{BlockScan, Table};

use crate::support::Rows;
use crate::support::forgery::Forgery;
use crate::support::golden::Golden;
use crate::support::rows::{assert_same_schema, assert_scan};

#[test]
fn every_golden_file_is_sound_and_gives_its_rows() {
    for Golden { name, bytes, schema, rows } in Golden::all() {
        println!("{name}");
        let table = Table::from_bytes(bytes).unwrap();
        assert_same_schema(&table.schema(), &schema);
        assert_scan(&table.scan(), &rows);
        let some = || (0..rows.count).step_by(37);
        assert_scan(&table.scan().rows(some().map(|row| row as u64)), &rows.take(some()));
        assert!(table.verify().unwrap().is_empty());
    }
}

#[test]
fn the_golden_block_stream_gives_its_rows() {
    let Golden { bytes, schema, rows, .. } = Golden::named("stream.blocks");
    let batches = BlockScan::new().read(&bytes[..]).unwrap();
    Rows::collect(&schema, batches).unwrap().assert_is(&rows, "the stream");
}

#[test]
fn keys_still_hash_to_their_golden_partitions() {
    let Golden { bytes, rows, .. } = Golden::named("partitioned.dally");
    let (partitions, mut count) = (Table::from_bytes(bytes).unwrap().partitions().unwrap(), 0);
    for partition in 0..partitions.count() {
        for batch in partitions.table(partition).unwrap().scan().batches().unwrap() {
            let owners = partitions.partitioning().unwrap().assign(&batch.unwrap()).unwrap();
            assert!(owners.iter().all(|owner| *owner as usize == partition));
            count += owners.len();
        }
    }
    assert_eq!((partitions.count(), count), (3, rows.count));
}

#[test]
fn an_unknown_section_is_skipped() {
    let Golden { bytes, rows, .. } = Golden::named("text.dally");
    let Forgery { bytes: stripes, mut footer } = Forgery::of(&bytes);
    footer.sections.push(("bloom filters".into(), vec![1, 2, 3]));
    let table = Table::from_bytes([stripes, footer.write().unwrap()].concat()).unwrap();
    assert_scan(&table.scan(), &rows);
    assert!(table.verify().unwrap().is_empty());
}
