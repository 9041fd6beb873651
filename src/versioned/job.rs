//! One commit of what many processes write, for engines such as Spark.

use arrow_array::RecordBatchIterator;
use arrow_schema::SchemaRef;
use dally_format::error::invalid;
use dally_format::metadata::manifest::Manifest;

use super::append::Plan;
use super::commit::Transaction;
use super::lease::{WriterName, random};
use super::output::Output;
use super::{NewRows, Versioned};
use crate::{Expr, Result};

/// An append or an overwrite that a driver begins, that workers write files for, and that the driver
/// commits. Each may be another process, with its own [`Versioned`] for the same folder.
///
/// Until it is committed or aborted, a vacuum spares its files.
#[derive(Clone)]
pub struct Job {
    writer: WriterName,
    /// It has the number of the version that the job began at, and no files.
    draft: Manifest,
}

impl Job {
    /// Fails at once if rows with this `schema` do not suit the data set.
    pub fn begin(data_set: &Versioned, schema: SchemaRef) -> Result<Self> {
        let mut transaction = Transaction::begin(data_set, true)?;
        let plan = Plan::new(data_set, transaction.head.as_ref(), (schema.clone(), None))?;
        plan.write(data_set, &mut transaction.output, RecordBatchIterator::new([], schema).into())?;
        let draft = Manifest {
            version: transaction.version(),
            time: 0,
            operation: "job".into(),
            writer: transaction.writer.to_string(),
            schema: plan.schema,
            settings: plan.settings,
            tokens: Vec::new(),
            additions: Default::default(),
            list: None,
            files: Vec::new(),
        };
        transaction.is_job = true;
        Ok(Self { writer: transaction.writer, draft })
    }

    /// A form to send to another process.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.draft.write()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let draft = Manifest::read(bytes)?;
        let writer = WriterName::of(&draft.writer).filter(|_| draft.operation == "job");
        Ok(Self { writer: writer.ok_or_else(|| invalid("these bytes are not a job"))?, draft })
    }

    fn plan(&self) -> Plan {
        Plan { schema: self.draft.schema.clone(), settings: self.draft.settings.clone() }
    }

    /// Writes `rows` to files, and describes those for [`commit`](Self::commit). A worker may run
    /// twice: only the descriptions that are committed count.
    pub fn write<'a>(&self, data_set: &Versioned, rows: impl Into<NewRows<'a>>) -> Result<Vec<u8>> {
        let mut output =
            Output::new(data_set.storage()?, format!("{}.{:x}", self.writer, random()));
        let files = self.plan().write(data_set, &mut output, rows.into())?;
        let written = Manifest { files, ..self.draft.clone() }.write()?;
        output.sync()?;
        output.keep_all();
        Ok(written)
    }

    /// Commits what was `written`, in this order, in place of any rows that pass `filter`. If this
    /// fails it can be tried again, and the job is still committed only once.
    pub fn commit(
        &self,
        data_set: &Versioned,
        written: impl IntoIterator<Item = impl AsRef<[u8]>>,
        filter: Option<Expr>,
    ) -> Result<u64> {
        let mut files = Vec::new();
        for bytes in written {
            let own = Manifest::read(bytes.as_ref())?;
            if own.writer != self.draft.writer {
                return Err(invalid("some files were written for another job"));
            }
            files.extend(own.files);
        }
        let mut paths = std::collections::HashSet::new();
        if let Some(file) = files.iter().find(|file| !paths.insert(&file.path)) {
            return Err(invalid(format!("the file {} is given twice", file.path)));
        }
        let transaction = Transaction::resume(data_set, self.writer, self.draft.version)?;
        self.plan().check(filter.as_ref())?;
        self.plan().commit((data_set, transaction), &files, filter.as_ref())
    }

    /// Gives the job up, unless it is committed. The next vacuum removes its files.
    pub fn abort(&self, data_set: &Versioned) -> Result<()> {
        // A commit may be on its way, which a vacuum rules out as it does for a writer that died.
        super::vacuum::revoke(&data_set.storage()?, self.writer)
    }
}
