//! A session with a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};

use dally::{FileWriter, WriteOptions};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::Result;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::{SessionConfig, SessionContext};
use tempfile::TempDir;

pub struct Session {
    pub context: SessionContext,
    pub folder: TempDir,
}

impl Session {
    pub fn new() -> Self {
        Self::with_partitions(3)
    }

    /// Even the smallest files are divided.
    pub fn with_partitions(partitions: usize) -> Self {
        let config = SessionConfig::new().with_target_partitions(partitions);
        let context = SessionContext::new_with_config(config.with_repartition_file_min_size(1));
        let context = context.enable_url_table();
        dally_datafusion::register(&context).unwrap();
        Self { context, folder: tempfile::tempdir().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn put(&self, name: &str, batch: &RecordBatch, options: WriteOptions) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut writer = FileWriter::create(self.path(name), batch.schema(), options).unwrap();
        writer.write(batch).unwrap();
        writer.finish().unwrap();
    }

    /// Writes `batch` as the table `t`.
    pub async fn table(&self, batch: &RecordBatch, options: WriteOptions) {
        self.put("t.dally", batch, options);
        self.run("CREATE EXTERNAL TABLE t STORED AS DALLY LOCATION '~/t.dally'").await;
    }

    /// `'~/` stands for the folder.
    fn located(&self, sql: &str) -> String {
        sql.replace("'~/", &format!("'{}/", self.folder.path().display()))
    }

    pub async fn batches(&self, sql: &str) -> Result<Vec<RecordBatch>> {
        self.context.sql(&self.located(sql)).await?.collect().await
    }

    /// The rows, with bars between them and spaces between their values.
    pub async fn run(&self, sql: &str) -> String {
        text(&self.batches(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}")))
    }

    pub async fn assert_fails(&self, sql: &str, words: &[&str]) {
        let message = self.batches(sql).await.expect_err(sql).to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{words:?} not in: {message}");
    }

    /// Runs a query, and sums these metrics over its plan.
    pub async fn measure<const N: usize>(&self, sql: &str, names: [&str; N]) -> [usize; N] {
        fn sum(plan: &dyn ExecutionPlan, name: &str) -> usize {
            let own = plan.metrics().and_then(|metrics| metrics.sum_by_name(name));
            let below = plan.children().into_iter().map(|child| sum(child.as_ref(), name));
            own.map_or(0, |value| value.as_usize()) + below.sum::<usize>()
        }
        let frame = self.context.sql(&self.located(sql)).await.unwrap();
        let plan = frame.create_physical_plan().await.unwrap();
        collect(plan.clone(), self.context.task_ctx()).await.unwrap();
        names.map(|name| sum(plan.as_ref(), name))
    }

    /// All files in the folder, hidden ones too.
    pub fn files(&self) -> Vec<PathBuf> {
        fn walk(path: &Path) -> Vec<PathBuf> {
            let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
            entries.flat_map(|entry| walk(&entry.unwrap().path())).collect()
        }
        walk(self.folder.path())
    }
}

pub fn text(batches: &[RecordBatch]) -> String {
    let (options, mut rows) = (FormatOptions::new().with_null("NULL"), Vec::new());
    for batch in batches {
        let columns = batch.columns().iter().map(|array| ArrayFormatter::try_new(array, &options));
        let columns: Vec<_> = columns.map(Result::unwrap).collect();
        for row in 0..batch.num_rows() {
            let values: Vec<_> = columns.iter().map(|one| one.value(row).to_string()).collect();
            rows.push(values.join(" "));
        }
    }
    rows.join("|")
}

pub fn stripes_of(rows: usize) -> WriteOptions {
    WriteOptions::default().stripe_rows(rows)
}
