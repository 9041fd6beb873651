//! `convert` between Dally, Parquet and Arrow.

use std::fs;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{
    ArrayRef, Date64Array, DictionaryArray, IntervalDayTimeArray, IntervalMonthDayNanoArray,
    IntervalYearMonthArray, ListArray, RecordBatch, StringArray, StructArray, Time32SecondArray,
    TimestampSecondArray,
};
use arrow_buffer::{IntervalDayTime, IntervalMonthDayNano, OffsetBuffer};
use arrow_ipc::reader::StreamReader;
use arrow_schema::{DataType, Field, Schema};
use dally_workload::FeatureTable;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::support::{Folder, read_table};

#[test]
fn a_feature_table_survives_every_format_and_setting() {
    let (folder, table) = (Folder::new(), FeatureTable::new(200, 7).next().unwrap());
    folder.write_batches("start.arrows", &[table.slice(0, 50), table.slice(50, 150)]);
    for line in [
        "start.arrows a.dally --stripe-rows 64 --maps flat --key-group dense_features[9,1]",
        "a.dally b.PARQUET",
        "b.PARQUET c.dally --compact --maps plain --memory 1MiB",
        "c.dally d.arrows.zst",
        "d.arrows.zst e.arrow.gz",
        "e.arrow.gz end.arrow",
    ] {
        folder.run(&format!("convert {line}"));
    }
    assert_eq!(read_table(&folder.path("end.arrow")).unwrap(), table);
    assert_eq!(dally::Table::open(folder.path("a.dally")).unwrap().num_stripes(), 4);
}

#[test]
fn keys_of_a_group_are_read_in_fewer_requests() {
    let folder = Folder::with_log();
    folder.run(
        "convert log.dally grouped.dally --stripe-rows 5000 --maps flat --key-group features[0,2]",
    );
    let [apart, together] = ["log", "grouped"].map(|name| {
        let line = format!("scan {name}.dally --columns features[0,2] --format none --stats -");
        folder.json(&line)["columns"]["features"]["requests"].as_u64().unwrap()
    });
    assert!(together < apart, "{together} requests, against {apart}");
}

#[test]
fn a_file_converts_onto_itself() {
    let folder = Folder::with_samples();
    let rows = folder.run("scan events.dally --format jsonl");
    folder.run("convert events.dally events.dally --stripe-rows 1");
    assert_eq!(folder.run("scan events.dally --format jsonl"), rows);
    folder.run("scan events.dally --mmap --limit 3 --output events.dally");
    assert_eq!(folder.json("inspect events.dally --json")["rows"], 3);
}

#[test]
fn every_format_comes_through_a_pipe() {
    let folder = Folder::with_samples();
    let rows = folder.run("scan orders.dally --format jsonl");
    for format in ["dally", "parquet", "arrow", "arrows", "csv", "tsv", "jsonl", "json"] {
        let bytes = folder.feed(&format!("convert orders.dally - --to {format}"), b"").stdout;
        let back = folder.feed("convert - - --to jsonl", &bytes).stdout;
        assert_eq!(String::from_utf8(back).unwrap(), rows, "{format}");
    }
}

#[test]
fn a_failure_leaves_the_old_file_and_nothing_else() {
    let folder = Folder::with_log();
    let mut bytes = fs::read(folder.path("log.dally")).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle..middle + 4000].fill(0xAA);
    folder.write("damaged.dally", bytes).write("old.parquet", "old");
    let names = folder.names();
    assert!(folder.fail("convert damaged.dally old.parquet").contains("damaged.dally"));
    assert_eq!((folder.read("old.parquet"), folder.names()), ("old".into(), names));
}

fn nested_dictionaries(batches: usize) -> Vec<RecordBatch> {
    let batch = |number| {
        let words: Vec<_> = (0..60).map(|word| format!("word {}", number * 50 + word)).collect();
        let words = words.iter().map(|word| Some(word.as_str())).chain([None]);
        let words: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(words));
        let outer: ArrayRef = Arc::new(StructArray::try_from(vec![("word", words)]).unwrap());
        RecordBatch::try_from_iter([("outer", outer)]).unwrap()
    };
    (0..batches).map(batch).collect()
}

#[test]
fn dictionaries_that_change_are_merged_and_their_keys_widened_if_need_be() {
    let folder = Folder::new();
    for (batches, keys) in [(2, DataType::Int8), (3, DataType::Int32)] {
        folder.write_batches("in.arrows", &nested_dictionaries(batches));
        let rows = folder.run("convert in.arrows - --to jsonl");
        for name in ["out.arrow", "out.parquet"] {
            let told = folder.transcript(&[&format!("convert in.arrows {name}")]);
            assert_eq!(told.contains("\"word\" has too many values"), batches == 3, "{told}");
            assert_eq!(folder.run(&format!("convert {name} - --to jsonl")), rows);
            let table = read_table(&folder.path(name)).unwrap();
            let words = table["outer"].as_struct()["word"].as_any_dictionary();
            assert_eq!(
                (words.keys().data_type(), words.values().len()),
                (&keys, 50 * batches + 10)
            );
        }
    }
}

