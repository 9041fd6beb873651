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
#[cfg(unix)]
fn ctrl_c_leaves_no_partial_file() {
    use std::os::unix::process::ExitStatusExt;

    let folder = Folder::new();
    folder.write("out.dally", "old");
    let mut child = folder.command("demo --rows 100000000 --output out.dally").spawn().unwrap();
    while folder.names().len() == 1 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    let signal = format!("kill -INT {}", child.id());
    assert!(std::process::Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    assert_eq!(child.wait().unwrap().signal(), Some(signal_hook::consts::SIGINT));
    assert_eq!(
        (folder.names(), folder.read("out.dally")),
        (vec!["out.dally".into()], "old".into())
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failure() {
    let message = Folder::with_samples().fail("convert orders.dally /dev/full --to csv");
    assert!(message.contains("cannot write /dev/full: No space left"), "{message}");
}
