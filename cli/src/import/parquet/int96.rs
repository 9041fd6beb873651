//! Chooses the unit of an INT96 timestamp, which has both more range and more digits than any.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_schema::{DataType, Field, TimeUnit};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int96Type;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnPath;

const JULIAN_DAY_OF_1970: i128 = 2_440_588;
const NANOSECONDS_A_DAY: i128 = 86_400_000_000_000;
const ROWS_A_READ: usize = 8192;

/// What the values of each INT96 column need, in all files of an import that were opened so far.
#[derive(Default)]
pub struct Int96Needs {
    columns: HashMap<ColumnPath, Needs>,
    has_grown: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Needs {
    overflows: bool,
    has_nanoseconds: bool,
}

impl Int96Needs {
    /// Whether a file needed more than earlier ones, whose unit may then be another.
    pub fn has_grown(&self) -> bool {
        self.has_grown
    }

    fn add(&mut self, column: &ColumnPath, own: Needs) -> Needs {
        let all = self.columns.entry(column.clone()).or_insert(own);
        let before = *all;
        all.overflows |= own.overflows;
        all.has_nanoseconds |= own.has_nanoseconds;
        self.has_grown |= *all != before;
        *all
    }
}

/// Nanoseconds, unless a value such as 9999-12-31 would wrap around. Spark's timestamps are
/// instants in microseconds.
pub fn data_type(
    file: &File,
    parquet: &ParquetMetaData,
    leaf: usize,
    found: &Field,
    is_from_spark: bool,
    needs: &mut Int96Needs,
) -> Result<DataType> {
    let DataType::Timestamp(TimeUnit::Nanosecond, zone) = found.data_type() else {
        return Ok(found.data_type().clone());
    };
    let (file, mut overflows, mut has_nanoseconds) = (Arc::new(file.try_clone()?), false, false);
    for group in parquet.row_groups() {
        let (chunk, rows) = (group.column(leaf), group.num_rows() as usize);
        let pages = SerializedPageReader::new(file.clone(), chunk, rows, None)?;
        let mut reader =
            ColumnReaderImpl::<Int96Type>::new(chunk.column_descr_ptr(), Box::new(pages));
        loop {
            let (mut depths, mut repeats, mut values) = Default::default();
            let read = reader.read_records(
                ROWS_A_READ,
                Some(&mut depths),
                Some(&mut repeats),
                &mut values,
            )?;
            if read.0 == 0 {
                break;
            }
            for words in values.iter().map(|value| value.data()) {
                let time = i128::from(i64::from(words[1]) << 32 | i64::from(words[0]));
                let days = i128::from(words[2] as i32) - JULIAN_DAY_OF_1970;
                overflows |= i64::try_from(days * NANOSECONDS_A_DAY + time).is_err();
                has_nanoseconds |= time % 1000 != 0;
            }
        }
    }
    let column = parquet.file_metadata().schema_descr().column(leaf);
    let Needs { overflows, has_nanoseconds } =
        needs.add(column.path(), Needs { overflows, has_nanoseconds });
    ensure!(
        !(overflows && has_nanoseconds),
        "it has both nanoseconds and years outside 1677 to 2262, which no Arrow type holds"
    );
    let is_coarse = overflows || (is_from_spark && !has_nanoseconds);
    let unit = if is_coarse { TimeUnit::Microsecond } else { TimeUnit::Nanosecond };
    Ok(DataType::Timestamp(unit, zone.clone().or_else(|| is_from_spark.then(|| "UTC".into()))))
}
