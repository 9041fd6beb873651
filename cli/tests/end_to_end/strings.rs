//! `--strings` and `--any-key-order`.

use std::collections::HashSet;
use std::fs::{self, File};

use arrow_array::cast::AsArray;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{DataType, Schema};
use serde_json::{Value, json};

use crate::support::Folder;

const ROWS: u64 = 2000;
const FORMS: [&str; 3] = ["plain", "view", "dictionary"];

fn noise(seed: u64) -> u64 {
    let mix = |bits: u64| (bits ^ bits >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    mix(mix(seed + 1)) >> 8
}

/// Text at every depth: some that repeats and some that does not, with keys in differing orders.
fn span(id: u64) -> Value {
    let page = format!("https://example.com/pages/{:x}", noise(noise(id) % 200));
    let mut keys = Vec::from_iter(0..8);
    keys.sort_by_key(|key| noise(8 * id + key));
    let entry = |key: &u64| (format!("attribute.number.{key}"), format!("v{}", (id + key) % 3));
    let own = id.is_multiple_of(300).then(|| (format!("rare.{id}"), page.clone()));
    json!({
        "id": id,
        "page": (!id.is_multiple_of(7)).then_some(&page),
        "user": { "name": format!("user with the number {id}") },
        "path": (!id.is_multiple_of(5)).then_some([Some(&page), None]),
        "tags": Value::from_iter(keys[..6].iter().map(entry).chain(own)),
    })
}

/// With `spans.dally`, of two stripes.
fn with_spans() -> Folder {
    let folder = Folder::new();
    let lines = Vec::from_iter((0..ROWS).map(|id| span(id).to_string()));
    folder.write("spans.jsonl", lines.join("\n"));
    folder.run("convert spans.jsonl spans.dally --map tags --stripe-rows 1500");
    folder
}

fn text_types(schema: &Schema) -> HashSet<DataType> {
    let types = schema.flattened_fields().into_iter().map(|field| field.data_type().clone());
    types.filter(|one| one.is_string() || matches!(one, DataType::Dictionary(..))).collect()
}

fn size(folder: &Folder, name: &str) -> u64 {
    fs::metadata(folder.path(name)).unwrap().len()
}

#[test]
fn text_formats_print_the_same_in_each_form() {
    let folder = with_spans();
    for format in ["table", "csv", "tsv", "jsonl", "json", "none"] {
        let scan = format!(r#"scan spans.dally --where "id >= 1450" --limit 99 --format {format}"#);
        let expected = folder.run(&scan);
        for form in FORMS {
            assert!(folder.run(&format!("{scan} --strings {form}")) == expected, "{format} {form}");
        }
    }
}

#[test]
fn files_have_the_form_and_the_same_rows() {
    let folder = with_spans();
    folder.run("scan spans.dally --file-names file -o expected.jsonl");
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    for (form, text) in FORMS.into_iter().zip([DataType::Utf8, DataType::Utf8View, dictionary]) {
        for name in ["out.arrow", "out.arrows", "out.parquet", "out.dally"] {
            let scan = "scan spans.dally --file-names file --batch-bytes 64KiB";
            folder.run(&format!("{scan} --strings {form} -o {name}"));
            folder.run(&format!("convert {name} back.arrows --overwrite"));
            let back = StreamReader::try_new(File::open(folder.path("back.arrows")).unwrap(), None);
            assert_eq!(text_types(&back.unwrap().schema()), [text.clone()].into(), "{name}");
            let rows = folder.run(&format!("convert {name} - --to jsonl"));
            assert!(rows == folder.read("expected.jsonl"), "{form} {name}");
        }
    }
}

#[test]
fn a_batch_of_views_is_written_with_only_its_own_strings() {
    let folder = with_spans();
    let scan = "scan spans.dally --columns page,path,tags --batch-bytes 16KiB";
    folder.run(&format!("{scan} --strings view -o views.arrow"));
    folder.run(&format!("{scan} --strings view -o views.arrows"));
    let open = |name| File::open(folder.path(name)).unwrap();
    let file = FileReader::try_new(open("views.arrow"), None).unwrap();
    assert!(file.num_batches() > 20);
    for batch in file.chain(StreamReader::try_new(open("views.arrows"), None).unwrap()) {
        let batch = batch.unwrap();
        let (path, tags) = (batch["path"].as_list::<i32>(), batch["tags"].as_map());
        for leaf in [&batch["page"], path.values(), tags.keys(), tags.values()] {
            let views = leaf.as_string_view();
            let held: usize = views.data_buffers().iter().map(|buffer| buffer.len()).sum();
            assert!(held <= views.total_buffer_bytes_used());
        }
    }
}

#[test]
fn any_key_order_makes_a_smaller_file_of_the_same_entries() {
    let folder = with_spans();
    // Objects are equal whatever the order of their members.
    let rows = |name: &str| folder.json(&format!("scan {name} --format json"));
    for command in [
        "convert spans.dally out.dally",
        "scan spans.dally -o out.dally",
        "merge spans.dally --rewrite -o out.dally",
        "partition spans.dally out.dally --by id --partitions 1 --overwrite",
    ] {
        folder.run(command);
        let in_order = size(&folder, "out.dally");
        folder.run(&format!("{command} --any-key-order"));
        assert!(size(&folder, "out.dally") < in_order, "{command}");
        assert!(rows("out.dally") == rows("spans.dally"), "{command}");
    }
}

#[test]
fn wrong_calls_are_refused() {
    let folder = Folder::with_samples();
    for (line, words) in [
        ("scan events.dally --strings views", "plain, view, dictionary"),
        ("convert events.dally out.csv --any-key-order", "applies to Dally output only"),
        ("merge events.dally -o out.dally --any-key-order", "--rewrite"),
    ] {
        let message = folder.refuse(line);
        assert!(message.contains(words), "{message}");
    }
}
