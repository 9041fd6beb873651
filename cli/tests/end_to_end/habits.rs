//! What any good command does.

use std::io::Read;

use crate::support::Folder;

const COMMANDS: [&str; 9] =
    ["convert", "scan", "compare", "inspect", "keys", "verify", "merge", "partition", "demo"];

#[test]
fn every_command_has_examples_and_completions() {
    let folder = Folder::new();
    insta::assert_snapshot!(folder.run("--help"));
    let script = folder.run("completions bash");
    for command in COMMANDS {
        let help = folder.run(&format!("{command} --help"));
        assert!(help.contains(&format!("Examples:\n  dally {command}")), "{help}");
        assert!(script.contains(&format!("dally,{command})")), "{command}");
    }
    assert_eq!(folder.feed("", b"").status.code(), Some(2));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::with_log();
    for format in ["table", "csv", "jsonl", "arrow", "parquet", "dally"] {
        let mut child =
            folder.command(&format!("scan log.dally --format {format}")).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]), "{format}");
    }
}

#[test]
fn a_forgotten_output_does_not_replace_the_last_input() {
    let folder = Folder::new();
    folder.write("a.csv", "n\n1\n").write("b.csv", "n\n2\n").write("c.csv", "n\n3\n");
    for line in ["a.csv b.csv c.csv", "a.csv b.csv c.csv --to dally", "b.csv c.csv"] {
        let output = folder.feed(&format!("convert {line}"), b"");
        assert_eq!((output.status.code(), &*folder.read("c.csv")), (Some(2), "n\n3\n"), "{line}");
    }
    for (line, expected) in [
        ("a.csv b.csv c.csv --overwrite", "n\n1\n2\n"),
        ("b.csv c.csv --overwrite", "n\n2\n"),
        ("[a].csv c.csv", "n\n1\n"),
        ("b.csv ./c.csv c.csv", "n\n2\n1\n"),
    ] {
        folder.run(&format!("convert {line}"));
        assert_eq!(folder.read("c.csv"), expected);
    }
}

#[test]
fn a_glob_of_dally_files_in_the_wrong_place_replaces_none() {
    let folder = Folder::new();
    for name in ["a", "b", "c"] {
        folder.write("in.csv", format!("n\n{name}\n")).run(&format!("convert in.csv {name}.dally"));
    }
    for line in [
        "convert a.dally b.dally c.dally",
        "partition a.dally b.dally c.dally --by n --partitions 2",
        "scan --stats c.dally a.dally",
        "demo --rows 1 --output in.csv",
    ] {
        assert_eq!(folder.feed(line, b"").status.code(), Some(2), "{line}");
        assert_eq!(folder.run("scan c.dally --format csv"), folder.read("in.csv"));
    }
    folder.run("convert a.dally c.dally");
    assert_eq!(folder.run("scan c.dally --format csv"), "n\na\n");
}

#[test]
fn an_old_output_among_the_inputs_is_noted() {
    let folder = Folder::new();
    folder.write("text/a.csv", "n\n1\n").write("data/_SUCCESS", "");
    folder.run("convert text/a.csv data/a.dally");
    for line in
        ["convert text/*.csv text/all.csv", "partition data data/all.dally --by n --partitions 2"]
    {
        let is_noted = || folder.transcript(&[line]).contains("the inputs include the output");
        assert_eq!([is_noted(), is_noted()], [false, true], "{line}");
    }
}

#[test]
fn the_flags_of_remote_reads_are_checked_and_leave_local_files_alone() {
    let folder = Folder::with_samples();
    let rows = folder.run("scan events.dally");
    assert_eq!(folder.run("scan events.dally --max-gap 0 --concurrency 1"), rows);
    for (flag, expected) in [("--concurrency 0", "at least 1"), ("--max-gap wide", "64KiB")] {
        let output = folder.feed(&format!("scan events.dally {flag}"), b"");
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(expected), "{flag}");
    }
    let mut command = folder.command("scan http://127.0.0.1:9/a.dally");
    let output = command.env("DALLY_CONCURRENCY", "none").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("DALLY_CONCURRENCY is \"none\""));
}

#[test]
fn mistaken_flags_and_packed_files_are_named() {
    let folder = Folder::with_samples();
    folder.write("a.csv.xz", b"\xFD7zXZ\0").write("a.csv.bz2", "BZh91AY&SY");
    folder.write("a.zip", "PK\x03\x04");
    folder.write("a.xlsx", [&b"PK\x03\x04"[..], &[0; 26], b"[Content_Types].xml"].concat());
    let tar = [&[0; 257][..], b"ustar\0"].concat();
    folder.write("a.tar.zst", zstd::encode_all(&tar[..], 0).unwrap());
    insta::assert_snapshot!(
        "mistaken_flags",
        folder.transcript(&[
            "convert orders.csv out.dally --schema \"ammount float32\"",
            "convert events.jsonl out.dally --map tag",
            "convert events.jsonl out.dally --map score",
            "partition orders.csv out.dally --by custmer --partitions 2",
            "convert orders.csv out.dally --map note",
            "convert events.jsonl out.dally --delimiter ;",
            "convert events.jsonl out.dally --null x",
            "convert events.dally out.dally --dates text",
            "convert events.dally out.csv --compact",
            "scan events.dally --format jsonl --guard-formulas",
            "compare events.dally --where id=1 --plot reads.png",
            "convert orders.csv out.csv.bz2 --to csv",
            "convert a.csv.xz out.dally",
            "convert a.csv.bz2 out.dally",
            "convert a.zip out.dally",
            "convert a.xlsx out.dally",
            "convert a.tar.zst out.dally",
        ]),
        "each call and its message"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failure() {
    let message = Folder::with_samples().fail("convert orders.dally /dev/full --to csv");
    assert!(message.contains("cannot write /dev/full: No space left"), "{message}");
}
