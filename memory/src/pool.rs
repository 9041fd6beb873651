//! Large blocks of initialised memory, carved from huge pages and kept for reuse.

#![allow(unsafe_code)]

use std::alloc::{Layout, handle_alloc_error};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use memmap2::{MmapMut, MmapRaw};

use super::PerProcess;

/// Smaller blocks come from the allocator, which reuses them well.
const SMALLEST_POOLED: usize = 64 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// A multiple of every page size in use, so that a piece can be given back on its own.
const GRAIN: usize = if cfg!(target_arch = "x86_64") { 8 << 10 } else { 64 << 10 };
/// Blocks start at different places within this many bytes. A loop over buffers that all began on
/// a page would have its loads wait for stores to the same offset of another.
const STAGGER: usize = 2 << 10;
const CACHE_LINE: usize = 64;
const REGION_BYTES: usize = 32 << 20;
const MAX_IDLE_BYTES: usize = 256 << 20;

/// Owns `size` initialised bytes, aligned for any Arrow type. Their content is arbitrary.
pub(super) struct Block {
    start: *mut u8,
    size: usize,
    owner: Owner,
}

enum Owner {
    Heap(#[expect(dead_code, reason = "reached through `start`")] Vec<u128>),
    Pool(Piece),
}

// SAFETY: a block is the only way to its bytes, and lends them by Rust's rules.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    pub(super) fn new(at_least: usize) -> Self {
        if at_least < SMALLEST_POOLED {
            let mut heap = vec![0u128; at_least.div_ceil(16)];
            let (start, size) = (heap.as_mut_ptr().cast(), heap.len() * 16);
            return Self { start, size, owner: Owner::Heap(heap) };
        }
        // A larger piece may serve. The block does not show that, as files depend on its size.
        let size = size_class(at_least + STAGGER);
        let (piece, evicted) = pool().take(size);
        evicted.into_iter().for_each(Piece::release);
        let line = (piece.offset / GRAIN).wrapping_mul(0x9E37_79B9) >> 16;
        let start = piece
            .region
            .as_mut_ptr()
            .wrapping_add(piece.offset + line % (STAGGER / CACHE_LINE) * CACHE_LINE);
        Self { start, size: size - STAGGER, owner: Owner::Pool(piece) }
    }

    #[inline(always)]
    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: `owner` keeps these bytes alive, they began zeroed, and no block overlaps them.
        unsafe { std::slice::from_raw_parts(self.start, self.size) }
    }

    #[inline(always)]
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and the block is borrowed uniquely.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.size) }
    }

    /// The first `length` bytes as an Arrow buffer that gives the block back when dropped.
    pub(super) fn into_arrow(self, length: usize) -> arrow_buffer::Buffer {
        let start = std::ptr::NonNull::from(&self.bytes()[..length]).cast();
        let owner = Arc::new(std::panic::AssertUnwindSafe(self));
        // SAFETY: `owner` keeps the bytes alive and in place, and nothing can write to them now.
        unsafe { arrow_buffer::Buffer::from_custom_allocation(start, length, owner) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Owner::Pool(piece) = std::mem::replace(&mut self.owner, Owner::Heap(Vec::new())) {
            let refused = pool().give(piece);
            refused.into_iter().for_each(Piece::release);
        }
    }
}

/// Rounds up to one of eight sizes for each doubling.
fn size_class(size: usize) -> usize {
    size.next_multiple_of((1 << (size.ilog2() - 3)).max(GRAIN))
}

struct Piece {
    region: Arc<MmapRaw>,
    offset: usize,
    size: usize,
}

impl Piece {
    fn map(size: usize) -> Self {
        let Ok(map) = MmapMut::map_anon(size.next_multiple_of(HUGE_PAGE) + HUGE_PAGE) else {
            handle_alloc_error(Layout::array::<u8>(size).unwrap_or(Layout::new::<u8>()))
        };
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        let offset = map.as_ptr().align_offset(HUGE_PAGE);
        Self { region: Arc::new(map.into()), offset, size }
    }

    /// Returns the pages to the system, although other pieces may keep the region mapped.
    fn release(self) {
        #[cfg(unix)]
        // SAFETY: no block refers to this piece, and it is never handed out again.
        let _ = unsafe {
            let advice = memmap2::UncheckedAdvice::DontNeed;
            self.region.unchecked_advise_range(advice, self.offset, self.size)
        };
    }
}

