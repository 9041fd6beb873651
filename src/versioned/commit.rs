//! Making the next version, whoever else tries to.

use std::time::Duration;
use std::{fmt, thread};

use arrow_schema::SchemaRef;
use dally_format::error::invalid;
use dally_format::limits::MAX_TOKENS;
use dally_format::metadata::manifest::{DataFile, FileList, Manifest, Settings, Token};
use dally_reader::has_plain_files;

use super::Versioned;
use super::lease::{WRITERS, WriterName, abandoned, now, random};
use super::output::Output;
use super::storage::Storage;
use crate::{Error, ErrorKind, Result};

const MOST_TOKEN_BYTES: usize = 128;
/// Each lost race is another writer's commit, so only a writer that starves gets this far.
const MOST_ATTEMPTS: u32 = 1000;
/// A manifest names at least this many files itself before they go in a list.
const LEAST_OWN_FILES: usize = 64;

/// What the next version is to hold.
pub(super) struct Contents {
    pub schema: SchemaRef,
    pub settings: Settings,
    pub list: Option<FileList>,
    pub files: Vec<DataFile>,
}

impl Contents {
    /// Those of `manifest`, unchanged.
    pub fn of(manifest: &Manifest) -> Self {
        let Manifest { schema, settings, list, files, .. } = manifest.clone();
        Self { schema, settings, list, files }
    }

    /// With these files in place of all that it had.
    pub fn with_files(self, files: Vec<DataFile>) -> Self {
        Self { list: None, files, ..self }
    }
}

pub(super) fn conflict(storage: &Storage, cause: impl fmt::Display) -> Error {
    let message = format!("conflict in {}: {cause}; nothing was changed", storage.log);
    Error::new(ErrorKind::Conflict, message)
}

/// The version that was committed with `token`, which only the same `operation` may repeat.
pub(super) fn version_with(head: &Manifest, token: &str, operation: &str) -> Result<Option<u64>> {
    match head.tokens.iter().find(|own| own.text == token) {
        Some(Token { operation: other, version, .. }) if other != operation => {
            Err(invalid(format!(
                "the token {token:?} was used by the {other} of version {version}, so this {operation} needs another"
            )))
        }
        own => Ok(own.map(|own| own.version)),
    }
}

/// One change, from its lease to its commit. Dropping it gives up both the lease and its files.
pub(super) struct Transaction {
    pub output: Output,
    pub writer: WriterName,
    /// The latest version that it knows of.
    pub head: Option<Manifest>,
    token: Option<String>,
    /// Whether it may have committed. Then it must leave everything in place.
    is_in_doubt: bool,
    /// Whether the lease outlives it, unless it commits.
    pub is_job: bool,
}

impl Transaction {
    fn new(data_set: &Versioned, output: Output, writer: WriterName) -> Result<Self> {
        let token = data_set.token.clone();
        let own = Self { output, writer, head: None, token, is_in_doubt: false, is_job: false };
        match &own.token {
            Some(token) if token.is_empty() || token.len() > MOST_TOKEN_BYTES => {
                Err(invalid(format!("a token has 1 to {MOST_TOKEN_BYTES} bytes")))
            }
            _ => Ok(own),
        }
    }

