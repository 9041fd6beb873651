//! The store that a statement writes to.

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;

/// S3 takes 10,000 parts, and some stores want them equal. So they stay equal for as long as they
/// can, and then double quickly enough to hold a terabyte.
const EQUAL_PARTS: usize = 9_000;
const PARTS_PER_DOUBLING: usize = 100;
const MOST_DOUBLINGS: usize = 10;
const LARGEST_GROWN_PART: usize = u32::MAX as usize;

#[derive(Clone)]
pub struct Destination {
    pub store: Arc<dyn ObjectStore>,
    first_part_bytes: usize,
    is_disk: bool,
}

impl Destination {
    /// DataFusion's own store for the disk does not sync what it writes, so it is replaced by one
    /// that does. A store has no other way to tell what it is than its name.
    pub fn new(store: Arc<dyn ObjectStore>, part_bytes: usize) -> Self {
        let disk = LocalFileSystem::new().with_fsync(true);
        let is_disk = store.to_string() == disk.to_string();
        let store = if is_disk { Arc::new(disk) } else { store };
        Self { store, first_part_bytes: part_bytes.max(1), is_disk }
    }

    /// The length of the part that follows `sent` others, unless it is the last.
    pub fn part_bytes(&self, sent: usize) -> usize {
        let first = self.first_part_bytes;
        if self.is_disk || sent < EQUAL_PARTS {
            return first;
        }
        let doublings = MOST_DOUBLINGS.min(1 + (sent - EQUAL_PARTS) / PARTS_PER_DOUBLING);
        first.saturating_mul(1 << doublings).min(LARGEST_GROWN_PART).max(first)
    }
}