#[test]
fn each_order_of_a_category_gets_a_row_group_and_an_arrow_file_refuses_two() {
    let field = Field::new_dictionary("size", DataType::Int8, DataType::Utf8, false);
    let schema = Arc::new(Schema::new(vec![field.with_dict_is_ordered(true)]));
    let batches = [["s", "l"], ["s", "l"], ["l", "s"]].map(|sizes| {
        let values = Arc::new(StringArray::from(sizes.to_vec()));
        let sizes = DictionaryArray::<Int8Type>::new(vec![1].into(), values);
        RecordBatch::try_new(schema.clone(), vec![Arc::new(sizes)]).unwrap()
    });
    let folder = Folder::new();
    folder.write_batches("in.arrows", &batches);
    assert!(folder.fail("convert in.arrows out.arrow").contains("\"size\": its orders differ"));
    folder.run("convert in.arrows out.parquet");
    let stream = folder.feed("convert out.parquet - --to arrows", b"").stdout;
    let orders = StreamReader::try_new(&stream[..], None).unwrap().map(|batch| {
        let batch = batch.unwrap();
        let values = batch["size"].as_any_dictionary().values().as_string::<i32>();
        (batch.num_rows(), values.iter().flatten().collect::<String>())
    });
    assert_eq!(orders.collect::<Vec<_>>(), [(2, "sl".into()), (1, "ls".into())]);
}

#[test]
fn types_that_parquet_lacks_come_back_from_it() {
    let seconds = TimestampSecondArray::from(vec![Some(-1), None]).with_timezone("Asia/Kolkata");
    let term = IntervalMonthDayNano::new(14, -3, 3_000_000_000 * 1_000_000);
    let leaves: [ArrayRef; 6] = [
        Arc::new(seconds),
        Arc::new(Time32SecondArray::from(vec![Some(86_399), None])),
        Arc::new(Date64Array::from(vec![Some(-86_400_000), None])),
        Arc::new(IntervalMonthDayNanoArray::from(vec![Some(term), None])),
        Arc::new(IntervalYearMonthArray::from(vec![Some(-14), None])),
        Arc::new(IntervalDayTimeArray::from(vec![Some(IntervalDayTime::new(3, 4)), None])),
    ];
    let columns = leaves.into_iter().enumerate().flat_map(|(number, leaf)| {
        let item = Arc::new(Field::new_list_field(leaf.data_type().clone(), true));
        let list = ListArray::new(item, OffsetBuffer::from_lengths([0, 2]), leaf.clone(), None);
        [(format!("alone {number}"), leaf), (format!("list {number}"), Arc::new(list) as _)]
    });
    let (folder, table) = (Folder::new(), RecordBatch::try_from_iter(columns).unwrap());
    folder.write_batches("in.arrows", std::slice::from_ref(&table));
    folder.run("convert in.arrows out.parquet");
    folder.run("convert out.parquet back.arrow");
    assert_eq!(read_table(&folder.path("back.arrow")).unwrap(), table);
}

#[test]
fn logical_types_without_an_arrow_type_return_to_parquet() {
    let message = "message arrow_schema {
        required binary kind (ENUM);
        optional binary document (BSON) = 7;
        optional group pair { required fixed_len_byte_array(16) id (UUID); optional binary json (JSON); }
        optional int64 clock (TIME(MICROS,true));
    }";
    let schema = Arc::new(parse_message_type(message).unwrap());
    let file = SerializedFileWriter::new(Vec::new(), schema.clone(), Default::default()).unwrap();
    let folder = Folder::new();
    folder.write("in.parquet", file.into_inner().unwrap()).run("convert in.parquet a.dally");
    folder.run("convert a.dally out.parquet");
    let file = fs::File::open(folder.path("out.parquet")).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    assert_eq!(footer.file_metadata().schema().get_fields(), schema.get_fields());
}

#[test]
fn wrong_calls_and_files_are_named() {
    let folder = Folder::with_samples();
    folder.write("text.parquet", "not a table at all").write("book.csv", b"\xD0\xCF\x11\xE0");
    insta::assert_snapshot!(folder.transcript(&[
        "convert absent.parquet out.dally",
        "convert text.parquet out.dally",
        "convert book.csv out.dally",
        "convert orders.dally out.xlsx",
        "convert orders.dally absent/out.dally",
        "convert orders.dally events.dally out.dally",
        "convert orders.csv events.jsonl out.dally",
        "convert orders.dally out.dally --memory lots",
        "convert events.dally out.dally --key-group tag[os,lang]",
    ]));
    assert!(!folder.path("out.dally").exists());
}
