//! Reading CSV.

use std::io::Write;

use arrow_array::StringArray;
use arrow_schema::{DataType, TimeUnit};
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::{Folder, ORDERS, read_table};

const CLEAN: &str = "\
name,price,sold,count
Zoë,1234.5,2026-03-25,7
“Café” €,-0.25,2026-03-04,
,19.99,,1200
";

#[test]
fn files_as_people_save_them_give_the_same_table() {
    let folder = Folder::new();
    let table = |name: &str, bytes: &[u8]| {
        folder.write(name, bytes).run(&format!("convert {name} - --to jsonl"))
    };
    let expected = table("clean.csv", CLEAN.as_bytes());
    insta::assert_snapshot!(expected);

    let semicolons = CLEAN.replace(',', ";");
    let dates = |first, second| CLEAN.replace("2026-03-25", first).replace("2026-03-04", second);
    let quote = |line: &str| format!("\"{}\"\n", line.replace(',', "\",\""));
    for text in [
        format!("\u{FEFF}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        CLEAN.trim_end().into(),
        format!("{CLEAN}\x1A"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n,,,\n"),
        CLEAN.lines().map(quote).collect(),
        semicolons.replace('.', ","),
        semicolons.replace('.', ",").replace("1234", "1.234").replace("1200", "1.200"),
        CLEAN.replace("1234.5", "\"1,234.5\"").replace("1200", "\"1,200\""),
        format!("sep=;\n{semicolons}"),
        format!("Sales report\nMade on Monday\n\n{CLEAN}"),
        format!("Sales report,,,\n,,,\n{CLEAN}"),
        dates("25/03/2026", "04/03/2026"),
        dates("3/25/2026", "3/4/2026"),
        dates("25.03.2026", "04.03.2026"),
        dates("03.25.2026", "03.04.2026"),
        dates("25 Mar 2026", "\"March 4, 2026\""),
        CLEAN.replace(",\n", ",N/A\n").replace(",,", ",null,").replace("\n,", "\nNULL,"),
    ] {
        assert_eq!(table("variant.csv", text.as_bytes()), expected, "{text}");
    }

    let marked = format!("\u{FEFF}{CLEAN}");
    let mut gzip = GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    for (name, bytes) in [
        ("UPPER.CSV", CLEAN.into()),
        ("little.csv", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("big.csv", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("unmarked.txt", CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("windows.csv", encoding_rs::WINDOWS_1252.encode(CLEAN).0.into_owned()),
        ("packed.csv.gz", gzip.finish().unwrap()),
        ("packed.CSV.ZST", zstd::encode_all(CLEAN.as_bytes(), 0).unwrap()),
    ] {
        assert_eq!(table(name, &bytes), expected, "{name}");
    }
}

#[test]
fn titles_are_told_from_headers() {
    let folder = Folder::new();
    for (titles, table) in [
        ("Staff\n", "name,city,team\nAnn,Rome,red\n"),
        ("Staff,,\n", "name,city,team\nAnn,Rome,red\n"),
        ("Staff in 2026,\n", "name,age\nAnn,31\n"),
        ("Output\n\n", "country,2024,2025\nDE,1,2\nFR,3,4\n"),
        ("# made on Monday\n# by Ann, in Rome\n", "a,b\n1,2\n"),
        ("", "# name,age\nAnn,31\nBob,32\n"),
        ("", "name\nAnn\nBob\n"),
        ("Sales report,,\n", "country,2024,2025\nDE,1,2\n"),
        ("Sales report,\n", "name,city\nann,paris\n"),
        ("", "# id,name,city\nA1,ann,paris\nB2,bob,75\n"),
        ("# made on Monday\n", "# id,name\n1,ann\n"),
    ] {
        folder.write("titled.csv", [titles, table].concat());
        assert_eq!(folder.run("convert titled.csv - --to csv"), table, "{titles}");
    }
}

#[test]
fn a_single_column_keeps_its_null_rows() {
    let folder = Folder::new();
    for (text, flags, expected) in [
        // As DuckDB and Polars, pandas, and pyarrow write them.
        ("x\n12\n\n15\n", "", json!([12, null, 15])),
        ("x\r\n\r\n12\r\n15\r\n\r\n", "", json!([null, 12, 15, null])),
        ("x\n12\n\n15\n\n", "", json!([12, null, 15, null])),
        ("x\n12\n\"\"\n15\n\"\"\n", "", json!([12, null, 15, null])),
        ("\"x\"\n\"a\"\n\n\"\"\n", "", json!(["a", null, ""])),
        ("\n12\n", "--no-header", json!([null, 12])),
        ("x\n12\n\n", "--keep-empty-rows", json!([12, null])),
        // These empty lines are no rows.
        ("\nx\n12\n15\n\n\n", "", json!([12, 15])),
        ("x\n\n12\n\n15\n\n", "", json!([12, 15])),
        ("x\r\n\r\n\"a\nb\"\r\n\r\nc\r\n\r\n", "", json!(["a\nb", "c"])),
        ("12\n\n15\n\n", "--no-header", json!([12, 15])),
        ("x\n12\n  \n15\n", "", json!([12, 15])),
        ("x\r\r\n12\r\r\n15\r\r\n", "", json!([12, 15])),
        ("x\n12\n\n15\n", "--skip-empty-rows", json!([12, 15])),
    ] {
        let rows = folder.write("a.csv", text).json(&format!("convert a.csv - --to json {flags}"));
        let values =
            rows.as_array().unwrap().iter().flat_map(|row| row.as_object().unwrap().values());
        assert_eq!(Value::from_iter(values.cloned()), expected, "{text:?}");
    }
}

#[test]
fn numbers_keep_all_their_digits() {
    let folder = Folder::new();
    let rows = "\
zip,unsigned,signed,vast,money,phone
00501,18446744073709551615,-1,1e400,12345678901234567.89,+4930123
10001,0,18446744073709551615,1,0.10,+331234
";
    folder.write("numbers.csv", rows).run("convert numbers.csv numbers.dally");
    assert_eq!(folder.run("scan numbers.dally --format csv"), rows);
    let report = folder.json("inspect numbers.dally --json");
    let types: Vec<_> = report["columns"].as_array().unwrap().iter().map(|c| &c["type"]).collect();
    assert_eq!(types, ["string", "uint64", "decimal(38, 0)", "string", "decimal(38, 2)", "string"]);
}

#[test]
fn floats_and_times_agree_with_the_standard_parsers() {
    let mut state = 1u64;
    let mut below = |bound: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 20) % bound
    };
    let mut row = |number: u32| {
        let sign = ["", "", "-"][below(3) as usize];
        let float =
            format!("{sign}{}.{}", below(10u64.pow(number % 8)), below(10u64.pow(number % 9)));
        let day = format!("{:04}-{:02}-{:02}", 1 + below(9999), 1 + below(12), 1 + below(28));
        let fraction = ["", ".25"][below(2) as usize];
        (float, format!("{day}T{:02}:{:02}:{:02}{fraction}", below(24), below(60), below(60)))
    };
    let (floats, times): (Vec<_>, Vec<_>) = (0..3000).map(&mut row).unzip();
    let rows = floats.iter().zip(&times).map(|(float, time)| format!("{float},{time}\n"));
    let folder = Folder::new();
    folder
        .write("in.csv", format!("x,at\n{}", rows.collect::<String>()))
        .run("convert in.csv out.arrow");
    let table = read_table(&folder.path("out.arrow")).unwrap();
    let types = [DataType::Float64, DataType::Timestamp(TimeUnit::Microsecond, None)];
    for ((texts, data_type), found) in [floats, times].into_iter().zip(types).zip(table.columns()) {
        assert!(found == &arrow_cast::cast(&StringArray::from(texts), &data_type).unwrap());
    }
}

/// The file is several blocks long, and quoted line ends cross their borders.
#[test]
fn text_late_in_a_numeric_column_survives() {
    let folder = Folder::new();
    let row = |number| format!("{number},\"a line\nand \"\"é\"\", {number}\"\n");
    let rows = format!("code,note\n{}B7,last\n", (0..70_000).map(row).collect::<String>());
    folder.write("late.csv", &rows);
    insta::assert_snapshot!(folder.transcript(&[
        "convert late.csv late.dally",
        "convert late.csv strict.dally --schema \"code int64\"",
    ]));
    assert!(folder.run("scan late.dally --format csv") == rows);
    assert!(!folder.path("strict.dally").exists());
}

#[test]
fn doubt_names_its_cause_and_the_flag_that_settles_it() {
    let folder = Folder::new();
    folder.write("dates.csv", "id,day\n1,03/04/2026\n").write("marks.csv", "id;sum\n1;1,234\n");
    folder.write("short.csv", "a,b,c\n1,2,3\n4,5\n6,7,8\n").write("open.csv", "a,b\n1,\"x\n2,y\n");
    folder.write("long.csv", "a,b\n1,2\n3,4,5\n6,7\n").write("bare.csv", "1,x\n2,y\n");
    folder.write("mixed.csv", b"a\n\xC3\xA9\n\xE9\n").write("russian.csv", b"a\n\xE4\xE0\n");
    folder.write("empty.csv", "").write("nulls.csv", "a,b\nNA,-999\nUS,1\n");
    insta::assert_snapshot!(folder.transcript(&[
        "convert dates.csv - --to jsonl",
        "convert dates.csv - --to jsonl --dates day-first",
        "convert dates.csv - --to jsonl --dates month-first",
        "convert dates.csv - --to jsonl --dates text",
        "convert marks.csv - --to jsonl",
        "convert marks.csv - --to jsonl --decimal comma",
        "convert marks.csv - --to jsonl --decimal point",
        "convert short.csv - --to jsonl",
        "convert short.csv - --to jsonl --pad-rows",
        "convert long.csv - --to jsonl",
        "convert open.csv - --to jsonl",
        "convert open.csv - --to jsonl --no-quotes",
        "convert bare.csv - --to jsonl",
        "convert bare.csv - --to jsonl --no-header",
        "convert mixed.csv - --to jsonl",
        "convert russian.csv - --to jsonl",
        "convert russian.csv - --to jsonl --encoding windows-1251",
        "convert empty.csv - --to jsonl",
        "convert nulls.csv - --to jsonl --null -999",
        "convert nulls.csv - --to jsonl --schema \"c int8\"",
    ]));
}

#[test]
fn several_files_are_joined_by_column_name() {
    let folder = Folder::new();
    folder.write("a.csv", "id,x\n1,2\n").write("b.tsv", "y\tx\tid\nnew\t2.5\t2\n");
    assert_eq!(folder.run("convert a.csv b.tsv - --to csv"), "id,x,y\n1,2.0,\n2,2.5,new\n");
}

#[test]
fn a_cut_compressed_file_is_an_error() {
    let (folder, packed) = (Folder::new(), zstd::encode_all(ORDERS.as_bytes(), 0).unwrap());
    folder.write("cut.csv.zst", &packed[..packed.len() - 9]);
    assert!(folder.fail("convert cut.csv.zst out.dally").contains("cut.csv.zst"));
}
