//! Public files, from the folder that `DALLY_CORPUS` names.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{AnyDictionaryArray, Array, ArrayRef, BooleanArray, RecordBatch};
use arrow_row::{RowConverter, SortField};
use arrow_schema::{DataType, Field, Schema};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use arrow_select::take::take;

use crate::support::{Folder, read_table};

/// The Parquet files that the `parquet` crate cannot read.
const UNREADABLE: [&str; 1] = ["dict-page-offset-zero.parquet"];
/// Those that it reads wrongly without an error. Each has a test of its own below.
const MISREAD: [&str; 2] = ["int96_from_spark.parquet", "repeated_no_annotation.parquet"];
const LOGICAL_TYPE_KEYS: [&str; 3] = ["PARQUET:logical_type", "PARQUET:crs", "PARQUET:edges"];

fn corpus() -> PathBuf {
    let folder = std::env::var_os("DALLY_CORPUS").expect("DALLY_CORPUS is set");
    fs::canonicalize(folder).expect("DALLY_CORPUS names a folder")
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let found = glob::glob(&format!("{}/**/*.{extension}", folder.display())).unwrap();
    let found: Vec<_> = found.map(Result::unwrap).collect();
    assert!(!found.is_empty(), "there is no .{extension} file in {}", folder.display());
    found
}

