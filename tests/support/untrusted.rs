//! Reading bytes whose checksums all pass, whatever they hold. Any error will do, but no panic and
//! no invalid array. The fuzzers compile this file too.

use std::io;
use std::ops::Range;

use dally::arrow::array::cast::AsArray;
use dally::arrow::array::{Array, ArrayRef, RecordBatch};
use dally::arrow::datatypes::{DataType, Field};
use dally::internal::inspect::{Contents, summarize};
use dally::internal::variant::encoding::Variant;
use dally::internal::variant::is_variant;
use dally::{
    BlockScan, Bytes, Column, Expr, IoMode, KeySearch, KeysAs, MapKey, ReadFrom, Result, Scan,
    Source, SourceProfile, Strings, Table,
};
use dally_format::checksum::IS_IGNORED;
use dally_format::metadata::Footer;

/// A few bytes can soundly stand for millions of rows, which would only be slow.
const MOST_ROWS: u64 = 20_000;
const MOST_BATCH_BYTES: usize = 4 << 20;

/// What is asked of a path of a Variant, which `@` stands for.
pub const PATH_COLUMNS: [&str; 12] = [
    "@",
    "@, @['in'] AS within",
    "@[0]",
    "@[0].a[1], @[0].b::BIGINT",
    "@::VARCHAR",
    "TRY_CAST(@ AS INT)",
    "TRY_CAST(@ AS DOUBLE)",
    "TRY_CAST(@ AS DECIMAL(30, 4))",
    "TRY_CAST(@ AS BOOLEAN)",
    "TRY_CAST(@ AS TIMESTAMP)",
    "TRY_CAST(@ AS DATE) AS d, TRY_CAST(@ AS TIME) AS t",
    "TRY_CAST(@[1] AS VARCHAR)",
];
pub const PATH_FILTERS: [&str; 13] = [
    "@ IS NOT NULL",
    "@ > 1.5",
    "@ = 0",
    "@ IN (1, 'é', true, X'FF0001')",
    "@ LIKE 'é%'",
    "@ >= DATE '1970-01-02'",
    "@ < TIMESTAMP '1970-01-01 00:00:01'",
    "@ > TIME '00:00'",
    "variant_type(@) <> 'object'",
    "list_contains(@, 2)",
    "@[0].b > 2 OR @[1] = 'ab'",
    "TRY_CAST(@ AS DOUBLE) * 2 > 3",
    "starts_with(CAST(@ AS VARCHAR), '[')",
];

/// What a column of the sound file holds, so that queries of a changed one find something.
#[derive(Clone)]
pub struct Subject {
    pub column: usize,
    /// Some of a map's keys, or all of a Variant's paths.
    pub keys: Vec<MapKey>,
    /// The name of the first Variant that the column is or has among its fields.
    variant: Option<String>,
    /// The fields of a map's values.
    fields: Vec<String>,
    /// The value of a row near the middle.
    value: Option<ArrayRef>,
}

impl Subject {
    /// One for each column.
    pub fn all(sound: &Table) -> Vec<Self> {
        let middle = sound.scan().take(&[sound.num_rows() / 2]).ok();
        let subject = |column: usize| {
            let field = sound.schema().fields()[column].clone();
            let (variant, fields) = (first_variant(&field), fields_of_values(&field));
            let name = variant.clone().unwrap_or_else(|| Column::at(column).to_string());
            let all = sound.map_keys(&name).unwrap_or_default();
            // The commonest have streams, and the rarest may be in buckets.
            let most = if variant.is_some() { all.len() } else { 5 };
            let keys = all.iter().take(most).chain(all.iter().skip(most).next_back());
            let keys = keys.map(|coverage| coverage.key().clone()).collect();
            let value = middle.as_ref().map(|row| row.column(column).clone());
            Self { column, keys, variant, fields, value }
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
            3.. if !self.fields.is_empty() => {
                let field = column.key(key).field(way.pick(&self.fields));
                Some(match way.among(4) {
                    0 => field.is_null(),
                    1 => field.is_not_null(),
                    2 => field.gt("4"),
                    _ => field.eq("1"),
                })
            }
            _ => None,
        }
    }

    /// The whole Variant, the first of its paths, or any of them.
    fn path(&self, variant: &str, way: &mut Way) -> String {
        let key = match way.among(5) {
            _ if self.keys.is_empty() => None,
            0 => None,
            1 | 2 => self.keys.first(),
            _ => Some(way.pick(&self.keys)),
        };
        let path = key.and_then(MapKey::as_str).filter(|path| !path.is_empty());
        path.map_or(variant.into(), |path| format!("{variant}.{path}"))
    }

