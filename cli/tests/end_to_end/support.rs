//! A folder to run commands in, and readers of what they leave there.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::thread;
use std::time::Duration;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::StreamWriter;
use arrow_select::concat::concat_batches;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;
use tempfile::TempDir;

pub const ORDERS: &str = include_str!("../data/orders.csv");
pub const EVENTS: &str = include_str!("../data/events.jsonl");

/// Commands are written as in a shell, with double quotes only.
pub struct Folder {
    root: TempDir,
    pub variables: Vec<(&'static str, String)>,
}

impl Folder {
    pub fn new() -> Self {
        Self { root: tempfile::tempdir().unwrap(), variables: Vec::new() }
    }

    /// With `orders.dally` and `events.dally`.
    pub fn with_samples() -> Self {
        let folder = Self::new();
        folder.write("orders.csv", ORDERS).run("convert orders.csv orders.dally");
        folder.write("events.jsonl", EVENTS).run("convert events.jsonl events.dally");
        folder
    }

    /// With `log.dally`: four stripes, in which a rare label picks two rows of a large map.
    pub fn with_log() -> Self {
        let row = |id: u64| {
            let features = (0..4).filter(|key| id.is_multiple_of(1 << key));
            let mix = |bits: u64| (bits ^ bits >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let noise = |key| mix(mix(id * 4 + key));
            let features: Vec<_> =
                features.map(|key| format!(r#""{key}":{}"#, noise(key) >> (1 + 8 * key))).collect();
            let label = if id % 10_000 == 77 { r#""rare":1"# } else { r#""usual":0"# };
            format!(r#"{{"id":{id},"labels":{{{label}}},"features":{{{}}}}}"#, features.join(","))
        };
        let folder = Self::new();
        folder.write("log.jsonl", (0..20_000).map(row).collect::<Vec<_>>().join("\n"));
        folder.run(
            r#"convert log.jsonl log.dally --stripe-rows 5000 --maps flat --map labels
               --schema "features map<int32, int64>""#,
        );
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// As an Arrow stream.
    pub fn write_batches(&self, name: &str, batches: &[RecordBatch]) {
        let mut writer = StreamWriter::try_new(Vec::new(), batches[0].schema_ref()).unwrap();
        batches.iter().for_each(|batch| writer.write(batch).unwrap());
        self.write(name, writer.into_inner().unwrap());
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Sorted, with hidden files.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.root.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Its environment has nothing but `variables`, and so no real keys or endpoints.
    pub fn command(&self, line: &str) -> Command {
        self.program(env!("CARGO_BIN_EXE_dally"), line)
    }

    /// Like [`Self::command`], for another program.
    pub fn program(&self, name: &str, line: &str) -> Command {
        let words = line.split('"').enumerate().flat_map(|(number, part)| match number % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        let mut command = Command::new(name);
        command.args(words).current_dir(self.root.path()).env_clear().envs(self.variables.clone());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn feed(&self, line: &str, input: &[u8]) -> Output {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child.wait_with_output().unwrap()
    }

    /// Starts a long write, and returns once its unfinished file is there.
    pub fn start_writing(&self, mut command: Command) -> Child {
        let (files, mut child) = (self.names().len(), command.spawn().unwrap());
        wait_until(&mut child, || self.names().len() > files);
        child
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.run_with_notes(line).0
    }

    /// As [`Self::run`], with what the command says on standard error.
    #[track_caller]
    pub fn run_with_notes(&self, line: &str) -> (String, String) {
        let output = self.feed(line, b"");
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{line}: {notes}");
        (String::from_utf8(output.stdout).unwrap(), notes)
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(line)).unwrap()
    }

    /// The message of a command that must end with status 1.
    #[track_caller]
    pub fn fail(&self, line: &str) -> String {
        self.message(line, 1)
    }

    /// The message of a wrong call.
    #[track_caller]
    pub fn refuse(&self, line: &str) -> String {
        self.message(line, 2)
    }

    #[track_caller]
    fn message(&self, line: &str, status: i32) -> String {
        let output = self.feed(line, b"");
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}: {message}");
        message
    }

    /// Each command with all that it prints, and its status unless that is 0.
    pub fn transcript(&self, lines: &[&str]) -> String {
        let entry = |line: &&str| {
            let Output { status, stdout, stderr } = self.feed(line, b"");
            let printed = String::from_utf8([stderr, stdout].concat()).unwrap();
            let root = fs::canonicalize(self.root.path()).unwrap();
            let printed = printed.replace(&format!("{}/", root.display()), "");
            let status = if status.success() { String::new() } else { format!("({status})\n") };
            format!("$ dally {line}\n{printed}{status}")
        };
        lines.iter().map(entry).collect::<Vec<_>>().join("\n")
    }
}

/// Fails if `child` ends first.
pub fn wait_until(child: &mut Child, is_ready: impl Fn() -> bool) {
    while !is_ready() {
        assert!(child.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(5));
    }
}

#[cfg(unix)]
pub fn send(child: &Child, signal: i32) {
    let line = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &line]).status().unwrap().success());
}

/// An Arrow or Parquet file as one batch, by its own library.
pub fn read_table(path: &Path) -> anyhow::Result<RecordBatch> {
    let file = File::open(path)?;
    let (schema, batches): (_, Result<Vec<_>, _>) =
        if path.extension().is_some_and(|extension| extension == "parquet") {
            let builder = ParquetRecordBatchReaderBuilder::try_new(file)?;
            (builder.schema().clone(), builder.build()?.collect())
        } else {
            let reader = FileReader::try_new(file, None)?;
            (RecordBatchReader::schema(&reader), reader.collect())
        };
    Ok(concat_batches(&schema, &batches?)?)
}
