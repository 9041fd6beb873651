//! Signals during a long write.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::support::{Folder, send, wait_until};

/// Converts many rows, and returns once the unfinished file is there. `hangup` is a flag of `env`.
fn converting(folder: &Folder, hangup: &str) -> Child {
    let dally = env!("CARGO_BIN_EXE_dally");
    let line = format!("{hangup}=HUP \"{dally}\" convert {}out.csv", "rows.arrows ".repeat(900));
    folder.start_writing(folder.program("/usr/bin/env", &line))
}

#[test]
fn a_signal_leaves_no_partial_file_and_nohup_holds() {
    let folder = Folder::new();
    folder.write("out.csv", "n\n".to_owned() + &"1\n".repeat(50_000));
    folder.run("convert out.csv rows.arrows");
    folder.write("out.csv", "old");
    let expect_end = |mut child: Child, signal| {
        send(&child, signal);
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(folder.names(), ["out.csv", "rows.arrows"]);
        assert_eq!(folder.read("out.csv"), "old");
    };
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        expect_end(converting(&folder, "--default-signal"), signal);
    }
    expect_end(folder.start_writing(folder.command("demo --rows 100000000 -o out.dally")), SIGINT);
    let child = converting(&folder, "--ignore-signal");
    send(&child, SIGHUP);
    thread::sleep(Duration::from_millis(200));
    expect_end(child, SIGTERM);
}

#[test]
fn a_second_ctrl_c_ends_work_that_is_stuck() {
    let (mut full, _unread) = UnixStream::pair().unwrap();
    full.set_nonblocking(true).unwrap();
    while full.write(&[0; 4096]).is_ok() {}
    full.set_nonblocking(false).unwrap();

    let mut folder = Folder::new();
    folder.variables = vec![("TMPDIR", folder.path("").display().to_string())];
    let mut command = folder.command("demo --rows 10 --output out.dally");
    let mut child = command.stdout(OwnedFd::from(full)).spawn().unwrap();
    wait_until(&mut child, || folder.path("out.dally").exists());
    // Signals that come together count as one. Only a test that has failed sends them all.
    for _ in 0..6000 {
        if child.try_wait().unwrap().is_none() {
            send(&child, SIGINT);
            thread::sleep(Duration::from_millis(20));
        }
    }
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(SIGINT));
}