    fn scan_paths(&self, scan: Scan, variant: &str, way: &mut Way) -> Scan {
        let path = self.path(variant, way);
        let columns = way.pick(&PATH_COLUMNS).replace('@', &path);
        let scan = scan.columns([if way.among(4) == 0 { variant } else { &columns }]);
        let filter = PATH_FILTERS.get(way.among(20)).map(|text| text.replace('@', &path));
        filter.iter().map(|text| Expr::parse(text).expect(text)).fold(scan, Scan::filter)
    }

    fn scan(&self, table: &Table, name: &str, way: &mut Way) -> Scan {
        let (rows, column) = (table.num_rows(), Column::at(self.column));
        let scan = table.scan().threads(1).prune(way.among(2) == 0);
        let scan =
            scan.read_from(if way.among(3) > 0 { ReadFrom::RowCopy } else { ReadFrom::Columns });
        let scan = match way.among(6) {
            0 => scan.rows([rows / 2]),
            1 => scan.rows((0..rows).step_by(3)),
            2 => scan.rows((1..rows).step_by(67)),
            3 => scan.row_range(rows / 3..rows).batch_rows(rows as usize / 3 + 1),
            _ => scan,
        };
        if let Some(variant) = &self.variant {
            return self.scan_paths(scan, variant, way);
        }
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
            turn @ 7..12 if self.variant.is_some() => {
                let search = KeySearch::new(self.variant.clone().unwrap_or_default());
                match turn {
                    7 => table.scan().threads(1).map_keys(search.metadata_only(true)),
                    8 => table.scan().threads(1).map_keys(search.prefix("t")),
                    _ => self.scan(table, field.name(), way).map_keys(search),
                }
                .map(drop)
            }
            _ => drain(self.scan(table, field.name(), way)),
        }
    }
}

fn first_variant(field: &Field) -> Option<String> {
    let name = Column::new(field.name());
    match field.data_type() {
        _ if is_variant(field) => Some(name.to_string()),
        DataType::Struct(fields) => {
            fields.iter().find_map(|own| first_variant(own)).map(|rest| format!("{name}.{rest}"))
        }
        _ => None,
    }
}

fn fields_of_values(map: &Field) -> Vec<String> {
    let DataType::Map(entries, _) = map.data_type() else { return Vec::new() };
    let DataType::Struct(parts) = entries.data_type() else { return Vec::new() };
    let DataType::Struct(fields) = parts[1].data_type() else { return Vec::new() };
    fields.iter().map(|field| field.name().clone()).collect()
}

/// A number whose digits make the choices of a query.
pub struct Way(pub u32);

impl Way {
    fn among(&mut self, choices: u32) -> usize {
        let choice = self.0 % choices;
        self.0 /= choices;
        choice as usize
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.among(choices.len() as u32)]
    }
}

/// Runs `read` with checksums off on this thread.
pub fn unchecked<T>(read: impl FnOnce() -> T) -> T {
    IS_IGNORED.set(true);
    let outcome = read();
    IS_IGNORED.set(false);
    outcome
}

pub fn validate(batch: &RecordBatch) {
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        assert_eq!(array.len(), batch.num_rows());
        array.to_data().validate_full().unwrap();
        validate_variants(field, array);
    }
}

/// Arrow does not look into their bytes, and whoever gets them may trust them.
fn validate_variants(field: &Field, array: &dyn Array) {
    let Some(array) = array.as_struct_opt() else { return };
    if !is_variant(field) {
        let fields = array.fields().iter().zip(array.columns());
        let shown =
            array.nulls().map_or(vec![(0, array.len())], |own| own.valid_slices().collect());
        for (field, own) in fields.filter(|pair| pair.0.data_type().is_nested()) {
            shown.iter().for_each(|at| validate_variants(field, &own.slice(at.0, at.1 - at.0)));
        }
        return;
    }
    let part = |name| array.column_by_name(name)?.as_binary_opt::<i32>();
    let (Some(metadata), Some(values)) = (part("metadata"), part("value")) else { return };
    for row in (0..array.len()).filter(|row| array.is_valid(*row)) {
        Variant::try_new(metadata.value(row), values.value(row)).expect("a valid Variant");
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
