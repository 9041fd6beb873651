//! Watching a process of its own. Linux only.

use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

pub const MIB: usize = 1 << 20;

/// Runs `test` in a process that does nothing else, so that what it counts is its own.
pub fn alone(test: impl FnOnce(&Path)) {
    const FOLDER: &str = "DALLY_TEST_FOLDER";
    if let Some(folder) = env::var_os(FOLDER) {
        return test(&Path::new(&folder).join("table.dally"));
    }
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--ignored", "--nocapture"])
        .env(FOLDER, folder.path())
        .output()
        .unwrap();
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