fn convert(folder: &Folder, input: &Path, rest: &str) -> Result<()> {
    let output = folder.feed(&format!("convert \"{}\" {rest}", input.display()), b"");
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

/// Arrow's `==` tells a null key from the key of a null value, though both mean null.
fn are_equal(found: &ArrayRef, expected: &ArrayRef) -> bool {
    let has_equal_values = || {
        let decode = |one: &dyn AnyDictionaryArray| take(one.values(), one.keys(), None).unwrap();
        let values = [found, expected].map(|one| decode(one.as_any_dictionary()));
        let field = SortField::new(values[0].data_type().clone());
        let converter = RowConverter::new(vec![field]).unwrap();
        let [a, b] = values.map(|one| converter.convert_columns(&[one]).unwrap());
        a.iter().eq(&b)
    };
    found == expected
        || (matches!(found.data_type(), DataType::Dictionary(..)) && has_equal_values())
}

fn same(found: &RecordBatch, expected: &RecordBatch, stage: &str) -> Result<()> {
    // The `parquet` crate drops the logical types that the command keeps as a field's metadata.
    let fields = found.schema_ref().fields().iter().map(|field| {
        let mut field = Field::clone(field);
        field.metadata_mut().retain(|key, _| !LOGICAL_TYPE_KEYS.contains(&key.as_str()));
        field
    });
    let schema =
        Schema::new_with_metadata(fields.collect::<Vec<_>>(), found.schema().metadata().clone());
    ensure!(schema == *expected.schema(), "{stage}: the schema differs");
    ensure!(found.num_rows() == expected.num_rows(), "{stage}: the number of rows differs");
    for (at, field) in expected.schema().fields().iter().enumerate() {
        ensure!(
            are_equal(found.column(at), expected.column(at)),
            "{stage}: {} differs",
            field.name()
        );
    }
    Ok(())
}

/// In one stripe and in several, and out again to Arrow and to the format that it came in.
fn round_trip(path: &Path, expected: &RecordBatch, outputs: &[&str]) -> Result<()> {
    let (folder, third) = (Folder::new(), expected.num_rows() / 3 + 1);
    for flags in [String::new(), format!("--stripe-rows {third} --maps flat")] {
        convert(&folder, path, &format!("table.dally {flags}"))?;
        let table = dally::Table::open(folder.path("table.dally"))?;
        let batches = table.scan().batches()?.collect::<Result<Vec<_>, _>>()?;
        same(&concat_batches(&table.schema(), &batches)?, expected, "in Dally")?;
    }
    for output in outputs {
        convert(&folder, Path::new("table.dally"), output)?;
        same(&read_table(&folder.path(output))?, expected, output)?;
    }
    ensure!(folder.json("inspect table.dally --json")["rows"] == expected.num_rows());
    folder.run("scan table.dally --limit 50");
    Ok(())
}

fn check_all(extension: &str, outputs: &[&str]) {
    let corpus = corpus();
    let (mut unreadable, mut faults) = (Vec::new(), Vec::new());
    for path in files(&corpus, extension) {
        let name = path.file_name().unwrap().to_str().unwrap().to_owned();
        match read_table(&path) {
            _ if MISREAD.contains(&&*name) => {}
            Ok(expected) => {
                let fault = round_trip(&path, &expected, outputs).err();
                faults.extend(fault.map(|fault| format!("{name}: {fault:#}")));
            }
            Err(_) => unreadable.push(name),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let listed = UNREADABLE.into_iter().filter(|name| name.ends_with(extension));
    assert_eq!(unreadable, listed.collect::<Vec<_>>());
}

#[test]
#[ignore = "needs the corpus in DALLY_CORPUS"]
fn parquet_files_come_back_equal() {
    check_all("parquet", &["back.arrow", "back.parquet"]);
}

#[test]
#[ignore = "needs the corpus in DALLY_CORPUS"]
fn arrow_files_come_back_equal() {
    check_all("arrow_file", &["back.arrow"]);
}

/// Each CSV file lists the values of the Parquet file beside it.
#[test]
#[ignore = "needs the corpus in DALLY_CORPUS"]
fn csv_files_hold_the_values_of_their_parquet_files() {
    let corpus = corpus();
    for csv in files(&corpus, "csv") {
        let parquet = PathBuf::from(csv.to_str().unwrap().replace("_expect.csv", ".parquet"));
        let [found, expected] = [&csv, &parquet].map(|path| {
            let folder = Folder::new();
            convert(&folder, path, "table.dally").unwrap();
            let text = folder.run("scan table.dally --format csv");
            text.split_once('\n').unwrap().1.to_owned()
        });
        assert!(found == expected, "{} differs", csv.display());
    }
}

#[test]
#[ignore = "needs the corpus in DALLY_CORPUS"]
fn spark_timestamps_past_the_year_2262_do_not_wrap_around() {
    let corpus = corpus();
    let folder = Folder::new();
    convert(&folder, &corpus.join("parquet-testing").join(MISREAD[0]), "table.dally").unwrap();
    folder.run("convert table.dally back.arrow");
    let back = read_table(&folder.path("back.arrow")).unwrap();
    let times: Vec<_> = back.column(0).as_primitive::<TimestampMicrosecondType>().iter().collect();
    let documented = [
        Some(1_704_141_296_123_456),
        Some(1_704_070_800_000_000),
        Some(253_402_225_200_000_000),
        Some(1_735_599_600_000_000),
        None,
        Some(9_089_380_393_200_000_000),
    ];
    assert_eq!(times, documented);
}

#[test]
#[ignore = "needs the corpus in DALLY_CORPUS"]
fn a_footer_that_claims_no_rows_loses_none() {
    let corpus = corpus();
    let folder = Folder::new();
    convert(&folder, &corpus.join("parquet-testing").join(MISREAD[1]), "table.dally").unwrap();
    assert_eq!(folder.run("scan table.dally --columns id --format csv"), "id\n1\n2\n3\n4\n5\n6\n");
}

#[test]
#[ignore = "needs the corpus in DALLY_CORPUS"]
fn the_cafes_of_monaco_are_found_in_every_mode() {
    let corpus = corpus();
    let (folder, path) = (Folder::new(), corpus.join("osm/monaco.parquet"));
    let all = read_table(&path).unwrap();
    let is_cafe = all["tags"].as_map().iter().map(|entries| {
        let entries = entries?;
        let [keys, values] = [0, 1].map(|at| entries.column(at).as_string::<i32>());
        Some((0..keys.len()).any(|at| (keys.value(at), values.value(at)) == ("amenity", "cafe")))
    });
    let cafes = filter_record_batch(&all, &BooleanArray::from_iter(is_cafe)).unwrap();
    assert_eq!(cafes.num_rows(), 20);
    convert(&folder, &path, "monaco.dally").unwrap();
    for flags in ["", "--io eager", "--no-prune --mmap"] {
        let filter = "tags['amenity'] = 'cafe'";
        folder.run(&format!("scan monaco.dally --where \"{filter}\" --output cafes.arrow {flags}"));
        assert_eq!(read_table(&folder.path("cafes.arrow")).unwrap(), cafes, "{flags}");
    }
}
