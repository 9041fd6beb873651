//! Reading bytes whose checksums all pass, whatever they hold. Any error will do, but no panic and
//! no invalid array. The fuzzers compile this file too.

use std::io;
use std::ops::Range;

use dally::arrow::array::{ArrayRef, RecordBatch};
use dally::internal::inspect::{Contents, summarize};
use dally::{
    BlockScan, Bytes, Column, Expr, IoMode, KeysAs, MapKey, Result, Scan, Source, SourceProfile,
    Strings, Table,
};
use dally_format::checksum::IS_IGNORED;
use dally_format::metadata::Footer;

/// A few bytes can soundly stand for millions of rows, which would only be slow.
const MOST_ROWS: u64 = 20_000;
const MOST_BATCH_BYTES: usize = 4 << 20;

/// What a column of the sound file holds, so that queries of a changed one find something.
#[derive(Clone)]
pub struct Subject {
    pub column: usize,
    /// Some of a map's keys.
    pub keys: Vec<MapKey>,
    /// The value of a row near the middle.
    value: Option<ArrayRef>,
}

impl Subject {
    /// One for each column.
    pub fn all(sound: &Table) -> Vec<Self> {
        let middle = sound.scan().take(&[sound.num_rows() / 2]).ok();
        let subject = |column: usize| {
            let all = sound.map_keys(&Column::at(column).to_string()).unwrap_or_default();
            // The commonest have streams, and the rarest may be in buckets.
            let keys = all.iter().take(5).chain(all.iter().skip(5).next_back());
            let keys = keys.map(|coverage| coverage.key().clone()).collect();
            Self { column, keys, value: middle.as_ref().map(|row| row.column(column).clone()) }
        };
        (0..sound.schema().fields().len()).map(subject).collect()
    }

    fn filter(&self, name: &str, way: &mut Way) -> Option<Expr> {
        let column = Expr::column(name);
        if self.keys.is_empty() {
            let value = self.value.as_ref().and_then(|value| Expr::scalar(value).ok());
            return match (way.among(5), value) {
                (0, _) => Some(column.is_null()),
                (1, Some(value)) => Some(column.gt(value)),
                (2, Some(value)) => Some(column.eq(value)),
                _ => None,
            };
        }
        let key = self.keys[[0, self.keys.len() - 1][way.among(2)]].clone();
        match way.among(6) {
            0 => Some(column.key(key).is_not_null()),
            1 => Some(column.key(key).gt("4")),
            2 => Some(column.map_contains(key)),
            _ => None,
        }
    }

    fn scan(&self, table: &Table, name: &str, way: &mut Way) -> Scan {
        let (rows, column) = (table.num_rows(), Column::at(self.column));
        let scan = table.scan().threads(1).prune(way.among(2) == 0).row_copy(way.among(3) > 0);
        let scan = match way.among(6) {
            0 => scan.rows([rows / 2]),
            1 => scan.rows((0..rows).step_by(3)),
            2 => scan.rows((1..rows).step_by(67)),
            3 => scan.row_range(rows / 3..rows).batch_rows(rows as usize / 3 + 1),
            _ => scan,
        };
        let scan = match way.among(3) {
            form @ (0 | 1) if !self.keys.is_empty() => {
                let chosen = column.keys(self.keys.clone());
                scan.select([chosen]).keys_as([KeysAs::Map, KeysAs::Struct][form])
            }
            _ => scan.select([column]),
        };
        let scan = self.filter(name, way).into_iter().fold(scan, Scan::filter);
        let form = [Strings::Plain, Strings::View, Strings::Dictionary].get(way.among(5));
        form.into_iter().copied().fold(scan, Scan::strings)
    }

