//! `--skip-bad-lines`, for logs with torn lines and stray messages.

use crate::support::Folder;

const SKIP: &str = "convert log.jsonl - --to jsonl --skip-bad-lines";

/// The rows and the notes.
fn skip(folder: &Folder, log: impl AsRef<[u8]>) -> (String, String) {
    folder.write("log.jsonl", log).run_with_notes(SKIP)
}

#[test]
fn each_skipped_line_is_named_and_all_are_counted() {
    let folder = Folder::new();
    folder
        .write("logs/a.jsonl", "{\"n\":1}\n[WARN] disk is full\n{\"n\":\n{\"n\":2}\n{\"n\":3,\"no");
    folder.write("logs/b.jsonl", b"{\"n\":4} done\n{\"n\":oops}\n{\"n\":\"\xE9\"}\n{\"n\":5}\n");
    folder.write("torn.jsonl", "{\"n\":\n{\"n\":2}\n{\"n\":3}\n").write("app.log", "Hi\n{\"n\":1}");
    folder.write("array.json", "[{\"n\":1},\n{\"n\":oops},\n{\"n\":3}]").write("bad.jsonl", "Hi");
    insta::assert_snapshot!(folder.transcript(&[
        "convert logs - --to jsonl",
        "convert logs - --to jsonl --skip-bad-lines",
        "convert torn.jsonl - --to jsonl",
        "convert app.log - --to jsonl --skip-bad-lines",
        "convert app.log - --to jsonl --skip-bad-lines --from jsonl",
        "convert array.json - --to jsonl --skip-bad-lines",
        "convert bad.jsonl - --to jsonl --skip-bad-lines",
    ]));
}

/// Its keys and types are unlike those of the other rows, so any trace of it would show.
#[test]
fn a_line_that_is_torn_anywhere_leaves_no_trace() {
    let line = r#"{"n":"zwölf €","extra":[{"x":true},-1.5e3],"s":{"t":null}}"#.as_bytes();
    let (folder, mut rows) = (Folder::new(), String::new());
    for length in 1..line.len() {
        let (row, torn) = (format!("{{\"n\":{length}}}\n"), &line[..length]);
        let log = [row.as_bytes(), torn, b"\n", row.as_bytes(), torn];
        folder.write(&format!("logs/{length:02}.jsonl"), log.concat());
        rows += &row.repeat(2);
    }
    let (found, notes) = folder.run_with_notes("convert logs - --to jsonl --skip-bad-lines");
    assert_eq!(found, rows);
    for line in [2, 4] {
        let note = format!("skipped line {line}: the line ends before its row does");
        assert_eq!(notes.matches(&note).count(), rows.lines().count() / 2, "{notes}");
    }
}

#[test]
fn the_flag_is_suggested_for_a_torn_character() {
    let message = Folder::new()
        .write("a.jsonl", b"{\"s\":\"\xC3\xA9\"}\n{\"s\":\"\xC3")
        .fail("convert a.jsonl a.dally");
    assert!(message.contains("line 2") && message.contains("--skip-bad-lines"), "{message}");
}

#[test]
fn no_part_of_a_stray_message_becomes_a_row() {
    let folder = Folder::new();
    for stray in [
        r#"12:00 INFO {"n":"x"}"#,
        r#"{"n":"x"},"#,
        r#"{"n":"x"}{"n":"#,
        r#"{"n":"x{"n":"y"}"#,
        "[{'n': 1}]",
        "[1,2]",
        "null",
        "\0\0\0\0",
        "{\n  \"n\": oops,\n  \"list\": [\n    {\"x\": 1}\n  ]\n}",
        "settings: [\n  {\"x\": 1}\n]",
    ] {
        let (rows, notes) = skip(&folder, format!("{{\"n\":1}}\r\n{stray}\r\n{{\"n\":2}}\r\n"));
        assert_eq!(rows, "{\"n\":1}\n{\"n\":2}\n", "{stray}");
        assert!(notes.contains(&format!("skipped {} bad line", stray.lines().count())), "{notes}");
    }
}

#[test]
fn a_stray_line_that_begins_like_an_array_is_skipped_whole() {
    let (folder, [one, two]) = (Folder::new(), ["{\"n\":1}\n", "{\"n\":2}\n"]);
    for stray in [r#"[{"n":"x","z":1}] failed"#, "[", r#"[{"z":2},{"n"#, r#"[{"z":2},"#, "[] x"] {
        let stray = &*format!("{stray}\n");
        for lines in [[stray, one, two], [one, stray, two], [one, two, stray]] {
            let (rows, notes) = skip(&folder, lines.concat());
            assert_eq!(rows, [one, two].concat(), "{lines:?}");
            assert!(notes.contains("skipped 1 bad line"), "{notes}");
        }
    }
}

#[test]
fn sound_input_in_any_layout_loses_nothing() {
    let folder = Folder::new();
    for log in [
        "[\n  {\"n\":1},\n  {\"n\":2}\n]\n",
        "{\n  \"n\": 1\n}\n{\n  \"n\": 2\n}",
        "{\"n\":1} {\"n\":2}",
        "{\"n\":1}\n[\n{\"n\":2}\n]",
        "[\n{\"n\":1},\n{\"n\":2}\n]",
        "\n  {\"n\":1}\n\n[]\n    {\"n\":2}\x1A",
    ] {
        assert_eq!(skip(&folder, log), ("{\"n\":1}\n{\"n\":2}\n".into(), String::new()), "{log}");
    }
}

#[test]
fn a_line_is_judged_whole_across_the_end_of_a_block() {
    let (folder, bad) = (Folder::new(), "{\"s\":1} x\n");
    let first = format!("{{\"s\":\"{}\"}}\n", "x".repeat((1 << 20) - 16));
    assert_eq!(first.len() + bad.find(' ').unwrap(), 1 << 20);
    let (rows, notes) = skip(&folder, [&first, bad, "{\"s\":\"é\"}\n"].concat());
    assert!(rows == first + "{\"s\":\"é\"}\n");
    assert_eq!(notes.matches("skipped line 2").count(), 1, "{notes}");
}

/// A key that turns common late makes the importer survey the input twice.
#[test]
fn a_line_is_named_once_however_often_it_is_read() {
    let row = |id| if id < 1100 { format!("{{\"u{id}\":1}}\n") } else { "{\"late\":1}\n".into() };
    let log = format!("oops\n{}", (0..1400).map(row).collect::<String>());
    let (rows, notes) = skip(&Folder::new(), log);
    assert!(rows.starts_with("{\"late\":null"));
    assert_eq!(notes.matches("skipped line 1:").count(), 1, "{notes}");
}
