//! Inputs that are empty, compressed or many.

use std::io::Write;

use crate::support::Folder;

#[test]
fn empty_parts_add_no_rows_and_change_no_type() {
    let nothing = zstd::encode_all(&b""[..], 0).unwrap();
    let blanks: [&[u8]; 5] = [b"", b"\r\n \n", b"\xEF\xBB\xBF", b"\xFF\xFE", &nothing];
    for (extension, part, rowless) in [
        ("csv", "id;city\n1;Oslo\n", ["id;city\n", "\"id\",\"city\"", "\"\"\n", ",\n"]),
        ("jsonl", "{\"id\":1,\"city\":\"Oslo\"}", ["[]", "[\n]\n", "\n", ""]),
    ] {
        let folder = Folder::new();
        folder.write(&format!("parts/3-full.{extension}"), part).write("bare/part-1", part);
        for (number, empty) in blanks.into_iter().chain(rowless.map(str::as_bytes)).enumerate() {
            folder.write(&format!("parts/{number}.{extension}"), empty);
        }
        folder.write("bare/part-0", "").write("bare/part-2", "\n");
        for input in ["parts", "bare/part-*"] {
            let rows = folder.run(&format!("convert {input} - --to jsonl"));
            assert_eq!(rows, "{\"id\":1,\"city\":\"Oslo\"}\n", "{extension} {input}");
        }
        let message = folder.fail(&format!("convert parts/[01].{extension} out.dally"));
        assert!(message.contains("has 2 empty files"), "{message}");
    }
}

#[test]
fn an_empty_part_is_named_and_has_no_lines_to_skip() {
    let folder = Folder::new();
    folder.write("t/day=1/a.csv", "").write("t/day=2/a.csv", "Title\nid\n7\n");
    let (rows, notes) = folder.run_with_notes("convert t - --to csv --skip-lines 1");
    assert_eq!(rows, "id,day\n7,2\n");
    assert!(notes.contains("a.csv: skipped, because it is empty"), "{notes}");
}

#[test]
#[cfg(target_pointer_width = "64")]
fn zstd_may_ask_for_its_longest_window() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.write_all(b"n\n1\n").unwrap();
    let mut packed = encoder.finish().unwrap();
    // The header that `zstd --long=31` writes for a pipe, without the memory that it takes to do so.
    assert_eq!(packed[4], 0, "the next byte gives the window");
    packed[5] = (31 - 10) << 3;
    assert_eq!(
        Folder::new().write("a.csv.zst", packed).run("convert a.csv.zst - --to csv"),
        "n\n1\n"
    );
}

/// Each of these is copied to be read, as a pipe or a URL is.
#[test]
#[cfg(unix)]
fn copies_may_outnumber_the_descriptors() {
    let folder = Folder::new();
    let mut rows = String::new();
    for number in 0..3 {
        folder.write("a.csv", format!("n\n{}", format!("{number}\n").repeat(number + 1)));
        folder.run(&format!("convert a.csv {number}.arrow.gz"));
        rows += &format!("{number}\n").repeat(number + 1);
    }
    let inputs = "0.arrow.gz 1.arrow.gz 2.arrow.gz ".repeat(30);
    let script = format!("ulimit -n 40; exec \"$0\" convert {inputs} - --to csv");
    let mut shell = folder.program("/bin/sh", "-c");
    let output = shell.args([&script, env!("CARGO_BIN_EXE_dally")]).output().unwrap();
    assert_eq!(String::from_utf8(output.stderr).unwrap(), "");
    assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("n\n{}", rows.repeat(30)));
}
