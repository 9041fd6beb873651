//! A file in an object store.

use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::Mutex;

use bytes::Bytes;
use dally_format::error::Result;
use dally_runtime::lock;
use dally_store::{Address, Object, Reading};

use super::Source;
use crate::cost::REMOTE_TAIL_BYTES;
use crate::profile::SourceProfile;

/// One version of an object.
pub(crate) struct ObjectSource {
    pub object: Object,
    /// What came with the answer to opening it, until the footer is read.
    tail: Mutex<Option<Bytes>>,
}

impl ObjectSource {
    pub fn open(address: &Address) -> Result<Self> {
        let opened = Object::open(address, REMOTE_TAIL_BYTES);
        let (object, tail) =
            opened.map_err(|error| error.context(format!("cannot open {address}")))?;
        Ok(Self { object, tail: Mutex::new(tail) })
    }

    /// An object that a listing found. Makes no request.
    pub fn listed(object: Object) -> Self {
        Self { object, tail: Mutex::default() }
    }
}

impl Source for ObjectSource {
    fn size(&self) -> io::Result<u64> {
        Ok(self.object.size())
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let (tail, size) = (lock(&self.tail).take(), self.object.size());
        match (tail, ranges) {
            (Some(tail), [range])
                if range.end == size && size - range.start == tail.len() as u64 =>
            {
                Ok(vec![tail])
            }
            _ => self.object.read(ranges).map_err(io::Error::other),
        }
    }

    fn read_each(
        &self,
        ranges: &[Range<u64>],
        take: &mut dyn FnMut(Bytes) -> ControlFlow<()>,
    ) -> io::Result<()> {
        self.object.read_each(ranges, take).map_err(io::Error::other)
    }

    fn profile(&self) -> SourceProfile {
        let Reading { max_gap, concurrency } = self.object.address().reading();
        let profile = max_gap.into_iter().fold(SourceProfile::remote(), SourceProfile::max_gap);
        concurrency.into_iter().fold(profile, SourceProfile::concurrency)
    }

    fn name(&self) -> String {
        self.object.address().to_string()
    }
}