    /// Starts from the latest version. Unless it `may_create` the data set, there must be one.
    pub fn begin(data_set: &Versioned, may_create: bool) -> Result<Self> {
        let storage = data_set.storage()?.for_writing()?;
        let (log, mut latest) = (&storage.log, storage.recent_version()?);
        if latest == 0 && !may_create {
            latest = log.expect_latest()?;
        }
        if latest == 0 && has_plain_files(&data_set.folder, &data_set.reading())? {
            return Err(invalid(format!(
                "{log} has Dally files that versions would hide; append them to another folder"
            )));
        }
        let writer = WriterName::begin(data_set, &storage, latest)?;
        let mut own =
            Self::new(data_set, Output::new(storage.clone(), writer.to_string()), writer)?;
        // A vacuum that began before the lease spares only what was then the latest version, and what
        // follows. It removes the oldest first, so one that is there and has no successor will stay.
        for attempt in 0..MOST_ATTEMPTS {
            if latest > 0 && storage.read()?.manifest(latest + 1)?.is_none() {
                own.head = storage.read()?.manifest(latest)?;
            } else if latest > 0 && attempt % 64 != 8 {
                // Stepping keeps up with busy writers, and only a stale hint needs a listing.
                latest += 1;
                continue;
            }
            if own.head.is_none() {
                latest = storage.read()?.latest()?.unwrap_or(0);
            }
            if own.head.is_some() || latest == 0 {
                return own.expect_changeable().map(|()| own);
            }
        }
        Err(conflict(&storage, "its latest version cannot be found"))
    }

    /// Goes on with the job of a `writer` that another process began at `version`.
    pub fn resume(data_set: &Versioned, writer: WriterName, version: u64) -> Result<Self> {
        let storage = data_set.storage()?;
        let output = Output::new(storage.clone(), format!("{writer}.{:x}", random()));
        let mut own = Self::new(data_set, output, writer)?;
        own.is_job = true;
        if version > 0 {
            let head = storage.read()?.manifest(version)?;
            // A token is remembered even if the job has committed and a vacuum has followed.
            let latest = || storage.read()?.manifest(storage.log.expect_latest()?);
            own.head = if head.is_some() { head } else { latest()? };
        }
        own.catch_up().map(|()| own)
    }

    pub fn storage(&self) -> &Storage {
        &self.output.storage
    }

    /// The version that it starts from, in a data set that exists.
    pub fn base(&self) -> Result<Manifest> {
        self.head.clone().ok_or_else(|| conflict(self.storage(), "the data set has vanished"))
    }

    pub fn version(&self) -> u64 {
        self.head.as_ref().map_or(0, |head| head.version)
    }

    fn expect_changeable(&self) -> Result<()> {
        let checked = self.head.iter().try_for_each(Manifest::expect_changeable);
        checked.map_err(|error| error.context(&self.storage().log))
    }

    fn has_committed(&self) -> bool {
        self.head.as_ref().is_some_and(|head| head.writer == self.writer.to_string())
    }

    /// The version in which this change was made already, as its token shows.
    pub fn done(&self, operation: &str) -> Result<Option<u64>> {
        let (Some(head), Some(token)) = (&self.head, &self.token) else { return Ok(None) };
        version_with(head, token, operation)
    }

    /// Reads on to the latest version, or to its own: a request may succeed and yet be sent again.
    fn catch_up(&mut self) -> Result<()> {
        while !self.has_committed()
            && let Some(next) = self.storage().read()?.manifest(self.version() + 1)?
        {
            self.head = Some(next);
            self.is_in_doubt &= self.has_committed();
        }
        Ok(())
    }

    /// Commits what `change` makes of the latest version, and asks it again whenever that moves on. It
    /// gives `None` if there is nothing to do.
    pub fn commit(
        mut self,
        operation: &str,
        change: impl FnMut(&mut Output, Option<&Manifest>) -> Result<Option<Contents>>,
    ) -> Result<u64> {
        let committed = self.race(operation, change);
        self.is_job &= committed.is_err();
        committed.map_err(|error| match self.is_in_doubt {
            true => error.context("the commit may or may not have happened"),
            false => error,
        })
    }

