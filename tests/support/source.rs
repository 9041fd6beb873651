//! A source that logs its reads and can be made to fail.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use dally::{Bytes, Source, SourceProfile, Table};

pub const FAILURE: &str = "the cable was pulled";
pub const NAME: &str = "logged.dally";

pub struct LoggingSource {
    file: Bytes,
    profile: SourceProfile,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    log: Log,
    loads_before_failure: Option<usize>,
}

impl LoggingSource {
    pub fn new(file: &Bytes, profile: SourceProfile) -> Arc<Self> {
        Arc::new(Self { file: file.clone(), profile, state: Mutex::default() })
    }

    /// Opens `file` with a profile that reads through no gaps.
    pub fn open(file: &Bytes) -> (Table, Arc<Self>) {
        Self::open_with(file, SourceProfile::local().max_gap(0))
    }

    pub fn open_with(file: &Bytes, profile: SourceProfile) -> (Table, Arc<Self>) {
        let source = Self::new(file, profile);
        (Table::from_source(source.clone()).unwrap(), source)
    }

    /// The reads since the last call.
    pub fn take_log(&self) -> Log {
        std::mem::take(&mut self.state.lock().unwrap().log)
    }

    /// Lets `loads` batched reads through, fails the next one, and then works again.
    pub fn fail_after(&self, loads: usize) {
        self.state.lock().unwrap().loads_before_failure = Some(loads);
    }

    pub fn failure_is_pending(&self) -> bool {
        self.state.lock().unwrap().loads_before_failure.is_some()
    }
}

impl Source for LoggingSource {
    fn size(&self) -> io::Result<u64> {
        Ok(self.file.len() as u64)
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let mut state = self.state.lock().unwrap();
        if let Some(left) = state.loads_before_failure {
            state.loads_before_failure = left.checked_sub(1);
            if left == 0 {
                return Err(io::Error::new(io::ErrorKind::ConnectionReset, FAILURE));
            }
        }
        state.log.loads.push(ranges.to_vec());
        Ok(ranges
            .iter()
            .map(|range| self.file.slice(range.start as usize..range.end as usize))
            .collect())
    }

    fn profile(&self) -> SourceProfile {
        self.profile.clone()
    }

    fn name(&self) -> String {
        NAME.into()
    }
}

#[derive(Debug, Default)]
pub struct Log {
    /// The ranges of each batched read.
    pub loads: Vec<Vec<Range<u64>>>,
}

impl Log {
    pub fn ranges(&self) -> impl Iterator<Item = &Range<u64>> {
        self.loads.iter().flatten()
    }

    pub fn requests(&self) -> u64 {
        self.ranges().count() as u64
    }

    pub fn bytes(&self) -> u64 {
        self.ranges().map(|range| range.end - range.start).sum()
    }

    /// Bytes that an earlier or overlapping request had already fetched.
    pub fn repeated_bytes(&self) -> u64 {
        let mut ranges = Vec::from_iter(self.ranges());
        ranges.sort_by_key(|range| range.start);
        let (mut reached, mut repeated) = (0, 0);
        for range in ranges {
            repeated += range.end.min(reached).saturating_sub(range.start);
            reached = range.end.max(reached);
        }
        repeated
    }
}
