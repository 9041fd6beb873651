//! A partition as bytes.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use dally::arrow::datatypes::DataType::{Binary, Int64};
use dally::{BlockStream, Bytes, Table, WriteOptions};
use tempfile::TempDir;

use crate::support::source::{FAILURE, LoggingSource};
use crate::support::value::column;
use crate::support::{Dataset, Random, Value, assert_fails};
use crate::tables::*;

pub fn blocks_of(table: &Table) -> Vec<Bytes> {
    BlockStream::new(table).unwrap().blocks().map(Result::unwrap).collect()
}

/// A file in which partition 1 has five segments and passes any socket's buffer.
fn large_file() -> (TempDir, PathBuf, Vec<u8>) {
    let mut random = Random::new(1);
    let noise = |_| Value::Bytes((0..2000).flat_map(|_| random.bits().to_le_bytes()).collect());
    let ids = column(0..200);
    let data = Dataset::of([("id", Int64, ids), ("noise", Binary, (0..200).map(noise).collect())]);
    let (folder, file) = (tempfile::tempdir().unwrap(), partitioned(&data, 2, 40));
    let path = folder.path().join("in.dally");
    fs::write(&path, &file).unwrap();
    (folder, path, blocks_of(&open(file).partition(1).unwrap()).concat())
}

#[test]
fn the_blocks_are_a_head_and_the_segments_where_they_lie() {
    let file = partitioned(&numbered(0..300), 3, 100);
    let partitions = open(file.clone()).partitions().unwrap();
    let (blocks, segments) =
        (blocks_of(&partitions.table(1).unwrap()), partitions.segments(1).unwrap());
    assert_eq!((blocks.len(), &blocks[0][..8]), (4, &b"DALLYB\r\n"[..]));
    assert_eq!(blocks[0][8..12], (blocks[0].len() as u32 - 16).to_le_bytes());
    for (block, segment) in blocks[1..].iter().zip(segments) {
        assert_eq!(
            block.as_ptr_range(),
            file[segment.start as usize..segment.end as usize].as_ptr_range()
        );
    }
}

#[test]
fn a_mapped_file_is_not_copied() {
    let (_folder, path, expected) = large_file();
    let table = Table::open_mmap(&path).unwrap().partition(1).unwrap();
    let (once, twice) = (blocks_of(&table), blocks_of(&table));
    assert!(once.concat() == expected);
    assert!(once[1..].iter().zip(&twice[1..]).all(|(a, b)| a.as_ptr() == b.as_ptr()));
}

#[test]
fn any_seek_and_read_gives_the_streams_bytes() {
    let ((_folder, path, expected), mut random) = (large_file(), Random::new(2));
    let (mut stream, mut model) =
        (BlockStream::open(&path, 1).unwrap(), io::Cursor::new(&expected));
    let size = stream.size() as i64;
    assert_eq!(size, expected.len() as i64);
    for _ in 0..300 {
        let reach = random.pick(&[600, size + 9]);
        let far = random.range(0..reach);
        let seeks = [
            SeekFrom::Start(far as u64),
            SeekFrom::End(5 - far),
            SeekFrom::Current(far - reach / 2),
        ];
        let to = random.pick(&seeks);
        assert_eq!(stream.seek(to).ok(), model.seek(to).ok());
        let (length, mut found, mut wanted) =
            (random.pick(&[1, 700, 400_000]), Vec::new(), Vec::new());
        (&mut stream).take(length).read_to_end(&mut found).unwrap();
        (&mut model).take(length).read_to_end(&mut wanted).unwrap();
        assert!(found == wanted, "{to:?}");
    }
}

#[test]
fn small_segments_share_a_read_and_a_failed_one_can_be_retried() {
    let file = partitioned(&numbered(0..300), 3, 30);
    let (table, source) = LoggingSource::open(&file);
    let (mut stream, mut bytes) =
        (BlockStream::new(&table.partition(0).unwrap()).unwrap(), Vec::new());
    source.take_log();
    source.fail_after(0);
    assert_eq!(stream.read_to_end(&mut bytes).unwrap_err().kind(), io::ErrorKind::ConnectionReset);
    source.fail_after(0);
    assert_fails(stream.write_to(&mut bytes), &[FAILURE]);
    stream.write_to(&mut bytes).unwrap();
    assert_eq!(source.take_log().loads.len(), 1);
    assert_eq!(bytes, blocks_of(&open(file).partition(0).unwrap()).concat());
}

#[cfg(unix)]
mod sending {
    use std::os::unix::net::UnixStream;

    use super::*;

    /// Fails if more than a head is written to it by the process itself.
    #[cfg(target_os = "linux")]
    struct KernelOnly(File);

    #[cfg(target_os = "linux")]
    impl io::Write for KernelOnly {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            assert!(bytes.starts_with(b"DALLYB") && bytes.len() < 1000);
            self.0.write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[cfg(target_os = "linux")]
    impl std::os::fd::AsFd for KernelOnly {
        fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
            self.0.as_fd()
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_kernel_sends_the_segments_even_after_the_path_is_replaced() {
        let (folder, path, expected) = large_file();
        let (mut stream, output) =
            (BlockStream::open(&path, 1).unwrap(), folder.path().join("out"));
        dally::Merge::tables([numbered(0..1).table(WriteOptions::default())])
            .write_file(path)
            .unwrap();
        let sent = stream.send_to(&mut KernelOnly(File::create(&output).unwrap())).unwrap();
        assert!(fs::read(output).unwrap() == expected && sent == stream.size());
    }

    #[test]
    fn sinks_and_sources_that_the_kernel_cannot_serve_get_the_same_bytes() {
        let (folder, path, expected) = large_file();
        let output = folder.path().join("out");
        let mut appending = File::options().create(true).append(true).open(&output).unwrap();
        BlockStream::open(&path, 1).unwrap().send_to(&mut appending).unwrap();
        let table = open(fs::read(path).unwrap()).partition(1).unwrap();
        BlockStream::new(&table).unwrap().send_to(&mut appending).unwrap();
        assert!(fs::read(output).unwrap() == expected.repeat(2));
    }

    #[test]
    fn a_send_resumes_after_the_socket_would_have_blocked() {
        let ((_folder, path, expected), (mut near, mut far)) =
            (large_file(), UnixStream::pair().unwrap());
        let (mut stream, mut received) = (BlockStream::open(&path, 1).unwrap(), Vec::new());
        near.set_nonblocking(true).unwrap();
        while let Err(error) = stream.send_to(&mut near) {
            assert_eq!(error.io_kind(), Some(io::ErrorKind::WouldBlock));
            let waiting = stream.stream_position().unwrap() - received.len() as u64;
            (&mut far).take(waiting).read_to_end(&mut received).unwrap();
        }
        assert!(!received.is_empty());
        drop(near);
        far.read_to_end(&mut received).unwrap();
        assert!(received == expected);
    }

    #[test]
    fn a_file_that_is_cut_short_during_a_send_is_an_error() {
        let (folder, path, _) = large_file();
        let mut stream = BlockStream::open(&path, 1).unwrap();
        File::options().write(true).open(&path).unwrap().set_len(1 << 20).unwrap();
        assert_fails(
            stream.send_to(&mut File::create(folder.path().join("out")).unwrap()),
            &["in.dally", "cut short"],
        );
    }
}