    fn race(
        &mut self,
        operation: &str,
        mut change: impl FnMut(&mut Output, Option<&Manifest>) -> Result<Option<Contents>>,
    ) -> Result<u64> {
        let mut files = Vec::new();
        for attempt in 0..MOST_ATTEMPTS {
            if self.has_committed() {
                return self.confirm(&files);
            }
            if let Some(version) = self.done(operation)? {
                return Ok(version);
            }
            self.expect_changeable()?;
            let contents = change(&mut self.output, self.head.as_ref())?;
            // Even a change of nothing uses up its token, or a later try might find more to do.
            let unchanged = || self.token.as_ref().and(self.head.as_ref()).map(Contents::of);
            let Some(contents) = contents.or_else(unchanged) else { return Ok(self.version()) };
            files = Vec::from_iter(contents.files.iter().map(|file| file.path.clone()));
            let manifest = self.manifest(operation, contents)?;
            if self.publish(&manifest)? {
                self.head = Some(manifest);
                return self.confirm(&files);
            }
            thread::sleep(Duration::from_micros(random() % (500 << attempt.min(7))));
            self.catch_up()?;
        }
        Err(conflict(self.storage(), format!("other writers came first {MOST_ATTEMPTS} times")))
    }

    fn manifest(&mut self, operation: &str, contents: Contents) -> Result<Manifest> {
        let Contents { schema, settings, list, files } = contents;
        let version = self.version() + 1;
        let mut tokens = self.head.as_ref().map(|head| head.tokens.clone()).unwrap_or_default();
        tokens.extend(self.token.clone().map(|text| Token {
            text,
            operation: operation.into(),
            version,
        }));
        tokens.drain(..tokens.len().saturating_sub(MAX_TOKENS));
        let (operation, writer) = (operation.to_owned(), self.writer.to_string());
        let time = now().as_micros() as i64;
        let additions = Default::default();
        let mut manifest = Manifest {
            version,
            time,
            operation,
            writer,
            schema,
            settings,
            tokens,
            additions,
            list,
            files,
        };
        // Each append writes the manifest's own files, and one in so many writes all. The sum of the
        // two is least at this length.
        if manifest.files.len() > LEAST_OWN_FILES.max((2 * manifest.num_files()).isqrt()) {
            manifest.list = Some(self.output.write_list(&self.storage().files(&manifest)?)?);
            manifest.files.clear();
        }
        Ok(manifest)
    }

    /// Whether it was the first to make this version.
    fn publish(&mut self, manifest: &Manifest) -> Result<bool> {
        let (storage, bytes) = (self.storage().clone(), manifest.write()?);
        let draft = format!("{WRITERS}/{}.{:x}.draft", self.writer, random());
        let publish = || {
            self.output.sync()?;
            storage.prepare(&draft, &bytes)?;
            // A vacuum that takes the lease after this also takes the draft, and the next version.
            if !self.writer.has_lease(&storage)? {
                return Err(abandoned(&storage));
            }
            self.is_in_doubt = true;
            storage.publish(&Manifest::path(manifest.version), &draft, bytes.into())
        };
        let published = publish();
        if !storage.is_remote() {
            _ = storage.remove(&draft);
        }
        published
    }

    /// Ends the doubt about a manifest of its own, which has these `files` beside those of its list.
    fn confirm(&mut self, files: &[String]) -> Result<u64> {
        let (storage, head) = (self.storage().clone(), self.base()?);
        let name = Manifest::path(head.version);
        storage.sync_names([&name].into_iter())?;
        // A store has no draft to take away, so a put that was held up for long may have filled a gap
        // that a vacuum left. Then neither the lease nor the version before is there.
        if storage.is_remote()
            && self.is_in_doubt
            && !self.writer.has_lease(&storage)?
            && storage.read()?.manifest(head.version - 1)?.is_none()
            && storage.read()?.latest()? > Some(head.version)
        {
            storage.remove(&name)?;
            return Err(abandoned(&storage));
        }
        self.output
            .keep(files.iter().chain(head.list.iter().map(|list| &list.path)).map(|path| &**path));
        self.is_in_doubt = false;
        storage.hint(head.version);
        Ok(head.version)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if self.is_in_doubt {
            return self.output.keep_all();
        }
        self.output.discard();
        if !self.is_job {
            self.writer.end(&self.output.storage);
        }
    }
}