#[derive(Default)]
struct Pool {
    idle: BTreeMap<usize, Vec<Piece>>,
    idle_bytes: usize,
    /// Wide enough for any number of boundless claims.
    claimed_bytes: u128,
    lent_bytes: usize,
    peak_lent_bytes: usize,
    untouched: Option<Piece>,
}

/// While it lives, the pool may keep this many bytes, for a user who frees and refills them in turn.
#[derive(Debug)]
pub struct Claim(usize);

impl Claim {
    /// Allocates nothing.
    pub fn new(bytes: usize) -> Self {
        pool().claimed_bytes += bytes as u128;
        Self(bytes)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut pool = pool();
        pool.claimed_bytes = pool.claimed_bytes.saturating_sub(self.0 as u128);
        let most = pool.most_idle_bytes();
        let evicted = pool.evict_to(most);
        drop(pool);
        evicted.into_iter().for_each(Piece::release);
    }
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: PerProcess<Mutex<Pool>> = PerProcess::new();
    POOL.get(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    /// A piece, and idle ones to release so that the pool stays near the most that was in use.
    fn take(&mut self, size: usize) -> (Piece, Vec<Piece>) {
        let fitting = self.idle.range(size..=size + size / 3).next().map(|(size, _)| *size);
        let piece = fitting.and_then(|size| self.pop(size)).unwrap_or_else(|| self.carve(size));
        self.lent_bytes += piece.size;
        self.peak_lent_bytes = self.peak_lent_bytes.max(self.lent_bytes);
        let allowed = self.peak_lent_bytes + self.peak_lent_bytes / 4 + (8 << 20);
        (piece, self.evict_to(allowed - self.lent_bytes))
    }

    fn most_idle_bytes(&self) -> usize {
        usize::try_from(self.claimed_bytes).unwrap_or(usize::MAX).max(MAX_IDLE_BYTES)
    }

    fn evict_to(&mut self, idle_bytes: usize) -> Vec<Piece> {
        let mut evicted = Vec::new();
        while self.idle_bytes > idle_bytes {
            let fullest = self.idle.iter().max_by_key(|(size, pieces)| *size * pieces.len());
            let Some((&size, _)) = fullest else { break };
            evicted.extend(self.pop(size));
        }
        evicted
    }

    fn pop(&mut self, size: usize) -> Option<Piece> {
        let pieces = self.idle.get_mut(&size)?;
        let piece = pieces.pop();
        if pieces.is_empty() {
            self.idle.remove(&size);
        }
        self.idle_bytes -= size;
        piece
    }

    fn carve(&mut self, size: usize) -> Piece {
        if size > REGION_BYTES / 4 {
            return Piece::map(size);
        }
        let rest = self.untouched.take().filter(|rest| rest.size >= size);
        let Piece { region, offset, size: left } = rest.unwrap_or_else(|| Piece::map(REGION_BYTES));
        self.untouched =
            Some(Piece { region: region.clone(), offset: offset + size, size: left - size });
        Piece { region, offset, size }
    }

    /// Keeps the piece, or hands it back if the pool is full.
    fn give(&mut self, piece: Piece) -> Option<Piece> {
        // After a fork, pieces that the parent lent come back here.
        self.lent_bytes = self.lent_bytes.saturating_sub(piece.size);
        if self.idle_bytes + piece.size > self.most_idle_bytes() {
            return Some(piece);
        }
        self.idle_bytes += piece.size;
        self.idle.entry(piece.size).or_default().push(piece);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_memory_passes_the_cap_only_under_a_claim() {
        let size = MAX_IDLE_BYTES / 4;
        for (claimed_bytes, kept) in [(0, 4), (size, 4), (6 * size, 6)] {
            let mut pool = Pool { claimed_bytes: claimed_bytes as u128, ..Pool::default() };
            let pieces: Vec<_> = (0..8).map(|_| pool.take(size).0).collect();
            let refused = pieces.into_iter().filter_map(|piece| pool.give(piece)).count();
            assert_eq!((pool.idle_bytes, refused), (kept * size, 8 - kept));
            assert_eq!(pool.evict_to(MAX_IDLE_BYTES).len(), kept - 4);
        }
    }
}
