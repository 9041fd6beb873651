//! A local file behind the modelled network.

use std::io;
use std::ops::{ControlFlow, Range};
use std::slice;

use dally::{Bytes, FileSource, Source, SourceProfile};

use crate::network::{Network, wait_for};

/// The size is known for free, as it is after a listing.
pub struct RemoteFile {
    pub file: FileSource,
    pub network: Network,
}

impl Source for RemoteFile {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let arrivals = self.network.book(ranges);
        let bytes = self.file.read(ranges);
        wait_for(&arrivals);
        bytes
    }

    fn read_each(
        &self,
        ranges: &[Range<u64>],
        take: &mut dyn FnMut(Bytes) -> ControlFlow<()>,
    ) -> io::Result<()> {
        for (range, arrival) in ranges.iter().zip(self.network.book(ranges)) {
            let bytes = self.file.read(slice::from_ref(range))?;
            wait_for(&[arrival]);
            if bytes.into_iter().try_for_each(&mut *take).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn profile(&self) -> SourceProfile {
        SourceProfile::remote()
    }

    fn name(&self) -> String {
        self.file.name()
    }
}
