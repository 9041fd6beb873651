//! The last release and today's code exchange files. `.ci/release` links the first as `released`.

use std::fmt::Debug;
use std::io::Read;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, RecordBatch, RecordBatchIterator, StructArray,
};
use arrow_schema::{DataType, Field, Schema};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use dally::{BlockScan, BlockStream, Expr, Merge, Table, Versioned, WriteOptions, Writer};
use dally_workload::{FeatureTable, ImpressionTable, TraceTable};
use released::MapLayout;

/// The rows of one stripe. A table has two of these, and a short one.
const STRIPE_ROWS: usize = 2_500;
const ROWS: usize = 6_000;
const PARTITIONS: usize = 3;

/// A generated table, and a query that picks some of its keys and some of its rows.
struct Sample {
    rows: RecordBatch,
    partition_key: &'static str,
    columns: &'static [&'static str],
    filter: &'static str,
}

#[test]
fn features_of_the_release_read_back() {
    let sample = Sample {
        rows: FeatureTable::new(ROWS, 1).next().unwrap(),
        partition_key: "user_id",
        columns: &["id", "dense_features[3,17]", "sparse_features[0,5,299]"],
        filter: "pipeline_labels['percent'] IS NOT NULL",
    };
    sample.check();
}

#[test]
fn traces_of_the_release_read_back() {
    let sample = Sample {
        rows: TraceTable::new(ROWS, 1, 0.3).next().unwrap(),
        partition_key: "trace_id",
        columns: &["span_id", "resource", "attributes['user.id','http.url','feature_flag.1']"],
        filter: "attributes['http.method'] IS NOT NULL AND duration_us > 5000 \
                 OR attributes['feature_flag.1'] IS NOT NULL",
    };
    sample.check();
}

#[test]
fn impressions_of_the_release_read_back() {
    let sample = Sample {
        rows: ImpressionTable::new(ROWS, 1).next().unwrap(),
        partition_key: "user_id",
        columns: &["id", "history", "dense_features[3,17]", "sparse_features[0,5,299]"],
        filter: "pipeline_labels['half'] IS NOT NULL AND id >= 2000",
    };
    sample.check();
}

#[test]
fn a_variant_of_the_release_keeps_its_bytes_and_gains_paths() {
    // The documents `{"value": 7}` and `null`, and then no document.
    let parts: [(&str, [&[u8]; 3]); 2] = [
        ("metadata", [b"\x11\x01\x00\x05value", &[1, 0, 0], &[]]),
        ("value", [&[2, 1, 0, 0, 2, 12, 7], &[0], &[]]),
    ];
    let fields = parts.map(|(name, _)| Field::new(name, DataType::Binary, false));
    let arrays = parts.map(|(_, rows)| Arc::new(BinaryArray::from_iter_values(rows)) as ArrayRef);
    let nulls = Some(vec![true, true, false].into());
    let column: ArrayRef = Arc::new(StructArray::new(fields.to_vec().into(), arrays.into(), nulls));
    let extension = [("ARROW:extension:name".to_owned(), "arrow.parquet.variant".to_owned())];
    let field = Field::new("v", column.data_type().clone(), true)
        .with_metadata(std::collections::HashMap::from(extension));
    let rows = RecordBatch::try_new(Schema::new(vec![field]).into(), vec![column]).unwrap();

    let file = write_released(&rows, Default::default());
    let old = released::Table::from_bytes(file.clone()).unwrap();
    let table = Table::from_bytes(file).unwrap();
    assert!(table.verify().unwrap().is_empty() && read(&table) == rows);
    for filter in ["v.value IS NULL", "v.value = X'00'"] {
        let before = old.scan().columns(["v.value"]).filter(released::Expr::parse(filter).unwrap());
        let today = table.scan().columns(["v.value"]).filter(Expr::parse(filter).unwrap());
        let answer = collect(before.batches().unwrap());
        assert_eq!((answer.num_rows(), answer), (1, collect(today.batches().unwrap())));
    }
    let merged = Merge::tables([table.clone(), table.clone()]).write_to(Vec::new()).unwrap();
    for (table, count) in [(table, 1), (Table::from_bytes(merged).unwrap(), 2)] {
        let sevens = table.scan().filter(Expr::parse("v.value = 7").unwrap());
        assert_eq!(sevens.count().unwrap(), count);
    }
}

#[test]
fn the_release_refuses_new_files_and_streams_by_version() {
    let rows = FeatureTable::new(100, 1).next().unwrap();
    let new = write_today(&rows);
    let old = Table::from_bytes(write_released(&rows, Default::default())).unwrap();
    let merged = Merge::tables([old, Table::from_bytes(new.clone()).unwrap()]);
    for file in [new, merged.write_to(Vec::new()).unwrap()] {
        let stream = bytes_of(BlockStream::new(&Table::from_bytes(file.clone()).unwrap()).unwrap());
        let refusals = [
            released::Table::from_bytes(file).err().unwrap(),
            released::BlockScan::new().read(&stream[..]).err().unwrap(),
        ];
        for error in refusals {
            assert_eq!(error.kind(), released::ErrorKind::Unsupported, "{error}");
            assert!(error.to_string().contains("version 2"), "{error}");
        }
    }
}

#[test]
fn the_release_finds_no_files_in_a_versioned_data_set() {
    let rows = FeatureTable::new(100, 1).next().unwrap();
    for partition_by in [&[][..], &["country"]] {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path().join("log");
        let log = Versioned::at(&folder).partition_by(partition_by);
        log.append(RecordBatchIterator::new([Ok(rows.clone())], rows.schema())).unwrap();
        log.delete(Expr::parse("id < 10").unwrap()).unwrap();
        assert_eq!(dally::Dataset::open([&folder]).unwrap().num_rows().unwrap(), 90);

        for path in [folder.join("**/*.dally"), folder.join("*"), folder] {
            let error = released::Dataset::open([path]).err().unwrap().to_string();
            let finds_none = error.contains("no .dally files") || error.contains("no file matches");
            assert!(finds_none, "{error}");
        }
    }
}