    fn query(&self, table: &Table, way: &mut Way) -> Result<()> {
        let schema = table.schema();
        let Some(field) = schema.fields().get(self.column) else { return Ok(()) };
        // Several stripes would be verified on other threads, where checksums count.
        match way.among(64) {
            0 => table.stripes([0])?.verify().map(drop),
            1 => Contents::default().add(table),
            2 => summarize(&table.scan().threads(1).select([Column::at(self.column)])).map(drop),
            3 => table.map_keys(&Column::at(self.column).to_string()).map(drop),
            4 => drain(self.scan(&table.partition(way.among(3))?, field.name(), way)),
            5 => drain(self.scan(table, field.name(), way).skip_damaged(drop)),
            6 => {
                let scan = table.scan().threads(1).select([Column::at(self.column)]);
                scan.take(&[table.num_rows() / 2, 0, 0]).map(|batch| validate(&batch))
            }
            _ => drain(self.scan(table, field.name(), way)),
        }
    }
}

/// A number whose digits make the choices of a query.
pub struct Way(pub u32);

impl Way {
    fn among(&mut self, choices: u32) -> usize {
        let choice = self.0 % choices;
        self.0 /= choices;
        choice as usize
    }
}

/// Runs `read` with checksums off on this thread.
pub fn unchecked<T>(read: impl FnOnce() -> T) -> T {
    IS_IGNORED.set(true);
    let outcome = read();
    IS_IGNORED.set(false);
    outcome
}

fn validate(batch: &RecordBatch) {
    for array in batch.columns() {
        assert_eq!(array.len(), batch.num_rows());
        array.to_data().validate_full().unwrap();
    }
}

fn drain(scan: Scan) -> Result<()> {
    for batch in scan.lazy_batches()? {
        let batch = batch?;
        if batch.estimated_bytes() <= MOST_BATCH_BYTES {
            validate(&batch.to_record_batch()?);
        }
    }
    Ok(())
}

fn with_table(file: &[u8], read: impl FnOnce(&Table) -> Result<()>) -> bool {
    unchecked(|| {
        let table = Table::from_source(Piecemeal::new(file));
        table.is_ok_and(|table| table.num_rows() <= MOST_ROWS && read(&table).is_ok())
    })
}

/// Whether the whole table could be read.
pub fn read_file(file: &[u8]) -> bool {
    with_table(file, |table| drain(table.scan().threads(1).io(IoMode::Eager).batch_rows(1000)))
}

/// Whether one query of one column succeeded.
pub fn query_file(file: &[u8], subject: &Subject, mut way: Way) -> bool {
    with_table(file, |table| subject.query(table, &mut way))
}

/// Whether the whole stream could be read: from a reader, or pushed in pieces.
pub fn read_stream(bytes: &[u8], mut way: Way) -> bool {
    let scan = BlockScan::new().threads(1).batch_rows(1000);
    let read = || -> Result<()> {
        let size = match way.among(4) {
            0 => return scan.read(bytes)?.try_for_each(|batch| batch.map(|one| validate(&one))),
            choice => [13, 700, usize::MAX][choice - 1],
        };
        let mut decoder = scan.decoder();
        for piece in bytes.chunks(size) {
            decoder.push(piece.to_vec())?;
            while let Some(batch) = decoder.next_batch()? {
                validate(&batch);
            }
        }
        decoder.finish()
    };
    unchecked(read).is_ok()
}

/// Gives each range memory of its own, so that a sanitizer sees reads past it, and makes requests
/// free, so that even small streams are read chunk by chunk.
struct Piecemeal(Bytes);

impl Piecemeal {
    /// Moves the footer away, or the stripes of a small file would all come with it.
    fn new(file: &[u8]) -> Self {
        let footer = Footer::length(file, file.len() as u64).unwrap_or(file.len());
        let (stripes, footer) = file.split_at(file.len() - footer);
        Self([stripes, &[0; 4096], footer].concat().into())
    }
}

impl Source for Piecemeal {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        Ok(self.0.read(ranges)?.iter().map(|part| Bytes::copy_from_slice(part)).collect())
    }

    fn profile(&self) -> SourceProfile {
        SourceProfile::local().max_gap(0)
    }
}
