//! Writing a file that will be synced.

use std::fs::File;
use std::io::{self, Write};

const STEP_BYTES: u64 = 8 << 20;

/// Has the disk start on a file's bytes while more are written, so that the sync has few to wait for.
#[derive(Debug, Default)]
pub struct WriteBehind {
    written: u64,
    started: u64,
}

impl WriteBehind {
    /// Writes to the end of `file`, all of whose bytes come this way.
    pub fn write(&mut self, mut file: &File, bytes: &[u8]) -> io::Result<usize> {
        let count = file.write(bytes)?;
        self.written += count as u64;
        if self.written - self.started >= STEP_BYTES {
            // On pages that were just written this starts the write-back, and they stay in the cache.
            #[cfg(any(target_os = "linux", target_os = "android"))]
            let _ = rustix::fs::fadvise(file, self.started, None, rustix::fs::Advice::DontNeed);
            self.started = self.written;
        }
        Ok(count)
    }
}
