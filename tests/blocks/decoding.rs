//! Decoding block streams.

use std::io::{self, Read};

use dally::arrow::array::RecordBatch;
use dally::arrow::datatypes::DataType::Int64;
use dally::{BlockScan, BlockStream, Bytes, ErrorKind, Result, Table};

use crate::streams::blocks_of;
use crate::support::filter::Filter;
use crate::support::projection::Projection;
use crate::support::rows::assert_same_schema;
use crate::support::strings::FORMS;
use crate::support::value::{column, values_of};
use crate::support::write::stripes_of;
use crate::support::{Dataset, Rows, assert_fails, for_seeds, sql};
use crate::tables::*;

fn pushed(scan: &BlockScan, buffers: impl IntoIterator<Item = Bytes>) -> Result<Vec<RecordBatch>> {
    let (mut decoder, mut batches) = (scan.decoder(), Vec::new());
    for buffer in buffers {
        decoder.push(buffer)?;
        while let Some(batch) = decoder.next_batch()? {
            batches.push(batch);
        }
    }
    decoder.finish().map(|()| batches)
}

fn scanned(scan: dally::Scan) -> Vec<RecordBatch> {
    scan.batches().unwrap().map(Result::unwrap).collect()
}

/// Both decoders must refuse these buffers, and the reader must end there.
#[track_caller]
fn assert_refused(buffers: &[Bytes], case: &str) {
    // A scan of no column would notice nothing by itself.
    for scan in [BlockScan::new(), BlockScan::new().select([])] {
        let (bytes, error) = (buffers.concat(), pushed(&scan, buffers.to_vec()).expect_err(case));
        assert_eq!(error.kind(), ErrorKind::Corrupt, "{case}: {error}");
        let error = scan.read(&bytes[..]).map_or_else(Some, |mut reader| {
            reader.find_map(Result::err).inspect(|_| assert!(reader.next().is_none()))
        });
        assert_eq!(error.expect(case).kind(), ErrorKind::Corrupt, "{case}");
    }
}

/// Four stripes of one length, so that only their content tells them apart.
fn four_blocks() -> Vec<Bytes> {
    let data = Dataset::of([("x", Int64, column(0..4))]);
    let blocks = blocks_of(&data.table(stripes_of(1)));
    assert!(blocks.len() == 5 && blocks[1..].iter().all(|block| block.len() == blocks[1].len()));
    blocks
}

#[test]
fn random_streams_give_what_a_scan_of_the_file_gives() {
    for_seeds(60, |random| {
        let data = random_table(random);
        let table = open(data.random_file(random));
        let (mut of_file, mut scan) =
            (table.scan().batch_rows(300), BlockScan::new().batch_rows(300));
        let mut expected = data.all();
        if !data.columns.is_empty() && random.chance(0.7) {
            let (filter, kept) =
                (Filter::random(random, &data, 1), Projection::random(random, &data));
            let rows =
                Vec::from_iter((0..data.rows).filter(|row| filter.verdicts[*row] == Some(true)));
            expected = kept.apply(&data, &rows);
            of_file =
                of_file.filter(filter.expr.clone()).select(kept.columns()).keys_as(kept.keys_as);
            scan = scan.filter(filter.expr).select(kept.columns()).keys_as(kept.keys_as);
        }
        if random.chance(0.5) {
            let form = random.pick(&FORMS);
            (of_file, scan) = (of_file.strings(form), scan.strings(form));
        }
        let reader = scan.read(BlockStream::new(&table).unwrap()).unwrap();
        let schema = reader.schema();
        assert_same_schema(&schema, &of_file.schema().unwrap());
        Rows::collect(&schema, reader).unwrap().assert_is(&expected, "read");

        let (bytes, size) = (blocks_of(&table).concat(), random.pick(&[1, 7, 1000, usize::MAX]));
        let batches = pushed(&scan, bytes.chunks(size).map(Bytes::copy_from_slice)).unwrap();
        let lengths = |all: &[RecordBatch]| Vec::from_iter(all.iter().map(RecordBatch::num_rows));
        assert_eq!(lengths(&batches), lengths(&scanned(of_file)));
        Rows::collect(&schema, batches.into_iter().map(Ok)).unwrap().assert_is(&expected, "pushed");
    });
}

#[test]
#[cfg(unix)]
fn a_partition_gives_the_same_batches_across_a_loopback_socket_as_from_the_file() {
    use std::io::Write;
    use std::net::{TcpListener, TcpStream};

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in.dally");
    std::fs::write(&path, partitioned(&numbered(0..3000), 4, 700)).unwrap();
    let (table, listener) =
        (Table::open(&path).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let server = std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        for partition in 0..4 {
            let mut stream = BlockStream::open(&path, partition).unwrap();
            socket.write_all(&stream.size().to_le_bytes()).unwrap();
            stream.send_to(&mut socket).unwrap();
        }
    });
    let (columns, filter) = (["id,tags['all']"], sql("tags['all'] > 0 AND id < 2500"));
    let (scan, mut rows) = (BlockScan::new().columns(columns).filter(filter.clone()), 0);
    for partition in 0..4 {
        let mut size = [0; 8];
        socket.read_exact(&mut size).unwrap();
        let reader = scan.read((&socket).take(u64::from_le_bytes(size))).unwrap();
        let batches = reader.collect::<Result<Vec<_>>>().unwrap();
        let local = table.partition(partition).unwrap().scan();
        assert_eq!(batches, scanned(local.columns(columns).filter(filter.clone())));
        rows += batches.iter().map(RecordBatch::num_rows).sum::<usize>();
    }
    assert_eq!(rows, 1666);
    server.join().unwrap();
}

