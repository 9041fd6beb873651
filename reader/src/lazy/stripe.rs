//! A stripe whose columns load when they are asked for, each through a buffered input of its own.
//!
//! With one shared input, a predicate that touches a small map would pull in the large ones. Here,
//! asking for `labels` locks the input of `labels` alone and makes one batched read through it. A
//! second thread that asks meanwhile waits for that lock, and then finds the column loaded.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use arrow_schema::SchemaRef;
use dally_format::error::{Error, Result};
use dally_format::key::MapKey;
use dally_memory::Scratch;
use dally_runtime::{Task, lock};

use crate::column::{BoundColumn, LoadedColumn, Loader, Loading, Resolving};
use crate::cost::Reuse;
use crate::fetch::Fetcher;
use crate::file::BufferedInput;
use crate::io::Machine;
use crate::selection::Selection;
use crate::stripe::StripeRows;

/// The first failure of any of some lazy batches.
pub(crate) type Failure = Arc<OnceLock<Error>>;

/// Where the work of a call is done.
#[derive(Clone, Copy)]
pub(super) enum Pace {
    /// All on the thread that polls it, which may block.
    Blocking,
    /// Reads of an async source on that thread, and all else on the pool.
    Async,
}

pub(crate) struct LazyStripe {
    pub rows: StripeRows,
    /// That of the table.
    pub(super) table_schema: SchemaRef,
    pub(super) fetcher: Fetcher,
    failure: Failure,
    inputs: Vec<async_lock::Mutex<BufferedInput>>,
    /// The keys that were loaded alone, by column.
    keys: Mutex<HashMap<(usize, MapKey), Arc<LoadedColumn>>>,
}

impl LazyStripe {
    pub fn new(
        rows: StripeRows,
        table_schema: SchemaRef,
        fetcher: Fetcher,
        failure: Failure,
    ) -> Self {
        let inputs = (0..rows.column_count()).map(|_| rows.input.clone().into()).collect();
        Self { rows, table_schema, fetcher, failure, inputs, keys: Mutex::default() }
    }

    /// All that the columns have loaded.
    pub fn loaded_bytes(&self) -> BufferedInput {
        let mut all = self.rows.input.clone();
        self.inputs
            .iter()
            .filter_map(|input| input.try_lock())
            .for_each(|input| all.absorb(&input));
        all
    }

    /// Says where an error arose, and remembers it.
    pub(super) fn fail(&self, error: Error) -> Error {
        let error = self.rows.directory.locate(error);
        self.failure.get_or_init(|| error.clone());
        error
    }

    /// Loads those of `columns` that are not loaded, together, for all surviving rows.
    pub(super) async fn load(&self, columns: &[usize], pace: Pace) -> Result<()> {
        let is_missing = |column: &usize| self.rows.loaded(*column).is_none();
        let mut missing = Vec::from_iter(columns.iter().copied().filter(is_missing));
        // Locking in order, calls that want overlapping sets of columns cannot deadlock.
        missing.sort_unstable();
        missing.dedup();
        let mut locked = Vec::new();
        for column in missing {
            let input = self.inputs[column].lock().await;
            locked.extend(is_missing(&column).then_some((column, input)));
        }
        let Some((_, first)) = locked.first() else { return Ok(()) };
        let mut input = BufferedInput::clone(first);
        for pair in locked.windows(2).filter(|pair| !pair[0].1.is_clone_of(&pair[1].1)) {
            input.absorb(&pair[1].1);
        }
        let (columns, rows) =
            (Vec::from_iter(locked.iter().map(|(column, _)| *column)), &self.rows);
        let loading = Loading::new(input, |input| {
            rows.loader(input, &columns, rows.rows.clone(), rows.reuse)
        });
        let (Loading { input, .. }, loaded) = self.drive(loading, pace).await?;
        for ((column, mut own), loaded) in locked.into_iter().zip(loaded) {
            self.rows.set_loaded(column, Arc::new(loaded));
            *own = input.clone();
        }
        Ok(())
    }

    /// A column that can decode `rows`. If it is not loaded, loads only what those need.
    pub(super) async fn load_rows(
        &self,
        column: usize,
        rows: Selection,
        pace: Pace,
    ) -> Result<Arc<LoadedColumn>> {
        if let Some(loaded) = self.rows.loaded(column) {
            return Ok(loaded.clone());
        }
        let mut input = self.inputs[column].lock().await;
        let start = |input: &mut _| self.rows.loader(input, &[column], rows, Reuse::Likely);
        let loaded = self.load_one(&mut input, start, pace).await?;
        if loaded.is_whole() {
            self.rows.set_loaded(column, loaded.clone());
        }
        Ok(loaded)
    }

    /// Loads one key of a column for all surviving rows. `bound` asks for just that key.
    pub(super) async fn load_key(
        &self,
        (column, key): (usize, MapKey),
        bound: BoundColumn,
        pace: Pace,
    ) -> Result<Arc<LoadedColumn>> {
        let (mut input, id) = (self.inputs[column].lock().await, (column, key));
        if let Some(loaded) = lock(&self.keys).get(&id) {
            return Ok(loaded.clone());
        }
        let (directory, columns) = (self.rows.directory.clone(), [bound].into());
        let (resolving, resolved) =
            self.drive(Resolving { directory, input: input.clone(), columns }, pace).await?;
        *input = resolving.input;
        let start =
            |input: &mut _| Loader::new(input, resolved, self.rows.rows.clone(), Reuse::Likely);
        let loaded = self.load_one(&mut input, start, pace).await?;
        lock(&self.keys).insert(id, loaded.clone());
        Ok(loaded)
    }

    async fn load_one(
        &self,
        input: &mut BufferedInput,
        start: impl FnOnce(&mut BufferedInput) -> Loader,
        pace: Pace,
    ) -> Result<Arc<LoadedColumn>> {
        let loading = Loading::new(input.clone(), start);
        let (loading, mut loaded) = self.drive(loading, pace).await?;
        *input = loading.input;
        Ok(Arc::new(loaded.remove(0)))
    }

    async fn drive<M>(&self, mut machine: M, pace: Pace) -> Result<(M, M::Output)>
    where
        M: Machine<Output: Send> + Send + 'static,
    {
        let driven = match pace {
            Pace::Blocking => self
                .fetcher
                .drive(&mut machine, &mut Scratch::default())
                .map(|output| (machine, output)),
            Pace::Async => self.fetcher.drive_async(machine).await,
        };
        driven.map_err(|error| self.fail(error))
    }

    /// Decodes something from columns that are loaded.
    pub(super) async fn decode<T: Send + 'static>(
        self: Arc<Self>,
        pace: Pace,
        decode: impl FnOnce(&StripeRows, &mut Scratch) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let pool = self.fetcher.scope.runtime.pool.clone();
        let work =
            move || decode(&self.rows, &mut Scratch::default()).map_err(|error| self.fail(error));
        match pace {
            Pace::Blocking => work(),
            Pace::Async => Task::start(&*pool, work).await,
        }
    }
}
