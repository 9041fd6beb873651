//! The manual's commands run, and print what it shows.

use std::fs;
use std::path::Path;

use crate::support::{EVENTS, Folder, ORDERS};

/// The language and the text of each block of code.
fn blocks(page: &str) -> Vec<(String, String)> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(page);
    let text = fs::read_to_string(path).unwrap();
    let blocks = text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    blocks.map(|(language, code)| (language.into(), code.into())).collect()
}

/// Runs each `sh` block in turn. A `text` block after one is what it must print.
fn follow(folder: &Folder, page: &str) {
    // The command is built already, and a demo of the usual size takes long unoptimised.
    let start = format!(
        r#"cargo() {{ :; }}
           dally() {{ [ "$1" != demo ] || set -- "$@" --rows 500; '{}' "$@"; }}"#,
        env!("CARGO_BIN_EXE_dally")
    );
    let mut printed = None;
    for (language, code) in blocks(page) {
        if language == "sh" {
            let mut shell = folder.program("/bin/sh", "-ec");
            let output = shell.arg(format!("{start}\n{code}")).output().unwrap();
            assert!(output.status.success(), "{code}{}", String::from_utf8_lossy(&output.stderr));
            printed = Some(String::from_utf8(output.stdout).unwrap());
        } else if language == "text" {
            assert_eq!(printed.as_ref(), Some(&code), "{page}");
        }
    }
    assert!(printed.is_some(), "{page} has no commands");
}

#[test]
fn the_commands_of_each_page_work() {
    let mut folder = Folder::new();
    folder.variables = vec![("PATH", std::env::var("PATH").unwrap())];
    follow(&folder, "docs/getting-started.md");
    follow(&folder, "docs/variant.md");
    follow(&folder, "docs/versions.md");

    let log = r#"{"user_id":1,"features":{"1":0.5,"2":1.5}}"#;
    folder.write("orders.csv", ORDERS).write("log.jsonl", log).write("events.jsonl", EVENTS);
    for line in [
        "places.jsonl places.parquet --map tags",
        "log.jsonl log.dally --schema \"features map<int32, float32>\"",
        "events.jsonl logs/1.jsonl.gz",
        "events.jsonl days/bad.dally",
        "orders.csv monday.dally",
        "orders.csv tuesday.dally",
    ] {
        let output = folder.path(line.split(' ').nth(1).unwrap());
        fs::create_dir_all(output.parent().unwrap()).unwrap();
        folder.run(&format!("convert {line}"));
    }
    follow(&folder, "README.md");
    follow(&folder, "docs/cli.md");
}
