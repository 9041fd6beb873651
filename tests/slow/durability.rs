//! Whichever system call fails or is the last, a path holds one whole file. Needs `strace`.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::{fs, thread};

use dally::arrow::array::{Int64Array, RecordBatch};
use dally::{FileWriter, Result};

use crate::support::process::{again, given_path};
use crate::support::write::{stripes_of, write_batches};

const OLD: &[u8] = b"the old file";
const STRIPE_ROWS: usize = 100_000;

/// Enough for several writes.
fn batch() -> RecordBatch {
    let noise =
        (0..3 * STRIPE_ROWS as i64).map(|row| (row * row).wrapping_mul(0x5851_F42D_4C95_7F2D));
    RecordBatch::try_from_iter([("x", Arc::new(Int64Array::from_iter_values(noise)) as _)]).unwrap()
}

fn write(path: &Path) -> Result<()> {
    let batch = batch();
    let mut writer = FileWriter::create(path, batch.schema(), stripes_of(STRIPE_ROWS))?;
    writer.write(&batch)?;
    writer.finish().map(drop)
}

/// What a process did that replaced the old file.
struct Run {
    /// Its calls on the folder: the name, the thread's count of that name, and what it touched.
    calls: Vec<(String, usize, &'static str)>,
    output: String,
    content: Vec<u8>,
    other_files: Vec<String>,
}

impl Run {
    fn with(fault: Option<String>) -> Self {
        let (folder, log) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
        let folder = folder.path().canonicalize().unwrap();
        let path = folder.join("table.dally");
        fs::write(&path, OLD).unwrap();
        let calls = "--trace=fchmod,fsync,/^write,/^rename";
        let mut strace = vec!["strace", "-fqqy", calls, "-o", log.path().to_str().unwrap()];
        strace.extend(fault.as_deref());
        let output = again(thread::current().name().unwrap(), &strace, &path).output().unwrap();

        let (log, mut counts, mut calls) =
            (fs::read_to_string(&log).unwrap(), HashMap::new(), Vec::new());
        for (thread_and_name, rest) in log.lines().filter_map(|line| line.split_once('(')) {
            let count = counts.entry(thread_and_name).and_modify(|count| *count += 1).or_insert(1);
            if rest.contains(folder.to_str().unwrap()) {
                let name = thread_and_name.rsplit(' ').next().unwrap().to_owned();
                calls.push((
                    name,
                    *count,
                    if rest.contains("/.dally-") { "file" } else { "folder" },
                ));
            }
        }
        let names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name());
        let names = names.map(|name| name.into_string().unwrap());
        Self {
            calls,
            output: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
            content: fs::read(&path).unwrap(),
            other_files: names.filter(|name| name != "table.dally").collect(),
        }
    }
}

#[test]
#[ignore = "needs strace"]
fn a_fault_or_a_kill_at_any_call_leaves_a_whole_file_and_success_follows_the_syncs() {
    if let Some(path) = given_path() {
        // A fault hits each thread at the same count, so this one's must pass the test runner's.
        (0..100).for_each(|_| fs::write("/dev/null", "-").unwrap());
        return println!("outcome: {:?}", write(&path));
    }
    let (sound, new) =
        (Run::with(None), write_batches(&batch().schema(), [batch()], stripes_of(STRIPE_ROWS)));
    assert!(sound.output.contains("outcome: Ok") && sound.content == new, "{}", sound.output);
    let steps = Vec::from_iter(sound.calls.iter().map(|(name, _, part)| format!("{name} {part}")));
    let renaming = steps.iter().position(|step| step.starts_with("rename")).unwrap();
    assert_eq!(steps[renaming - 3..renaming], ["write file", "write file", "fsync file"]);
    assert_eq!(steps[renaming + 1..], ["fsync folder"]);

    for (step, (name, count, _)) in sound.calls.iter().enumerate() {
        let expected = if step <= renaming { OLD } else { &new };
        let run = |fault| Run::with(Some(format!("--inject={name}:{fault}:when={count}")));
        let (failed, killed) = (run("error=ENOSPC"), run("error=EIO:signal=KILL"));
        let case = format!("{name} {count}: {}", failed.output);
        assert!(failed.output.contains("outcome: Err(Io"), "{case}");
        assert!(failed.output.contains("table.dally: No space left"), "{case}");
        assert!(failed.content == expected && failed.other_files.is_empty(), "{case}");
        assert!(!killed.output.contains("outcome") && killed.content == expected, "{case}");
        assert!(killed.other_files.iter().all(|name| name.starts_with(".dally-")), "{case}");
    }
}
