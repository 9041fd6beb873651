//! Finding damage, reading around it, and leaving none behind.

use std::fs;

use serde_json::Value;

use crate::support::Folder;

/// With a folder `logs` of a file that is cut short, one with two bad bytes, and a sound one.
fn with_damage() -> Folder {
    let folder = Folder::with_log();
    let sound = fs::read(folder.path("log.dally")).unwrap();
    let mut flipped = sound.clone();
    [3, 7].into_iter().for_each(|eighths| flipped[sound.len() / 8 * eighths] ^= 1);
    folder.write("logs/a.dally", &sound[..1000]).write("logs/b.dally", flipped);
    folder.write("logs/c.dally", sound);
    folder
}

#[test]
fn verify_names_each_fault_and_goes_on() {
    let lines = ["verify log.dally", "verify logs", "verify logs/b.dally none.dally --json"];
    insta::assert_snapshot!(with_damage().transcript(&lines));
}

#[test]
fn verify_reports_a_folder_without_files_and_goes_on() {
    let folder = Folder::with_samples();
    fs::create_dir(folder.path("empty")).unwrap();
    let line = "verify orders.dally empty none-*.dally events.dally";
    let printed = folder.transcript(&[line]);
    for part in ["no .dally files in empty", "no file matches", "events.dally: ok", "2 of 4"] {
        assert!(printed.contains(part), "{printed}");
    }
    let output = folder.feed(&format!("{line} --json"), b"");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!((&report[1]["path"], &report[1]["ok"]), (&"empty".into(), &false.into()));
    assert_eq!(report[3]["ok"], true);
}

#[test]
fn inspect_names_the_column_that_it_finds_damaged() {
    let folder = Folder::new();
    let rows: String = (0..200).map(|n| format!("{{\"s\":{{\"n\":{}}}}}\n", n * n)).collect();
    folder.write("a.jsonl", rows).run("convert a.jsonl a.dally");
    let sound = fs::read(folder.path("a.dally")).unwrap();
    let messages = (8..sound.len()).step_by(5).map(|at| {
        let mut flipped = sound.clone();
        flipped[at] ^= 1;
        String::from_utf8(folder.write("b.dally", flipped).feed("inspect b.dally", b"").stderr)
            .unwrap()
    });
    let has_column = |part: &&str| ["stream's head", "page"].iter().any(|own| part.contains(own));
    let messages: String = messages.collect();
    let owned: Vec<_> = messages.lines().filter(has_column).collect();
    assert!(messages.contains("stream's head") && messages.contains("page"), "{messages}");
    assert!(owned.iter().all(|line| line.contains("stripe 0: column \"s\": ")), "{messages}");
}

#[test]
fn damaged_stripes_are_skipped_on_request_only() {
    let folder = with_damage();
    assert!(folder.fail("scan logs/b.dally --output saved.dally").contains("stripe 1"));
    assert!(!folder.path("saved.dally").exists());
    let lines =
        ["scan logs/b.dally --skip-damaged --threads 1 --output saved.dally", "verify saved.dally"];
    insta::assert_snapshot!(folder.transcript(&lines));
}

#[test]
fn verify_gives_its_verdict_when_nobody_reads_its_lines() {
    let folder = with_damage();
    for (paths, status) in [("log.dally logs", 1), ("logs --json", 1), ("log.dally", 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder.command(&format!("verify {paths}")).stdout(writer).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{paths}");
    }
}

#[test]
fn what_is_saved_never_replaces_the_damaged_file() {
    let folder = with_damage();
    let before = fs::read(folder.path("logs/b.dally")).unwrap();
    for input in ["logs/b.dally", "./logs/b.dally", "logs/[bc].dally"] {
        let message = folder.refuse(&format!("scan {input} --skip-damaged -o logs/b.dally"));
        assert!(message.contains("name another output"), "{message}");
    }
    assert_eq!(fs::read(folder.path("logs/b.dally")).unwrap(), before);
}

#[test]
fn statistics_count_the_skipped_rows() {
    let stats = with_damage().json("scan logs/b.dally --skip-damaged --format none --stats -");
    assert_eq!((&stats["rows"], &stats["skipped_rows"]), (&10_000.into(), &10_000.into()));
}

#[test]
fn a_damaged_input_is_named_once() {
    let folder = with_damage();
    for name in ["a.dally", "b.dally"] {
        let message = folder.fail(&format!("convert logs/{name} out.csv"));
        assert_eq!(message.matches(name).count(), 1, "{message}");
    }
}

#[test]
fn a_kill_leaves_the_old_file() {
    let folder = Folder::new();
    folder.write("out.dally", "old");
    let mut child = folder.start_writing(folder.command("demo --rows 100000000 -o out.dally"));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(folder.read("out.dally"), "old");
    assert!(folder.fail("verify .").contains("1 of 1 file"), "the hidden file is listed");
    assert!(folder.names().iter().all(|name| name == "out.dally" || name.starts_with('.')));
}

/// A limit on a file's size fails a write as a full disk does.
#[test]
#[cfg(unix)]
fn a_write_that_fails_leaves_the_old_file_and_nothing_else() {
    let folder = Folder::with_log();
    folder.write("out.dally", "old");
    let names = folder.names();
    for line in [
        "convert log.jsonl out.dally",
        "scan log.dally --output out.dally",
        "merge log.dally log.dally --output out.dally",
        "partition log.dally out.dally --by id --partitions 4",
    ] {
        let script = format!("ulimit -f 100; exec \"$0\" {line}");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_dally")]).current_dir(folder.path(""));
        let output = shell.output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{line}: {message}");
        assert!(message.contains("out.dally") && message.contains("too large"), "{message}");
        assert_eq!((folder.names(), &*folder.read("out.dally")), (names.clone(), "old"));
    }
}