impl Sample {
    fn check(&self) {
        let options = released::WriteOptions::default().stripe_rows(STRIPE_ROWS);
        let new = self.rows.slice(0, STRIPE_ROWS);
        let new = (Table::from_bytes(write_today(&new)).unwrap(), new);

        let default = write_released(&self.rows, options.clone());
        let plain = write_released(&self.rows, options.clone().maps(MapLayout::Plain));
        let compact = write_released(&self.rows, options.clone().compact(true));
        let first_stripe = released::Table::from_bytes(plain.clone()).unwrap().stripes([0]);
        let inputs = [released::Table::from_bytes(default.clone()).unwrap(), first_stripe.unwrap()];
        let merged = released::Merge::tables(inputs).write_to(Vec::new()).unwrap();
        let merged_rows = concat([self.rows.clone(), self.rows.slice(0, STRIPE_ROWS)]);

        for (name, file, rows) in [
            ("default", default, &self.rows),
            ("plain", plain, &self.rows),
            ("compact", compact, &self.rows),
            ("merged", merged, &merged_rows),
        ] {
            let old = released::Table::from_bytes(file.clone()).unwrap();
            self.check_table(name, &old, Table::from_bytes(file).unwrap(), rows, &new);
        }

        let rule = released::Partitioning::by_hash([self.partition_key], PARTITIONS as _).unwrap();
        let mut writer =
            released::PartitionedWriter::new(Vec::new(), self.rows.schema(), rule, options)
                .unwrap();
        for half in [0, ROWS / 2] {
            writer.write(&self.rows.slice(half, ROWS / 2)).unwrap();
            writer.flush().unwrap();
        }
        let file = writer.finish().unwrap();
        let old = released::Table::from_bytes(file.clone()).unwrap();
        let table = Table::from_bytes(file).unwrap();
        assert!(table.verify().unwrap().is_empty());
        // Today's hash must find each row where the release put it.
        let partitions = table.partitions().unwrap();
        let assigned = partitions.partitioning().unwrap().assign(&self.rows).unwrap();
        for number in 0..PARTITIONS {
            let is_here: Vec<_> = assigned.iter().map(|&one| one as usize == number).collect();
            let rows = filter_record_batch(&self.rows, &BooleanArray::from(is_here)).unwrap();
            let (old, table) = (old.partition(number).unwrap(), partitions.table(number).unwrap());
            self.check_table(&format!("partition {number}"), &old, table, &rows, &new);
        }
    }

    /// `old` and `table` are one file, as the release and today's code open it. The query's answer
    /// must be the release's.
    fn check_table(
        &self,
        name: &str,
        old: &released::Table,
        table: Table,
        rows: &RecordBatch,
        (new, new_rows): &(Table, RecordBatch),
    ) {
        let scan = old.scan().columns(self.columns);
        let scan = scan.filter(released::Expr::parse(self.filter).unwrap());
        let answer = collect(scan.batches().unwrap());
        assert!(table.num_stripes() > 1 && (1..rows.num_rows()).contains(&answer.num_rows()));

        // `assert_eq` would print megabytes.
        assert!(table.verify().unwrap().is_empty(), "{name}: verify");
        assert!(read(&table) == *rows, "{name}: all rows");
        assert!(self.query(&table) == answer, "{name}: the query");

        let stream = bytes_of(released::BlockStream::new(old).unwrap());
        let decode = |scan: BlockScan| collect(scan.read(&stream[..]).unwrap());
        let query = BlockScan::new().columns(self.columns).filter(self.condition());
        assert!(decode(BlockScan::new()) == *rows, "{name}: all rows of the stream");
        assert!(decode(query) == answer, "{name}: the query on the stream");

        let merged = Merge::tables([table, new.clone()]).write_to(Vec::new()).unwrap();
        let merged = Table::from_bytes(merged).unwrap();
        assert!(merged.verify().unwrap().is_empty(), "{name}: verify the merge");
        assert!(read(&merged) == concat([rows.clone(), new_rows.clone()]), "{name}: the merge");
        let both = concat([answer, self.query(new)]);
        assert!(self.query(&merged) == both, "{name}: the query on the merge");
    }

    fn condition(&self) -> Expr {
        Expr::parse(self.filter).unwrap()
    }

    fn query(&self, table: &Table) -> RecordBatch {
        collect(table.scan().columns(self.columns).filter(self.condition()).batches().unwrap())
    }
}

fn write_released(rows: &RecordBatch, options: released::WriteOptions) -> Vec<u8> {
    let mut writer = released::Writer::new(Vec::new(), rows.schema(), options).unwrap();
    writer.write(rows).unwrap();
    writer.finish().unwrap()
}

fn write_today(rows: &RecordBatch) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), rows.schema(), WriteOptions::default()).unwrap();
    writer.write(rows).unwrap();
    writer.finish().unwrap()
}

fn read(table: &Table) -> RecordBatch {
    collect(table.scan().batches().unwrap())
}

fn collect(batches: impl Iterator<Item = Result<RecordBatch, impl Debug>>) -> RecordBatch {
    concat(batches.map(Result::unwrap))
}

fn concat(batches: impl IntoIterator<Item = RecordBatch>) -> RecordBatch {
    let batches: Vec<_> = batches.into_iter().collect();
    concat_batches(batches[0].schema_ref(), &batches).unwrap()
}

fn bytes_of(mut stream: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    bytes
}
