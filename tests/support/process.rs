//! Watching a process of its own. Linux only.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

pub const MIB: usize = 1 << 20;

/// Starts a process that ends if it asks for 200 MiB, or works for 30 seconds.
pub const CAPPED: &[&str] = &["sh", "-c", "ulimit -d 204800 && ulimit -t 30 && exec \"$@\"", "sh"];

const PATH: &str = "DALLY_TEST_PATH";

/// The path that this process was given, if it was started by [`again`].
pub fn given_path() -> Option<PathBuf> {
    env::var_os(PATH).map(Into::into)
}

/// Runs only the test `name`, in a process that `launcher` starts.
pub fn again(name: &str, launcher: &[&str], path: &Path) -> Command {
    let mut command = Command::new("env");
    command.args(launcher).arg(env::current_exe().unwrap()).env(PATH, path);
    command.args([name, "--exact", "--include-ignored", "--nocapture"]);
    command
}

/// Runs `test` in a process that does nothing else, so that what it counts is its own.
pub fn alone(test: impl FnOnce(&Path)) {
    alone_under(&[], test);
}

/// As [`alone`], through a `launcher` such as `env NAME=VALUE`.
pub fn alone_under(launcher: &[&str], test: impl FnOnce(&Path)) {
    if let Some(path) = given_path() {
        return test(&path);
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("table.dally");
    let output = again(thread::current().name().unwrap(), launcher, &path).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    print!("{stderr}");
    assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}");
}

/// A count, or a size in KiB.
pub fn status_number(field: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<usize>().unwrap()
}
