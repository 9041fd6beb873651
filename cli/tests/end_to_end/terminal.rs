//! What a terminal is shown. `script` provides one.

use crate::support::Folder;

fn shown(folder: &Folder, line: &str) -> String {
    let mut script = folder.program("/usr/bin/script", "-qe /dev/null -c");
    script.arg(format!("'{}' {line}", env!("CARGO_BIN_EXE_dally"))).env("TERM", "xterm");
    let output = script.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn control_characters_in_data_are_escaped() {
    let folder = Folder::new();
    folder.write("a.jsonl", r#"{"k\u001b[2J":"a\u0007\u009b\u202e","m":{"\u001b[2J":1}}"#);
    folder.run("convert a.jsonl a.dally --map m");
    for line in [
        "scan a.dally",
        "scan a.dally --format csv",
        "scan a.dally --format jsonl",
        "scan a.dally --explain",
        "inspect a.dally",
        "inspect a.dally --json",
        "keys a.dally m",
    ] {
        let text = shown(&folder, line);
        assert!(text.contains("[2J") && !text.contains("\x1B[2J"), "{line}: {text:?}");
        assert!(!text.contains(['\x07', '\u{9B}', '\u{202E}']), "{line}: {text:?}");
    }
}

#[test]
fn progress_shows_on_a_terminal_only() {
    let (folder, line) = (Folder::new(), "convert a.csv a.dally");
    folder.write("a.csv", "n\n1\n2\n");
    let text = shown(&folder, line);
    assert!(text.contains("Checking") && text.ends_with("Wrote 2 rows.\r\n"), "{text:?}");
    assert_eq!(folder.feed(line, b"").stderr, b"");
}