#[test]
fn an_empty_partition_still_carries_its_schema() {
    let data = numbered(0..0);
    let blocks = blocks_of(&open(partitioned(&data, 2, 1)).partition(1).unwrap());
    let mut reader = BlockScan::new().read(&blocks[0][..]).unwrap();
    assert_eq!((blocks.len(), reader.schema()), (1, data.schema));
    assert!(reader.next().is_none() && reader.next().is_none());
    assert_fails(BlockScan::new().columns(["nam"]).read(&blocks[0][..]), &["nam"]);
}

#[test]
fn each_block_gives_its_rows_as_soon_as_it_is_pushed() {
    let mut decoder = BlockScan::new().decoder();
    for (number, block) in four_blocks().into_iter().enumerate() {
        assert_eq!(decoder.schema().is_some(), number > 0);
        decoder.push(block).unwrap();
        assert_eq!(decoder.next_batch().unwrap().is_some(), number > 0);
        assert!(decoder.next_batch().unwrap().is_none());
    }
    decoder.finish().unwrap();
}

#[test]
fn a_decoder_does_not_finish_with_batches_left() {
    let (blocks, mut decoder) = (four_blocks(), BlockScan::new().decoder());
    decoder.push(blocks.concat()).unwrap();
    for row in 0..4 {
        assert_fails(decoder.finish(), &["batches left", "next_batch"]);
        assert_eq!(values_of(decoder.next_batch().unwrap().unwrap().column(0)), column([row]));
    }
    decoder.finish().unwrap();
}

#[test]
fn a_cut_anywhere_is_an_error() {
    let bytes = Bytes::from(four_blocks().concat());
    (0..bytes.len())
        .for_each(|end| assert_refused(&[bytes.slice(..end)], &format!("cut at {end}")));
    assert_fails(
        pushed(&BlockScan::new(), four_blocks()[..3].to_vec()),
        &["cut short", "2 of 4 blocks"],
    );
}

#[test]
fn a_change_to_any_byte_is_an_error() {
    let bytes = four_blocks().concat();
    for byte in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[byte] ^= 1 << (byte % 8);
        assert_refused(&[damaged.into()], &format!("byte {byte}"));
    }
}

#[test]
fn a_dropped_repeated_swapped_or_foreign_block_is_an_error() {
    let uneven = blocks_of(&open(partitioned(&numbered(0..60), 3, 15)).partition(0).unwrap());
    for (blocks, foreign) in [(four_blocks(), uneven.clone()), (uneven, four_blocks())] {
        assert!(pushed(&BlockScan::new(), blocks.clone()).is_ok());
        let assert_edit_refused = |case: String, edit: &dyn Fn(&mut Vec<Bytes>)| {
            let mut edited = blocks.clone();
            edit(&mut edited);
            assert_refused(&edited, &case);
        };
        for at in 0..blocks.len() {
            assert_edit_refused(format!("{at} dropped"), &|all| drop(all.remove(at)));
            assert_edit_refused(format!("{at} foreign"), &|all| all[at] = foreign[at].clone());
            for to in 0..=blocks.len() {
                assert_edit_refused(format!("{at} again at {to}"), &|all| {
                    all.insert(to, all[at].clone())
                });
            }
            for with in 0..at {
                assert_edit_refused(format!("{at} swapped with {with}"), &|all| all.swap(at, with));
            }
        }
    }
}

#[test]
fn a_dropped_or_repeated_block_is_an_error_even_if_all_are_equal() {
    let blocks = blocks_of(&numbered(0..3).table(stripes_of(3)).stripes([0, 0, 0]).unwrap());
    assert_eq!(pushed(&BlockScan::new(), blocks.clone()).unwrap().len(), 3);
    assert_refused(&blocks[..3], "dropped");
    assert_refused(&[&blocks[..], &blocks[3..]].concat(), "repeated");
}

#[test]
fn errors_name_their_cause() {
    let file = numbered(0..3).file(stripes_of(3));
    assert_fails(BlockScan::new().read(&file[..]), &["not a block stream but a Dally file"]);

    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::ConnectionReset.into())
        }
    }
    let start = four_blocks()[..2].concat();
    let error = BlockScan::new().read(start.chain(Broken)).unwrap().find_map(Result::err).unwrap();
    assert_eq!(error.io_kind(), Some(io::ErrorKind::ConnectionReset));
}
