//! Remote files whose reads are logged, and can be held back or failed.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{self, ThreadId};
use std::time::Duration;

use dally::{Bytes, Dataset, DatasetOptions, Source, SourceProfile, Table};

use crate::files::{name_of, number_of};

/// Only a test that has failed waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Gate {
    files: Vec<Bytes>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
pub struct State {
    /// Each request that has been issued, with its file.
    pub requests: Vec<(usize, Range<u64>)>,
    pub threads: Vec<ThreadId>,
    pub held: BTreeSet<usize>,
    pub broken: BTreeSet<usize>,
    /// Reads of these give one byte too few.
    pub short: BTreeSet<usize>,
    pub pending: usize,
    pub most_pending: usize,
    pub open: usize,
    pub most_open: usize,
}

impl State {
    pub fn files_read(&self) -> BTreeSet<usize> {
        self.requests.iter().map(|(file, _)| *file).collect()
    }

    /// The bytes asked of the files from this one on.
    pub fn bytes_from(&self, first: usize) -> u64 {
        let later = self.requests.iter().filter(|(file, _)| *file >= first);
        later.map(|(_, range)| range.end - range.start).sum()
    }
}

impl Gate {
    /// The log starts once the data set is open.
    pub fn open(files: impl IntoIterator<Item = Bytes>) -> (Dataset, Arc<Self>) {
        let (state, changed) = Default::default();
        let gate = Arc::new(Self { files: files.into_iter().collect(), state, changed });
        let dataset = Dataset::open_with((0..gate.files.len()).map(name_of), gate.options());
        gate.change(|state| *state = State::default());
        (dataset.unwrap(), gate)
    }

    pub fn options(self: &Arc<Self>) -> DatasetOptions {
        let gate = self.clone();
        DatasetOptions::default().opener(move |name| {
            gate.change(|state| {
                state.open += 1;
                state.most_open = state.most_open.max(state.open);
            });
            Ok(Gated { gate: gate.clone(), file: number_of(name) })
        })
    }

    /// Each file as an open table. The log starts after that.
    pub fn tables(self: &Arc<Self>) -> Vec<Table> {
        self.change(|state| state.open += self.files.len());
        let open = |file| Table::from_source(Gated { gate: self.clone(), file }).unwrap();
        let tables = (0..self.files.len()).map(open).collect();
        self.change(|state| state.requests.clear());
        tables
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.changed.notify_all();
    }

    pub fn hold(&self, files: impl IntoIterator<Item = usize>) {
        self.change(|state| state.held.extend(files));
    }

    pub fn release(&self) {
        self.change(|state| state.held.clear());
    }

    #[track_caller]
    pub fn wait_until(&self, is_so: impl Fn(&State) -> bool) {
        let waited = self.changed.wait_timeout_while(self.state(), PATIENCE, |state| !is_so(state));
        assert!(!waited.unwrap().1.timed_out(), "it never happened");
    }

    /// Gives a scan the time to issue reads that it should not. A slow machine can make a test miss
    /// a fault, but never fail.
    pub fn settled(&self) -> MutexGuard<'_, State> {
        loop {
            let before = self.state().requests.len();
            thread::sleep(Duration::from_millis(100));
            let state = self.state();
            if state.requests.len() == before {
                return state;
            }
        }
    }
}

struct Gated {
    gate: Arc<Gate>,
    file: usize,
}

impl Source for Gated {
    fn size(&self) -> io::Result<u64> {
        self.gate.files[self.file].size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let Self { gate, file } = self;
        gate.change(|state| {
            state.requests.extend(ranges.iter().map(|range| (*file, range.clone())));
            state.threads.push(thread::current().id());
            state.pending += 1;
            state.most_pending = state.most_pending.max(state.pending);
        });
        gate.wait_until(|state| !state.held.contains(file));
        gate.change(|state| state.pending -= 1);
        if gate.state().broken.contains(file) {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "no answer came"));
        }
        let mut parts = gate.files[*file].read(ranges)?;
        if gate.state().short.contains(file) {
            parts[0] = parts[0].slice(1..);
        }
        Ok(parts)
    }

    fn profile(&self) -> SourceProfile {
        SourceProfile::remote()
    }
}

impl Drop for Gated {
    fn drop(&mut self) {
        self.gate.change(|state| state.open -= 1);
    }
}
